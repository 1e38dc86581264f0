"""Works out how much an estimate, or a difference of two, can vary, from each row's influence.

The variance is that of the delete-one-unit jackknife. That cannot show a kind of row that the
sample lacks, so the spread also says how far one such row could move the estimate. docs/methods.md
gives the formulas.
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from gatekeeper.api import Bools, Floats, Spread, in_blocks
from gatekeeper.common import merging
from gatekeeper.stats.estimate import Estimate
from gatekeeper.stats.layout import Layout

ENOUGH_EVENTS = 30
"""With this many events, the rows themselves show how large an event can be."""
ENOUGH_GROUPS = 10
ENOUGH_OF_A_CLASS = 20
_UNSEEN_MARKS = 2
_LEAST_SHARE = 0.7


@dataclass(frozen=True)
class Units:
    """One model's jackknife deviation for each unit, and the number of units in each slice."""

    estimate: Estimate
    deviation: Floats
    scale: Floats
    """A factor that `deviation` still needs. Applying it later saves a copy of the array."""
    count: Floats
    effective: Floats
    rows_per_group: Floats
    relabelled: Floats | None = None
    """Per row of the commoner class: its influence if it had the rarer label. Elsewhere 0."""


def compute_units(estimate: Estimate, relabelled: Floats | None = None) -> Units:
    """Compute the jackknife deviations of an estimate, with their leverage corrections."""
    layout, influence = estimate.layout, estimate.influence
    assert influence is not None
    if layout.plain and estimate.mass is None:
        return _equal_rows(estimate, influence, relabelled)
    deviation, counts, concentration, by_row = np.zeros(1), [], [], []
    for part, mass in _strata(estimate):
        unit_mass = layout.by_unit(mass)
        total = layout.over_units(unit_mass)
        leverage = np.nan_to_num(unit_mass / layout.units.each(total))
        count = layout.over_units(unit_mass > 0) if estimate.mass_is_exact else layout.unit_count
        room = np.maximum(1 - leverage, 1e-12)
        if layout.plain:
            scale = room**-0.5  # the unbiased variance of a mean, and DeLong's
        else:
            scale = layout.units.each(np.sqrt((count - 1) / count)) / room
        deviation = deviation + np.where(room > 1e-9, layout.by_unit(part) * scale, 0.0)
        counts.append(count)
        concentration.append(np.maximum(layout.over_units(leverage**2), 1 / count))
        by_row.append(
            concentration[-1] if layout.group is None else layout.over_rows(mass**2) / total**2
        )
    crowding = np.max(concentration, axis=0)
    rows_per_group = crowding / np.fmax(np.max(by_row, axis=0), 1 / layout.height)
    return Units(
        estimate,
        deviation,
        np.ones(1),
        np.min(counts, axis=0),
        1 / crowding,
        np.fmax(rows_per_group, 1),
        relabelled,
    )


def _equal_rows(estimate: Estimate, influence: Floats, relabelled: Floats | None) -> Units:
    """Compute the deviations of unweighted, independent rows.

    Their leverage depends only on counts.
    """
    rows, n, positives = estimate.layout.rows, estimate.layout.height, estimate.positives
    if positives is None:
        deviation, scale = influence, rows.each(np.sqrt(n / np.maximum(n - 1, 1)))
    else:
        counts = np.array([hits := rows.sum(positives), n - hits])
        up, down = np.sqrt(counts / np.maximum(counts - 1, 1)) * (counts > 1)
        deviation = in_blocks(
            lambda part, positive, extra, base: part * (base + positive * extra),
            influence,
            positives,
            rows.each(up - down),
            rows.each(down),
        )
        n, scale = counts.min(axis=0), np.ones(1)
    return Units(estimate, deviation, scale, n, n, np.ones(len(n)), relabelled)


def spread_alone(units: Units, scarcity: Floats | None) -> Spread:
    """Return the spread of one model's value.

    `scarcity` runs from 1, with no row of the rarer class, to 0, with enough of them.
    """
    estimate, layout = units.estimate, units.estimate.layout
    assert estimate.reach is not None
    low, high = estimate.reach
    eventful = cache(partial(_eventful, estimate))
    if estimate.far_reach is not None:
        doubt = np.ones(1)
        if estimate.scale is None:
            doubt = weigh_doubt(layout.over_rows(eventful()), layout.height, ENOUGH_EVENTS)
        low, high = (
            seen + (far - seen) * doubt
            for seen, far in zip(estimate.reach, estimate.far_reach, strict=True)
        )
    fall, rise = _with_relabelled(-low, high, units.relabelled, scarcity, layout)
    size = np.ones(1)
    if layout.group is not None:
        whole = averages_groups(estimate)
        size = units.rows_per_group if whole else _group_size(eventful(), units)
        fall, rise = fall * size, rise * size
    powers = layout.sums_over_units(lambda a, s: _powers(a * s), units.deviation, units.scale)
    variance, third, step = _moments(powers)
    variance = np.maximum(variance, _find_least_variance(estimate))
    none, bias = np.zeros(len(variance)), _bias(units)
    if estimate.scale is not None:
        # An end of the scale that no row reached adds to the noise of the marks that were seen.
        unseen = np.array([low - estimate.reach[0], high - estimate.reach[1]]) * size
        variance = variance + _UNSEEN_MARKS * (unseen**2).max(axis=0)
    return Spread(
        variance, third, units.count, units.effective, step, fall, rise, none, bias, variance
    )


def spread_paired(
    ours: Units, theirs: Units, scarcity: Floats | None, baseline_factor: Floats | None
) -> Spread:
    """Return the spread of candidate minus baseline.

    With a relative margin the rule is about `candidate - baseline_factor * baseline`, and the
    variance of that contrast is used if it is larger.
    """
    first, second, layout = ours.estimate, theirs.estimate, ours.estimate.layout

    def moments(factor: Floats) -> tuple[Floats, Floats, Floats]:
        arrays = ours.deviation, ours.scale, theirs.deviation, theirs.scale * factor
        return _moments(layout.sums_over_units(lambda a, s, b, t: _powers(a * s - b * t), *arrays))

    variance, third, step = moments(np.ones(1))
    contrast = variance = np.maximum(variance, _find_least_variance(first, second))
    if baseline_factor is not None:
        contrast = np.maximum(variance, moments(layout.units.each(baseline_factor))[0])
    differs = find_disagreements(first, second)
    size = np.maximum(_span(first), _span(second))
    size = np.maximum(*_with_relabelled(size, size, theirs.relabelled, scarcity, layout))
    event = step
    if first.form != "confusion":
        doubt = _doubt_about(differs, ours, scarcity)
        # Where most rows differ, the variance speaks for itself, even if a few of them lead it.
        size, event = (
            size * doubt,
            step * np.maximum(doubt, 1 - layout.over_rows(differs) / layout.height),
        )
    if layout.group is not None:
        size = size * _group_size(differs, ours)
    # However large a difference is, a handful of disagreements cannot prove it.
    differing = layout.over_units(layout.any_by_unit(differs))
    event = np.maximum(event, np.abs(first.value - second.value) / np.maximum(differing, 1))
    relabelled = None
    if ours.relabelled is not None and theirs.relabelled is not None:
        relabelled = ours.relabelled - theirs.relabelled
    fall, rise = _with_relabelled(event, event, relabelled, scarcity, layout)
    count, effective = (
        np.minimum(ours.count, theirs.count),
        np.minimum(ours.effective, theirs.effective),
    )
    bias = np.zeros(len(variance))
    if first.bias is not None and second.bias is not None:
        bias = _bias(ours) - _bias(theirs)
    return Spread(variance, third, count, effective, step, fall, rise, size, bias, contrast)


def averages_groups(estimate: Estimate) -> bool:
    """Say whether each group has one value and counts once, as a query does."""
    layout, mass = estimate.layout, estimate.mass
    if estimate.form != "mean" or mass is None or estimate.values is None:
        return False
    share = mass if layout.weight is None else mass / np.maximum(layout.weight, 1e-300)
    return merging.everywhere(np.allclose(layout.by_unit(share), 1))


def _find_least_variance(*estimates: Estimate) -> Floats | float:
    """Return most of the variance that grouped rows would have if they were independent.

    Groups whose totals happen to be alike would otherwise give an interval of almost no width.
    """
    layout, influences = estimates[0].layout, [np.asarray(e.influence) for e in estimates]
    if layout.group is None:
        return 0.0
    least: Floats = layout.rows.sums(lambda a, b=0: [(a - b) ** 2], *influences)[0]
    return _LEAST_SHARE * least


def _doubt_about(differs: Bools, units: Units, scarcity: Floats | None) -> Floats:
    """Weigh the risk of an unseen disagreement.

    It is high if few rows differ or a class is scarce.
    """
    estimate, layout = units.estimate, units.estimate.layout
    counted = np.ones(len(differs), dtype=bool) if estimate.mass is None else estimate.mass > 0
    strata = [counted]
    if estimate.positives is not None:
        strata = [counted & estimate.positives, counted & ~estimate.positives]
    doubts = [
        weigh_doubt(layout.over_rows(differs & rows), layout.over_rows(rows), ENOUGH_EVENTS)
        for rows in strata
    ]
    if estimate.positives is not None:
        doubts.append(weigh_scarcity(units.effective * units.rows_per_group))
    if scarcity is not None:
        doubts.append(scarcity**4)  # `relabelled` covers all but the very scarcest
    doubt: Floats = np.max(doubts, axis=0)
    return doubt


def _bias(units: Units) -> Floats:
    """Scale a metric's stated bias, which is for independent rows, by the groups' design effect."""
    estimate, layout = units.estimate, units.estimate.layout
    if estimate.bias is None or estimate.influence is None:
        return np.zeros(len(units.count))
    if layout.group is None:
        return estimate.bias
    variance = layout.over_units((units.deviation * units.scale) ** 2)
    scaled: Floats = estimate.bias * np.fmax(variance / layout.over_rows(estimate.influence**2), 1)
    return scaled


def find_disagreements(first: Estimate, second: Estimate) -> Bools:
    """Mark the rows on which two models differ by more than the rounding of an export."""
    differs = np.zeros(int(first.layout.rows.sizes.sum()), dtype=bool)
    for ours, theirs in zip(first.outcomes, second.outcomes, strict=False):
        if ours.ndim == 1:
            differs |= _mark_apart(ours, theirs)
            continue
        # Most rows of two models' class scores differ in the first class already.
        differs |= _mark_apart(ours[:, 0], theirs[:, 0])
        rest = np.flatnonzero(~differs) if differs.sum() > 0.9 * len(differs) else slice(None)
        differs[rest] |= _mark_apart(ours[rest], theirs[rest]).any(axis=1)
    return differs


def _mark_apart(ours: Floats, theirs: Floats) -> Bools:
    if ours.dtype.kind in "OU":
        return np.asarray(ours != theirs)
    return in_blocks(lambda a, b: np.abs(a - b) > 1e-6 * np.abs(b), ours, theirs)


def weigh_scarcity(events: Floats) -> Floats:
    return np.maximum(0, 1 - events / ENOUGH_OF_A_CLASS)


def weigh_doubt(events: Floats, out_of: Floats, enough: int) -> Floats:
    """Return 1 where there is no event, falling to 0 as events become numerous or the majority."""
    doubt: Floats = np.nan_to_num(1 - events / out_of) ** 2 * np.maximum(0, 1 - events / enough)
    return doubt


def _strata(estimate: Estimate) -> list[tuple[Floats, Floats]]:
    """Split the influence and the mass by the metric's denominators. AUC has one for each class."""
    influence, positives = estimate.influence, estimate.positives
    assert influence is not None
    mass = np.ones(len(influence)) if estimate.mass is None else estimate.mass
    if positives is None:
        return [(influence, mass)]
    return [(influence * rows, mass * rows) for rows in (positives, ~positives)]


def _powers(deviation: Floats) -> tuple[Floats, Floats, Floats]:
    square = deviation * deviation
    cube = square * deviation
    return square, cube, np.abs(cube)


def _moments(powers: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the variance, the third moment, and the typical size of an influential deviation."""
    variance, third, size = powers
    return variance, third, np.divide(size, variance, out=np.zeros(len(size)), where=variance > 0)


def _span(estimate: Estimate) -> Floats:
    reach = estimate.far_reach or estimate.reach
    assert reach is not None
    span = reach[1] - reach[0]
    level = np.abs(estimate.value) / estimate.layout.height
    return np.where(span > 1e-9 * level, span, level)


def _eventful(estimate: Estimate) -> Bools:
    """Mark the rows that are events: mistakes, or values other than the commoner extreme."""
    if estimate.mistakes is not None:
        return estimate.mistakes
    assert estimate.influence is not None
    if estimate.form not in ("mean", "means"):
        return np.abs(estimate.influence) > 1e-15
    rows, values = estimate.layout.rows, estimate.outcomes[0]
    low, high = rows.min(values), rows.max(values)
    rounding = 1e-9 * np.maximum(np.abs(low), np.abs(high))
    above, below = values > rows.each(low + rounding), values < rows.each(high - rounding)
    return np.where(rows.each(rows.sum(above) < rows.sum(below)), above, below)


def _group_size(eventful: Bools, units: Units) -> Floats:
    """Return how many rows an unseen event could cover.

    While few groups have had any event, that is a whole group.
    """
    layout = units.estimate.layout
    busy = layout.over_units(layout.any_by_unit(eventful))
    size: Floats = 1 + (units.rows_per_group - 1) * weigh_doubt(
        busy, layout.unit_count, ENOUGH_GROUPS
    )
    return size


def _with_relabelled(
    fall: Floats, rise: Floats, relabelled: Floats | None, scarcity: Floats | None, layout: Layout
) -> tuple[Floats, Floats]:
    if relabelled is None or scarcity is None:
        return fall, rise
    down, up = (
        _moments(layout.rows.sums(_powers, np.maximum(sign * relabelled, 0)))[2] for sign in (-1, 1)
    )
    return np.maximum(fall, down * scarcity), np.maximum(rise, up * scarcity)
