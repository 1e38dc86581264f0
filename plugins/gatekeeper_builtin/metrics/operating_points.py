"""The best value of one rate among the thresholds that meet a demand on another."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
from annotated_types import Interval

from gatekeeper.api import Floats, Influence, Ints, Metric
from gatekeeper_builtin.metrics.curve import TO_ONE_SCORE, Curve, Levels

Rate = Annotated[float, Interval(ge=0, le=1)]


@dataclass(frozen=True)
class _Rate:
    """A share of rows at every threshold."""

    values: Floats
    base: Floats
    """The weight that it is a share of."""
    name: str

    def influence(self, curve: Curve, levels: Levels, at: int) -> Floats:
        above = np.arange(len(self.values)) <= at
        value, zero = self.values[at], np.zeros(len(above))
        of_positive, of_negative = {
            "recall": (above - value, zero),
            "specificity": (zero, ~above - value),
            "precision": (above * (1 - value), above * -value),
        }[self.name]
        by_row = curve.blank()
        levels.write(by_row, of_positive, of_negative)
        return curve.influence(by_row) / max(self.base[at], 1e-300)


def recall_at_precision(
    y_true: Ints, y_score: Floats, weight: Floats | None = None, *, precision: Rate
) -> Influence:
    """The highest recall of any threshold with at least this precision; 0 if none has."""
    return _best(y_true, y_score, weight, "recall", "precision", precision)


def precision_at_recall(
    y_true: Ints, y_score: Floats, weight: Floats | None = None, *, recall: Rate
) -> Influence:
    """The highest precision of any threshold with at least this recall."""
    return _best(y_true, y_score, weight, "precision", "recall", recall)


def recall_at_fpr(
    y_true: Ints, y_score: Floats, weight: Floats | None = None, *, fpr: Rate
) -> Influence:
    """The highest recall of any threshold with at most this false positive rate."""
    return _best(y_true, y_score, weight, "recall", "specificity", 1 - fpr)


def _rate(levels: Levels, name: str, whole: Levels) -> _Rate:
    """Return a rate at each of `levels`. The last of `whole` has all the rows."""
    tp, fp = levels.tp, levels.fp
    if name == "precision":
        return _Rate(levels.precision, tp + fp, name)
    if name == "recall":
        return _Rate(tp / whole.tp[-1], np.full(len(tp), whole.tp[-1]), name)
    return _Rate(1 - fp / whole.fp[-1], np.full(len(fp), whole.fp[-1]), name)


def _best(
    y_true: Ints, y_score: Floats, weight: Floats | None, sought: str, demanded: str, least: float
) -> Influence:
    """The threshold is estimated too, so noise in the demanded rate passes into the sought one."""

    def find_noise(curve: Curve, demand: _Rate) -> Floats:
        """Return two standard errors of the demanded rate, at every threshold."""
        rows = np.maximum(demand.base / max(curve.one_row), 1)
        noise: Floats = 2 * np.sqrt(least * (1 - least) / rows) + 1 / rows
        return noise

    def risk(curve: Curve, levels: Levels) -> Floats:
        """Return what a level could add to the value, or to the two that give its slope."""
        noise = find_noise(curve, _rate(levels, demanded, levels))
        floors = least + np.outer([-1, 0, 1], noise) - 1e-12
        found, best = (
            _rate(each, sought, levels).values * (_rate(each, demanded, levels).values >= floors)
            for each in (levels, levels.at_best)
        )
        excess: Floats = (best - found.max(axis=1, keepdims=True)).max(axis=0)
        excess[found[1].argmax()] += TO_ONE_SCORE  # the threshold decides the influences
        return excess

    curve = Curve(y_true == 1, y_score, weight, risk)
    levels = curve.whole()
    goal, demand = _rate(levels, sought, levels), _rate(levels, demanded, levels)

    def reached(floor: Floats | float) -> Floats:
        return np.where(demand.values >= floor - 1e-12, goal.values, 0.0)

    best = reached(least)
    at = int(np.argmax(best))
    value, row = float(best[at]), max(curve.one_row)
    # How far the value moves if the demand moves by two of its standard errors, either way.
    noise = find_noise(curve, demand)
    fall, rise = value - reached(least + noise).max(), reached(least - noise).max() - value
    slope = max(fall, rise) / noise[at]
    influence = goal.influence(curve, levels, at) + slope * demand.influence(curve, levels, at)
    one = row / (goal.base[at] + row)
    reach = (-max(value * one, fall / 4), max((1 - value) * one, rise / 4))
    return Influence(value, influence, positives=curve.positive, reach=reach)


_metric = partial(Metric, better="higher", tasks=("binary",), bounds=(0, 1))

METRICS = [
    _metric("recall_at_precision", recall_at_precision),
    _metric("precision_at_recall", precision_at_recall),
    _metric("recall_at_fpr", recall_at_fpr),
]
