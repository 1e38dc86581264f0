"""Measures every candidate without touching the test split, and puts them in order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.engine.context import Context
from gatekeeper.engine.judging import judge_rule
from gatekeeper.engine.waivers import apply_waiver
from gatekeeper.measure.metric_rule import MetricRule, list_metric_rules
from gatekeeper.measure.variants import drop_intervals, find_goal
from gatekeeper.models.manifest import Model
from gatekeeper.results.selection import Miss
from gatekeeper.results.verdict import RuleResult
from gatekeeper.selection.each import for_each

DEV = "dev"
_OPEN = {"train": "train", DEV: DEV, "test": DEV}
"""The split that stands in for each of a rule's. Any other may be held out, and stays unread."""
ROUNDING = 1e-14


@dataclass(frozen=True)
class Entry:
    """A candidate, as it was measured for the choice."""

    model: Model
    value: float | None
    metrics: dict[str, float | None]
    missed: list[Miss]

    @property
    def name(self) -> str:
        return self.model.manifest.name

    @property
    def eligible(self) -> bool:
        return not self.missed


def screening_rules(context: Context) -> list[MetricRule]:
    """Return the policy's metric rules on the splits that the choice may see.

    The first one ranks.
    """
    goal = find_goal(context.policy)
    ranking = goal.on_splits((DEV,)) if goal.computed else goal
    rules = [replace(ranking, margin=None)]
    for rule in list_metric_rules(context.policy):
        if rule is not goal:
            if opened := _opened(rule):
                rules.append(opened)
            else:
                _defer(context, rule, "it is on a split that is held out")
    return rules


def screen(context: Context, models: Sequence[Model], rules: Sequence[MetricRule]) -> list[Entry]:
    """Return the candidates, best first. If any cannot be measured, there is no fair choice."""
    quick = [drop_intervals(rule) for rule in rules]

    def measured(model: Model) -> Entry | GatekeeperError:
        try:
            return _entry(context, model, quick)
        except GatekeeperError as error:
            return error

    results = for_each(measured, models, context, rules)
    if errors := [each for each in results if isinstance(each, GatekeeperError)]:
        raise GatekeeperError(*dict.fromkeys(fault for error in errors for fault in error.faults))
    entries = [each for each in results if isinstance(each, Entry)]
    return _ranked(entries, rules[0].scale.side)


def same(first: float, second: float) -> bool:
    """Say whether two values are equal but for the order in which sums were taken."""
    return math.isclose(first, second, rel_tol=ROUNDING)


def _opened(rule: MetricRule) -> MetricRule | None:
    if not rule.computed:
        return rule
    splits = tuple(dict.fromkeys(_OPEN[name] for name in rule.splits if name in _OPEN))
    partial = rule.keys.average_over and not set(rule.splits) <= _OPEN.keys()
    return rule.on_splits(splits) if splits and not partial else None


def _entry(context: Context, model: Model, rules: Sequence[MetricRule]) -> Entry:
    goal = rules[0]
    if not _predicts(context, model, goal):
        cause = (
            f"{quote(model.manifest.name)} has no predictions for {quote(goal.splits[0])}, and "
            "the test split is never used to choose. Add them under 'predictions' in a manifest, "
            "or rank on fold scores with `split: folds` in 'optimize'."
        )
        raise GatekeeperError(model.document.fault(("predictions",), cause))
    alone = replace(context, candidate=model, baseline=None, trivial=False)
    compared = replace(context, candidate=model)
    results: list[RuleResult] = []
    for rule in rules:
        if not _predicts(context, model, rule):
            _defer(
                context,
                rule,
                f"not every candidate has predictions for {' and '.join(rule.splits)}",
            )
            continue
        if (
            rule.needs_baseline
            and context.baseline
            and not _predicts(context, context.baseline, rule)
        ):
            _defer(
                context, rule, f"the baseline has no predictions for {' and '.join(rule.splits)}"
            )
            if rule.sees_baseline:
                continue
            rule = replace(rule, margin=None)
        results += judge_rule(rule, compared if rule.needs_baseline else alone).results
    value = _ranking_value(goal, results[0])
    excused = (apply_waiver(result, alone) for result in results)
    missed = [Miss(rule=r.id, message=r.message) for r in excused if r.blocks]
    if value is None and goal.id not in (miss.rule for miss in missed):
        missed.insert(0, Miss(rule=goal.id, message=results[0].message))
    return Entry(model, value, {r.id: r.value for r in results} | {goal.id: value}, missed)


def _predicts(context: Context, model: Model, rule: MetricRule) -> bool:
    return all(context.sources.predicts(model, split) for split in rule.reads.judged)


def _defer(context: Context, rule: MetricRule, why: str) -> None:
    note = f"Rule {quote(rule.id)} is checked only for the leader, because {why}."
    context.sources.notes[note] = None


def _ranking_value(goal: MetricRule, result: RuleResult) -> float | None:
    """Return the value by which a candidate is ranked.

    A rule that must hold in every slice ranks by the worst of them.
    """
    if not goal.keys.per:
        return result.value
    slices = [each for each in result.details if not each.exempt]
    values = [each.value for each in slices if each.value is not None]
    if not values or len(values) < len(slices):
        return None
    return min(values) if goal.scale.better == "higher" else max(values)


def _ranked(entries: list[Entry], direction: int) -> list[Entry]:
    levels: dict[str, float] = {}
    level = math.nan
    scored = [(-direction * e.value, e.name) for e in entries if e.value is not None]
    for loss, name in sorted(scored):
        levels[name] = level = level if same(level, loss) else loss
    return sorted(entries, key=lambda e: (not e.eligible, levels.get(e.name, math.inf), e.name))
