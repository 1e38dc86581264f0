"""Metrics of predicted classes."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Gt

from gatekeeper.api import (
    Column,
    Confusion,
    Floats,
    Ints,
    Mean,
    Means,
    Metric,
    Share,
    Unfit,
    merging,
)

Average = Literal["binary", "macro", "weighted", "micro"] | None
Cost = Annotated[float, Ge(0)]
RowCost = Annotated[float | Floats, Column("dataset", or_number=True)]


def accuracy(confusion: Confusion) -> Share:
    """The share of rows predicted correctly."""
    return Share(confusion.tp.sum(axis=-1), confusion.actual.sum(axis=-1))


def zero_one_loss(confusion: Confusion) -> Share:
    """The share of rows predicted wrongly."""
    return Share(confusion.fn.sum(axis=-1), confusion.actual.sum(axis=-1))


def balanced_accuracy(confusion: Confusion) -> Floats:
    """The mean recall of the classes in the labels."""
    recalls = confusion.tp / confusion.actual
    mean: Floats = np.nansum(recalls, axis=-1) / (confusion.actual > 0).sum(axis=-1)
    return np.where((confusion.actual > 0).all(axis=-1) | (not confusion.binary), mean, np.nan)


def precision(confusion: Confusion, *, average: Average = None) -> Share | Floats:
    """TP / (TP + FP): the share of predicted positives that are positive."""
    return _rate(confusion.tp, confusion.predicted, confusion, average)


def recall(confusion: Confusion, *, average: Average = None) -> Share | Floats:
    """TP / (TP + FN): the share of positives that are found."""
    return _rate(confusion.tp, confusion.actual, confusion, average)


def specificity(confusion: Confusion, *, average: Average = None) -> Share | Floats:
    """TN / (TN + FP): the share of negatives that are predicted negative."""
    tn = confusion.tn
    return _rate(tn, tn + confusion.fp, confusion, average, once=False)


def npv(confusion: Confusion, *, average: Average = None) -> Share | Floats:
    """TN / (TN + FN): the share of predicted negatives that are negative."""
    tn = confusion.tn
    return _rate(tn, tn + confusion.fn, confusion, average, once=False)


def false_positive_rate(confusion: Confusion, *, average: Average = None) -> Share | Floats:
    """FP / (FP + TN): 1 minus the specificity."""
    return _complement(specificity(confusion, average=average))


def false_negative_rate(confusion: Confusion, *, average: Average = None) -> Share | Floats:
    """FN / (FN + TP): 1 minus the recall."""
    return _complement(recall(confusion, average=average))


def fbeta(
    confusion: Confusion, *, beta: Annotated[float, Gt(0)], average: Average = None
) -> Floats:
    """The harmonic mean of precision and recall, in which recall counts `beta` times as much."""
    part = (1 + beta**2) * confusion.tp
    rate = _rate(part, part + beta**2 * confusion.fn + confusion.fp, confusion, average)
    return rate.part / rate.whole if isinstance(rate, Share) else rate


def f1(confusion: Confusion, *, average: Average = None) -> Floats:
    """2 TP / (2 TP + FP + FN): the harmonic mean of precision and recall."""
    return fbeta(confusion, beta=1, average=average)


def mcc(confusion: Confusion) -> Floats:
    """Matthews' correlation of labels and predictions, in Gorodkin's (2004) multiclass form."""
    spreads = (
        (totals * (totals.sum(axis=-1, keepdims=True) - totals)).sum(axis=-1)
        for totals in (confusion.actual, confusion.predicted)
    )
    correlation: Floats = _beyond_chance(confusion) / np.sqrt(np.multiply(*spreads))
    return correlation


def cohen_kappa(confusion: Confusion) -> Floats:
    """Agreement beyond chance, as a share of the most there could be (Cohen, 1960)."""
    others = confusion.actual.sum(axis=-1, keepdims=True) - confusion.actual
    kappa: Floats = _beyond_chance(confusion) / (confusion.predicted * others).sum(axis=-1)
    return kappa


def quadratic_kappa(y_true: Ints, y_pred: Ints) -> Means:
    """Cohen's kappa for ordered classes, with a miss costing its squared distance in 'classes'."""
    return Means(
        [(y_true - y_pred) ** 2, y_true**2 + y_pred**2, y_true, y_pred],
        lambda missed, squares, true, pred: 1 - missed / (squares - 2 * true * pred),
    )


def selection_rate(y_pred: Ints) -> Mean:
    """The share of rows predicted positive. It needs no labels."""
    return Mean(y_pred == 1, bounds=(0, 1))


def expected_cost(
    y_true: Ints,
    y_pred: Ints,
    classes: Sequence[str],
    *,
    false_positive: RowCost = 1.0,
    false_negative: RowCost = 1.0,
    costs: dict[str, dict[str, Cost]] | None = None,
) -> Mean:
    """The mean cost of a row. `costs` maps label to prediction to cost; other mistakes cost 1.

    `false_positive` and `false_negative` are each one number, or a column with each row's cost.
    """
    if np.any(false_positive < 0) or np.any(false_negative < 0):
        raise Unfit("a cost is negative. Use 0 or more.")
    if np.ndim(false_positive) or np.ndim(false_negative):
        if costs or len(classes) != 2:
            raise Unfit(
                "costs from a column work only with two classes, and cannot be combined with the "
                "option 'costs'."
            )
        at_stake = np.where(y_true == 1, false_negative, false_positive)
        return Mean(at_stake * (y_true != y_pred), bounds=(0, merging.extremes(at_stake)[1]))
    matrix = 1 - np.eye(len(classes))
    if len(classes) == 2:
        matrix[0, 1], matrix[1, 0] = false_positive, false_negative
    elif (false_positive, false_negative) != (1, 1):
        raise Unfit("with more than two classes, give `costs: {LABEL: {PREDICTION: COST}}`.")
    for label, row in (costs or {}).items():
        for prediction, cost in row.items():
            if unknown := {label, prediction} - set(classes):
                raise Unfit(
                    f"'costs' names '{min(unknown)}'. The classes are {', '.join(classes)}."
                )
            matrix[classes.index(label), classes.index(prediction)] = cost
    return Mean(matrix[y_true, y_pred], bounds=(matrix.min(), matrix.max()))


def _rate(
    part: Floats, whole: Floats, confusion: Confusion, average: Average, *, once: bool = True
) -> Share | Floats:
    """A per-class rate, averaged. `once` says that a row is in the `whole` of only one class."""
    if (average or ("binary" if confusion.binary else "macro")) == "binary":
        if not confusion.binary:
            raise Unfit("`average: binary` needs two classes. Use macro, or `class: NAME`.")
        return Share(part[..., 1], whole[..., 1])
    present = confusion.actual + confusion.fp > 0
    if average == "micro":
        part, whole = (part * present).sum(axis=-1), (whole * present).sum(axis=-1)
        return Share(part, whole) if once else part / whole
    rates = np.divide(part, whole, out=np.zeros(whole.shape), where=whole > 0)
    weights = confusion.actual if average == "weighted" else present
    mean = (rates * weights).sum(axis=-1) / weights.sum(axis=-1)
    return np.where((whole * present).any(axis=-1), mean, np.nan)


def _complement(rate: Share | Floats) -> Share | Floats:
    return Share(rate.whole - rate.part, rate.whole) if isinstance(rate, Share) else 1 - rate


def _beyond_chance(confusion: Confusion) -> Floats:
    expected = (confusion.actual * confusion.predicted).sum(axis=-1)
    excess: Floats = confusion.tp.sum(axis=-1) * confusion.total[..., 0] - expected
    return excess


_metric = partial(Metric, better="higher", tasks=("binary", "multiclass"), bounds=(0, 1))
_NO_ROWS = "no row has any weight"
_NO_POSITIVES = "no label is positive"
_NO_NEGATIVES = "no label is negative"
_NOTHING_POSITIVE = "no label or prediction is positive"
_ONE_CLASS = "the labels and the predictions hold only one class"

METRICS = [
    _metric("accuracy", accuracy, undefined=_NO_ROWS),
    _metric("zero_one_loss", zero_one_loss, better="lower", undefined=_NO_ROWS),
    _metric("balanced_accuracy", balanced_accuracy, undefined="the labels hold only one class"),
    _metric("precision", precision, undefined="no row is predicted positive"),
    _metric("recall", recall, undefined=_NO_POSITIVES),
    _metric("sensitivity", recall, undefined=_NO_POSITIVES),
    _metric("specificity", specificity, undefined=_NO_NEGATIVES),
    _metric("npv", npv, undefined="no row is predicted negative"),
    _metric("false_positive_rate", false_positive_rate, better="lower", undefined=_NO_NEGATIVES),
    _metric("false_negative_rate", false_negative_rate, better="lower", undefined=_NO_POSITIVES),
    _metric("f1", f1, undefined=_NOTHING_POSITIVE),
    _metric("fbeta", fbeta, undefined=_NOTHING_POSITIVE),
    _metric(
        "mcc",
        mcc,
        bounds=(-1, 1),
        chance=0,
        undefined="the labels or the predictions hold only one class",
    ),
    _metric("cohen_kappa", cohen_kappa, bounds=(-1, 1), chance=0, undefined=_ONE_CLASS),
    _metric("quadratic_kappa", quadratic_kappa, bounds=(-1, 1), chance=0, undefined=_ONE_CLASS),
    _metric("selection_rate", selection_rate, better=None, tasks=("binary",), undefined=_NO_ROWS),
    _metric("expected_cost", expected_cost, better="lower", bounds=(0, np.inf), undefined=_NO_ROWS),
]
