"""The loop over a policy's rules: read the manifests, judge each rule, and give a verdict."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from os.path import realpath
from pathlib import Path
from typing import Any

from gatekeeper.api import Undefined
from gatekeeper.api.rules import Judgement, Rule
from gatekeeper.common import progress
from gatekeeper.common.errors import Fault, GatekeeperError, quote_list
from gatekeeper.common.source import as_source
from gatekeeper.engine.binding import bind_to_model
from gatekeeper.engine.checked import find_unchecked
from gatekeeper.engine.context import Context
from gatekeeper.engine.waivers import apply_waiver
from gatekeeper.inputs.sources import Sources
from gatekeeper.ledger.address import parse_address
from gatekeeper.models.manifest import load_model
from gatekeeper.policy.load import Policy
from gatekeeper.policy.schema import is_model, is_trivial, parse_champion_name
from gatekeeper.registry import RULES
from gatekeeper.results.verdict import Input, RuleResult, Verdict, describe_errors, outcome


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
    ours = None if candidate is None else load_model(candidate, "candidate", policy.registry)
    theirs = load_model(baseline, "baseline", policy.registry) if is_model(baseline) else None
    if ours and theirs and {*map(realpath, ours.paths)} & {*map(realpath, theirs.paths)}:
        theirs = replace(theirs, shares_file=True)
    return Context(
        policy,
        Sources(policy.settings, policy.registry),
        ours,
        theirs,
        is_trivial(baseline),
        draws=illustrated,
        ledger=parse_address(ledger),
        champion_of=parse_champion_name(baseline),
    )


def judge_rule(
    rule: Rule[Any], context: Context, earlier: tuple[tuple[Rule[Any], RuleResult], ...] = ()
) -> Judgement:
    """Judge one rule with its kind's function. Raises `GatekeeperError` if it cannot be judged."""

    def call(level: float | None) -> Judgement:
        offers = {"rule": rule, "context": context.for_rule(rule, earlier, level)}
        try:
            with context.policy.registry.find(RULES, rule.kind.name).running():
                found = rule.kind.call(offers.__getitem__)
                found = Judgement([found]) if isinstance(found, RuleResult) else found
                if not isinstance(found, Judgement):
                    raise TypeError(f"it returned {type(found).__name__}, not a rule's result")
                if [each.id for each in found.results] != rule.result_ids:
                    raise TypeError(f"it must return one result for {quote_list(rule.result_ids)}")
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


def judge_policy(context: Context, aliases: Mapping[str, str] | None = None) -> Verdict:
    """Judge every rule. One that cannot be judged gets the status `error`, and the rest go on.

    `aliases` gives the policy's own id for each rule that was derived from one.
    """
    aliases = aliases or {}
    faults: list[Fault] = []
    judged: tuple[tuple[Rule[Any], RuleResult], ...] = ()
    charts: dict[Hashable, object] = {}
    machine = None
    with context.sources.cleanup:
        for rule in context.policy.rules:
            progress.step(f"Checking {rule.id}")
            try:
                judgement = judge_rule(rule, context, judged)
            except GatekeeperError as error:
                faults += error.faults
                metric = getattr(rule.keys, "metric", None)
                judgement = Judgement([rule.result("error", metric=metric, message=str(error))])
            judged += tuple((rule, result) for result in judgement.results)
            context.sources.notes.update(dict.fromkeys(judgement.notes))
            charts, machine = charts | dict(judgement.charts), judgement.machine or machine
        # Only now: a waiver excuses a rule, but does not change what later rules learn from it.
        results = [
            r.amend(partial(apply_waiver, context=context, rule_id=aliases.get(r.id)))
            for _, r in judged
        ]
        results = [
            _explain(rule, result, context)
            for (rule, _), result in zip(judged, results, strict=True)
        ]
    faults += find_unchecked(context, results)
    verdict = Verdict(
        verdict="error" if faults else outcome(results),
        candidate=context.candidate.identity if context.candidate else None,
        baseline=context.baseline_identity,
        confidence=context.confidence,
        machine=machine,
        rules=results,
        allowed=list(context.policy.settings.allow or ()),
        weakened=list(context.policy.weakened),
        rehearsed_on=context.rehearsal,
        notes=list(context.sources.notes),
        inputs=[*list_documents(context), *context.sources.inputs],
        errors=describe_errors(GatekeeperError(*_drop_repeats(faults))),
    )
    verdict = bind_to_model(context, verdict)
    if not context.draws:
        return verdict
    from gatekeeper.engine.charts.gather import gather_charts

    return verdict.model_copy(update={"pictures": gather_charts(context, judged, charts.values())})


def _drop_repeats(faults: list[Fault]) -> list[Fault]:
    """Drop each fault that is another one followed by more advice.

    The shorter one is kept, because that advice helps only the rule that gave it.
    """
    starts = tuple({f"{fault} " for fault in faults})
    return [fault for fault in faults if not str(fault).startswith(starts)]


def _explain(rule: Rule[Any], result: RuleResult, context: Context) -> RuleResult:
    """Return the result with whatever its kind adds for a reader."""
    if rule.kind.explain is None or result.status == "error":
        return result
    with context.policy.registry.find(RULES, rule.kind.name).running():
        explained: RuleResult = rule.kind.explain(rule, result, context)
        if explained.status != result.status:
            raise TypeError("its `explain` must not change the status")
    return explained


def list_documents(context: Context) -> list[Input]:
    """Return the policies, plugins, manifests and metrics files of a run."""
    models = [model for model in (context.candidate, context.baseline) if model]
    documents = [
        *context.policy.documents,
        *(d for m in models for d in (m.document, m.metrics) if d),
    ]
    digests = {document.name: document.sha256 for document in documents if document.sha256}
    digests |= {str(path): digest for path, digest in context.policy.registry.files.items()}
    return [Input(path=path, sha256=digest) for path, digest in digests.items()]


def list_input_paths(context: Context) -> list[Path]:
    """Return every file that the run may read."""
    models = [model for model in (context.candidate, context.baseline) if model]
    own = filter(None, map(as_source, context.policy.settings.datasets.values()))
    tables = [*own, *(table for model in models for table in model.tables)]
    datasets = [Path(str(table)) for table in tables if not table.sql]
    documents = [Path(each.path) for each in list_documents(context)]
    ledger = [context.ledger.path] if context.ledger.path else []
    return [*datasets, *documents, *ledger, *(path for model in models for path in model.paths)]
