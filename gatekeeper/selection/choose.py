"""`select` from end to end."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from gatekeeper.common.errors import Fault, GatekeeperError, quoted
from gatekeeper.documents.fields import is_frame
from gatekeeper.engine.context import Context
from gatekeeper.engine.judging import documents_read
from gatekeeper.models.manifest import Model, load_model
from gatekeeper.registry import Registry
from gatekeeper.results.selection import Selection
from gatekeeper.results.verdict import Verdict, errored
from gatekeeper.selection.confirm import confirm
from gatekeeper.selection.omnibus import omnibus_of
from gatekeeper.selection.screen import screen, screening_rules
from gatekeeper.selection.standings import criteria_of, standings_of


def load_candidates(sources: Iterable[object], registry: Registry | None = None) -> list[Model]:
    """Read the manifests, but no table yet. All of their faults are raised together."""
    single = isinstance(sources, str | os.PathLike | Mapping) or is_frame(sources)
    if single or not isinstance(sources, Iterable):
        raise GatekeeperError("The candidates must be a list, even of one.")
    models: dict[str, Model] = {}
    faults: list[Fault] = []
    for source in sources:
        try:
            model = load_model(source, "candidate", registry)
        except GatekeeperError as error:
            faults += error.faults
            continue
        name = model.manifest.name
        if models.setdefault(name, model) is not model:
            cause = (
                f"the name {quoted(name)} is also that of {models[name].document.name}. The winner "
                "is told by name, so give each candidate its own."
            )
            faults.append(model.document.fault(("name",), cause))
    if faults:
        raise GatekeeperError(*faults)
    if not models:
        raise GatekeeperError("There are no candidates to choose among.")
    return [models[name] for name in sorted(models)]


def choose(run: Context, models: Sequence[Model]) -> Selection:
    """`run` has the policy, the baseline and the tables, which all the candidates share."""
    if not run.needs_ledger:
        return _chosen(run, models)
    from gatekeeper.governance.session import recorded

    return recorded(run, models, lambda ready: _chosen(ready, models))


def _chosen(run: Context, models: Sequence[Model]) -> Selection:
    with run.sources.cleanup:
        rules = screening_rules(run)
        entries = screen(run, models, rules)
        criteria = criteria_of(rules, entries)
        standings = standings_of(run, rules[0], criteria, entries)
        omnibus = omnibus_of(run, rules[0], entries)
        verdict = _unconfirmed(run)
        if entries[0].eligible:
            try:
                verdict = confirm(run, entries[0].model, rules[0], len(entries))
            except GatekeeperError as error:
                verdict = errored(verdict, error)
    documents = [each for m in models for each in documents_read(replace(run, candidate=m))]
    tables = sorted(run.sources.inputs, key=lambda each: each.path)
    return Selection(
        **dict(verdict) | {"inputs": list(dict.fromkeys([*documents, *tables]))},
        winner=entries[0].name if verdict.passed else None,
        criteria=criteria,
        candidates=standings,
        omnibus=omnibus,
    )


def _unconfirmed(run: Context) -> Verdict:
    return Verdict(
        verdict="fail",
        baseline=run.baseline_identity,
        confidence=run.policy.settings.confidence,
        allowed=list(run.policy.settings.allow or ()),
        weakened=list(run.policy.weakened),
        notes=list(run.sources.notes),
    )
