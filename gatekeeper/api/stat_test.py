"""A statistical test: it turns evidence into an interval and a p-value, and judges nothing."""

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
    """A two-sided interval, and the two-sided p-value against the margin, from one method.

    Numbers for one slice; arrays with an entry per slice from a test that takes `sample`.
    """

    low: Any
    high: Any
    p_value: Any
    _: KW_ONLY
    standard_error: Any = None
    """Sharpens `rows_needed`. By default it is taken from the interval's width."""
    method: Any = None
    """The name to show, if not the test's own."""
    reasons: Mapping[int, str] = field(default_factory=dict)
    """For slices whose interval is NaN: why, and what it would take."""


@dataclass(frozen=True)
class Counts:
    """The counts behind a share of independent, unweighted rows. One entry per slice."""

    trials: Floats
    wins: Floats
    """Rows that count for the candidate and, in a comparison, not for the baseline."""
    losses: Floats
    """Rows that count for the baseline and not for the candidate."""


@dataclass(frozen=True)
class Spread:
    """How the estimate varies from one unit (a row or a group) to the next. One entry per slice."""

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
    """The evidence for all of a rule's slices at once."""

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


@dataclass(frozen=True)
class StatTest(Declared):
    """A function that returns an `Inference`. What it does not declare, it is never given."""

    _: KW_ONLY
    metrics: tuple[str, ...] | None = None
    """The only metrics of rows that it fits. Empty for a test of fold scores alone."""
    margins: bool = True
    """It can test a difference other than zero."""
    limits: bool = False
    """It also works on one model, against a limit."""
    signs: bool = False
    """It counts only signs or ranks, and so can decide on folds whose differences are all equal."""
    weights: bool = False
    groups: bool = False
    folds: bool = False
    """It fits matched fold scores: `candidate`, `baseline` and `repeat` have an entry per fold."""
    runs: bool = False
    """It fits independent runs: `candidate` and `baseline` are unpaired, and may differ in size."""

    def __post_init__(self) -> None:
        self._expect_inputs(INPUTS)
