"""How far apart two samples are, and how many independent rows each is worth."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from gatekeeper.api import Bools, Floats, Ints
from gatekeeper.common import merging

# An empty bin would make the index infinite. This floor is the usual convention.
_PSI_FLOOR = 1e-4
_DECILES = np.arange(1, 10) / 10
_LEVELS = np.append(_DECILES, [0, 0.25, 0.75, 1])
_KNOTS_IN_PARTITIONS = 50_000


@dataclass(frozen=True)
class Ranks:
    """Two samples' distribution functions at some of their values, the knots.

    The knots include each sample's ends, deciles and quartiles, the deciles of both together, and
    the place where the two functions are furthest apart.
    """

    knots: Floats
    below: Ints
    """For each sample, how many of its values are less than each knot."""
    up_to: Ints
    sizes: Ints
    means: Floats

    @cached_property
    def gap(self) -> float:
        """The Kolmogorov-Smirnov distance."""
        shares = np.hstack([self.below, self.up_to]) / self.sizes[:, None]
        return float(np.abs(shares[0] - shares[1]).max(initial=0))

    def find_quantiles(self, side: int | None, levels: Floats) -> Floats:
        """Return quantiles of one sample or, for None, of both together."""
        counts = self.up_to.sum(axis=0) if side is None else self.up_to[side]
        found: Floats = self.knots[counts.searchsorted(_place(levels, counts[-1]), "right")]
        return found

    def count_deciles(self) -> Ints:
        """Return the counts of both samples between the deciles of the first."""
        edges = self.knots.searchsorted(sorted({*self.find_quantiles(0, _DECILES)}))
        return np.diff(self.up_to[:, edges], prepend=0, append=self.sizes[:, None])


def rank_samples(first: Floats, second: Floats) -> Ranks:
    """Compare two samples exactly, in any number of partitions. Neither may be empty in all.

    Both functions rise, so a few knots rule out most stretches, and only the rest get more knots.
    """
    sizes = merging.total(np.array([len(first), len(second)]))
    means = merging.total(np.array([first.sum(), second.sum()])) / sizes
    merging.expect_merged()
    sort = cache(lambda: (np.sort(first), np.sort(second)))
    most = max(4 * math.isqrt(sizes.sum()), _KNOTS_IN_PARTITIONS * merging.is_partial())
    like = repr((sizes.tolist(), means.tolist()))

    def count(knots: Floats) -> Ints:
        return np.array([[s.searchsorted(knots, end) for s in sort()] for end in ("left", "right")])

    def choose(bounds: Floats, step: int) -> Floats:
        picked: Floats = merging.unite(*(_pick(each, bounds, step) for each in sort()))
        return picked

    knots, counts = np.empty(0), np.empty((2, 2, 0), int)
    while True:
        bounds, rows = _find_open(ranks := Ranks(knots, counts[0], counts[1], sizes, means))
        if not rows:
            return ranks
        more = merging.wait_for(partial(choose, bounds, -(-rows // most)), merging.unite, like)
        at = knots.searchsorted(more)
        knots = np.insert(knots, at, more)
        counts = np.insert(counts, at, merging.wait_for(partial(count, more), _add, like), axis=2)


def kolmogorov_smirnov(first: Floats, second: Floats) -> float:
    """Return the largest gap between the distribution functions of two samples."""
    return rank_samples(first, second).gap


def _add(first: Ints, second: Ints) -> Ints:
    return first + second


def _find_open(ranks: Ranks) -> tuple[Floats, int]:
    """Return the bounds of the stretches that may hold a wanted value, and their number of rows.

    A stretch lies between two knots. The outermost have NaN for the knot that they lack.
    """
    sizes = ranks.sizes[:, None]
    starts, ends = np.hstack([0 * sizes, ranks.up_to]), np.hstack([ranks.below, sizes])
    wanted = (ends / sizes - (starts / sizes)[::-1]).max(axis=0) > ranks.gap
    for begun, ended in (*zip(starts, ends, strict=True), (starts.sum(axis=0), ends.sum(axis=0))):
        places = _place(_LEVELS, ended[-1])
        at = begun.searchsorted(places, "right") - 1
        wanted[at[places < ended[at]]] = True
    padded = np.concatenate([[np.nan], ranks.knots, [np.nan]])
    return np.array([padded[:-1][wanted], padded[1:][wanted]]), int(
        (ends - starts)[:, wanted].sum()
    )


def _pick(ordered: Floats, bounds: Floats, step: int) -> Floats:
    """Return every `step`th of the sorted values that lie strictly within some stretches."""
    starts = np.where(np.isnan(bounds[0]), 0, ordered.searchsorted(bounds[0], "right"))
    ends = ordered.searchsorted(bounds[1], "left")  # NaN sorts last
    totals = np.cumsum(ends - starts)
    picks = np.arange(0, totals[-1], step)
    at = totals.searchsorted(picks, "right")
    picked: Floats = ordered[ends[at] - totals[at] + picks]
    return picked


def _place(levels: Floats, size: int) -> Ints:
    """Return where some quantiles are among `size` sorted values."""
    places: Ints = np.maximum(np.ceil(levels * size - 1e-9) - 1, 0).astype(int)
    return places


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


def effective_sizes(marks: Iterable[Bools], groups: Sequence[Ints]) -> tuple[float, float]:
    """Return Kish's effective sample sizes, for the mark whose rows agree most within their groups.

    A mark is a yes or no for each row of both splits, such as "is below the median". Its mean is
    taken over both, as if there were no drift. With few groups that overstates the correlation just
    when the splits differ by chance, which keeps the tests at their level.
    """
    count = count_groups(groups)
    units = np.concatenate([groups[0], groups[1] + count])
    members = merging.total(np.bincount(units, minlength=2 * count)).astype(float)
    rows, pairs = members.sum(), float((members * (members - 1)).sum())
    correlation = 0.0
    for mark in marks if pairs else ():
        marked = merging.total(np.bincount(units[mark], minlength=2 * count).astype(np.uint32))
        if 0 < (share := marked.sum() / rows) < 1:
            agreement = ((marked - share * members) ** 2).sum() / (share * (1 - share)) - rows
            correlation = max(correlation, float(agreement) / pairs)
    first, second = (
        float(each.sum() / (1 + correlation * ((each**2).sum() / each.sum() - 1)))
        for each in members.reshape(2, -1)
    )
    return first, second


def count_groups(groups: Sequence[Ints]) -> int:
    """Return one more than the highest group number that either split has."""
    return int(merging.highest(max(int(each.max(initial=0)) for each in groups))) + 1


def holm(p_values: Sequence[float]) -> Floats:
    """Adjust p-values by Holm's method, which limits the chance of any false alarm."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
