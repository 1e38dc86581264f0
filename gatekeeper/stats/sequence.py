"""Confidence sequences: intervals that all hold at once, however often a growing table is judged.

The boundary is Robbins's normal mixture. docs/canary.md gives the formula, and docs/statistics.md
its measured error rates.
"""

import numpy as np

from gatekeeper.api import Floats

_TUNING_UNITS = 50
"""The boundary is tightest at about eight times this, and within a quarter of that from 50 units
to 100,000. It must not depend on the rows, or the sequence would not be valid.
"""
_IMBALANCE_CONFIDENCE = 0.999


def find_boundary(units: Floats, confidence: float) -> Floats:
    """Return how many standard errors an interval must reach after `units` independent units.

    The chance that any interval ever misses the truth, on either side, is then 1 - `confidence`.
    """
    ratio = np.asarray(units, dtype=float) / _TUNING_UNITS
    with np.errstate(divide="ignore"):
        reach: Floats = np.sqrt((1 + 1 / ratio) * (np.log1p(ratio) - 2 * np.log1p(-confidence)))
    return reach


def pool_units(first: Floats, second: Floats) -> Floats:
    """Return the size of two equal arms that would carry as much information as these two."""
    pooled: Floats = 2 * first * second / np.maximum(first + second, 1)
    return pooled


def is_implausible(observed: Floats, expected: Floats, units: float) -> bool:
    """Say whether counts are too far from those expected for chance to explain, at any look.

    This is the G-test with one degree of freedom, held to the sequence's boundary.
    """
    seen = observed > 0
    statistic = 2 * np.sum(observed[seen] * np.log(observed[seen] / expected[seen]))
    return bool(statistic > find_boundary(np.array(units), _IMBALANCE_CONFIDENCE) ** 2)
