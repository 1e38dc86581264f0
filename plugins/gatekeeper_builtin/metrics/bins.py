"""Ranks scores across the partitions of a table, by counting them in bins that all share.

The edges are scores themselves, so bins are narrow wherever scores are crowded. The rows of a bin
count as tied. Each metric says how far that could move its value, and bins are divided until the
sum is under `MOST_ERROR`.
"""

import operator
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from gatekeeper.api import Bools, Floats, Ints, Unfit, merging

MOST_ERROR = 4.5e-7
"""For one model, so that a difference of two is within 1e-6."""
FIRST_EDGES = 1_500_000
_FEWEST_EDGES = 2**16
_MOST_ROUNDS = 5
_EDGE_BYTES = 32
_TOO_MANY = "Ranking so many sets of scores"


@dataclass(frozen=True, eq=False)
class Bins:
    """Ranges of scores, the highest first, with the weight of each class in all partitions."""

    positives: Floats
    negatives: Floats
    mixed: Bools
    """Whether a bin may hold different scores."""
    rows: Ints
    """How many of this partition's rows are in each."""


def make_bins(
    scores: Floats,
    ends: Ints,
    weigh: Callable[[], Floats],
    risk: Callable[[Bins], Floats],
    checksum: Hashable,
) -> Bins | None:
    """Return bins that are fine enough, or None while the partitions have yet to be merged.

    `scores` are this partition's distinct ones, falling, and `ends` counts its rows down to each.
    `weigh` gives the positives' weight at each, and then the negatives'. `risk` gives the most that
    each bin could add to the metric's error. `checksum` changes if any partition's rows do.
    """
    keys, reached, weigh = -scores, np.append(0, ends), cache(weigh)
    edges, want = np.array([np.inf]), lambda: _want_first(weigh())
    curve = merging.name_call()
    for turn in range(_MOST_ROUNDS):
        added = merging.merge_once(
            partial(_pick, keys, reached, want), merging.unite, (curve, turn)
        )
        if added is None:
            return None
        merging.reserve(_EDGE_BYTES * len(added), _TOO_MANY)
        edges = merging.unite(added, edges) if len(edges) > 1 else np.append(added, edges)
        stops = keys.searchsorted(edges, "right")
        count = partial(_count, keys, weigh, edges, stops)
        if (counts := merging.merge_once(count, operator.add, (curve, turn, checksum))) is None:
            return None
        bins = Bins(counts[0], counts[1], counts[2] > 0, np.diff(reached[stops], prepend=0))
        errors = np.fmax(risk(bins), 0) * bins.mixed
        if errors.sum() <= MOST_ERROR:
            merging.report_error(float(errors.sum()))
            return bins
        want = partial(_want_more, weigh, bins, errors, stops)
    raise Unfit("its scores could not be ranked to within 1e-6 in partitions. Give more --memory.")


def _want_first(weights: Floats) -> Floats:
    """Say how many edges each score should give, so that both classes are divided evenly."""
    totals, partitions = weights.sum(axis=1, keepdims=True), merging.count_partitions()
    shares = (weights / np.maximum(totals, np.finfo(float).tiny)).sum(axis=0)
    # Between two scores of a rare class, the order of the other class hardly matters.
    rarer = max(np.count_nonzero(weights, axis=1).min(), _FEWEST_EDGES / partitions)
    wanted: Floats = shares * min(FIRST_EDGES / 2 / partitions, 1.001 * rarer)
    return wanted


def _want_more(weigh: Callable[[], Floats], bins: Bins, errors: Floats, stops: Ints) -> Floats:
    """Say how many more edges each score should give, to bring the errors within the bound."""
    # Halving a bin about halves its error, and so the square roots share out new edges best.
    roots = np.sqrt(errors)
    pieces = roots * max(3 * roots.sum() / MOST_ERROR, _FEWEST_EDGES / roots.sum())
    rates = pieces / np.maximum(bins.positives + bins.negatives, np.finfo(float).tiny)
    wanted: Floats = weigh().sum(axis=0) * rates.repeat(np.diff(stops, prepend=0))
    return wanted


def _pick(keys: Floats, reached: Ints, want: Callable[[], Floats]) -> Floats:
    """Choose edges among rising `keys`. `want` says about how many each should give."""
    if not len(keys):
        return keys
    rows, wanted = np.diff(reached), want()
    start = abs(float(keys[len(keys) // 2])) * 1e6 % 1  # so that partitions choose different ones
    chosen = np.diff(np.floor(np.minimum(wanted, 1).cumsum() + start), prepend=0) > 0
    heavy = wanted >= 1
    chosen |= heavy
    # A score that weighs much gets a bin of its own, by an edge just above it.
    alone = heavy & ((rows > 1) | ~np.append(True, heavy[:-1]))
    edges: Floats = merging.unite(keys[chosen], np.nextafter(keys[alone], -np.inf))
    merging.reserve(_EDGE_BYTES * len(edges) * merging.count_partitions(), _TOO_MANY)
    return edges


def _count(keys: Floats, weigh: Callable[[], Floats], edges: Floats, stops: Ints) -> Floats:
    """Return each bin's weight of positives, of negatives, and its scores other than the edge."""
    counts, sizes = np.zeros((3, len(edges))), np.diff(stops, prepend=0)
    filled = np.flatnonzero(sizes)
    if len(filled):
        ends = stops[filled]
        counts[:2, filled] = np.add.reduceat(weigh()[:, : ends[-1]], ends - sizes[filled], axis=1)
        counts[2, filled] = sizes[filled] - (keys[ends - 1] == edges[filled])
    return counts
