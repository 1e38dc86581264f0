"""Metrics of how the candidate's outputs differ from the baseline's."""

from typing import Annotated

import numpy as np
from annotated_types import Ge

from gatekeeper.api import Floats, Mean, Metric, Undefined, merging


def agreement(
    y_answer: Floats, baseline_answer: Floats, *, tolerance: Annotated[float, Ge(0)] = 0.0
) -> Mean:
    """The share of rows on which the two models answer alike; numbers may differ by `tolerance`."""
    if y_answer.dtype.kind != "f":
        return Mean(y_answer == baseline_answer, bounds=(0, 1))
    return Mean(np.abs(y_answer - baseline_answer) <= tolerance, bounds=(0, 1))


def negative_flip_rate(y_correct: Floats, baseline_correct: Floats) -> Mean:
    """The share of all rows on which the baseline is right and the candidate is wrong."""
    return Mean(baseline_correct > y_correct, bounds=(0, 1))


def max_score_difference(
    y_number: Floats, baseline_number: Floats, weight: Floats | None = None
) -> float:
    """The largest difference between the two models' scores, or predictions in a regression."""
    distances = np.abs(y_number - baseline_number)
    counted = distances if weight is None else distances[weight > 0]
    if not merging.anywhere(counted.size):
        raise Undefined("no row has any weight")
    return merging.extremes(counted)[1]


_TASKS = ("binary", "multiclass", "per_example")

METRICS = [
    Metric("agreement", agreement, better="higher", tasks=(*_TASKS, "regression"), bounds=(0, 1)),
    Metric("negative_flip_rate", negative_flip_rate, better="lower", tasks=_TASKS, bounds=(0, 1)),
    Metric(
        "max_score_difference",
        max_score_difference,
        better="lower",
        tasks=(*_TASKS, "regression", "ranking"),
        bounds=(0, np.inf),
        interval=False,
    ),
]
