"""The gate from end to end: read the policy and the manifests, judge each rule, give a verdict."""

from collections.abc import Iterable, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from gatekeeper.common import progress
from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.engine.binding import bind_to_model
from gatekeeper.engine.charts import IllustratedRun
from gatekeeper.engine.checked import find_unchecked
from gatekeeper.engine.context import Judge, Context
from gatekeeper.engine.waivers import waived
from gatekeeper.inputs.sources import Sources
from gatekeeper.ledger.address import address_of
from gatekeeper.measure.bind import MetricRule
from gatekeeper.measure.data.keys import DriftRule, LeakageRule, StratificationRule
from gatekeeper.models.manifest import load_model
from gatekeeper.policy.load import Policy, load_policy
from gatekeeper.policy.rule import Rule
from gatekeeper.policy.schema import champion_named, is_model, is_trivial
from gatekeeper.results.verdict import Input, RuleResult, Verdict, errors_of, outcome
from gatekeeper.rules.generalization import GeneralizationRule, LearningCurveRule
from gatekeeper.rules.metric.judge import judge_metric_rule

V = TypeVar("V", bound=Verdict)


def _on_demand(module: str) -> Judge:
    """A module's `judge`, imported only by the runs that have such a rule."""
    return lambda rule, run: import_module(f"gatekeeper.engine.{module}").judge(rule, run)


JUDGES: dict[type[Rule], Judge] = {
    MetricRule: judge_metric_rule,
    DriftRule: _on_demand("data.drift"),
    LeakageRule: _on_demand("data.leakage"),
    StratificationRule: _on_demand("data.stratification"),
    GeneralizationRule: _on_demand("generalization"),
    LearningCurveRule: _on_demand("learning_curve"),
}


def check(
    candidate: object,
    policy: object,
    baseline: object = None,
    *,
    plugins: Iterable[Any] = (),
    ledger: object = None,
    on: str | None = None,
) -> Verdict:
    """Judge a candidate. Each argument is a path, a dict of the same shape, or a data frame.

    `baseline` overrides the policy's, and `plugins` are paths of one-file plugins. `ledger` is a
    path or URL in which to record the verdict. `on="dev"` judges the test rules on that split
    instead, and uses no try. Raises `GatekeeperError` if the gate could not judge.
    """
    run = prepare(candidate, load_policy(policy, map(Path, plugins)), baseline, ledger=ledger)
    return raise_errors(decide(run, on))


def raise_errors(verdict: V) -> V:
    if verdict.verdict == "error":
        faults = (Fault(error.message, code=error.code or Fault.code) for error in verdict.errors)
        raise GatekeeperError(*faults)
    return verdict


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
    return (IllustratedRun if illustrated else Context)(
        policy,
        Sources(policy.settings),
        None if candidate is None else load_model(candidate, "candidate", policy.registry),
        load_model(baseline, "baseline", policy.registry) if is_model(baseline) else None,
        is_trivial(baseline),
        ledger=address_of(ledger),
        champion_of=champion_named(baseline),
    )


def decide(run: Context, on: str | None = None) -> Verdict:
    """Return the verdict, recorded if the run has a ledger, or else a rehearsal `on` a split."""
    if on is not None:
        from gatekeeper.governance.rehearsal import as_rehearsal

        run = as_rehearsal(run, on)
        if run.champion_of is None:
            return judge_run(run)
    if not run.needs_ledger:
        return judge_run(run)
    from gatekeeper.governance.session import recorded

    return recorded(run, [run.candidate] if run.candidate else [], judge_run)


def judge_run(run: Context, aliases: Mapping[str, str] | None = None) -> Verdict:
    """A rule that cannot be judged gets the status `error`, and the others are still judged.

    `aliases` gives the policy's own id for each rule that was derived from one.
    """
    aliases = aliases or {}
    faults: list[Fault] = []
    with run.sources.cleanup:
        for rule in run.policy.rules:
            progress.step(f"Checking {rule.id}")
            try:
                run.results += JUDGES[type(rule)](rule, run)
            except GatekeeperError as error:
                faults += error.faults
                run.results.append(_errored(rule, error))
    # Only now, since a waiver excuses a rule but does not change what later rules learn from it.
    results = [
        run.amend(r, partial(waived, run=run, rule_id=aliases.get(r.id))) for r in run.results
    ]
    faults += find_unchecked(run, results)
    verdict = Verdict(
        verdict="error" if faults else outcome(results),
        candidate=run.candidate.identity if run.candidate else None,
        baseline=run.baseline_identity,
        confidence=run.policy.settings.confidence,
        machine=run.machine,
        rules=results,
        allowed=list(run.policy.settings.allow or ()),
        weakened=list(run.policy.weakened),
        notes=list(run.sources.notes),
        inputs=[*documents_read(run), *run.sources.inputs],
        errors=errors_of(GatekeeperError(*faults)),
    )
    return run.concluded(bind_to_model(run, verdict))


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


def _errored(rule: Rule, error: GatekeeperError) -> RuleResult:
    metric = rule.keys.metric if isinstance(rule, MetricRule) else None
    return RuleResult(
        id=rule.id, status="error", severity=rule.severity, metric=metric, message=str(error)
    )
