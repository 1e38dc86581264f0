"""The loop over a policy's rules: read the manifests, judge each rule, and give a verdict."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gatekeeper.api import Undefined
from gatekeeper.api.rules import Judgement, Rule
from gatekeeper.common import progress
from gatekeeper.common.errors import Fault, GatekeeperError, listing
from gatekeeper.engine.binding import bind_to_model
from gatekeeper.engine.checked import find_unchecked
from gatekeeper.engine.context import Context
from gatekeeper.engine.waivers import waived
from gatekeeper.inputs.sources import Sources
from gatekeeper.ledger.address import address_of
from gatekeeper.models.manifest import load_model
from gatekeeper.policy.load import Policy
from gatekeeper.policy.schema import champion_named, is_model, is_trivial
from gatekeeper.registry import RULES
from gatekeeper.results.verdict import Input, RuleResult, Verdict, errors_of, outcome


def prepare(
    candidate: object,
    policy: Policy,
    baseline: object = None,
    *,
    illustrated: bool = False,
    ledger: object = None,
) -> Context:
    """Read the manifests, but no table yet."""
    baseline = policy.settings.baseline if baseline is None else baseline
    return Context(
        policy,
        Sources(policy.settings, policy.registry),
        None if candidate is None else load_model(candidate, "candidate", policy.registry),
        load_model(baseline, "baseline", policy.registry) if is_model(baseline) else None,
        is_trivial(baseline),
        draws=illustrated,
        ledger=address_of(ledger),
        champion_of=champion_named(baseline),
    )


def judge_rule(
    rule: Rule[Any], run: Context, earlier: tuple[tuple[Rule[Any], RuleResult], ...] = ()
) -> Judgement:
    """Judge one rule with its kind's function. Raises `GatekeeperError` if it cannot be judged."""

    def call(level: float | None) -> Judgement:
        offers = {"rule": rule, "context": run.for_rule(rule, earlier, level)}
        try:
            with run.policy.registry.find(RULES, rule.kind.name).running():
                found = rule.kind.call(offers.__getitem__)
                found = Judgement([found]) if isinstance(found, RuleResult) else found
                if not isinstance(found, Judgement):
                    raise TypeError(f"it returned {type(found).__name__}, not a rule's result")
                if [each.id for each in found.results] != rule.result_ids:
                    raise TypeError(f"it must return one result for {listing(rule.result_ids)}")
        except Undefined as why:
            return Judgement([rule.result("inconclusive", message=f"It is undefined: {why}.")])
        return found

    def rejudge(at: int, level: float) -> RuleResult:
        """A later try must hold at both levels, since wider intervals refute less."""
        first = judgement.results[at]
        return call(level).results[at] if first.status == "pass" else first

    judgement, tried, results = call(None), rule.reads.judged, []
    for at, result in enumerate(judgement.results):
        again = result.rejudge or (partial(rejudge, at) if tried else None)
        results.append(result.model_copy(update={"tried": tried, "rejudge": again}))
    return replace(judgement, results=results)


def judge_run(run: Context, aliases: Mapping[str, str] | None = None) -> Verdict:
    """Judge every rule. One that cannot be judged gets the status `error`, and the rest go on.

    `aliases` gives the policy's own id for each rule that was derived from one.
    """
    aliases = aliases or {}
    faults: list[Fault] = []
    judged: tuple[tuple[Rule[Any], RuleResult], ...] = ()
    charts: dict[Hashable, object] = {}
    machine = None
    with run.sources.cleanup:
        for rule in run.policy.rules:
            progress.step(f"Checking {rule.id}")
            try:
                judgement = judge_rule(rule, run, judged)
            except GatekeeperError as error:
                faults += error.faults
                metric = getattr(rule.keys, "metric", None)
                judgement = Judgement([rule.result("error", metric=metric, message=str(error))])
            judged += tuple((rule, result) for result in judgement.results)
            run.sources.notes.update(dict.fromkeys(judgement.notes))
            charts, machine = charts | dict(judgement.charts), judgement.machine or machine
    # Only now, since a waiver excuses a rule but does not change what later rules learn from it.
    results = [r.amend(partial(waived, run=run, rule_id=aliases.get(r.id))) for _, r in judged]
    faults += find_unchecked(run, results)
    verdict = Verdict(
        verdict="error" if faults else outcome(results),
        candidate=run.candidate.identity if run.candidate else None,
        baseline=run.baseline_identity,
        confidence=run.confidence,
        machine=machine,
        rules=results,
        allowed=list(run.policy.settings.allow or ()),
        weakened=list(run.policy.weakened),
        notes=list(run.sources.notes),
        inputs=[*documents_read(run), *run.sources.inputs],
        errors=errors_of(GatekeeperError(*faults)),
    )
    verdict = bind_to_model(run, verdict)
    if not run.draws:
        return verdict
    from gatekeeper.engine.charts.gather import gather_charts

    return verdict.model_copy(update={"pictures": gather_charts(run, judged, charts.values())})


def documents_read(run: Context) -> list[Input]:
    """The policies, plugins, manifests and metrics files of a run."""
    models = [model for model in (run.candidate, run.baseline) if model]
    documents = [*run.policy.documents, *(d for m in models for d in (m.document, m.metrics) if d)]
    digests = {document.name: document.sha256 for document in documents if document.sha256}
    digests |= {str(path): digest for path, digest in run.policy.registry.files.items()}
    return [Input(path=path, sha256=digest) for path, digest in digests.items()]


def paths_named(run: Context) -> list[Path]:
    """Every file that the run may read."""
    models = [model for model in (run.candidate, run.baseline) if model]
    datasets = [each for each in run.policy.settings.datasets.values() if isinstance(each, Path)]
    documents = [Path(each.path) for each in documents_read(run)]
    ledger = [run.ledger.path] if run.ledger.path else []
    return [*datasets, *documents, *ledger, *(path for model in models for path in model.paths)]
