"""Compares one limit or margin with a value and its interval, in every slice at once."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from gatekeeper.api import Bools, Floats, Inference, Ints
from gatekeeper.measure.measured import normal_quantile
from gatekeeper.policy.schema import Evidence
from gatekeeper.results.verdict import Status

Key = Literal["min", "max", "min_improvement", "max_regression", "max_gap", "min_ratio"]

PASS, INCONCLUSIVE, FAIL = range(3)
STATUSES: tuple[Status, ...] = ("pass", "inconclusive", "fail")

_ROUNDING = 1e-12
_POWER = NormalDist().inv_cdf(0.8)


@dataclass(frozen=True)
class Bound:
    """One limit or margin of a rule, with the numbers that it applies to in each slice."""

    key: Key
    side: int
    """1 if the estimate must be at least the limit, -1 if at most."""
    limit: Floats
    estimate: Floats
    inference: Inference | None
    evidence: Evidence
    confidence: float
    size: Floats
    """The magnitude of the numbers behind the estimate. It sets the tolerance for rounding."""
    strict: bool = False
    hopeless: Bools | None = None
    """The slices in which the rule asks for an improvement but the predictions are identical."""
    partner: Ints | None = None
    """For a gap or a ratio, the slice that each slice is compared with."""

    @property
    def is_margin(self) -> bool:
        return self.key in ("min_improvement", "max_regression")

    @property
    def ends(self) -> tuple[Floats, Floats]:
        """The worse end of the interval, and the better one."""
        if self.inference is None:
            return self.estimate, self.estimate
        low, high = self.inference.low, self.inference.high
        return (low, high) if self.side > 0 else (high, low)

    def is_hopeless(self, s: int) -> bool:
        return self.hopeless is not None and bool(self.hopeless[s])

    def meets(self, values: Floats) -> Bools:
        """Say whether each of `values` is on the permitted side of the limit."""
        slack = self.side * (values - self.limit)
        tolerance = _ROUNDING * np.maximum(self.size, np.abs(self.limit))
        met: Bools = slack > tolerance if self.strict else slack >= -tolerance
        return met

    def status(self) -> Ints:
        """Return PASS, INCONCLUSIVE or FAIL for each slice, under the rule's kind of evidence."""
        observed = self.evidence == "observed" or self.inference is None
        worse, better = (self.estimate, self.estimate) if observed else self.ends
        passes = self.meets(better if self.evidence == "unrefuted" else worse)
        status = np.where(passes, PASS, np.where(self.meets(better), INCONCLUSIVE, FAIL))
        status[np.isnan(worse + self.limit + self.estimate)] = INCONCLUSIVE
        if self.hopeless is not None:
            status[self.hopeless & ~np.isnan(self.estimate)] = FAIL
        return status

    def within_noise(self) -> Bools:
        """Mark the slices whose interval has values on both sides of the limit."""
        worse, better = self.ends
        return self.meets(better) & ~self.meets(worse)

    def slack(self) -> Floats:
        """Return how far the deciding number lies on the permitted side of the limit."""
        deciding = {"observed": self.estimate, "proven": self.ends[0], "unrefuted": self.ends[1]}
        slack: Floats = self.side * (deciding[self.evidence] - self.limit)
        return np.where(np.isnan(slack), self.side * (self.estimate - self.limit), slack)

    def growth_needed(self) -> Floats:
        """Return the factor by which the rows must grow to settle the rule with 80% power.

        This assumes that the true effect is the one that was observed.
        """
        effect = np.abs(self.estimate - self.limit)
        width = np.abs(np.where(self.meets(self.estimate), *self.ends) - self.estimate)
        error, extra = self._parts_of(width)
        # The usual part of the width shrinks with the root of the rows, the rest with the rows.
        usual = (normal_quantile(self.confidence) + _POWER) * error
        root = (usual + np.sqrt(usual**2 + 4 * effect * extra)) / (2 * effect)
        return np.where(effect > _ROUNDING * self.size, root**2, np.nan)

    def detectable(self) -> Floats:
        """Return the true value that the rule would refute with 80% power."""
        width = np.abs(self.ends[1] - self.estimate)
        width = np.maximum(width, np.abs(self.ends[0] - self.estimate) * (width == 0))
        far: Floats = self.limit - self.side * (width + _POWER * self._parts_of(width)[0])
        return far

    def _parts_of(self, width: Floats) -> tuple[Floats, Floats]:
        """Split a half-width into the standard error and the excess over a normal interval."""
        z = normal_quantile(self.confidence)
        given = np.nan if self.inference is None else self.inference.standard_error
        error = np.fmin(given, width / z)
        return error, np.maximum(width - z * error, 0)
