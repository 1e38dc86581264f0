"""A statistical test, which computes an interval and a p-value. The gate decides the status."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from gatekeeper.api.arrays import Floats, Ints
from gatekeeper.api.forms import Quantile
from gatekeeper.api.metric import Declared

INPUTS = (
    "candidate",
    "baseline",
    "weight",
    "estimate",
    "margin",
    "confidence",
    "rng",
    "bootstrapped",
    "swapped",
    "sample",
    "repeat",
)


@dataclass(frozen=True)
class Inference:
    """What a test returns: a two-sided interval, and the two-sided p-value against the margin.

    `low`, `high` and `p_value` must come from one method, so that they agree. They are numbers for
    one slice, or arrays with an entry for each slice if the test takes `sample`.
    """

    low: Any
    high: Any
    p_value: Any
    _: KW_ONLY
    standard_error: Any = None
    """Used to estimate `rows_needed`. By default it is derived from the interval's width."""
    method: Any = None
    """The name to show, if not the test's own."""
    reasons: Mapping[int, str] = field(default_factory=dict)
    """For each slice whose interval is NaN, by its index: the cause, and what the user can do."""


@dataclass(frozen=True)
class Counts:
    """The counts behind a share of independent, unweighted rows. One entry per slice."""

    trials: Floats
    wins: Floats
    """The rows in the candidate's numerator that, in a comparison, are not in the baseline's."""
    losses: Floats
    """The rows in the baseline's numerator that are not in the candidate's."""
    scale: tuple[float, float] = (0.0, 1.0)
    """The metric's value if the numerator has no row, and if it has all, such as (0, 100)."""


@dataclass(frozen=True)
class Spread:
    """How much an estimate varies from one unit (a row or a group) to the next.

    Each array has an entry for each slice. docs/methods.md gives the formulas.
    """

    variance: Floats
    third_moment: Floats
    units: Ints
    effective_units: Floats
    """How many equal units would carry as much information."""
    step: Floats
    """How far a typical influential unit moved the estimate."""
    fall: Floats
    rise: Floats
    """How far one unit of a kind not yet seen could move the estimate down, and up."""
    disagreement: Floats
    """How far one unseen disagreement between the two models could move their difference."""
    bias: Floats
    """How far above the truth the estimate may lie on average; negative for below."""
    contrast_variance: Floats
    """`variance`, or more if the margin is a share of the baseline and so is uncertain too."""


@dataclass(frozen=True)
class Sample:
    """The input `sample` of a test: summary statistics for all of a rule's slices at once."""

    estimate: Floats
    """The candidate's value or, if `paired`, the candidate's minus the baseline's."""
    spread: Spread
    paired: bool
    metric: str
    form: str
    """One of confusion, mean, means, quantile, influence and function."""
    binary: bool = False
    weighted: bool = False
    grouped: bool = False
    counts: Counts | None = None
    """Set if the metric is a share of the same independent, unweighted rows."""
    quantiles: list[Quantile] | None = None
    """Set if the metric is a quantile of one model's independent, unweighted rows."""
    lowest: Floats | None = None
    highest: Floats | None = None
    """Bounds on the estimate, if tighter than the metric's range. The interval is clipped to them.
    """
    unproven: str | None = None
    """Why these rows cannot prove a limit, if the metric said so."""
    freedom: Floats | None = None
    """The degrees of freedom, which are finite for slices whose rows were found to be dependent.

    That is dependence beyond the named groups, as in a time series. In those slices `spread` allows
    for it, but `counts` and `quantiles` do not.
    """
    unreached: Floats | None = None
    """For a quantile, the chance that this many rows all lie on its more common side."""


@dataclass(frozen=True)
class StatTest(Declared):
    """A statistical test that a rule can name under `test`. Its function returns an `Inference`.

    The function is called once for each slice, and can take these inputs:

    - `candidate`, `baseline` and `weight`: one value for each unit, if the metric is a mean.
    - `estimate`: the candidate's value or, in a comparison, candidate minus baseline.
    - `margin`: the value to test against. `confidence`: the level of the interval.
    - `bootstrapped` and `swapped`: the estimate on resamples, and under permutations.
    - `repeat`: the repeat of each fold score. `rng`: a seeded NumPy generator.

    A function that takes `sample` is instead called once for all slices, with arrays. The fields
    below say what the test is valid for, and a policy that asks for more is refused.
    """

    _: KW_ONLY
    metrics: tuple[str, ...] | None = None
    """If set, the only row metrics that it can test. Empty for a test that takes only fold scores.
    """
    margins: bool = True
    """It can test a difference other than zero."""
    limits: bool = False
    """It also works on one model, against a limit."""
    signs: bool = False
    """It counts only signs or ranks, and so can decide on folds whose differences are all equal."""
    weights: bool = False
    """It is valid for weighted rows."""
    groups: bool = False
    """It is valid for rows that come in groups."""
    dependence: bool = False
    """It takes its variance from `sample.spread` and heeds `sample.freedom`, so it is valid for
    dependent rows. Any other test gives no interval where the rows prove dependent.
    """
    folds: bool = False
    """It fits matched fold scores: `candidate`, `baseline` and `repeat` have an entry per fold."""
    runs: bool = False
    """It fits independent runs: `candidate` and `baseline` are unpaired, and may differ in size."""

    def __post_init__(self) -> None:
        self._expect_inputs(INPUTS)
