"""The rows sorted by score, from which every ROC and precision-recall figure follows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gatekeeper.api import Bools, Floats, Ints, Undefined, blocks, ranking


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

    def write(self, by_row: Floats, of_positive: Floats, of_negative: Floats) -> None:
        """Give each of these rows the value for its class at its level."""
        if self.ties is not None:
            of_positive, of_negative = of_positive.repeat(self.ties), of_negative.repeat(self.ties)
        # Not np.where, which branches on every row, and is slower where the classes are mixed.
        by_row[self.rows] = of_positive * self.hit + of_negative * ~self.hit


class Curve:
    def __init__(self, positive: Bools, score: Floats, weight: Floats | None) -> None:
        self.positive = positive
        self.weight = weight
        if weight is None:
            self.positives = float(np.count_nonzero(positive))
            self.negatives = len(positive) - self.positives
        else:
            self.positives = float(np.einsum("i,i", weight, positive))
            self.negatives = float(np.einsum("i,i", weight, ~positive))
        if not (self.positives > 0 and self.negatives > 0):
            raise Undefined("the labels hold only one class")
        self._ranking = ranking(score)

    def __iter__(self) -> Iterator[Levels]:
        """From the top down, a block at a time."""
        tp = fp = 0.0
        for block in self._ranking.blocks():
            levels = self._levels(block, tp, fp)
            tp, fp = levels.tp[-1], levels.fp[-1]
            yield levels

    def whole(self) -> Levels:
        return self._levels(slice(None), 0.0, 0.0)

    @property
    def one_row(self) -> tuple[float, float]:
        """The weight of a typical positive row, and of a typical negative one."""
        if self.weight is None:
            return 1.0, 1.0
        squares = self.weight**2
        return squares @ self.positive / self.positives, squares @ ~self.positive / self.negatives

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

    def _levels(self, block: slice, tp: float, fp: float) -> Levels:
        rows, ends = self._ranking.order[block].astype(np.intp), self._ranking.ends[block]
        hit, ties = self.positive.take(rows), None
        heavy = 1.0 if self.weight is None else self.weight.take(rows)
        new_tp = heavy * hit
        new_fp = heavy - new_tp
        if not ends.all():
            stops = np.flatnonzero(ends) + 1
            ties = np.diff(stops, prepend=0)
            new_tp, new_fp = (np.add.reduceat(each, stops - ties) for each in (new_tp, new_fp))
        return Levels(tp + new_tp.cumsum(), fp + new_fp.cumsum(), new_tp, new_fp, rows, hit, ties)
