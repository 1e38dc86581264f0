"""The largest difference between slices, with an interval that holds for all pairs at once."""

from dataclasses import dataclass

import numpy as np

from gatekeeper.api import Bools, Floats, Inference, Ints
from gatekeeper.measure.measured import Measured


@dataclass(frozen=True)
class Gaps:
    """For each slice, its distance from the reference, or else from the slice furthest from it."""

    size: Floats
    other: Ints
    inference: Inference | None


def gaps_between(
    measured: Measured, counted: Bools, reference: int | None, confidence: float
) -> Gaps:
    """Measure each slice's gap to the `reference` slice, or else to the slice furthest from it."""
    value = measured.value
    known = np.flatnonzero(counted & ~np.isnan(value))
    if reference is None and len(known) < 2:
        return Gaps(np.full(len(value), np.nan), np.zeros(len(value), np.intp), None)
    pairs = len(known) * (len(known) - 1) // 2 if reference is None else max(len(known) - 1, 1)
    rivals = np.array([reference]) if reference is not None else known
    extremes = rivals[[np.argmin(value[rivals]), np.argmax(value[rivals])]]
    distances = np.abs(value[:, None] - value[extremes])
    size, other = distances.max(axis=1), extremes[distances.argmax(axis=1)]
    if measured.own is None:
        return Gaps(size, other, None)
    # Independent slices combine as in Newcombe's interval, with Bonferroni over the pairs. Slices
    # that share rows or groups may move against each other, so their widths simply add.
    family = pairs if measured.independent else len(known)
    own = measured.own(np.full(len(value), np.nan), 1 - (1 - confidence) / max(family, 1))
    combine = np.hypot if measured.independent else np.add
    below, above = value - own.low, own.high - value
    low, high = np.zeros(len(value)), np.zeros(len(value))
    for sign, ours, theirs in (
        (1, (below, above), (above, below)),
        (-1, (above, below), (below, above)),
    ):
        for end, direction, mine, rival_width in zip(
            (low, high), (-1, 1), ours, theirs, strict=True
        ):
            for rival in _front(-sign * value, direction * rival_width, rivals):
                reach = sign * (value - value[rival]) + direction * combine(
                    mine, rival_width[rival]
                )
                reach[rival] = 0
                np.maximum(end, reach, out=end)
    void = np.isnan(below) | np.isnan(below[rivals]).any()
    low[void] = high[void] = np.nan
    first = next(iter(own.reasons.values()), "")
    reasons = {
        s: own.reasons.get(s, f"in another slice, {first}") for s in np.flatnonzero(void).tolist()
    }
    nothing = np.full(len(value), np.nan)
    method = np.char.add(np.asarray(own.method, dtype=str), ", simultaneous")
    return Gaps(
        size,
        other,
        Inference(low, high, nothing, standard_error=nothing, method=method, reasons=reasons),
    )


def _front(first: Floats, second: Floats, among: Ints) -> list[int]:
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
