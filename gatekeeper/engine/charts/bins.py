"""Distributions in a few shared bins, to be laid over one another."""

from collections.abc import Mapping

import numpy as np

from gatekeeper.api import Floats
from gatekeeper.results.charts import Histogram, Numbers

_BINS = 40
_SAMPLE = 50_000
_DAY = 86_400


def take_sample(values: Floats) -> Floats:
    """Return enough of the values to place bins by. What is counted in the bins is every row."""
    if len(values) <= _SAMPLE:
        return values
    return values[np.random.default_rng(0).integers(0, len(values), _SAMPLE)]


def histogram(
    topic: str, where: str, values: Mapping[str, Floats], weight: Floats | None = None
) -> Histogram:
    """Count each model's or split's values in shared bins.

    NaN is in no bin, but counts towards the whole.
    """
    edges = _edges([take_sample(each) for each in values.values()])
    shares: dict[str, Numbers] = {}
    for name, each in values.items():
        inside = np.clip(each, edges[0], edges[-1])
        counts, _ = np.histogram(inside, len(edges) - 1, (edges[0], edges[-1]), weights=weight)
        shares[name] = (counts / len(each)).tolist()
    return Histogram(topic, where, edges.tolist(), shares)


def _edges(samples: list[Floats]) -> Floats:
    """Choose bin edges that leave out the outliers, which would squeeze the rest into one bin."""
    known = [kept for each in samples if len(kept := each[np.abs(each) < 1e300])] or [np.zeros(1)]
    ends = np.array([np.quantile(each, [0.005, 0.995], method="nearest") for each in known])
    low, high = float(ends.min()), float(ends.max())
    if low == high:
        low, high = min(each.min() for each in known), max(each.max() for each in known)
    # Each bin takes as many whole days or numbers as the next, or there would be false teeth.
    for step in (_DAY, 1) if max(abs(low), abs(high)) < 2**50 else ():
        if high - low >= step - 1 and not any((each % step).any() for each in known):
            width = np.ceil(((high - low) / step + 1) / _BINS) * step
            return np.arange(low - step / 2, high + width, width)
    least = max(abs(low) * 1e-9, 1e-300)
    pad = least if high - low <= least else 0
    count = int(np.clip(np.sqrt(min(map(len, known))), 8, _BINS))
    return np.linspace(low - pad, high + pad, count + 1)
