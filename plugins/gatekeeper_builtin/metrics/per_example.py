"""Marks that were given to each example, as by an evaluation of a language model."""

from gatekeeper.api import Floats, Mean, Metric


def mean(y_score: Floats) -> Mean:
    """The mean of the score column, or of the option `column`. True is 1 and false is 0."""
    fraction = y_score.min() >= 0 and y_score.max() <= 1
    return Mean(y_score, bounds=(0, 1) if fraction else (y_score.min(), y_score.max()))


METRICS = [
    Metric(
        "mean",
        mean,
        better="higher",
        tasks=("per_example",),
        averages_column=True,
        undefined="no row has any weight",
    )
]
