"""How far apart two samples are, and how many independent rows each is worth."""

from collections.abc import Iterable, Sequence

import numpy as np

from gatekeeper.api import Bools, Floats, Ints

# An empty bin would make the index infinite. This floor is the usual convention.
_PSI_FLOOR = 1e-4
_STRIDE = 64


def kolmogorov_smirnov(first: Floats, second: Floats) -> float:
    """Return the largest gap between the distribution functions of two sorted samples."""
    return max(_lead(first, second), _lead(second, first))


def _lead(ahead: Floats, behind: Floats) -> float:
    """Return how far one distribution function gets ahead of the other."""

    def shares(at: Ints) -> tuple[Floats, Floats]:
        return (at + 1) / len(ahead), np.searchsorted(behind, ahead[at], "right") / len(behind)

    # Both functions rise, so a coarse pass rules out most stretches, and only the rest is searched.
    starts = np.arange(0, len(ahead), _STRIDE)
    ours, theirs = shares(starts)
    open_ = starts[ours + _STRIDE / len(ahead) - theirs >= (ours - theirs).max()]
    ours, theirs = shares(np.minimum(open_[:, None] + np.arange(_STRIDE), len(ahead) - 1).ravel())
    return max(float((ours - theirs).max()), 0.0)


def jensen_shannon(first: Floats, second: Floats) -> float:
    """Return the distance, in base 2, between the shares that two sets of counts make."""
    shares = np.array([first / first.sum(), second / second.sum()])
    middle = np.broadcast_to(shares.mean(axis=0), shares.shape)
    held = shares > 0
    divergence = (shares[held] * np.log2(shares[held] / middle[held])).sum() / 2
    return float(np.sqrt(np.clip(divergence, 0, 1)))


def stability_index(first: Floats, second: Floats) -> float:
    """Return the population stability index of two sets of counts."""
    before, after = (np.maximum(each / each.sum(), _PSI_FLOOR) for each in (first, second))
    return float(((after - before) * np.log(after / before)).sum())


def decile_counts(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Return the counts of two sorted samples between the deciles of the first."""
    edges = np.unique(quantiles(first, np.arange(1, 10) / 10))
    before, after = (
        np.diff(np.searchsorted(each, edges, "right"), prepend=0, append=len(each))
        for each in (first, second)
    )
    return before, after


def quantiles(ordered: Floats, levels: Floats) -> Floats:
    found: Floats = ordered[np.maximum(np.ceil(levels * len(ordered) - 1e-9) - 1, 0).astype(int)]
    return found


def effective_sizes(marks: Iterable[Bools], groups: Sequence[Ints]) -> tuple[float, float]:
    """Return Kish's effective sample sizes, for the mark whose rows agree most within their groups.

    A mark is a yes or no for each row of both splits, such as "is below the median". Its mean is
    taken over both, as if there were no drift. With few groups that overstates the correlation just
    when the splits differ by chance, which keeps the tests at their level.
    """
    units = np.concatenate([groups[0], groups[1] + groups[0].max() + 1])
    members = np.bincount(units).astype(float)
    pairs = float((members * (members - 1)).sum())
    correlation = 0.0
    for mark in marks if pairs else ():
        share = mark.mean()
        if 0 < share < 1:
            residuals = np.bincount(units[mark], minlength=len(members)) - share * members
            agreement = (residuals**2).sum() / (share * (1 - share)) - len(units)
            correlation = max(correlation, float(agreement) / pairs)
    first, second = (
        len(each) / (1 + correlation * (float((np.bincount(each) ** 2).sum()) / len(each) - 1))
        for each in groups
    )
    return first, second


def holm(p_values: Sequence[float]) -> Floats:
    """Adjust p-values by Holm's method, so that the chance of any false alarm among them is the
    level.
    """
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
