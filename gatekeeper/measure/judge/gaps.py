"""The largest difference between slices, with an interval that holds for all pairs at once."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from gatekeeper.api import Bools, Floats, Inference, Ints
from gatekeeper.measure.measured import Measured


@dataclass(frozen=True)
class Gaps:
    """For each slice, its gap or ratio to the slice `other`, and the interval of that."""

    size: Floats
    other: Ints
    inference: Inference | None


def gaps_between(
    measured: Measured, counted: Bools, reference: int | None, confidence: float, outliers: Bools
) -> Gaps:
    """Measure each slice's gap to the `reference` slice, or else to the slice furthest from it.

    A gap to one of the `outliers` counts against that slice alone.
    """
    value = measured.value
    pairing = pair_up(measured, counted, reference, confidence)
    if pairing is None:
        return Gaps(np.full(len(value), np.nan), np.zeros(len(value), np.intp), None)
    rivals, own = pairing
    found = _measure_gaps(measured, own, rivals)
    if outliers.any():
        found = np.where(outliers, found, _measure_gaps(measured, own, rivals[~outliers[rivals]]))
    size, other, low, high = found
    return Gaps(size, other.astype(np.intp), own and infer_jointly(low, high, own, rivals))


def find_outliers(measured: Measured, counted: Bools, limit: float, side: int) -> Bools:
    """Mark the fewest slices without which no gap would be over `limit`.

    Between equal choices, the worse slices are marked. `side` is 1 if higher is better.
    """
    value, known = -side * measured.value, counted & ~np.isnan(measured.value)
    ordered = np.sort(value[known])
    if not len(ordered):
        return np.zeros(len(value), dtype=bool)
    ends = np.searchsorted(ordered, ordered + limit * (1 + 1e-12), side="right")
    start = int(np.argmax(ends - np.arange(len(ordered))))
    outliers: Bools = known & ((value < ordered[start]) | (value > ordered[ends[start] - 1]))
    return outliers


def pair_up(
    measured: Measured, counted: Bools, reference: int | None, confidence: float
) -> tuple[Ints, Inference | None] | None:
    """Return the slices to compare with, and each slice's own interval, or None if there are none.

    Independent slices get Bonferroni's correction over the pairs, and others over the slices.
    """
    known = np.flatnonzero(counted & ~np.isnan(measured.value))
    if reference is None and len(known) < 2:
        return None
    pairs = len(known) * (len(known) - 1) // 2 if reference is None else len(known) - 1
    level = 1 - (1 - confidence) / max(pairs if measured.independent else len(known), 1)
    own = measured.own and measured.own(np.full(len(measured.value), np.nan), level)
    return known if reference is None else np.array([reference]), own


def infer_jointly(low: Floats, high: Floats, own: Inference, rivals: Ints) -> Inference:
    """Return these intervals, without any that rest on a slice which has no interval."""
    void = np.isnan(own.low) | np.isnan(own.low[rivals]).any()
    first = next(iter(own.reasons.values()), "")
    reasons = {
        s: own.reasons.get(s, f"in another slice, {first}") for s in np.flatnonzero(void).tolist()
    }
    nothing = np.full(len(low), np.nan)
    method = np.char.add(np.asarray(own.method, dtype=str), ", simultaneous")
    low, high = np.where(void, np.nan, [low, high])
    return Inference(low, high, nothing, standard_error=nothing, method=method, reasons=reasons)


def _measure_gaps(measured: Measured, own: Inference | None, rivals: Ints) -> Floats:
    """Return, for each slice, its widest gap to `rivals`, that rival, and the interval's ends."""
    value = measured.value
    extremes = rivals[[np.argmin(value[rivals]), np.argmax(value[rivals])]]
    distances = np.abs(value[:, None] - value[extremes])
    ends = np.zeros((2, len(value)))
    # Independent slices combine as in Newcombe's interval. Slices that share rows or groups may
    # move against each other, so their widths simply add.
    combine = np.hypot if measured.independent else np.add
    for sign, direction in product((1, -1), repeat=2) if own else ():
        assert own is not None
        mine, theirs = (own.high - value, value - own.low)[:: sign * direction]
        end = ends[int(direction > 0)]
        for rival in find_front(-sign * value, direction * theirs, rivals):
            reach = sign * (value - value[rival]) + direction * combine(mine, theirs[rival])
            reach[rival] = 0
            np.maximum(end, reach, out=end)
    return np.array([distances.max(axis=1), extremes[distances.argmax(axis=1)], *ends])


def find_front(first: Floats, second: Floats, among: Ints) -> list[int]:
    """Return the slices that fewer than two others beat on both scores.

    Only these can be the far end of a gap, which saves comparing every pair.
    """
    front: list[int] = []
    best = [-np.inf, -np.inf]
    for index in among[np.argsort(-first[among], kind="stable")].tolist():
        if second[index] > best[0]:
            front.append(index)
            best = sorted([best[1], second[index]])
    return front
