"""A score interval for any metric: the variance is the one it would have at the value tested.

The usual interval takes the variance at the estimate. That fails where gates live: a sample that
is short of bad events has both a flattering value and a small variance. So a value is rejected
only if it is too far off under each of three accounts of how the shortfall arose:

1. More of the events already seen. The variance grows with the distance, by the skew.
2. A few events of one size, none of which were seen. The variance is size times distance.
3. A few disagreements between two models, which alone make up their true difference.

For a share of rows these come close to Wilson's and Tango's intervals, and on ample, symmetric
data to Student's.
"""

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from gatekeeper.api import Floats, Inference, Sample

# This file's constants were set by simulation. Run `make calibrate` after changing any of them.
_SKEW_ALLOWANCE = 1.5
"""A sample that lacks its share of the tail understates its skew as well."""


def score(sample: Sample, margin: Floats, confidence: float) -> Inference:
    """A jackknife interval that allows for skew, and for rare events that the sample lacks."""
    freedom, tail = _freedom(sample), (1 - confidence) / 2
    if sample.freedom is not None:  # halved for one model, as with groups
        own = sample.freedom if sample.paired else np.maximum(sample.freedom / 2, 1.5)
        freedom = np.minimum(freedom, own)
    t, z = -stdtrit(freedom, tail), -ndtri(tail)
    sides = [_Side(sample, sign) for sign in (-1, 1)]
    below, above = (side.width(t, z) for side in sides)
    chances = [side.chance(margin, freedom) for side in sides]
    return Inference(
        sample.estimate - below,
        sample.estimate + above,
        2 * np.where(margin < sample.estimate, *chances),
        standard_error=np.sqrt(sample.spread.contrast_variance),
        method="bootstrap_score" if sample.form == "function" else "jackknife_score",
    )


def _freedom(sample: Sample) -> Floats:
    spread = sample.spread
    if _is_binary_auc(sample) and not (sample.weighted or sample.grouped):
        both_classes: Floats = np.maximum(2 * spread.units - 2, 1)
        return both_classes
    # Unequal weights and groups carry less than their number; the jackknife covers part of that.
    freedom: Floats = np.clip(spread.effective_units, 4, np.maximum(spread.units, 2)) - 1
    # One model's group means are often far from normal. A difference is nearer to symmetric.
    return freedom / 2 if sample.grouped and not sample.paired else freedom


def _is_binary_auc(sample: Sample) -> bool:
    return sample.metric == "roc_auc" and sample.binary


def _continuity(sample: Sample, tied: Floats) -> Floats | float:
    """Return the continuity correction, as a share of one typical unit's step."""
    # A difference of scores turns on the few rows of the rarer class, which come in whole numbers.
    scored = sample.paired and sample.binary and sample.form != "confusion"
    rare: Floats = (1 - tied) * scored
    if sample.weighted or sample.grouped:
        return 0.65 + (1.6 if _is_binary_auc(sample) else 0.6) * rare if sample.paired else 1.0
    if _is_binary_auc(sample):
        share: Floats = 0.45 * (1 - tied) ** 2
        return share
    return 0.85 * rare if sample.form == "mean" else 0.2


class _Side:
    """One end of the interval: the lower for a `sign` of -1, and the upper for 1."""

    def __init__(self, sample: Sample, sign: int) -> None:
        spread = sample.spread
        self.sign = sign
        self.variance = spread.contrast_variance
        self.event = spread.rise if sign > 0 else spread.fall
        self.disagreement = spread.disagreement
        # A bound near zero tests two equally good models, whose difference has little true skew.
        bound = sign * sample.estimate / np.sqrt(self.variance) + 2
        tied = np.fmax(1 - np.abs(bound) / 2, 0) * sample.paired
        if sample.paired and _is_binary_auc(sample):
            # A high AUC turns on its few worst-ranked rows, and those seen understate the rest.
            self.event = np.maximum(self.event, 2.5 * spread.step * (1 - tied) ** 2)
        skew = np.where(spread.variance > 0, spread.third_moment / spread.variance, 0)
        dependent = sample.freedom is not None and np.isfinite(sample.freedom)
        allowance = _SKEW_ALLOWANCE + (sample.grouped | dependent) * (not sample.paired) / 2 - tied
        self.growth = np.maximum(sign * skew, 0) * allowance
        self.bias = np.maximum(-sign * spread.bias, 0) + _continuity(sample, tied) * spread.step
        self.start = sign * sample.estimate + self.bias

    def width(self, t: Floats, z: float) -> Floats:
        """Return the distance from the estimate to this end."""
        lean = t**2 * self.growth / 2
        seen = lean + np.sqrt(lean**2 + t**2 * self.variance)
        # Solves (value - start)^2 = most * value for a true difference on this side of zero.
        most = z**2 * self.disagreement
        apart = np.nan_to_num(most / 2 + np.sqrt(most**2 / 4 + most * self.start))
        widths = [seen, z**2 * self.event, np.minimum(apart, most)]
        width: Floats = self.bias + np.max(widths, axis=0)
        return width

    def chance(self, margin: Floats, freedom: Floats) -> Floats:
        """Return the one-sided p-value of all values from `margin` outward."""
        margin = self.sign * margin
        distance = np.maximum(margin - self.start, 0)
        seen = stdtr(freedom, -distance / np.sqrt(self.variance + self.growth * distance))
        hardest = np.maximum(margin, -self.start)
        apart = np.fmax((hardest - self.start) ** 2 / hardest, distance) / self.disagreement
        unseen = ndtr(-np.sqrt(np.fmin(distance / self.event, apart)))
        return np.where(distance == 0, 0.5, np.maximum(seen, unseen))
