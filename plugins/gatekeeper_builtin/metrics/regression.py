"""Metrics of predicted numbers. An error is the prediction minus the label."""

from functools import partial
from typing import Annotated

import numpy as np
from annotated_types import Gt, Interval

from gatekeeper.api import Floats, Mean, Means, Metric, Quantile, merging


def mse(y_true: Floats, y_pred: Floats) -> Mean:
    """The mean squared error."""
    return Mean((y_pred - y_true) ** 2)


def sse(y_true: Floats, y_pred: Floats) -> Mean:
    """The sum of squared errors, with weights scaled to a mean of 1."""
    return Mean((y_pred - y_true) ** 2, total=True)


def rmse(y_true: Floats, y_pred: Floats) -> Means:
    """The root of the mean squared error."""
    return Means([(y_pred - y_true) ** 2], lambda squared: np.sqrt(np.maximum(squared, 0)))


def mae(y_true: Floats, y_pred: Floats) -> Mean:
    """The mean absolute error."""
    return Mean(np.abs(y_pred - y_true))


def huber_loss(y_true: Floats, y_pred: Floats, *, delta: Annotated[float, Gt(0)] = 1.0) -> Mean:
    """Half the squared error up to `delta`, and linear beyond it (Huber, 1964)."""
    size = np.abs(y_pred - y_true)
    return Mean(np.where(size <= delta, size**2 / 2, delta * (size - delta / 2)))


def r2(y_true: Floats, y_pred: Floats) -> Means:
    """1 - MSE / the variance of the labels: the share of that variance which is explained."""

    def explained(error: Floats, square: Floats, mean: Floats) -> Floats:
        variance = square - mean**2
        return np.where(variance > 1e-12 * square, 1 - error / variance, np.nan)

    centred = y_true - merging.mean(y_true)  # or rounding would take large labels' variance
    return Means([(y_pred - y_true) ** 2, centred**2, centred], explained)


def mape(y_true: Floats, y_pred: Floats) -> Mean:
    """The mean of |error| / |label|, as a fraction."""
    return Mean(np.abs((y_pred - y_true) / y_true))


def wape(y_true: Floats, y_pred: Floats) -> Means:
    """The sum of |error| over the sum of |label|, as a fraction."""
    return Means([np.abs(y_pred - y_true), np.abs(y_true)], np.divide)


def bias(y_true: Floats, y_pred: Floats) -> Mean:
    """The mean error: positive when predictions run high. Bound it with both min and max."""
    return Mean(y_pred - y_true)


def median_absolute_error(y_true: Floats, y_pred: Floats) -> Quantile:
    """The median of |error|."""
    return Quantile(np.abs(y_pred - y_true), 0.5)


def max_error(y_true: Floats, y_pred: Floats) -> float:
    """The largest |error|. It has no interval, and ignores weights."""
    return merging.extremes(np.abs(y_pred - y_true))[1]


def pinball_loss(
    y_true: Floats, y_pred: Floats, *, alpha: Annotated[float, Interval(ge=0, le=1)] = 0.5
) -> Mean:
    """The loss of a forecast of quantile `alpha`: shortfalls cost alpha, excesses 1 - alpha."""
    error = y_pred - y_true
    return Mean(np.maximum(-alpha * error, (1 - alpha) * error))


_metric = partial(
    Metric,
    better="lower",
    tasks=("regression",),
    bounds=(0, np.inf),
    undefined="no row has any weight, or the errors overflow",
)

METRICS = [
    _metric("mse", mse),
    _metric("sse", sse),
    _metric("rmse", rmse),
    _metric("mae", mae),
    _metric("huber_loss", huber_loss),
    _metric("r2", r2, better="higher", bounds=(-np.inf, 1), undefined="the labels are constant"),
    _metric(
        "mape", mape, unit="ratio", usual=(0, 2), undefined="a label is zero (wape allows that)"
    ),
    _metric("wape", wape, unit="ratio", usual=(0, 2), undefined="every label is zero"),
    _metric("bias", bias, better=None, bounds=(-np.inf, np.inf)),
    _metric("median_absolute_error", median_absolute_error),
    _metric("max_error", max_error, interval=False),
    _metric("pinball_loss", pinball_loss),
]
