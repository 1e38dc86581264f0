"""Ranks scores across the partitions of a table, by counting them in bins that all share.

The edges are scores themselves, so bins are narrow wherever scores are crowded. The rows of a bin
count as tied. Each metric says how far that could move its value, and bins are divided until the
sum is under `MOST_ERROR`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gatekeeper.api import Bools, Floats, Ints, merging

MOST_ERROR = 4.5e-7
"""For one model, so that a difference of two is within 1e-6."""
FIRST_EDGES = 1_500_000
_FEWEST_EDGES = 2**16
_MOST_ROUNDS = 5
_EDGE_BYTES = 32


@dataclass(frozen=True)
class Bins:
    """Ranges of scores, the highest first, with the weight of each class in all partitions."""

    positives: Floats
    negatives: Floats
    mixed: Bools
    """Whether a bin may hold different scores."""
    rows: Ints
    """How many of this partition's rows are in each."""


def make_bins(
    scores: Floats, rows: Ints, weights: Floats, risk: Callable[[Bins], Floats]
) -> Bins | None:
    """Return bins that are fine enough, or None while the partitions have yet to be merged.

    `scores` are this partition's distinct ones, falling, and `rows` how many rows have each.
    `weights` has the positives' weight at each, and then the negatives'. `risk` gives the most
    that each bin could add to the metric's error.
    """
    keys, partitions = -scores, merging.count_partitions()
    totals = weights.sum(axis=1, keepdims=True)
    shares = np.divide(weights, totals, out=np.zeros(weights.shape), where=totals > 0).sum(axis=0)
    # Between two scores of a rare class, the order of the other class hardly matters.
    rarer = max(np.count_nonzero(weights, axis=1).min(), _FEWEST_EDGES / partitions)
    wanted = shares * min(FIRST_EDGES / 2 / partitions, 1.001 * rarer)
    edges = np.empty(0)
    rounds = 0
    while True:
        if (rounds := rounds + 1) > _MOST_ROUNDS:
            merging.refuse("Ranking these scores to within 1e-6")
        picked = _pick(keys, rows, wanted)
        merging.reserve(_EDGE_BYTES * len(picked) * partitions, "Ranking so many sets of scores")
        added = merging.try_merge(picked, merging.unite)
        if added is None:
            return None
        edges = merging.unite(edges, added) if len(edges) else added
        stops = keys.searchsorted(edges, "right")
        counts = merging.try_merge(_count(keys, weights, edges, stops), np.add, len(edges))
        if counts is None:
            return None
        own = np.diff(np.append(0, rows.cumsum())[stops], prepend=0)
        bins = Bins(counts[0], counts[1], counts[2] > 0, own)
        if own.sum() < rows.sum():  # these edges are from a pass that had other rows
            return None
        errors = np.maximum(np.nan_to_num(risk(bins)), 0) * bins.mixed
        if errors.sum() <= MOST_ERROR:
            merging.report_error(float(errors.sum()))
            return bins
        # Halving a bin about halves its error, and so the square roots share out new edges best.
        roots = np.sqrt(errors)
        pieces = roots * max(3 * roots.sum() / MOST_ERROR, _FEWEST_EDGES / roots.sum())
        rates = pieces / np.maximum(counts[0] + counts[1], np.finfo(float).tiny)
        wanted = weights.sum(axis=0) * rates.repeat(np.diff(stops, prepend=0))


def _pick(keys: Floats, rows: Ints, wanted: Floats) -> Floats:
    """Choose edges among rising `keys`, where each should give about `wanted` of them."""
    if not len(keys):
        return keys
    start = abs(float(keys[len(keys) // 2])) * 1e6 % 1  # so that partitions choose different ones
    chosen = np.diff(np.floor(np.minimum(wanted, 1).cumsum() + start), prepend=0) > 0
    heavy = wanted >= 1
    chosen |= heavy
    chosen[-1] = True
    # A score that weighs much gets a bin of its own, by an edge just above it.
    alone = heavy & ((rows > 1) | ~np.append(True, heavy[:-1]))
    edges: Floats = merging.unite(keys[chosen], np.nextafter(keys[alone], -np.inf))
    return edges


def _count(keys: Floats, weights: Floats, edges: Floats, stops: Ints) -> Floats:
    """Return each bin's weight of positives, of negatives, and its scores other than the edge."""
    counts, sizes = np.zeros((3, len(edges))), np.diff(stops, prepend=0)
    filled = np.flatnonzero(sizes)
    if len(filled):
        ends = stops[filled]
        counts[:2, filled] = np.add.reduceat(weights[:, : ends[-1]], ends - sizes[filled], axis=1)
        counts[2, filled] = sizes[filled] - (keys[ends - 1] == edges[filled])
    return counts
