"""Losses of probabilities and of raw margins."""

from functools import partial
from typing import Annotated

import numpy as np
from annotated_types import Interval

from gatekeeper.api import Floats, Influence, Ints, Mean, Metric, in_blocks, merging

_EPSILON = float(np.finfo(float).eps)


def log_loss(y_true: Ints, y_prob: Floats) -> Mean:
    """The mean of -ln p, where p is the probability given to the label, at least 2.2e-16."""

    def loss(label: Ints, chance: Floats) -> Floats:
        given = _of_label(label, chance) if chance.ndim == 2 else np.abs(chance + (label - 1))
        losses: Floats = -np.log(np.clip(given, _EPSILON, 1 - _EPSILON))
        return losses

    return Mean(in_blocks(loss, y_true, y_prob))


def brier(y_true: Ints, y_prob: Floats) -> Mean:
    """The mean squared error of the probability; with over two classes, summed over them."""
    if y_prob.ndim == 1:
        return Mean((y_prob - y_true) ** 2, bounds=(0, 1))
    errors = np.einsum("ij,ij->i", y_prob, y_prob) - 2 * _of_label(y_true, y_prob) + 1
    return Mean(errors / 2, bounds=(0, 1)) if y_prob.shape[1] == 2 else Mean(errors, bounds=(0, 2))


def calibration_error(
    y_true: Ints,
    y_prob: Floats,
    weight: Floats,
    *,
    bins: Annotated[int, Interval(ge=1, le=1000)] = 10,
) -> Influence:
    """The mean gap between probability and outcome, over `bins` bins of equal width (ECE).

    With many classes, it is of the highest probability. It is biased upward on few rows.
    """
    if y_prob.ndim == 2:
        y_true, y_prob = y_prob.argmax(axis=1) == y_true, y_prob.max(axis=1)
    place = np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], y_prob)
    share, miss = weight / merging.total(weight.sum()), y_true - y_prob
    gaps = merging.total(np.bincount(place, share * miss, bins))
    variances = merging.total(np.bincount(place, share**2 * y_prob * (1 - y_prob), bins))
    noise = np.sqrt(variances * 2 / np.pi)
    value = float(np.abs(gaps).sum())
    # Noise inflates a bin's gap in full when the true gap is zero, and not at all when it is wide.
    bias = np.nansum(noise * np.exp(-0.5 * np.maximum(np.abs(gaps) / noise - 2, 0) ** 2))
    influence = (np.where(gaps < 0, -1, 1)[place] * miss - value) * share
    one = float(merging.total(share @ share))
    return Influence(
        value, influence, reach=(-one, one), bias=min(bias, value), noise_floor=noise.sum()
    )


def logistic_loss(y_true: Ints, y_score: Floats) -> Mean:
    """The log loss of raw margins: ln(1 + exp(-y s)) with y = -1 or 1, or that of the softmax."""
    if y_score.ndim == 2:
        return Mean(np.logaddexp.reduce(y_score, axis=1) - _of_label(y_true, y_score))
    return Mean(np.logaddexp(0, -_margin(y_true, y_score)))


def hinge_loss(y_true: Ints, y_score: Floats) -> Mean:
    """The mean of max(0, 1 - margin). With many classes, the margin is over the best rival."""
    return Mean(np.maximum(0, 1 - _margin(y_true, y_score)))


def squared_hinge_loss(y_true: Ints, y_score: Floats) -> Mean:
    """The mean of max(0, 1 - margin) squared."""
    return Mean(hinge_loss(y_true, y_score).values ** 2)


def _of_label(y_true: Ints, scores: Floats) -> Floats:
    own: Floats = scores[np.arange(len(y_true)), y_true]
    return own


def _margin(y_true: Ints, y_score: Floats) -> Floats:
    if y_score.ndim == 1:
        return np.where(y_true == 1, y_score, -y_score)
    rivals = np.arange(y_score.shape[1]) != y_true[:, None]
    margin: Floats = _of_label(y_true, y_score) - y_score.max(axis=1, where=rivals, initial=-np.inf)
    return margin


_metric = partial(
    Metric,
    better="lower",
    tasks=("binary", "multiclass"),
    bounds=(0, np.inf),
    undefined="no row has any weight",
)

METRICS = [
    _metric("log_loss", log_loss),
    _metric("brier", brier, bounds=(0, 2)),
    _metric("calibration_error", calibration_error, bounds=(0, 1)),
    _metric("logistic_loss", logistic_loss),
    _metric("hinge_loss", hinge_loss),
    _metric("squared_hinge_loss", squared_hinge_loss),
]
