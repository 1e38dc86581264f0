"""A quantile's value and influence."""

import numpy as np

from gatekeeper.api import Floats, Influence, Quantile


def quantiles(values: Floats, levels: Floats, weight: Floats | None) -> Floats:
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
    share = np.full(len(values), 1 / len(values)) if weight is None else weight / weight.sum()
    one = float(share @ share)
    half = 2 * np.sqrt(level * (1 - level) * one) + one
    levels = np.clip([level - half, level, level + half], 0, 1)
    low, value, high = quantiles(values, levels, weight)
    slope = (high - low) / (levels[2] - levels[0])
    above = (values > value) + 0.5 * (values == value)
    influence = slope * (above - above @ share) * share
    if slope == 0:  # ties: it would take many rows to move the quantile to its next value
        slope = np.ptp(values)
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
