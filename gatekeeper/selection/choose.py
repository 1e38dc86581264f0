"""`select` from end to end."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from gatekeeper.common.errors import Fault, GatekeeperError, quote, quote_list
from gatekeeper.documents.fields import is_frame
from gatekeeper.engine.context import Context
from gatekeeper.engine.judging import list_documents
from gatekeeper.measure.marks import complete_rule
from gatekeeper.measure.metric_rule import MetricRule
from gatekeeper.models.manifest import Model, load_model
from gatekeeper.registry import Registry
from gatekeeper.results.selection import Selection
from gatekeeper.results.verdict import Verdict, add_error
from gatekeeper.selection.confirm import confirm
from gatekeeper.selection.omnibus import run_omnibus_tests
from gatekeeper.selection.screen import Entry, same, screen, screening_rules
from gatekeeper.selection.standings import list_criteria, make_standings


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
                f"the name {quote(name)} is also that of {models[name].document.name}. The winner "
                "is reported by name, so give each candidate a different one."
            )
            faults.append(model.document.fault(("name",), cause))
    if faults:
        raise GatekeeperError(*faults)
    if not models:
        raise GatekeeperError("There are no candidates to choose among.")
    return [models[name] for name in sorted(models)]


def choose(context: Context, models: Sequence[Model]) -> Selection:
    """Rank the candidates, and check the leader.

    `context` has the policy, the baseline and the tables, which all the candidates share.
    """
    if not context.needs_ledger:
        return _chosen(context, models)
    from gatekeeper.governance.session import judge_and_record

    return judge_and_record(context, models, lambda ready: _chosen(ready, models))


def _chosen(context: Context, models: Sequence[Model]) -> Selection:
    with context.sources.cleanup:
        rules = _complete_rules(context, models, screening_rules(context))
        entries = screen(context, models, rules)
        _note_tie(context, rules[0], entries)
        criteria = list_criteria(rules, entries)
        standings = make_standings(context, rules[0], criteria, entries)
        omnibus = run_omnibus_tests(context, rules[0], entries)
        verdict = _unconfirmed(context)
        if entries[0].eligible:
            try:
                verdict = confirm(context, entries[0].model, rules[0], len(entries))
            except GatekeeperError as error:
                verdict = add_error(verdict, error)
    documents = [each for m in models for each in list_documents(replace(context, candidate=m))]
    tables = sorted(context.sources.inputs, key=lambda each: each.path)
    return Selection(
        **dict(verdict) | {"inputs": list(dict.fromkeys([*documents, *tables]))},
        winner=entries[0].name if verdict.passed else None,
        criteria=criteria,
        candidates=standings,
        omnibus=omnibus,
    )


def _note_tie(context: Context, goal: MetricRule, entries: Sequence[Entry]) -> None:
    """Add a note if the leader is ahead only because of its name."""
    best = entries[0].value or 0
    tied = [each.name for each in entries if each.eligible and same(each.value or 0, best)]
    if len(tied) > 1:
        note = (
            f"{quote(tied[0])} is tied on {goal.keys.metric} with {quote_list(tied[1:])}. It won "
            "the tie only because its name sorts first."
        )
        context.sources.notes[note] = None


def _complete_rules(
    context: Context, models: Sequence[Model], rules: Sequence[MetricRule]
) -> list[MetricRule]:
    """Give rules on marks their directions, from the first candidate whose table can be read."""
    for model in models:
        try:
            return [complete_rule(r, context, model, ranks=r is rules[0]) for r in rules]
        except GatekeeperError as error:
            if error.faults[0].code.startswith("direction_"):
                raise
    return list(rules)  # screening reports each table's fault


def _unconfirmed(context: Context) -> Verdict:
    return Verdict(
        verdict="fail",
        baseline=context.baseline_identity,
        confidence=context.policy.settings.confidence,
        allowed=list(context.policy.settings.allow or ()),
        weakened=list(context.policy.weakened),
        notes=list(context.sources.notes),
    )
