"""Reduces a comparison to what the tests need, so that its arrays of rows can be freed."""

from dataclasses import dataclass, replace

import numpy as np

from gatekeeper.api import Floats, Sample
from gatekeeper.common import merging
from gatekeeper.measure.infer import Offers
from gatekeeper.measure.metric_rule import Computed, MetricRule
from gatekeeper.measure.rows.dependence import Dependence
from gatekeeper.measure.rows.samples import Comparison


@dataclass(frozen=True)
class Summary:
    """The figures of each slice, for the whole task or for one class against the rest."""

    keys: list[tuple[str, ...]]
    rows: Floats
    denominator: Floats
    """What `min_rows` is held against."""
    value: Floats
    reasons: list[str | None]
    baseline: Floats | None
    identical: Floats | None
    alone: Sample | None
    paired: Sample | None
    offers_alone: list[Offers]
    offers_paired: list[Offers]
    dependence_alone: Dependence | None = None
    dependence_paired: Dependence | None = None
    class_rows: Floats | None = None
    """For one class against the rest, the rows that have it as their label."""

    def without_constant(self) -> "Summary":
        """Give NaN as the baseline of a class for which no constant prediction has a value."""
        nothing = np.full(len(self.keys), np.nan)
        paired = self.alone and replace(
            self.alone, estimate=nothing, paired=True, counts=None, lowest=nothing, highest=nothing
        )
        whole = replace(self, dependence_paired=self.dependence_alone)
        return replace(whole, baseline=nothing, identical=nothing == 0, paired=paired)


def summarize(
    rule: MetricRule,
    source: Computed,
    comparison: Comparison,
    keys: list[tuple[str, ...]],
    denominator: Floats,
) -> Summary:
    metric, layout, estimates = source.metric.item, comparison.layout, comparison.estimates
    values = [np.where(np.isfinite(each.value), each.value, np.nan) for each in estimates]
    reasons: list[str | None] = [None] * len(keys)
    for estimate, value in reversed(list(zip(estimates, values, strict=True))):
        for s in np.flatnonzero(np.isnan(value)).tolist():
            reasons[s] = estimate.reasons.get(s, metric.undefined)
    baseline = identical = paired = None
    if len(estimates) == 2:
        baseline, identical = values[1], _identical(comparison)
        factor = rule.margin.factor(rule.scale.side, baseline) if rule.margin else None
        paired = comparison.paired(factor) if metric.interval else None
    one_by_one = "sample" not in source.test.item.inputs
    offers_alone, offers_paired = (
        [comparison.offers(s, paired=both) for s in range(len(keys))] if one_by_one else []
        for both in (False, len(estimates) == 2)
    )
    alone = comparison.alone() if metric.interval else None
    return Summary(
        keys,
        layout.height,
        denominator,
        values[0],
        reasons,
        baseline,
        identical,
        alone,
        paired,
        offers_alone,
        offers_paired,
        dependence_alone=comparison.dependence.get(False),
        dependence_paired=comparison.dependence.get(True),
    )


def _identical(comparison: Comparison) -> Floats:
    evaluator, estimates = comparison.evaluator, comparison.estimates
    if evaluator.on_confusion and all(each.outcomes for each in estimates):  # cells are fewer
        rows, pairs = estimates[0].layout.rows, [[each.outcomes[0] for each in estimates]]
    else:
        rows = comparison.layout.rows
        pairs = [[view[name] for view in comparison.views] for name in evaluator.outputs]
    same = np.full(len(rows), bool(evaluator.outputs))
    for one, other in pairs:
        if len(rows) == 1 and merging.anywhere((one[:64] != other[:64]).any()):
            return np.zeros(1, dtype=bool)
        differs = one != other
        same &= ~rows.max(differs if differs.ndim == 1 else differs.any(axis=1))
    return same
