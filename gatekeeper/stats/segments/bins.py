"""Columns cut into bins, and the conditions that a search may put on them.

Every condition has a share of its column's error rate, and the shares add up to at most 1. Plain
conditions get more than intricate ones, so they need less evidence and are preferred. Neither bins
nor shares depend on a model's results, which is what makes the correction valid.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from gatekeeper.api import Bools, Floats, Ints, in_blocks

FEWEST_ROWS = 20
MOST_LEVELS = 254
_FINE = 128
_GRID = 2**14
_COARSE = np.array([2, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 98]) / 100
_MOST_LISTED = 6
_ONE_SIDED, _BAND, _MISSING = 0.36, 0.18, 0.1
_EQUAL, _UNEQUAL, _LISTED = 0.7, 0.1, 0.2

Score = Callable[[Floats], Floats]
"""Takes sums over some rows, with the kind of sum on the first axis, and gives their evidence."""


@dataclass(frozen=True)
class Condition:
    """The rows of one column that lie in some of its fine bins."""

    column: "Binned"
    bins: tuple[int, ...]
    log_share: float

    @cached_property
    def mask(self) -> Bools:
        return self.column.select(self.bins)


class Binned(ABC):
    """A column in coarse bins, in which all pairs are tried, and fine ones, to adjust the best.

    The last fine bin holds the missing values.
    """

    name: str
    size: int
    """The number of fine bins."""
    coarse: Ints
    """Each row's coarse bin, in one byte."""
    fine: Ints
    """Each row's fine bin, in one byte."""
    members: Floats
    """For each coarse condition, 1 for each coarse bin that it includes."""
    log_shares: Floats
    """The logarithm of each coarse condition's share."""

    @abstractmethod
    def get_condition(self, index: int) -> Condition:
        """Return the coarse condition with this index."""

    @abstractmethod
    def select(self, bins: tuple[int, ...]) -> Bools:
        """Mark the rows that lie in `bins`."""

    @abstractmethod
    def choose(self, sums: Floats, score: Score) -> Condition:
        """Return the condition with the most evidence for its share, given each fine bin's sums."""


class Ordered(Binned):
    """Numbers or times. Bin k runs from edge k - 1 up to, but not including, edge k."""

    def __init__(self, name: str, values: Floats, *, times: bool = False) -> None:
        """`values` has NaN where missing. With `times`, they are microseconds since 1970."""
        self.name, self.times = name, times
        ranked = np.sort(values)
        ranked = ranked[: ranked.searchsorted(np.nan)]
        self.has_missing = len(ranked) < len(values)
        self.edges, self.discrete = _choose_edges(ranked, times)
        self.lowest = float(ranked[0])
        count = len(self.edges)
        self.size = count + 2
        cuts = np.arange(count)
        if count > len(_COARSE):
            below = ranked.searchsorted(self.edges) / len(ranked)
            cuts = np.unique(np.abs(below - _COARSE[:, None]).argmin(axis=1))
        self.fine = _find_bins(values, self.edges)
        coarse_bins = np.append(cuts, count).searchsorted(np.arange(self.size))
        self.coarse = coarse_bins.astype(np.uint8).take(self.fine)
        self._edge_shares = np.full(count, 0.5 / max(count, 1))
        self._edge_shares[cuts] += 0.5 / max(len(cuts), 1)
        bounds = np.array([0, *(cuts + 1), count + 1])
        self._starts, self._stops, self.log_shares = self._list_ranges(bounds)
        firsts = bounds if self.has_missing else bounds[:-1]
        self.members = ((self._starts[:, None] <= firsts) & (firsts < self._stops[:, None])) * 1.0

    def _list_ranges(self, bounds: Ints) -> tuple[Ints, Ints, Floats]:
        """Return the first bin, the bin after the last, and the log share of each range."""
        starts, stops = (bounds[each] for each in np.triu_indices(len(bounds), 1))
        top, ends = self.size - 1, np.array([1, *self._edge_shares, 1])
        open_ends = (starts == 0).astype(int) + (stops == top)
        shares = np.array([2 * _BAND, _ONE_SIDED, _MISSING / 4])[open_ends]
        shares *= ends[starts] * ends[stops]
        if self.has_missing:
            starts, stops = np.append(starts, top), np.append(stops, top + 1)
            return starts, stops, np.log(np.append(shares, _MISSING * 3 / 4))
        some = open_ends < 2
        return starts[some], stops[some], np.log(shares[some])

    def get_condition(self, index: int) -> Condition:
        bins = tuple(range(self._starts[index], self._stops[index]))
        return Condition(self, bins, float(self.log_shares[index]))

    def select(self, bins: tuple[int, ...]) -> Bools:
        return (self.fine >= bins[0]) & (self.fine <= bins[-1])

    def choose(self, sums: Floats, score: Score) -> Condition:
        starts, stops, log_shares = self._list_ranges(np.arange(self.size))
        running = np.pad(sums.cumsum(axis=1), ((0, 0), (1, 0)))
        best = int(np.argmax(score(running[:, stops] - running[:, starts]) + log_shares))
        return Condition(self, tuple(range(starts[best], stops[best])), float(log_shares[best]))


class Nominal(Binned):
    """Categories. Each common level has a bin, then the rare ones share one."""

    def __init__(self, name: str, codes: Ints, values: Sequence[object]) -> None:
        """`codes` are places in `values`, with -1 where missing."""
        counts = np.bincount(codes + 1)[1:]
        common = np.argsort(-counts[: len(values)], kind="stable")[:MOST_LEVELS]
        common = np.sort(common[counts[common] >= FEWEST_ROWS])
        self.levels = [values[code] for code in common.tolist()]
        """The value in each bin."""
        self.name, self.size = name, len(self.levels) + 2
        bins = np.full(len(counts) + 1, self.size - 2, np.uint8)
        bins[common], bins[-1] = np.arange(len(self.levels)), self.size - 1
        self.coarse = self.fine = bins[codes]
        named, rare = range(len(self.levels)), self.size - 2
        single = [(each,) for each in named] + [(rare + 1,)] * int(counts.sum() < len(codes))
        self._conditions = [Condition(self, b, math.log(_EQUAL / len(single))) for b in single]
        if 2 < np.count_nonzero(counts) <= 2 * len(_COARSE):
            share = math.log(_UNEQUAL / max(len(named), 1))
            others = (tuple(b for b in range(rare + 1) if b != each) for each in named)
            self._conditions += [Condition(self, each, share) for each in others]
        self.members = np.zeros((len(self._conditions), self.size))
        for row, condition in zip(self.members, self._conditions, strict=True):
            row[list(condition.bins)] = 1
        self.log_shares = np.array([each.log_share for each in self._conditions])

    def get_condition(self, index: int) -> Condition:
        return self._conditions[index]

    def select(self, bins: tuple[int, ...]) -> Bools:
        return np.isin(np.arange(self.size), bins).take(self.coarse)

    def choose(self, sums: Floats, score: Score) -> Condition:
        count, options = len(self.levels), list(self._conditions)
        worst = np.argsort(-score(sums[:, :count]), kind="stable").tolist()
        for listed in range(2, min(count - 1, _MOST_LISTED) + 1):
            share = _LISTED / 2 ** (listed - 1) / math.comb(count, listed)
            options.append(Condition(self, tuple(sorted(worst[:listed])), math.log(share)))
        totals = np.stack([sums[:, list(each.bins)].sum(axis=1) for each in options], axis=1)
        return options[int(np.argmax(score(totals) + [each.log_share for each in options]))]


def _find_bins(values: Floats, edges: Floats) -> Ints:
    """Return how many edges each value has reached, in one byte. NaN gets the bin after the last.

    A binary search for every row is slow. So the values are placed on an even grid, and only those
    that share a cell with an edge are searched for.
    """
    marks = np.append(edges, np.nan)  # NaN sorts last
    low, high = edges[[0, -1]] if len(edges) else (0.0, 0.0)

    def place(numbers: Floats) -> Ints:
        with np.errstate(all="ignore"):
            cells = (numbers - low) * (_GRID / ((high - low) or 1)) + 2
        within: Floats = np.fmax(np.minimum(cells, _GRID + 3), 0)  # NaN goes to cell 0
        return within.astype(np.intp)

    table = place(edges).searchsorted(np.arange(_GRID + 4)).astype(np.uint8)
    table[place(edges)] = table[0] = MOST_LEVELS
    bins: Ints = in_blocks(lambda block: table.take(place(block)), values)
    unsure = np.flatnonzero(bins == MOST_LEVELS)
    bins[unsure] = marks.searchsorted(values[unsure], "right")
    return bins


def _choose_edges(ranked: Floats, times: bool) -> tuple[Floats, bool]:
    """Return the edges for some sorted values, and whether each bin then holds only one value.

    Otherwise the edges are the roundest numbers that lie near evenly spaced quantiles.
    """
    changes = ranked[1:] != ranked[:-1]
    if np.count_nonzero(changes) < _FINE:
        distinct = ranked[1:][changes]
        return distinct[np.isfinite(distinct)], bool(np.isfinite(ranked[[0, -1]]).all())
    ranked = ranked[ranked.searchsorted(-np.inf, "right") : ranked.searchsorted(np.inf)]
    marks = np.unique(ranked[((np.arange(_FINE) + 0.5) / _FINE * len(ranked)).astype(np.intp)])
    # The value after the lowest mark sets apart a heap of equal values, such as zeros.
    after = ranked[ranked.searchsorted(marks[0], "right") :][:1]
    marks = np.unique([*marks, *after]).tolist()
    edges = [_round_between(*ends, times) for ends in pairwise(marks)]
    return np.array(edges), False


def _round_between(low: float, high: float, times: bool) -> float:
    """Return the roundest number that is above `low` and at most `high`."""
    if times:
        moment = np.datetime64(int(high), "us")
        starts = (moment.astype(f"M8[{unit}]").astype("M8[us]").astype(float) for unit in "YMDhms")
        return next((float(each) for each in starts if each > low), high)
    if low < 0 <= high:
        return 0.0
    texts = (f"{x:.{digits}g}" for digits in range(1, 16) for x in (low / 2 + high / 2, high))
    return next((x for x in map(float, texts) if low < x <= high), high)
