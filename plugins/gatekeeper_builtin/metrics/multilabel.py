"""Metrics of rows that have any number of classes. Inputs have a column for each class."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import numpy as np
from annotated_types import Gt

from gatekeeper.api import Floats, Influence, Ints, Mean, Means, Metric, Undefined, merging
from gatekeeper_builtin.metrics import ranks

Average = Literal["macro", "weighted", "micro", "samples"]
_ROUNDING = 1e-12
"""Leaving a class's only row out of a mean leaves less than this behind."""


def exact_match(y_true: Ints, y_pred: Ints) -> Mean:
    """The share of rows whose classes are all predicted, with no others."""
    return Mean((y_true == y_pred).all(axis=1), bounds=(0, 1))


def zero_one_loss(y_true: Ints, y_pred: Ints) -> Mean:
    """The share of rows with any class wrong."""
    return Mean((y_true != y_pred).any(axis=1), bounds=(0, 1))


def hamming_loss(y_true: Ints, y_pred: Ints) -> Mean:
    """The share of all pairs of a row and a class that are predicted wrongly."""
    return Mean((y_true != y_pred).mean(axis=1), bounds=(0, 1))


def fbeta(
    y_true: Ints, y_pred: Ints, *, beta: Annotated[float, Gt(0)], average: Average = "macro"
) -> Mean | Means:
    """The harmonic mean of precision and recall, in which recall counts `beta` times as much."""
    square = float(beta) ** 2
    return _average((1 + square) * y_true * y_pred, square * y_true + y_pred, y_true, average)


def f1(y_true: Ints, y_pred: Ints, *, average: Average = "macro") -> Mean | Means:
    """The harmonic mean of precision and recall."""
    return fbeta(y_true, y_pred, beta=1, average=average)


def _define_rate(
    cells: Callable[[Ints, Ints], tuple[Ints, Ints]],
) -> Callable[..., Mean | Means | Influence]:
    """Make a rate from a function that marks the cells of its numerator and its denominator."""

    def rate(
        y_true: Ints, y_pred: Ints, weight: Floats, *, average: Average = "macro"
    ) -> Mean | Means | Influence:
        """A rate of each class, averaged."""
        if average == "macro":
            return _average_classes(*cells(y_true, y_pred), weight)
        return _average(*cells(y_true, y_pred), y_true, average)

    return rate


def _average_classes(part: Ints, whole: Ints, weight: Floats) -> Influence:
    """Return the mean of the classes' rates.

    A rare class may have been all right or all wrong by luck, and then shows no spread. So the
    result also says how far one more row of any class could move it.
    """
    sums = np.array([weight @ whole, weight @ part, weight**2 @ whole])
    (totals, parts, squares), count = merging.total(sums), whole.shape[1]
    rates = _divide(parts, totals)
    own = weight[:, None] * whole
    changes = _divide(weight[:, None] * part - own * rates, totals - own)  # as in the jackknife
    # A class's only row decides its rate, which could as well have gone either way.
    alone = (own > 0) & (totals - own <= _ROUNDING)
    influence = np.where(alone, rates - 0.5, changes).mean(axis=1)
    step = _divide(_divide(squares, totals), totals) / count
    reach = -float((rates * step).max()), float(((1 - rates) * step).max())
    return Influence(float(rates.mean()), influence, reach=reach)


def _average(part: Floats, whole: Floats, y_true: Ints, average: Average) -> Mean | Means:
    """Average the rate `part / whole`. As in scikit-learn, one with no denominator counts as 0."""
    if average == "samples":
        return Mean(_divide(part.sum(axis=1), whole.sum(axis=1)), bounds=(0, 1))
    if average == "micro":
        return Means([part.sum(axis=1), whole.sum(axis=1)], np.divide)
    count = y_true.shape[1]

    def combine(*means: Floats) -> Floats:
        weights = means[2 * count :] or [np.ones(1)] * count
        rates = map(_divide, means[:count], means[count : 2 * count])
        mean: Floats = sum(w * r for w, r in zip(weights, rates, strict=True)) / sum(weights)  # type: ignore[assignment]
        return mean

    return Means([*part.T, *whole.T, *(y_true.T if average == "weighted" else ())], combine)


def _divide(part: Floats, whole: Floats) -> Floats:
    return np.where(whole > _ROUNDING, part / np.maximum(whole, _ROUNDING), 0.0)


def _define_area(binary: Callable[..., Influence]) -> Callable[..., Influence]:
    """Make a metric of scores from its binary form."""

    def area(
        y_true: Ints,
        y_score: Floats,
        weight: Floats | None = None,
        *,
        average: Literal["macro", "micro"] = "macro",
    ) -> Influence:
        """The mean of each class's area, or with `micro` the area of all cells together."""
        rows, count = y_true.shape
        if average == "micro":
            weights = None if weight is None else np.repeat(weight, count)
            pooled = binary(y_true.ravel(), y_score.ravel(), weights)
            return Influence(pooled.value, pooled.influence.reshape(rows, count).sum(axis=1))
        positives = merging.total(y_true.sum(axis=0))
        if np.isin(positives, [0, merging.total(rows)]).any():
            raise Undefined("a class is in every row or in none (`average: micro` allows that)")
        each = [binary(y_true[:, at], y_score[:, at].copy(), weight) for at in range(count)]
        return Influence(
            float(np.mean([one.value for one in each])),
            np.mean([one.influence for one in each], axis=0),
            bias=float(np.mean([one.bias for one in each])),
        )

    return area


_RECALL = _define_rate(lambda true, pred: (true & pred, true))
_FUNCTIONS: dict[str, Callable[..., object]] = {
    "accuracy": exact_match,
    "exact_match": exact_match,
    "zero_one_loss": zero_one_loss,
    "f1": f1,
    "fbeta": fbeta,
    "precision": _define_rate(lambda true, pred: (true & pred, pred)),
    "recall": _RECALL,
    "sensitivity": _RECALL,
    "specificity": _define_rate(lambda true, pred: (1 - (true | pred), 1 - true)),
    "npv": _define_rate(lambda true, pred: (1 - (true | pred), 1 - pred)),
    "false_positive_rate": _define_rate(lambda true, pred: (pred > true, 1 - true)),
    "false_negative_rate": _define_rate(lambda true, pred: (true > pred, true)),
    "roc_auc": _define_area(ranks.roc_auc),
    "average_precision": _define_area(ranks.average_precision),
}
_metric = partial(Metric, tasks=("multilabel",), bounds=(0, 1), undefined="no row has any weight")


def add_variant(metric: Metric) -> Metric:
    """Return a metric with its multilabel form as a variant, if it has one."""
    if metric.name not in _FUNCTIONS:
        return metric
    own = _metric(
        metric.name, _FUNCTIONS[metric.name], better=metric.better, undefined=metric.undefined
    )
    return replace(metric, variants=(*metric.variants, own))


METRICS = [_metric("hamming_loss", hamming_loss, better="lower", overridable=True)]
