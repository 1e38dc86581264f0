"""The aggregates that the HTML report draws. None holds rows, and none grows with their number.

`model` is "candidate" or "baseline". Counts are of rows, or of weights scaled to a mean of 1.
"""

from collections.abc import Sequence
from typing import NamedTuple

Numbers = Sequence[float]


class Confusion(NamedTuple):
    split: str
    model: str
    classes: Sequence[str]
    others: int
    """How many further classes share a last row and column."""
    counts: Sequence[Numbers]
    """By label, then by prediction."""
    weighted: bool


class Sweep(NamedTuple):
    """How many positives and negatives score at least each threshold, from the lowest up."""

    split: str
    model: str
    against_rest: str | None
    """In a multiclass task, the class that counts as positive."""
    thresholds: Numbers
    positives: Numbers
    negatives: Numbers
    operating: float | None


class ClassRates(NamedTuple):
    """A metric for the classes where it fell most, or where it is lowest without a baseline."""

    split: str
    metric: str
    classes: Sequence[str]
    candidate: Numbers
    baseline: Numbers | None
    others: int
    """How many further classes have a value."""


class Calibration(NamedTuple):
    split: str
    model: str
    of_top_class: bool
    predicted: Numbers
    observed: Numbers


class Residuals(NamedTuple):
    """Percentiles of label minus prediction, in bands of the prediction."""

    split: str
    predicted: Numbers
    low: Numbers
    median: Numbers
    high: Numbers


class Histogram(NamedTuple):
    """Shares of the rows in the same bins. The outer bins take in what lies beyond them."""

    topic: str
    """What was counted, such as the name of a column."""
    where: str
    """A split, or the id of a drift rule."""
    edges: Numbers
    shares: dict[str, Numbers]
    dates: bool = False


class Shares(NamedTuple):
    """Shares of the rows in each category."""

    topic: str
    where: str
    levels: Sequence[str]
    shares: dict[str, Numbers]


class Drifted(NamedTuple):
    overlay: Histogram | Shares
    message: str


class Chain(NamedTuple):
    stages: Sequence[str]
    rules: Sequence[str]
    """The id of the rule that leads to each stage after the first."""


class History(NamedTuple):
    rule: str
    metric: str
    counter: str
    curves: dict[str, tuple[Numbers, Numbers]]
    """The steps and the values, for dev and perhaps train."""
    best_step: float


class Latency(NamedTuple):
    split: str
    batch_size: int
    calls: int
    levels: Numbers
    seconds: dict[str, Numbers]
    """For each model, the time within which each share in `levels` of its calls returned."""
    rules: Sequence[str]
    """The ids of the rules that were judged on these calls."""


class Plugins(NamedTuple):
    versions: dict[str, str]
