"""The rows sorted by score, from which every ROC and precision-recall figure follows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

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
    write: Callable[[Floats, Floats, Floats], None]
    """Takes an array of rows, and each level's value for a positive and for a negative row. It
    gives each row of these levels its value.
    """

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


Risk = Callable[["Curve", Levels], Floats]
"""Gives the most that each level could add to a metric's error, if its rows were not tied."""
TO_ONE_SCORE = 1e-5
"""A risk that has a level divided until it holds one score."""


class Curve:
    """The levels of some scores. In partitions they are bins, as fine as `risk` needs them."""

    def __init__(self, positive: Bools, score: Floats, weight: Floats | None, risk: Risk) -> None:
        self.positive = positive
        self.weight = weight
        if weight is None:
            sums = [[hits := np.count_nonzero(positive), len(positive) - hits]] * 2
        else:
            classes = positive, ~positive
            sums = [[np.einsum("i,i", w, rows) for rows in classes] for w in (weight, weight**2)]
        sizes, squares = merging.total(np.array(sums, dtype=float))
        self.positives, self.negatives = sizes.tolist()
        self.one_row: list[float] = (squares / np.maximum(sizes, np.finfo(float).tiny)).tolist()
        """The weight of a typical positive row, and of a typical negative one."""
        self._binned = self._bin(score, risk) if merging.is_partial() else None
        self._ranking = ranking(score[:0] if self._binned else score)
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

        def as_levels(bins: Bins, places: Ints | None = None) -> Levels:
            write = partial(_write_by_bin, places, self.positive)
            (fp, tp), (new_fp, new_tp) = bins.running, bins.weights
            return Levels(tp, fp, new_tp, new_fp, write)

        found = make_bins(score, self.positive, self.weight, lambda b: risk(self, as_levels(b)))
        if found is not None:
            return as_levels(*found)
        whole, key = np.array([[self.negatives], [self.positives]]), np.zeros(1, np.uint64)
        return as_levels(Bins(whole, key, key))

    def _levels(self, block: slice, tp: float, fp: float) -> Levels:
        rows, ends = self._ranking.order[block].astype(np.intp), self._ranking.ends[block]
        hit, level = self.positive.take(rows), None
        if self.weight is None:  # integers add up several times as fast, and exactly
            reached = np.arange(1, len(rows) + 1)
            new_tp, running_tp = hit, hit.cumsum()
            new_fp, running_fp = ~hit, reached - running_tp
        else:
            heavy = self.weight.take(rows)
            new_tp = heavy * hit
            new_fp = heavy - new_tp
            running_tp, running_fp = new_tp.cumsum(), new_fp.cumsum()
        if ends.all():
            new_tp, new_fp = (each.astype(float, copy=False) for each in (new_tp, new_fp))
        else:
            lasts, level = np.flatnonzero(ends), ends.cumsum() - ends
            running_tp, running_fp = running_tp.take(lasts), running_fp.take(lasts)
            if self.weight is None:
                new_tp, new_fp = (np.diff(each, prepend=0.0) for each in (running_tp, running_fp))
            else:  # a difference of running sums would lose a light row among heavy ones
                new_tp, new_fp = (np.bincount(level, each) for each in (new_tp, new_fp))
        write = partial(_write_in_order, rows, hit, level)
        return Levels(running_tp + tp, running_fp + fp, new_tp, new_fp, write)


def _write_in_order(
    rows: Ints, hit: Bools, level: Ints | None, by_row: Floats, positive: Floats, negative: Floats
) -> None:
    """Do `Levels.write` for sorted `rows`, each in its `level`, or with None in one of its own."""
    if level is not None:
        positive, negative = positive.take(level), negative.take(level)
    # Not np.where, which branches on every row, and is slower where the classes are mixed.
    by_row[rows] = positive * hit + negative * ~hit


def _write_by_bin(
    places: Ints | None, hit: Bools, by_row: Floats, positive: Floats, negative: Floats
) -> None:
    """Do `Levels.write` for rows whose levels are `places`, or None until a later pass knows."""
    if places is None:
        by_row.fill(0)
        return
    both = np.concatenate([negative, positive], dtype=float)
    for block in blocks(len(by_row)):
        both.take(len(negative) * hit[block] + places[block], out=by_row[block], mode="clip")
