"""The record that every source of numbers returns: rows, folds, probes and reported values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist

from gatekeeper.api import Bools, Floats, Inference

Infer = Callable[[Floats, float], Inference]
"""Takes the value to test against and the confidence. Returns an interval for each slice."""


@dataclass(frozen=True)
class Measured:
    """A rule's numbers on one split.

    Arrays have an entry for each slice, with NaN where undefined.
    """

    value: Floats
    split: str | None = None
    keys: Sequence[tuple[str, ...]] = ((),)
    """The value of each `per` column in each slice."""
    rows: Floats | None = None
    denominator: Floats | None = None
    reasons: dict[int, str] = field(default_factory=dict)
    """Why a slice's value is undefined."""
    own: Infer | None = None
    """Gives the interval of the candidate's value. None if there is none, so it is compared as
    observed.
    """
    baseline: Floats | None = None
    change: Infer | None = None
    """Gives the interval of candidate minus baseline."""
    identical: Bools | None = None
    """Whether the two models' outputs are the same on every row of the slice."""
    no_constant: bool = False
    """The baseline is `trivial`, and no constant prediction has such a number."""
    independent: bool = True
    """Whether the slices are independent samples."""
    cautions: dict[str, str] = field(default_factory=dict)
    """Sentences that a reader should see beside the number, by a stable name."""
    height: int | None = None
    """The rows of the whole split, which slices by class each count in full."""
    class_rows: Floats | None = None
    """For slices by class, the rows that have the class as their label."""
    units: Sequence[tuple[int, str] | None] = ()
    """For each slice whose rows are not independent: how many units it has, and their name."""


def normal_quantile(confidence: float) -> float:
    """Return the normal quantile of a two-sided interval, such as 1.96 for 0.95."""
    return -NormalDist().inv_cdf((1 - confidence) / 2)
