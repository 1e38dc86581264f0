"""Metrics of forecasts: errors that are scaled by each series' past, intervals and quantiles."""

from functools import partial
from typing import Annotated

import numpy as np
from annotated_types import Ge, Interval

from gatekeeper.api import Column, Floats, Influence, Mean, Metric, Training, Undefined, Unfit

Season = Annotated[int, Ge(1)]
Share = Annotated[float, Interval(gt=0, lt=1)]
Lower = Annotated[Floats, Column("model", default="lower")]
Upper = Annotated[Floats, Column("model", default="upper")]


def smape(y_true: Floats, y_pred: Floats) -> Mean:
    """The mean of |error| / (|label| + |prediction|), from 0 to 1. M4 reports 200 times this."""
    size = np.abs(y_true) + np.abs(y_pred)
    return Mean(np.abs(y_pred - y_true) / np.where(size > 0, size, 1), bounds=(0, 1))


def mase(y_true: Floats, y_pred: Floats, train: Training, *, season: Season = 1) -> Mean:
    """The mean of |error| over its series' naive error in training (Hyndman and Koehler, 2006).

    The naive forecast repeats the label from `season` steps of time before, where there is one.
    """
    return Mean(np.abs(y_pred - y_true) / _find_scale(train, season, 1))


def rmsse(
    y_true: Floats, y_pred: Floats, train: Training, weight: Floats, *, season: Season = 1
) -> Influence:
    """The mean, over series, of the RMSE over that of the naive forecast in training.

    A series counts by the mean weight of its rows.
    """
    squares = (y_pred - y_true) ** 2 / _find_scale(train, season, 2)
    series = train.series_of_row
    mass = np.bincount(series, weight)[series]
    root = np.sqrt(np.bincount(series, weight * squares)[series] / np.where(mass > 0, mass, 1))
    share = weight / np.bincount(series)[series]
    share = share / share.sum()
    value = float(share @ root)
    # A row moves its series' root, and also how much that series counts.
    within = (squares - root**2) / (2 * np.where(root > 0, root, 1))
    return Influence(value, share * (within + root - value))


def coverage(y_true: Floats, *, lower: Lower, upper: Upper) -> Mean:
    """The share of labels from `lower` to `upper`. Bound it with both min and max."""
    _expect_ordered(lower, upper)
    return Mean((lower <= y_true) & (y_true <= upper), bounds=(0, 1))


def interval_score(
    y_true: Floats,
    *,
    lower: Lower,
    upper: Upper,
    level: Annotated[float, Interval(gt=0, lt=100)] | None = None,
    alpha: Share | None = None,
) -> Mean:
    """Winkler's score: the width, and 2 / `alpha` times any miss. `level` is 0.8 or 80 for 80%."""
    if level is not None and level != 1 and alpha is None:
        alpha = 1 - (level if level < 1 else level / 100)
    elif level is not None or alpha is None:
        raise Unfit("say what the interval is meant to cover, as in `options: {level: 0.8}`.")
    _expect_ordered(lower, upper)
    missed = np.maximum(lower - y_true, 0) + np.maximum(y_true - upper, 0)
    return Mean(upper - lower + 2 / alpha * missed)


def quantile_loss(
    y_true: Floats, *, levels: list[Share], columns: Annotated[Floats, Column("model", many=True)]
) -> Mean:
    """The mean pinball loss of several quantiles. `columns` has a column for each of `levels`."""
    if len(levels) != columns.shape[1]:
        raise Unfit(f"it has {len(levels)} 'levels' but {columns.shape[1]} 'columns'.")
    error, level = columns - y_true[:, None], np.array(levels)
    return Mean(np.maximum(-level * error, (1 - level) * error).mean(axis=1))


def _expect_ordered(lower: Floats, upper: Floats) -> None:
    if (lower > upper).any():
        raise Unfit("'lower' is above 'upper' in some rows. Swap the columns, or sort each pair.")


def _find_scale(train: Training, season: int, power: int) -> Floats:
    """Return, for each row, its series' mean naive |error| to this power."""
    later, earlier = train.find_lagged(season)
    series, naive = train.series[later], np.abs(train.y_true[later] - train.y_true[earlier])
    # The last place is for rows whose series is not in training.
    size = max(train.series.max(initial=0), train.series_of_row.max()) + 2
    pairs = np.bincount(series, minlength=size)
    scale = (np.bincount(series, naive**power, size) / np.maximum(pairs, 1))[train.series_of_row]
    if not scale.all():
        unscaled = np.unique(train.series_of_row[scale == 0])
        more = f" ({len(unscaled):,} series have no scale)" if len(unscaled) > 1 else ""
        raise Undefined(_explain_no_scale(train, unscaled[0], pairs[unscaled[0]], season) + more)
    scales: Floats = scale
    return scales


def _explain_no_scale(train: Training, series: int, pairs: int, season: int) -> str:
    names = train.absent[:1] if series < 0 else train.names[series : series + 1]
    subject = f"the series '{names[0]}'" if names else "the series"
    if series < 0:
        return f"{subject} is absent from 'train'"
    if not pairs:
        apart = "1 step" if season == 1 else f"{season} steps"
        return f"{subject} has no two rows {apart} apart in 'train' before the test period"
    same = "is constant" if season == 1 else f"is constant or repeats every {season} steps"
    return f"{subject} {same} in 'train', so the naive error that scales it is 0"


_metric = partial(
    Metric,
    better="lower",
    tasks=("regression",),
    bounds=(0, np.inf),
    overridable=True,
    undefined="no row has any weight, or the errors overflow",
)

METRICS = [
    _metric("smape", smape, unit="ratio", bounds=(0, 1)),
    _metric("mase", mase, unit="ratio", overridable=False),
    _metric("rmsse", rmsse, unit="ratio"),
    _metric("coverage", coverage, better=None, bounds=(0, 1)),
    _metric("interval_score", interval_score),
    _metric("quantile_loss", quantile_loss),
]
