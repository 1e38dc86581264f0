"""How the candidates stand: who cannot be told from the leader, and who is on the Pareto front."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gatekeeper.engine.context import Context
from gatekeeper.engine.judging import judge_rule
from gatekeeper.measure.folds import measure_folds, read_fold_scores, t_statistic
from gatekeeper.measure.metric_rule import MetricRule
from gatekeeper.measure.requirements import STRICTLY_BETTER, Better
from gatekeeper.models.manifest import Model
from gatekeeper.results.selection import Criterion, Lead, Standing
from gatekeeper.selection.each import for_each
from gatekeeper.selection.screen import ROUNDING, Entry, same
from gatekeeper.stats.distances import holm


def list_criteria(rules: Sequence[MetricRule], entries: Sequence[Entry]) -> list[Criterion]:
    return [
        Criterion(
            id=rule.id,
            metric=rule.keys.metric,
            split=", ".join(rule.splits) if rule.source.sampled else None,
            unit=rule.scale.shown_unit,
            better=rule.scale.better if rule is rules[0] else _direction(rule),
        )
        for rule in rules
        if any(rule.id in entry.metrics for entry in entries)
    ]


def make_standings(
    context: Context, goal: MetricRule, criteria: Sequence[Criterion], entries: Sequence[Entry]
) -> list[Standing]:
    _expect_same_evidence(context, goal, entries)
    eligible = [entry for entry in entries if entry.eligible]
    leads = _leads(context, goal, eligible)
    front = _pareto_front(criteria, eligible)
    standings = []
    for rank, entry in enumerate(entries, start=1):
        lead, tied, deviation = leads.get(entry.name), None, None
        if lead is not None:
            alpha = 1 - context.policy.settings.confidence
            tied = lead.holm_p_value is None or lead.holm_p_value > alpha
        elif entry.eligible and same(entry.value or 0, eligible[0].value or 0):
            tied = True
        if goal.folds:
            deviation = read_fold_scores(goal, goal.folds, context, entry.model).deviation
        standings.append(
            Standing(
                **dict(entry.model.identity),
                eligible=entry.eligible,
                value=entry.value,
                rank=rank if entry.eligible else None,
                standard_deviation=deviation,
                metrics=entry.metrics,
                missed=entry.missed,
                tied_with_leader=tied,
                pareto=None if front is None else entry.name in front,
                lead=lead,
            )
        )
    return standings


def _direction(rule: MetricRule) -> Better | None:
    """Return the way that the rule pushes its value. Between two limits, neither way is better."""
    keys = rule.keys
    if keys.min_ratio:
        return "higher"
    if keys.max_gap or (keys.max and not keys.min):
        return "lower"
    if keys.min:
        return None if keys.max else "higher"
    return rule.scale.better


def _expect_same_evidence(context: Context, goal: MetricRule, entries: Sequence[Entry]) -> None:
    """Refuse candidates that were measured on different rows or folds, which cannot be ranked."""
    first = entries[0].model
    for entry in entries[1:]:
        if goal.folds:
            ours, theirs = (
                read_fold_scores(goal, goal.folds, context, m) for m in (entry.model, first)
            )
            ours.expect_matching(theirs)
        elif goal.computed:
            split = context.sources.split(goal.splits[0], first, entry.model)
            # Or a candidate could bring slices, weights or groups that suit it.
            for rule in context.policy.rules:
                for name in rule.reads.slices:
                    if split.truth.table.has(name):
                        split.truth.find_owner(name)
            _ = split.truth.weight, split.truth.groups


def _leads(context: Context, goal: MetricRule, eligible: Sequence[Entry]) -> dict[str, Lead]:
    if not goal.source.sampled:
        return {}
    if goal.keys.per or (goal.computed and not goal.computed.metric.item.interval):
        return {}
    rule = replace(goal.with_keys(min=None, max=None, evidence=None), margin=STRICTLY_BETTER)

    def lead_over(other: Model) -> Lead:
        return _lead(
            rule, replace(context, candidate=eligible[0].model, baseline=other, trivial=False)
        )

    others = [entry.model for entry in eligible[1:]]
    found = for_each(lead_over, others, context, [rule])
    leads = {other.manifest.name: lead for other, lead in zip(others, found, strict=True)}
    adjusted = holm([1.0 if lead.p_value is None else lead.p_value for lead in found]).tolist()
    return {
        name: lead if lead.p_value is None else lead.model_copy(update={"holm_p_value": p_value})
        for (name, lead), p_value in zip(leads.items(), adjusted, strict=True)
    }


def _lead(rule: MetricRule, pair: Context) -> Lead:
    [result] = judge_rule(rule, pair).results
    statistic = None
    if rule.folds:
        statistic = t_statistic(measure_folds(rule, rule.folds, pair)[0])
    return Lead(
        difference=result.difference,
        difference_interval=result.difference_interval,
        test=result.test,
        statistic=statistic,
        p_value=result.p_value,
    )


def _pareto_front(criteria: Sequence[Criterion], eligible: Sequence[Entry]) -> set[str] | None:
    axes = []
    for criterion in criteria:
        values = [entry.metrics.get(criterion.id) for entry in eligible]
        sign = 1 if criterion.better == "higher" else -1
        known = [sign * value for value in values if value is not None]
        if criterion.better and len(known) == len(values):
            axes.append(known)
    if len(axes) < 2:
        return None
    points = np.array(axes).T
    standing = np.arange(len(points))
    # The best go first and strike out the most, so few points are held against all the others.
    for at in np.lexsort(-points.T):
        if at in standing:
            rest = points[standing]
            equal = np.abs(rest - points[at]) <= ROUNDING * np.maximum(abs(rest), abs(points[at]))
            standing = standing[equal.all(axis=1) | ~(equal | (rest < points[at])).all(axis=1)]
    return {eligible[at].name for at in standing.tolist()}
