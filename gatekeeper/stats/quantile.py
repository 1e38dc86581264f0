"""A quantile's value and influence."""

import numpy as np

from gatekeeper.api import Floats, Influence, Ints, Quantile
from gatekeeper.common import merging

_EDGES = 2**15
_STANDARD_ERRORS = 9
"""The sign test's p-value is under 1e-18 for a limit that is further from the quantile."""


def condense(values: Floats, weight: Floats | None, windows: Floats) -> tuple[Floats, Floats]:
    """Return sorted values and their weights, which stand for the rows of all partitions.

    Each row of `windows` is two shares of the whole weight. Values between those are exact. Any
    other is moved, but past none of them, and the least and the greatest stay as they are.
    """
    order = None if weight is None else np.argsort(values)
    values = np.sort(values) if order is None else values[order]
    mass = np.ones(len(values)) if weight is None else weight[order]
    stride = len(values) * merging.count_partitions() // _EDGES + 1
    own = np.unique(np.concatenate([values[::stride], values[-1:]]))
    edges = merging.unite(merging.distinct(own), own)
    below = np.append(0, mass.cumsum())[values.searchsorted(edges, "right")]
    reached = merging.total(below) / merging.total(mass.sum())
    exact = np.zeros(len(edges), dtype=bool)
    for low, high in windows.tolist():
        exact[max(reached.searchsorted(low) - 1, 0) : reached.searchsorted(high, "right") + 2] = 1
    place = np.repeat(
        np.arange(len(edges)), np.diff(values.searchsorted(edges, "right"), prepend=0)
    )
    moved = np.where(exact[place], values, edges[place])
    starts = np.flatnonzero(np.diff(moved, prepend=-np.inf))
    found: tuple[Floats, Floats] = merging.tally(moved[starts], np.add.reduceat(mass, starts))
    return found


def condense_quantile(form: Quantile) -> Quantile:
    """Return a quantile of all partitions' rows, exact as far as any interval reaches."""
    if not merging.is_partial():
        return form
    values, rows = np.asarray(form.values, dtype=float), merging.total(len(form.values))
    half = _STANDARD_ERRORS * np.sqrt(form.level * (1 - form.level) / rows) + 50 / rows
    values, counts = condense(values, None, np.array([[form.level - half, form.level + half]]))
    return Quantile(values, form.level, counts)


def find_ranked(values: Floats, ranks: Ints) -> Floats:
    """Return the values that would be at `ranks`, if those of all partitions were sorted."""
    if not merging.is_partial():
        return np.sort(values)[ranks]
    windows = (ranks.reshape(-1, 1) + np.array([0, 1])) / merging.total(len(values))
    values, counts = condense(values, None, windows)
    found: Floats = values.take(counts.cumsum().searchsorted(ranks, "right"), mode="clip")
    return found


def quantiles(values: Floats, levels: Floats, weight: Floats | None) -> Floats:
    """Return the quantiles of `values` at `levels`, over all partitions."""
    if merging.is_partial():
        values = np.asarray(values, dtype=float)
        if weight is None:
            at = levels * (merging.total(len(values)) - 1)
            low, high = find_ranked(values, np.array([np.floor(at), np.ceil(at)]).astype(int))
            return np.asarray(low + (high - low) * (at % 1))
        values, weight = condense(values, weight, levels.reshape(-1, 1) + np.array([-1e-9, 1e-9]))
    if weight is None:
        return np.asarray(np.quantile(values, levels))
    # Where the weight splits exactly, take the midpoint, as the unweighted median does.
    sides = np.clip([levels - 1e-12, levels + 1e-12], 0, 1)
    return np.asarray(
        np.quantile(values, sides, weights=weight, method="inverted_cdf").mean(axis=0)
    )


def influence_of_quantile(form: Quantile, weight: Floats | None) -> Influence:
    """Compute influences by Woodruff's method: the share of rows above, times the local slope."""
    values, level = np.asarray(form.values, dtype=float), form.level
    share = np.ones(len(values)) if weight is None else weight
    share = share / merging.total(share.sum())
    one = float(merging.total(share @ share))
    half = 2 * np.sqrt(level * (1 - level) * one) + one
    levels = np.clip([level - half, level, level + half], 0, 1)
    low, value, high = quantiles(values, levels, weight)
    slope = (high - low) / (levels[2] - levels[0])
    above = (values > value) + 0.5 * (values == value)
    influence = slope * (above - merging.total(above @ share)) * share
    if slope == 0:  # ties: it would take many rows to move the quantile to its next value
        slope = np.ptp(merging.extremes(values))
    return Influence(value, influence, reach=(-slope * (1 - level) * one, slope * level * one))


def pool_attempts(form: Quantile, weight: Floats | None) -> Influence:
    """Take the quantile of all attempts, where `form.values` has a row of them for each question.

    Each question counts the same, and its attempts move the quantile together.
    """
    rows, places = np.nonzero(~np.isnan(form.values))
    counts = np.bincount(rows, minlength=len(form.values))
    each = (np.ones(len(counts)) if weight is None else weight)[rows] / counts[rows]
    pooled = influence_of_quantile(
        Quantile(form.values[rows, places], form.level), each if np.ptp(each) else None
    )
    assert pooled.reach is not None
    low, high = (end * float(counts.mean()) for end in pooled.reach)
    influence = np.bincount(rows, pooled.influence, minlength=len(counts))
    return Influence(pooled.value, influence, reach=(low, high))
