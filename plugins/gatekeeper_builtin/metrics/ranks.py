"""Metrics of how well scores order the classes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge

from gatekeeper.api import Floats, Influence, Ints, Mean, Metric, Undefined, Unfit, merging
from gatekeeper_builtin.metrics.curve import Curve, Levels, Risk

Average = Literal["macro", "weighted"]


def roc_auc(
    y_true: Ints,
    y_score: Floats,
    weight: Floats | None = None,
    *,
    average: Average = "macro",
    multi_class: Literal["ovr", "ovo"] = "ovr",
) -> Influence:
    """The chance that a positive row outscores a negative one; ties count half.

    With many classes, each is taken against the rest (ovr) or against each other (ovo: Hand and
    Till, 2001). The influences are DeLong's (1988) placements.
    """
    if y_score.ndim == 2 and multi_class == "ovo":
        if average != "macro":
            raise Unfit("`multi_class: ovo` takes only the macro average.")
        return _one_against_one(y_true, y_score, weight)
    return _one_against_rest(measure_area, risk_to_area, y_true, y_score, weight, average)


def average_precision(
    y_true: Ints, y_score: Floats, weight: Floats | None = None, *, average: Average = "macro"
) -> Influence:
    """The mean, over the positive rows, of the precision at each one's score. Not interpolated."""
    return _one_against_rest(
        _average_precision, _risk_to_precision, y_true, y_score, weight, average
    )


def ks(y_true: Ints, y_score: Floats, weight: Floats | None = None) -> Influence:
    """The Kolmogorov-Smirnov distance between the scores of positives and of negatives."""
    curve = Curve(y_true == 1, y_score, weight, _risk_to_ks)
    levels, by_row = curve.whole(), curve.blank()
    # Over their own last values, so that with weights too both rates end at exactly 1.
    tpr, fpr = levels.tp / levels.tp[-1], levels.fp / levels.fp[-1]
    at = int(np.argmax(np.abs(tpr - fpr)))
    value, sign = abs(tpr[at] - fpr[at]), np.sign(tpr[at] - fpr[at])
    above = np.arange(len(tpr)) <= at
    levels.write(by_row, (above - tpr[at]) / curve.positives, (fpr[at] - above) / curve.negatives)
    influence = curve.influence(by_row)
    shares = np.divide(curve.one_row, (curve.positives, curve.negatives))
    floor = float(np.sqrt(np.pi / 2 * shares.sum()) * np.log(2))  # the mean of Kolmogorov's law
    # Picking the best threshold flatters: by the whole floor at zero, and by less away from it.
    bias = min(value, floor * (floor / max(value, floor)) ** 0.5)
    reach = (-shares.max() * value, shares.max() * (1 - value))
    return Influence(
        value, sign * influence, positives=curve.positive, reach=reach, bias=bias, noise_floor=floor
    )


def top_k_accuracy(y_true: Ints, y_score: Floats, *, k: Annotated[int, Ge(1)] = 2) -> Mean:
    """The share of rows whose label is among the `k` highest scores. Ties go to the later class."""
    classes = y_score.shape[1]
    if k >= classes:
        raise Unfit(f"with {classes} classes, the top {k} always hold the label. Lower 'k'.")
    own = np.take_along_axis(y_score, y_true[:, None], axis=1)
    later = np.arange(classes) > y_true[:, None]
    return Mean(((y_score > own) | ((y_score == own) & later)).sum(axis=1) < k, bounds=(0, 1))


def risk_to_area(curve: Curve, levels: Levels) -> Floats:
    """A pair of rows that counts half as a tie could count nothing, or in full."""
    risk: Floats = levels.new_tp * levels.new_fp / (2 * curve.positives * curve.negatives)
    return risk


def _risk_to_precision(curve: Curve, levels: Levels) -> Floats:
    width = levels.at_best.precision - levels.at_worst.precision
    risk: Floats = levels.new_tp * width / curve.positives
    return risk


def _risk_to_ks(curve: Curve, levels: Levels) -> Floats:
    found, best, worst = (
        np.abs(each.tp / curve.positives - each.fp / curve.negatives)
        for each in (levels, levels.at_best, levels.at_worst)
    )
    excess: Floats = np.maximum(best, worst) - found.max()
    return excess


def measure_area(curve: Curve) -> Influence:
    """Return the area under the ROC curve."""
    area, by_row = 0.0, curve.blank()
    for levels in curve:
        beaten = 1 - (levels.fp - levels.new_fp / 2) / curve.negatives
        beating = (levels.tp - levels.new_tp / 2) / curve.positives
        area += float((levels.new_tp * beaten).sum())
        levels.write(by_row, beaten / curve.positives, beating / curve.negatives)
    area = min(max(area / curve.positives, 0.0), 1.0)  # sums of weights leave rounding behind
    influence = curve.influence(by_row, -area / curve.positives, -area / curve.negatives)
    one = max(
        row / (total + row)
        for row, total in zip(curve.one_row, (curve.positives, curve.negatives), strict=True)
    )
    return Influence(
        area, influence, positives=curve.positive, reach=(-area * one, (1 - area) * one)
    )


def _average_precision(curve: Curve) -> Influence:
    value, lift, drag, by_row = 0.0, 0.0, 0.0, curve.blank()
    for levels in curve:
        precision = levels.precision
        value += float((levels.new_tp * precision).sum())
        # A row counts towards the precision of every positive at its level or below: that is all
        # of them, which is added at the end, less those above it.
        per_weight = levels.new_tp / np.maximum(levels.tp + levels.fp, np.finfo(float).tiny)
        lifts = np.append(lift, per_weight * (1 - precision) / curve.positives).cumsum()
        drags = np.append(drag, per_weight * precision / curve.positives).cumsum()
        levels.write(by_row, precision / curve.positives - lifts[:-1], drags[:-1])
        lift, drag = lifts[-1], drags[-1]
    value = min(value / curve.positives, 1.0)
    influence = curve.influence(by_row, lift - value / curve.positives, -drag)
    row = curve.one_row[0]
    one = row / (curve.positives + row)
    # Each positive counts itself among the hits at its own score, which flatters a small sample.
    bias = min(value, float(2 * lift * row))
    reach = (-value * one, (1 - value) * one)
    return Influence(value, influence, positives=curve.positive, reach=reach, bias=bias)


def _one_against_rest(
    binary: Callable[[Curve], Influence],
    risk: Risk,
    y_true: Ints,
    y_score: Floats,
    weight: Floats | None,
    average: Average,
) -> Influence:
    if y_score.ndim == 1:
        return binary(Curve(y_true == 1, y_score, weight, risk))
    support = _count_classes(y_true, y_score, weight)
    if not support.any():
        raise Undefined("no row has any weight")
    shares = (
        support / support.sum() if average == "weighted" else (support > 0) / (support > 0).sum()
    )
    values, influence = np.zeros(len(support)), np.zeros(len(y_true))
    low = high = bias = 0.0
    for k, scores in _columns(y_score, np.flatnonzero(support)):
        one = binary(Curve(y_true == k, scores, weight, risk))
        assert one.reach is not None
        values[k] = one.value
        influence += shares[k] * one.influence
        low, high = min(low, shares[k] * one.reach[0]), max(high, shares[k] * one.reach[1])
        bias += shares[k] * one.bias
    value = float(shares @ values)
    if average == "weighted":  # the shares are estimates too
        influence += (values[y_true] - value) * (1 if weight is None else weight) / support.sum()
    return Influence(value, influence, reach=(low, high), bias=bias)


def _count_classes(y_true: Ints, y_score: Floats, weight: Floats | None) -> Floats:
    return merging.total(np.bincount(y_true, weight, y_score.shape[1]).astype(float))


def _columns(matrix: Floats, wanted: Ints) -> Iterator[tuple[int, Floats]]:
    """Copied out a few at a time: reading one column alone would touch the whole matrix."""
    for block in np.array_split(wanted, -(-len(wanted) // 16)):
        yield from zip(block.tolist(), np.ascontiguousarray(matrix[:, block].T), strict=True)


def _one_against_one(y_true: Ints, y_score: Floats, weight: Floats | None) -> Influence:
    """Return the mean AUC over all pairs of classes, from one curve for each class.

    A class's mean AUC against each other class equals its AUC against the rest, once the rows are
    weighted so that every class has the same total.
    """
    support = _count_classes(y_true, y_score, weight)
    present = np.flatnonzero(support)
    if len(present) < 2:
        raise Undefined("the labels hold only one class")
    share = (1 if weight is None else weight) / np.where(support > 0, support, 1)[y_true]
    balanced = _one_against_rest(measure_area, risk_to_area, y_true, y_score, share, "macro")
    # The size of a class has no part in the value, so its rows' influences add up to zero.
    excess = _count_classes(y_true, y_score, balanced.influence)
    value, influence = balanced.value, balanced.influence - share * excess[y_true]
    reach = 1 / (len(present) * (1 + _count_classes(y_true, y_score, None)[present].min()))
    return Influence(value, influence, reach=(-value * reach, (1 - value) * reach))


_metric = partial(Metric, better="higher", tasks=("binary", "multiclass"), bounds=(0, 1))

METRICS = [
    _metric("roc_auc", roc_auc),
    _metric("average_precision", average_precision),
    _metric("ks", ks, tasks=("binary",)),
    _metric("top_k_accuracy", top_k_accuracy, tasks=("multiclass",)),
]
