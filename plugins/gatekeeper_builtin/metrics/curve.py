"""The rows sorted by score, from which every ROC and precision-recall figure follows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from gatekeeper.api import Bools, Floats, Ints, Undefined, blocks, merging, ranking
from gatekeeper_builtin.metrics.bins import Bins, make_bins


@dataclass(frozen=True)
class Levels:
    """Consecutive distinct scores, the highest first. `tp` and `fp` count from the very top."""

    tp: Floats
    fp: Floats
    new_tp: Floats
    new_fp: Floats
    rows: Ints
    hit: Bools
    """Which of `rows` are positive."""
    ties: Ints | None
    """How many of `rows` each level has, unless each has one."""

    @property
    def precision(self) -> Floats:
        precision: Floats = self.tp / np.maximum(self.tp + self.fp, np.finfo(float).tiny)
        return precision

    @property
    def at_best(self) -> "Levels":
        """The thresholds that would follow each level's positives, if they came first in it."""
        return replace(self, fp=self.fp - self.new_fp)

    @property
    def at_worst(self) -> "Levels":
        """The thresholds that would follow each level's negatives, if they came first in it."""
        return replace(self, tp=self.tp - self.new_tp)

    def write(self, by_row: Floats, of_positive: Floats, of_negative: Floats) -> None:
        """Give each of these rows the value for its class at its level."""
        if self.ties is not None:
            of_positive, of_negative = of_positive.repeat(self.ties), of_negative.repeat(self.ties)
        # Not np.where, which branches on every row, and is slower where the classes are mixed.
        by_row[self.rows] = of_positive * self.hit + of_negative * ~self.hit


Risk = Callable[["Curve", Levels], Floats]
"""Gives the most that each level could add to a metric's error, if its rows were not tied."""


class Curve:
    """The levels of some scores. In partitions they are bins, as fine as `risk` needs them."""

    def __init__(self, positive: Bools, score: Floats, weight: Floats | None, risk: Risk) -> None:
        self.positive = positive
        self.weight = weight
        if weight is None:
            sizes = [hits := np.count_nonzero(positive), len(positive) - hits]
        else:
            sizes = [np.einsum("i,i", weight, rows) for rows in (positive, ~positive)]
        self.positives, self.negatives = merging.total(np.array(sizes, dtype=float)).tolist()
        self._ranking = ranking(score)
        self._binned = self._bin(score, risk) if merging.is_partial() else None
        if not (self.positives > 0 and self.negatives > 0):
            raise Undefined("the labels hold only one class")

    def __iter__(self) -> Iterator[Levels]:
        """From the top down, a block at a time."""
        if self._binned is not None:
            yield self._binned
            return
        tp = fp = 0.0
        for block in self._ranking.blocks():
            levels = self._levels(block, tp, fp)
            tp, fp = levels.tp[-1], levels.fp[-1]
            yield levels

    def whole(self) -> Levels:
        return self._binned or self._levels(slice(None), 0.0, 0.0)

    @property
    def one_row(self) -> tuple[float, float]:
        """The weight of a typical positive row, and of a typical negative one."""
        if self.weight is None:
            return 1.0, 1.0
        squares = self.weight**2
        sums = merging.total(np.array([squares @ self.positive, squares @ ~self.positive]))
        return sums[0] / self.positives, sums[1] / self.negatives

    def blank(self) -> Floats:
        """An array for `Levels.write` to fill."""
        return np.empty(len(self.positive))

    def influence(self, by_row: Floats, to_positive: float = 0, to_negative: float = 0) -> Floats:
        """From the influence of a unit of each row's weight, less a constant for each class."""
        constants = np.array([to_negative, to_positive], dtype=float)
        for block in blocks(len(by_row)):
            by_row[block] += constants.take(self.positive[block])
            if self.weight is not None:
                by_row[block] *= self.weight[block]
        return by_row

    def _bin(self, score: Floats, risk: Risk) -> Levels:
        """Return the levels of all partitions, with the rows of this one."""
        rows, ends = self._ranking.order.astype(np.intp), np.flatnonzero(self._ranking.ends)
        hit, scores = (
            self.positive.take(rows),
            score.take(rows.take(ends)).astype(float, copy=False),
        )

        @lru_cache(maxsize=1)
        def as_levels(bins: Bins) -> Levels:
            up, down = bins.positives, bins.negatives
            return Levels(up.cumsum(), down.cumsum(), up, down, rows, hit, bins.rows)

        sums = merging.total(
            np.array([score.sum(), np.einsum("i,i", score, self.positive)], dtype=float)
        )
        bins = make_bins(
            scores,
            ends + 1,
            lambda: np.array(self._count(slice(None))[:2]),
            lambda each: risk(self, as_levels(each)),
            (self.positives, self.negatives, sums.tobytes()),
        )
        whole = np.array([[self.positives], [self.negatives]])
        return as_levels(bins or Bins(whole[0], whole[1], np.ones(1, bool), np.array([len(rows)])))

    def _levels(self, block: slice, tp: float, fp: float) -> Levels:
        new_tp, new_fp, rows, hit, ties = self._count(block)
        return Levels(tp + new_tp.cumsum(), fp + new_fp.cumsum(), new_tp, new_fp, rows, hit, ties)

    def _count(self, block: slice) -> tuple[Floats, Floats, Ints, Bools, Ints | None]:
        """Return the fields of a block's `Levels`, except for the running totals."""
        rows, ends = self._ranking.order[block].astype(np.intp), self._ranking.ends[block]
        hit, ties = self.positive.take(rows), None
        heavy = 1.0 if self.weight is None else self.weight.take(rows)
        new_tp = heavy * hit
        new_fp = heavy - new_tp
        if not ends.all():
            stops = np.flatnonzero(ends) + 1
            ties = np.diff(stops, prepend=0)
            new_tp, new_fp = (np.add.reduceat(each, stops - ties) for each in (new_tp, new_fp))
        return new_tp, new_fp, rows, hit, ties
