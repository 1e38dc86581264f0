"""Judges a policy's rules on live rows, and decides: pass, fail or wait."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gatekeeper.api import Bools, Undefined
from gatekeeper.common.errors import Fault, GatekeeperError, quote
from gatekeeper.common.formatting import count_noun
from gatekeeper.engine.context import Context
from gatekeeper.engine.judging import list_documents
from gatekeeper.engine.waivers import apply_waiver
from gatekeeper.inputs.sources import Sources
from gatekeeper.live import balance, intervals
from gatekeeper.live.pending import Window, choose_window, find_pending
from gatekeeper.live.traffic import LIVE, Traffic, read_traffic
from gatekeeper.measure.judge.result import judge
from gatekeeper.measure.marks import complete_rule
from gatekeeper.measure.measured import Measured
from gatekeeper.measure.metric_rule import MetricRule, list_metric_rules
from gatekeeper.measure.rows.measurer import RowMeasurer
from gatekeeper.policy.allow import PENDING_AT_RANDOM
from gatekeeper.policy.load import Policy
from gatekeeper.policy.schema import Settings
from gatekeeper.registry import Registry
from gatekeeper.results.canary import ArmCount, Canary
from gatekeeper.results.verdict import Identity, RuleResult, outcome
from gatekeeper.tables.table import Table

_ADVICE = {
    "fail": "Take the candidate out of the traffic.",
    "inconclusive": "Run this again when there are more rows. Looking again costs nothing.",
}


class _ChosenRows(Sources):
    """Sources in which each model's live table has only the rows that one rule is judged on."""

    def __init__(self, settings: Settings, registry: Registry, tables: dict[int, Table]) -> None:
        super().__init__(settings, registry)
        self._chosen = tables

    def table(self, source: object, description: str) -> Table:
        return self._chosen.get(id(source)) or super().table(source, description)


def judge_live(context: Context) -> Canary:
    """Judge the candidate's live table. Raises `GatekeeperError` if it cannot be judged."""
    policy, settings = context.policy, context.policy.settings
    rules = _list_rules(policy, shadow=context.baseline is not None)
    try:
        traffic = read_traffic(context)
    except GatekeeperError as error:
        if error.faults[0].code != "empty_table":
            raise
        results = [_wait(rule, "There are no rows yet.") for rule in rules]
        return _decide(context, results, {}, 0)
    if not traffic.paired:
        balance.expect_planned_sizes(traffic, settings)
    results, late = [], [np.zeros(len(arm.rows), dtype=bool) for arm in traffic.arms]
    for rule in rules:
        pending = find_pending(traffic, rule, settings)
        if not traffic.paired:
            balance.expect_equal_label_rates(traffic, pending, settings, quote(rule.id))
        late = [old | new for old, new in zip(late, pending, strict=True)]
        result = _judge_rule(rule, context, traffic, pending, len(rules))
        results.append(apply_waiver(result, context=context, rule_id=None))
    counts = {
        role: ArmCount(rows=int((arm.rows >= 0).sum()), pending=int(mask.sum()))
        for role, arm, mask in zip(("candidate", "baseline"), traffic.arms, late, strict=True)
    }
    total = sum(int(mask.sum()) for mask in late[traffic.paired :])
    context.sources.notes[
        f"The candidate has {count_noun(counts['candidate'].rows, 'row')} and the baseline "
        f"{counts['baseline'].rows:,}. Pending, with no outcome yet: {total:,}."
    ] = None
    return _decide(context, results, counts, total)


def _decide(
    context: Context, results: Sequence[RuleResult], counts: dict[str, ArmCount], pending: int
) -> Canary:
    policy, verdict = context.policy, outcome(results)
    refuted = any(each.blocks and each.status == "fail" for each in results)
    arms, baseline = policy.settings.arms, context.baseline_identity
    return Canary(
        verdict=verdict,
        decision="pass" if verdict == "pass" else "fail" if refuted else "wait",
        pending=pending,
        arms=counts,
        candidate=context.require_candidate().identity,
        baseline=baseline or (arms and Identity(name=arms.baseline)),
        confidence=context.confidence,
        rules=list(results),
        allowed=list(policy.settings.allow or ()),
        weakened=list(policy.weakened),
        notes=list(context.sources.notes),
        inputs=[*list_documents(context), *context.sources.inputs],
    )


def _list_rules(policy: Policy, *, shadow: bool) -> list[MetricRule]:
    """Return the policy's rules, each asking for proof, or raise if any cannot be watched."""
    rules, name = list_metric_rules(policy), policy.documents[-1].name
    misfits = dict.fromkeys(
        (rule.id for rule in policy.rules), "is not a metric that is computed from rows"
    )
    for rule in rules:
        misfits[rule.id] = _find_misfit(rule, shadow=shadow)
    fix = "A canary cannot judge that, so give it a policy without this rule."
    causes = [f"rule {quote(rule)} {why}. {fix}" for rule, why in misfits.items() if why]
    if not any(r.severity == "block" and r.keys.evidence != "unrefuted" for r in rules):
        causes = causes or [
            "every rule is a warning or has `evidence: unrefuted`, so the canary would "
            "pass before it had any evidence. Add a blocking rule that must be proven."
        ]
    if causes:
        raise GatekeeperError(*(Fault(cause, name, code="unfit_for_canary") for cause in causes))
    return [rule.with_keys(evidence=rule.keys.evidence or "proven") for rule in rules]


def _find_misfit(rule: MetricRule, *, shadow: bool) -> str:
    """Return why a rule cannot be judged again and again on live rows, or "" if it can."""
    keys, source = rule.keys, rule.computed
    if source is None:
        return "is not a metric that is computed from rows"
    misfits = {
        "names a split, but live rows have none": rule.splits != (LIVE,) or rule.reads.tables,
        "has a metric with no interval": not source.metric.item.interval,
        "has `evidence: observed`, which some run would meet by luck": keys.evidence == "observed",
        "names a test, which is valid only if it is run once": keys.test != "auto",
        "compares slices with each other": keys.max_gap or keys.min_ratio,
        "searches for segments": "any_segment" in keys.per,
        "compares two outputs for one request, which needs a shadow deployment": rule.sees_baseline
        > shadow,
        "is a sum, which grows with the traffic": keys.metric == "sum",
    }
    return next((why for why, applies in misfits.items() if applies), "")


def _judge_rule(
    rule: MetricRule, context: Context, traffic: Traffic, pending: list[Bools], family: int
) -> RuleResult:
    """Judge one of `family` rules. To pass, all must hold, so only a fail needs a correction."""
    window = choose_window(traffic, pending, rule, context.policy.settings)
    needed = window.rows[: 1 + rule.needs_baseline]
    said = _describe_window(window)
    if min(map(len, needed)) < intervals.FEWEST_UNITS:
        return _wait(rule, "There are too few rows with an outcome so far.", *said)
    try:
        rule, measured = _measure(rule, context, traffic, window)
    except Undefined as why:
        return _wait(rule, f"It is undefined so far: {why}.", *said)
    result = judge(rule, [measured], context.confidence)
    if result.status == "fail":
        # An unrefuted rule has been corrected for its own slices already.
        chances = family * (1 if rule.keys.evidence == "unrefuted" else len(measured.keys))
        chances *= 1 + bool(rule.margin and (rule.keys.min or rule.keys.max))
        result = judge(rule, [measured], 1 - (1 - context.confidence) / chances)
    # These estimates are for one look at a fixed table.
    blank = {"rows_needed": None}
    return result.model_copy(
        update=blank
        | {
            "split": None,
            "could_pass": None,
            "message": " ".join([result.message, *said]),
            "advice": _ADVICE.get(result.status),
            "details": [each.model_copy(update=blank) for each in result.details],
        }
    )


def _measure(
    rule: MetricRule, context: Context, traffic: Traffic, window: Window
) -> tuple[MetricRule, Measured]:
    """Return the rule with its direction and scale, and its figures on the window's rows."""
    sides = [[0, 1]] if traffic.paired else [[0], [1]][: 1 + rule.needs_baseline]
    found: list[Measured] = []
    for side in sides:
        arms = [traffic.arms[at] for at in side]
        tables = [traffic.arms[at].table.take(window.rows[at]) for at in side]
        settings, label = context.policy.settings, context.policy.settings.columns.label_name
        # A shadow's labels may be in the baseline's log alone.
        labels = {LIVE: arms[-1].model.manifest.predictions[LIVE]}
        datasets = labels if tables[-1].has(label) and not tables[0].has(label) else {}
        named = [arm.model.manifest.predictions[LIVE] for arm in arms]
        sources = _ChosenRows(
            settings.model_copy(update={"datasets": datasets}),
            context.policy.registry,
            dict(zip(map(id, named), tables, strict=True)),
        )
        if not found:
            rule = complete_rule(rule, replace(context, sources=sources), arms[0].model)
        # An arm's interval is only a part of a comparison, so it need not be fit to prove a limit.
        own = rule if traffic.paired else replace(rule, margin=None)
        own = own if side[0] == 0 else own.with_keys(min=None, max=None)
        assert own.computed is not None
        split = sources.split(LIVE, *(arm.model for arm in arms))
        found.append(RowMeasurer(sources).measure(own, own.computed, split, trivial=False))
    if traffic.paired:
        return rule, intervals.follow_shadow(found[0], window)
    return rule, intervals.compare_arms(found, window, rule)


def _describe_window(window: Window) -> list[str]:
    """Return sentences on what pending rows have done to a rule, if anything."""
    said = []
    if window.held_back:
        rows = count_noun(window.held_back, "row")
        said.append(f"Older rows are pending, so this leaves out {rows} with an outcome.")
    if any(window.unknown):
        said.append("The interval allows for any outcome of the older rows that are pending.")
    if 10 * (window.held_back + sum(window.unknown)) > max(sum(map(len, window.rows)), 200):
        said.append(
            f"If chance alone decides which are pending, add `allow: [{PENDING_AT_RANDOM}]`."
        )
    return said


def _wait(rule: MetricRule, *said: str) -> RuleResult:
    advice = _ADVICE["inconclusive"]
    return rule.result(
        "inconclusive", metric=rule.keys.metric, message=" ".join(said), advice=advice
    )
