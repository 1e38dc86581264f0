"""The distribution-free interval for a quantile."""

import numpy as np
from scipy.special import bdtr, bdtrik

from gatekeeper.api import Floats, Inference, Quantile, Undefined


def order_statistics(quantile: Quantile, limit: float, confidence: float) -> Inference:
    """Two of the values themselves. The p-value is the sign test's."""
    values, level, tail = np.sort(quantile.values), quantile.level, (1 - confidence) / 2
    # How many rows come before each of the values, and then how many there are.
    before = np.arange(len(values) + 1)
    if quantile.counts is not None:
        before = np.append(0, quantile.counts.cumsum()).astype(int)
    n = int(before[-1])
    outside = [_most_outside(n, chance, tail) for chance in (level, 1 - level)]
    if min(outside) < 0:
        needed = int(np.ceil(np.log(tail) / np.log(max(level, 1 - level))))
        raise Undefined(f"an interval for this quantile needs {needed:,} values, not {n:,}")
    at_most, at_least = (
        int(before[(values <= limit).sum()]),
        n - int(before[(values < limit).sum()]),
    )
    p_value = 2 * min(bdtr(at_most, n, level), bdtr(at_least, n, 1 - level), 0.5)
    low, high = values[before.searchsorted([outside[0], n - 1 - outside[1]], "right") - 1]
    return Inference(low, high, np.nan if np.isnan(limit) else p_value, method="order_statistics")


def for_each(quantiles: list[Quantile], limits: Floats, confidence: float) -> Inference:
    figures, reasons = np.full((3, len(limits)), np.nan), {}
    for s, quantile in enumerate(quantiles):
        try:
            one = order_statistics(quantile, limits[s], confidence)
            figures[:, s] = one.low, one.high, one.p_value
        except Undefined as why:
            reasons[s] = str(why)
    return Inference(figures[0], figures[1], figures[2], method="order_statistics", reasons=reasons)


def _most_outside(n: int, chance: float, tail: float) -> int:
    """The largest count whose binomial lower tail is within `tail`, or -1 if not even 0 is."""
    if bdtr(0, n, chance) > tail:
        return -1
    count = int(bdtrik(tail, n, chance)) + 1
    while bdtr(count, n, chance) > tail:
        count -= 1
    return count
