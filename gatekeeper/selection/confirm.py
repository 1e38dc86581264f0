"""Checks the leader as `check` would, and makes sure that being chosen is not what passes it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gatekeeper.api.rules import Rule
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.engine.context import Context
from gatekeeper.engine.judging import judge_policy, judge_rule
from gatekeeper.engine.waivers import apply_waiver
from gatekeeper.measure.metric_rule import TEST, MetricRule
from gatekeeper.measure.variants import find_goal, on_rows
from gatekeeper.models.manifest import Model
from gatekeeper.results.verdict import RuleResult, Verdict, outcome
from gatekeeper.selection.screen import DEV

_UNCOMPARED = "There is no baseline, so the leader's fold scores are compared with nothing."


def confirm(context: Context, leader: Model, ranking: MetricRule, among: int) -> Verdict:
    """Check the leader as `check` would.

    `ranking` is the rule that put the leader first, among so many candidates.
    """
    context = replace(context, candidate=leader)
    goal = find_goal(context.policy)
    goals = [goal]
    reused = goal.source.sampled and set(goal.splits) <= {*ranking.splits}
    if reused and _has_test(context, leader, goal):
        goals.append(replace(on_rows(goal, context.policy, TEST), id=f"{goal.id}.{TEST}"))
        reused = False
    elif reused:
        note = (
            f"{goal.keys.metric} was not confirmed on test. That needs a metric of rows, a 'task', "
            "and test predictions from the leader and any baseline."
        )
        context.sources.notes[note] = None
    if ranking.splits == (DEV,) and goals[-1].splits == (TEST,) and _one_table(context, leader):
        context.sources.notes[
            "The dev and test splits are the same table, so the test is not fresh: its rows "
            "chose the leader."
        ] = None
        reused = True
    if context.baseline is None and not context.trivial and goal.margin and goal.margin.strict:
        context = replace(context, trivial=True)
        # Fold scores do not show what a constant would score, so only their limits are judged.
        uncompared = goal.folds is not None
    else:
        uncompared = False
    if uncompared:
        goals[0] = replace(goal, margin=None)
    corrected = []
    if reused and among > 1 and not uncompared and (goal.keys.evidence or "proven") == "proven":
        corrected = [
            _corrected(context, goal, among).amend(lambda r: apply_waiver(r, context, goal.id))
        ]
    rules = [r for rule in context.policy.rules for r in (goals if rule is goal else [rule])]
    _expect_predictions(context, leader, rules)
    aliases = {each.id: goal.id for each in goals}
    verdict = judge_policy(
        replace(context, policy=replace(context.policy, rules=tuple(rules))), aliases
    )
    results = [r.amend(_uncompared) if uncompared and r.id == goal.id else r for r in verdict.rules]
    results += corrected
    notes = [_UNCOMPARED] if uncompared and (goal.keys.min or goal.keys.max) else []
    update = {"rules": results, "notes": [*notes, *verdict.notes]}
    return verdict.model_copy(
        update=update | {"verdict": "error" if verdict.errors else outcome(results)}
    )


def _has_test(context: Context, leader: Model, goal: MetricRule) -> bool:
    """Say whether the optimizing metric can also be computed on rows that the choice never saw."""
    if goal.folds and not (goal.folds.metric and context.policy.settings.task):
        return False
    if context.baseline and not context.sources.predicts(context.baseline, TEST):
        return False
    # Where the policy has a test set, leaving its predictions out is no way around it.
    return TEST in context.policy.settings.datasets or context.sources.predicts(leader, TEST)


def _one_table(context: Context, leader: Model) -> bool:
    if not context.sources.predicts(leader, TEST):
        return False
    dev, test = (context.sources.predictions(leader, split) for split in (DEV, TEST))
    return dev.equals(test)


def _expect_predictions(context: Context, leader: Model, rules: Sequence[Rule[Any]]) -> None:
    splits = {name for rule in rules for name in rule.reads.judged}
    lacking = [name for name in sorted(splits) if not context.sources.predicts(leader, name)]
    if lacking and leader.manifest.folds:
        cause = (
            f"{quote(leader.manifest.name)} leads, but has no predictions for "
            f"{quote(lacking[0])}. Add them under 'predictions', as `gatekeeper crossval "
            "--refit all` does for every setting."
        )
        raise GatekeeperError(leader.document.fault(("predictions",), cause))


def _corrected(context: Context, goal: MetricRule, among: int) -> RuleResult:
    """Judge the goal again, allowing for the number of candidates.

    The best of many looks better than it is on the evidence that chose it (Bonferroni).
    """
    [result] = judge_rule(replace(goal, id=f"{goal.id}.best_of_{among}"), context).results
    judge = result.rejudge
    assert judge is not None

    def judge_best(level: float) -> RuleResult:
        confidence = 1 - (1 - level) / among
        best = judge(confidence)
        why = (
            f"The leader was picked from {among} candidates on this same data, which flatters it, "
            f"so it is judged at {confidence * 100:.{4 if confidence < 0.9999 else 8}g}% "
            "confidence."
        )
        update = {"message": f"{why} {best.message}", "cautions": [*best.cautions, "best_of_many"]}
        return best.model_copy(update=update)

    return judge_best(context.confidence).model_copy(update={"rejudge": judge_best})


def _uncompared(result: RuleResult) -> RuleResult:
    if result.status != "waived" or result.waiver:
        return result
    return result.model_copy(update={"message": _UNCOMPARED, "cautions": []})
