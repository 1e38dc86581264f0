"""What any source of numbers hands to the judge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist

from gatekeeper.api import Bools, Floats, Inference

Infer = Callable[[Floats, float], Inference]
"""From the value to test against and the confidence, an inference with an entry per slice."""


@dataclass(frozen=True)
class Measured:
    """One rule on one split. Arrays have an entry per slice; an undefined value is NaN."""

    value: Floats
    split: str | None = None
    keys: Sequence[tuple[str, ...]] = ((),)
    rows: Floats | None = None
    denominator: Floats | None = None
    reasons: dict[int, str] = field(default_factory=dict)
    own: Infer | None = None
    """None if the number has no interval, and so is compared as observed."""
    baseline: Floats | None = None
    change: Infer | None = None
    identical: Bools | None = None
    no_constant: bool = False
    """The baseline is `trivial`, and no constant prediction has such a number."""
    independent: bool = True
    """Whether the slices are independent samples."""
    cautions: dict[str, str] = field(default_factory=dict)
    height: int | None = None
    """The rows of the whole split, which slices by class each count in full."""


def z_of(confidence: float) -> float:
    return -NormalDist().inv_cdf((1 - confidence) / 2)
