"""The fast forms: what a metric can return so that one pass gives its value and its interval.

A metric that returns a plain number also works, but has to be resampled.
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass

from gatekeeper.api.arrays import Bools, Floats


@dataclass(frozen=True)
class Confusion:
    """The input `confusion`: the true positives, false positives and false negatives of each class.

    Entries are sums of weights, and the last axis is the class. Leading axes hold many tables at
    once, so reduce with `axis=-1`. In a binary task `binary` is True, there are two classes, and
    class 1 is the positive one.
    """

    tp: Floats
    fp: Floats
    fn: Floats
    binary: bool

    @property
    def actual(self) -> Floats:
        """The weight of the rows that have each class as their label."""
        return self.tp + self.fn

    @property
    def predicted(self) -> Floats:
        """The weight of the rows that were predicted as each class."""
        return self.tp + self.fp

    @property
    def total(self) -> Floats:
        """The weight of all rows, with a class axis of length 1."""
        total: Floats = self.actual.sum(axis=-1, keepdims=True)
        return total

    @property
    def tn(self) -> Floats:
        """The weight of the rows that neither have nor were predicted as each class."""
        rest = self.total - self.actual - self.fp
        cleaned: Floats = rest * (rest > 1e-13 * self.total)  # weights leave rounding behind
        return cleaned


@dataclass(frozen=True)
class Share:
    """A result of a `confusion` metric that is a proportion: `part` of the rows out of `whole`.

    No row may be counted twice. A share gets exact binomial intervals and McNemar's test.
    """

    part: Floats
    whole: Floats


@dataclass(frozen=True)
class Mean:
    """A result that is the mean of `values`, which has one number for each row.

    The gate applies the weights, groups and slices, so the metric need not take them.
    """

    values: Floats
    _: KW_ONLY
    share: Floats | None = None
    """How much each row counts, before its weight. 1 / (rows in its group) averages groups."""
    bounds: tuple[float, float] | None = None
    """The lowest and highest value that a row could have."""
    total: bool = False
    """If True, the mean is multiplied by the number of rows, which makes it a sum."""
    marks: bool = False
    """If True, the values are grades on the scale `bounds`.

    The interval then allows for a grade at either end of the scale, even if no row has one.
    """
    unproven: str | None = None
    """Set it if these rows cannot prove a limit. It says why, and what the user can do."""


@dataclass(frozen=True)
class Means:
    """A result that is a smooth function of several means, such as a ratio or a root.

    Each of `columns` has one number for each row. The value is `combine(*means)`, and `combine`
    must work on arrays. If the metric is built on a loss, put the loss first: the verdict then says
    when a few rows make up most of it.
    """

    columns: Sequence[Floats]
    combine: Callable[..., Floats]


@dataclass(frozen=True)
class Quantile:
    """A result that is a quantile of `values`, which has one number for each row.

    `level` is between 0 and 1: 0.5 gives the median.
    """

    values: Floats
    level: float
    counts: Floats | None = None
    """Set by the gate for a table in partitions: how many rows each of `values` stands for."""


@dataclass(frozen=True)
class Influence:
    """A result that gives its own value, and how much each row is responsible for it.

    `influence[i]` is the derivative of the value by the logarithm of row i's weight. Use this form
    when no other fits, as for a metric of ranks.
    """

    value: float
    influence: Floats
    _: KW_ONLY
    positives: Bools | None = None
    """Which rows are positive, if the metric averages over positives and negatives separately.

    ROC AUC is such a metric.
    """
    reach: tuple[float, float] | None = None
    """The lowest and highest influence that an unseen row could have. By default, those seen."""
    bias: float = 0.0
    """How far above the truth the value may lie on average. The interval allows for it."""
    noise_floor: float | None = None
    """The value to expect from noise alone when the truth is zero."""
