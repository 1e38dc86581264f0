"""Turns any metric into a number for each row, so that a segment's value is a sum."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from gatekeeper.api import Floats, Ints
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.inputs.split import Split
from gatekeeper.measure.metric_rule import Computed, MetricRule
from gatekeeper.measure.rows.cells import Cells
from gatekeeper.measure.rows.evaluate import Evaluator
from gatekeeper.measure.rows.measurer import RowMeasurer
from gatekeeper.measure.rows.slices import Slices, make_slices, select_rows
from gatekeeper.measure.segments.changes import find_losses
from gatekeeper.stats.estimate import Estimate
from gatekeeper.stats.segments.search import Harm


@dataclass(frozen=True)
class Contributions:
    """What each row adds to each model's value.

    A segment's value is the sum of its contributions over the sum of its mass. That is exact for a
    mean or a share, and right to first order for other metrics.
    """

    models: list[Floats]
    mass: Floats | None
    group: Ints | None
    values: list[float] | None
    """Each model's value. None if the contributions are a plain loss, on another scale."""

    def list_harms(self, rule: MetricRule, *, beyond_whole: bool) -> list[Harm]:
        """Return the harm of each row against the rule's margin, and against each limit."""
        ours, mass = self.models[0], 1.0 if self.mass is None else self.mass
        side, amounts = rule.scale.side, []
        if rule.margin and len(self.models) == 1:  # a constant does not vary by row
            amounts.append(self._centre(-side * ours))
        elif rule.margin and self.values is None:
            amounts.append(side * (self.models[1] - ours))
        elif rule.margin and self.values:
            factor = rule.margin.factor(side, np.array(self.values[1]))
            needed = self.models[1] * factor if factor is not None else self.models[1]
            gain = 0 if rule.margin.relative else rule.margin.gain
            amounts.append(side * (needed - ours) + gain * mass)
        for sign, limit in ((1, rule.keys.min), (-1, rule.keys.max)):
            if limit is not None:
                amount = sign * (limit.value * mass - ours)
                amounts.append(amount if self.values else self._centre(amount))
        if beyond_whole:
            amounts = [self._centre(each) if each.sum() > 0 else each for each in amounts]
        return [Harm(each, self.mass, self.group) for each in amounts]

    def _centre(self, amount: Floats) -> Floats:
        if self.mass is None:
            centred: Floats = amount - amount.mean()
        else:
            centred = amount - self.mass * amount.sum() / self.mass.sum()
        return centred


def find_contributions(
    measurer: RowMeasurer, rule: MetricRule, split: Split
) -> Contributions | None:
    """Return the contributions of all the split's rows. Those outside `where` have no mass.

    A metric that gives no influences is stood in for by the task's plain loss. Returns None if
    there is none, or if the metric is undefined.
    """
    assert rule.computed is not None
    slices, estimates = _estimate_rows(measurer, rule, rule.computed, split)
    rows = slice(None) if slices.order is None else slices.order
    size, weight = int(slices.layout.rows.sizes.sum()), slices.layout.weight
    values = [float(each.value[0]) for each in estimates]
    influences = [each.influence for each in estimates if each.influence is not None]
    if not np.isfinite(values).all():
        return None
    linear = len(influences) == len(estimates)
    masses = [each.mass if linear and each.mass_is_exact else weight for each in estimates]
    mass = np.mean([np.ones(size) if m is None else m / m.mean() for m in masses], axis=0)
    counted = np.count_nonzero(mass)
    mass *= counted / size
    if linear:
        pairs = zip(influences, values, strict=True)
        models = [np.nan_to_num(each * counted) + mass * value for each, value in pairs]
    else:
        losses = None
        with suppress(GatekeeperError):
            losses = find_losses(rule, split)
        if losses is None:
            return None
        models = [-rule.scale.side * mass * each[rows] for each in losses.values]

    def spread(part: Floats) -> Floats:
        whole = np.zeros(split.height)
        whole[rows] = part
        return whole

    uniform = size == split.height and bool((mass == 1).all())
    return Contributions(
        [spread(each) for each in models],
        None if uniform else spread(mass),
        split.truth.group,
        values if linear else None,
    )


def _estimate_rows(
    measurer: RowMeasurer, rule: MetricRule, source: Computed, split: Split
) -> tuple[Slices, list[Estimate]]:
    """Return a rule's rows as one slice, and each model's estimate with an entry for each row."""
    selection = select_rows(rule, source, split)
    slices = make_slices(selection)
    views = next(measurer.list_parts(source, selection, slices, per_class=False)).views

    def list_cells() -> Cells:
        first, predictions = views[0], [view["y_pred"] for view in views]
        return Cells(
            slices.layout, first["y_true"], predictions, len(first["classes"]), first.binary
        )

    evaluator = Evaluator(source.metric, source.options)
    return slices, evaluator.estimates(views, slices.layout, list_cells)
