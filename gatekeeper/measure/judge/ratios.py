"""Each slice as a share of the highest one, with an interval that holds for all pairs at once."""

import numpy as np

from gatekeeper.api import Bools, Floats
from gatekeeper.measure.judge.gaps import Gaps, find_front, infer_jointly, pair_up
from gatekeeper.measure.measured import Measured


def ratios_between(
    measured: Measured, counted: Bools, reference: int | None, confidence: float
) -> Gaps:
    """Divide each slice's value by that of the `reference` slice, or else by the highest.

    A ratio is undefined where a value is negative, or the divisor is 0.
    """
    value = measured.value
    pairing = pair_up(measured, counted, reference, confidence)
    if pairing is None:
        return Gaps(np.full(len(value), np.nan), np.zeros(len(value), np.intp), None)
    rivals, own = pairing
    top = rivals[np.argmax(value[rivals])]
    size = np.where((value >= 0) & (value[top] > 0), value / value[top], np.nan)
    other = np.full(len(value), top)
    if own is None:
        return Gaps(size, other, None)
    floor = np.maximum(own.low, 0)
    ends = np.full((2, len(value)), np.inf)
    near = find_front(value, own.high - value, rivals), find_front(value, floor - value, rivals)
    for rival in {*near[0], *near[1]}:
        low = _bound_below(value, floor, value[rival], own.high[rival], measured.independent)
        high = 1 / _bound_below(value[rival], floor[rival], value, own.high, measured.independent)
        low[rival] = high[rival] = 1
        ends = np.minimum(ends, [low, high])
    return Gaps(size, other, infer_jointly(ends[0], ends[1], own, rivals))


def _bound_below(
    top: Floats, top_low: Floats, bottom: Floats, bottom_high: Floats, independent: bool
) -> Floats:
    """Return the lower end of `top / bottom`, from the ends of their own intervals.

    For independent slices this is the MOVER interval of Donner and Zou (2012), in a form that never
    subtracts like terms. Other slices may move against each other, so both take their worst end.
    """
    if not independent:
        return top_low / bottom_high
    product, reach = top * bottom, top_low * (2 * top - top_low)
    root = np.sqrt(np.maximum(product**2 - reach * bottom_high * (2 * bottom - bottom_high), 0))
    return np.where(reach > 0, reach / (product + root), 0.0)
