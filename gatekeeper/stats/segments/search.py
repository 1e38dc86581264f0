"""Finds the segments whose rows show harm, with a correction for all that could have been found.

The evidence for a segment is its sum of harm over that sum's standard error. The correction is a
weighted Bonferroni over every condition and pair of conditions, so it holds however the search
moves among them.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import combinations
from typing import TypeVar

import numpy as np

from gatekeeper.api import Bools, Floats, Ints
from gatekeeper.stats.layout import renumber
from gatekeeper.stats.segments.bins import Binned, Condition
from gatekeeper.stats.segments.tables import Terms, sum_by_bin, sum_by_pair

T = TypeVar("T")
MOST_PAIRED = 40
"""Among more columns, pairs are tried only of those that show the most harm alone."""
_SHORTLIST = 6
_SHARE_OF_WIDTH = 0.45
"""The share of the error rate for segments of one condition, and again for those of two."""
SHARE_OF_WHOLE = 1 - 2 * _SHARE_OF_WIDTH
"""What is left of the error rate, for a test of all the rows."""


@dataclass(frozen=True)
class Harm:
    """What each row adds to the case against a model."""

    amount: Floats
    """With no harm in a segment, the expected sum of this over its rows is at most 0."""
    mass: Floats | None = None
    """How much each row counts, with a mean of 1 over those that do. None if all count alike."""
    group: Ints | None = None
    """Each row's group, if rows are not independent."""


@dataclass(frozen=True)
class Found:
    """The rows that meet all of some conditions."""

    conditions: tuple[Condition, ...]
    log_share: float
    """The logarithm of its share of the error rate."""

    @cached_property
    def mask(self) -> Bools:
        return reduce(np.logical_and, (each.mask for each in self.conditions))


def search(
    columns: Sequence[Binned],
    harm: Harm,
    confirm: Callable[[Found], T | None],
    *,
    error_rate: float,
    fewest: int,
    most: int,
) -> list[T]:
    """Return `confirm(segment)` for up to `most` segments of at least `fewest` rows.

    `confirm` returns None to reject one. With no harm anywhere, the chance that it is even asked
    is at most `error_rate`. A segment must show harm in the rows that no earlier one has, and one
    that lies mostly within earlier ones is merged into them.
    """
    if not columns or not (harm.amount > 0).any():
        return []
    state, results = _Search(columns, harm, fewest), []
    for _ in range(2 * most):
        for found in state.propose(error_rate):
            repeats = 2 * np.count_nonzero(found.mask & ~state.left) > np.count_nonzero(found.mask)
            if repeats:
                break
            if (result := confirm(found)) is not None:
                results.append(result)
                break
        else:
            break
        if len(results) == most:
            break
        state.remove(found.mask)
    return results


class _Search:
    """The sums of the rows that no segment has taken yet."""

    def __init__(self, columns: Sequence[Binned], harm: Harm, fewest: int) -> None:
        self._harm, self._fewest = harm, fewest
        amount = harm.amount / np.abs(harm.amount).max()
        self._terms: Terms = (amount, amount**2, harm.mass)
        self._amount = amount
        self.left = np.ones(len(amount), bool)
        self._floor = self._pool_variance()
        pairs = max(math.comb(len(columns), 2), 1)
        self._log_widths = [math.log(_SHARE_OF_WIDTH / n) for n in (len(columns), pairs)]
        self._columns = columns
        self._inflation = [self._find_inflation(column) for column in columns]
        self._singles = [sum_by_bin(c.coarse, c.members.shape[1], self._terms) for c in columns]
        ranked = sorted(range(len(columns)), key=self._rate_alone, reverse=True)
        self._paired = sorted(ranked[:MOST_PAIRED])
        self._pairs = sum_by_pair([columns[i] for i in self._paired], self._terms)

    def remove(self, mask: Bools) -> None:
        """Take some rows out of the search."""
        rows = np.flatnonzero(mask & self.left)
        self.left[rows] = False
        for column, sums in zip(self._columns, self._singles, strict=True):
            sums -= sum_by_bin(column.coarse[rows], sums.shape[1], self._terms, rows)
        paired = [self._columns[i] for i in self._paired]
        for pair, sums in sum_by_pair(paired, self._terms, rows).items():
            self._pairs[pair] -= sums
        self._floor = self._pool_variance()

    def propose(self, error_rate: float) -> list[Found]:
        """Return some segments whose harm is significant after the correction, the best first."""
        coarse = sorted(self._scan(), key=lambda each: each[0], reverse=True)[:_SHORTLIST]
        rated, choose = {}, cache(self._choose)
        for start in (self._join(*each) for score, each in coarse if score > -np.inf):
            for found in (start, *self._refine(start, choose)):
                key = frozenset((c.column.name, c.bins) for c in found.conditions)
                if key not in rated:
                    rated[key] = (self._test(found), found)
        shown = [
            (z * z / 2 + found.log_share, found)
            for z, found in rated.values()
            if math.erfc(z / math.sqrt(2)) / 2 <= error_rate * math.exp(found.log_share)
        ]
        return [found for _, found in sorted(shown, key=lambda each: each[0], reverse=True)]

    def _scan(self) -> Iterator[tuple[float, tuple[Condition, ...]]]:
        """Yield the best coarse condition of each column, and of each pair, with its score."""
        for column, sums, inflation in zip(
            self._columns, self._singles, self._inflation, strict=True
        ):
            scores = self._score(sums @ column.members.T) / inflation + column.log_shares
            best = int(scores.argmax())
            yield scores[best] + self._log_widths[0], (column.get_condition(best),)
        for (a, i), (b, j) in combinations(enumerate(self._paired), 2):
            first, second = self._columns[i], self._columns[j]
            scores = self._score(first.members @ self._pairs[a, b] @ second.members.T)
            scores /= min(self._inflation[i], self._inflation[j])
            scores += first.log_shares[:, None] + second.log_shares
            row, place = divmod(int(scores.argmax()), scores.shape[1])
            conditions = (first.get_condition(row), second.get_condition(place))
            yield scores[row, place] + self._log_widths[1], conditions

    def _refine(self, found: Found, choose: Callable[..., Condition]) -> Iterator[Found]:
        """Yield the segment as each condition in turn is moved to its best fine bins."""
        conditions = list(found.conditions)
        for at in (0, 1, 0) if len(conditions) == 2 else (0,):
            conditions[at] = choose(conditions[at].column, *conditions[:at], *conditions[at + 1 :])
            yield self._join(*conditions)

    def _choose(self, column: Binned, other: Condition | None = None) -> Condition:
        """Return a column's best condition among the rows that are left and meet `other`."""
        within = self.left if other is None else self.left & other.mask
        rows = slice(None) if within.all() else np.flatnonzero(within)
        sums = sum_by_bin(column.fine[rows], column.size, self._terms, rows)
        return column.choose(sums, self._score)

    def _join(self, *conditions: Condition) -> Found:
        shares = sum(each.log_share for each in conditions)
        return Found(conditions, shares + self._log_widths[len(conditions) - 1])

    def _score(self, sums: Floats) -> Floats:
        """Return half the squared z of each segment, or minus infinity if it has too few rows.

        A segment's own sum of squares misleads when it happens to lack the rare large gains, so its
        variance is at least that of as many typical rows.
        """
        total, squares, mass = sums
        variance = np.maximum(np.maximum(squares, self._floor * mass), 1e-12)
        scores: Floats = total * np.abs(total) / (2 * variance)
        scores[mass < self._fewest - 1e-6] = -np.inf
        return scores

    def _test(self, found: Found) -> float:
        """Return a segment's z, with groups as the units if there are any."""
        rows = np.flatnonzero(found.mask & self.left)
        mass, group = self._harm.mass, self._harm.group
        amount = self._amount[rows]
        if (len(rows) if mass is None else np.count_nonzero(mass[rows])) < self._fewest:
            return 0.0
        units = amount if group is None else np.bincount(group[rows], amount)
        floor = self._floor * (len(rows) if mass is None else mass[rows].sum())
        return float(amount.sum() / math.sqrt(max(np.square(units).sum(), floor, 1e-12)))

    def _pool_variance(self) -> float:
        """Return the variance that the rows which are left add for each unit of mass."""
        amount = self._amount[self.left]
        mass = np.ones(len(amount)) if self._harm.mass is None else self._harm.mass[self.left]
        total = mass.sum()
        return float(np.square(amount - mass * amount.sum() / total).sum() / total) if total else 0

    def _rate_alone(self, index: int) -> float:
        """Return how far the worst condition of a column stands out from the other rows."""
        total, _, mass = sums = self._singles[index] @ self._columns[index].members.T
        whole = self._singles[index].sum(axis=1)
        sums[0] = total - mass * whole[0] / whole[2]
        return float(self._score(sums).max() / self._inflation[index])

    def _find_inflation(self, column: Binned) -> float:
        """Return the factor by which groups raise the variance of the sums in a column's bins.

        It only steers the search away from noise. The test itself adds up each group.
        """
        group, size = self._harm.group, column.members.shape[1]
        if group is None:
            return 1.0
        _, cells = renumber(group * size + column.coarse, (int(group.max()) + 1) * size)
        squares = np.square(np.bincount(cells, self._amount)).sum()
        return max(float(squares / np.square(self._amount).sum()), 1.0)
