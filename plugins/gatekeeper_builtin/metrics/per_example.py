"""Marks that were given to each example, as by an evaluation of a language model."""

from gatekeeper.api import Floats, Mean, Metric
from gatekeeper_builtin.metrics.marks import Bounds, average_marks


def mean(y_score: Floats, *, bounds: Bounds | None = None) -> Mean:
    """The mean of the score column, or of the option `column`. True is 1 and false is 0."""
    return average_marks(y_score, bounds)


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
