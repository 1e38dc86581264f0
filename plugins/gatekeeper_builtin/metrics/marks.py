"""Works out the scale of a column of marks, which decides how bad an unseen mark could be."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from gatekeeper.api import Floats, Mean, Unfit, merging

_FEW_MARKS = 21
"""A scale of 0 to 10 in halves has this many marks."""
_NEEDS_BOUNDS = (
    "the marks take only a few values, and a far worse one may be possible. State the ends of "
    "their scale with `options: {bounds: [LOWEST, HIGHEST]}`"
)


def _expect_rising(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] >= bounds[1]:
        raise ValueError("must be the lowest mark and then the highest, such as [1, 5].")
    return bounds


Bounds = Annotated[tuple[float, float], AfterValidator(_expect_rising)]


def average_marks(marks: Floats, bounds: tuple[float, float] | None) -> Mean:
    """Return the mean of `marks`, on the scale `bounds` if the policy states one.

    Otherwise, marks that are all 0 or one other value are taken as wrong and right. Nothing else
    is guessed from their size, so that the unit of a column cannot change a verdict.
    """
    low, high = merging.extremes(marks)
    if bounds is not None:
        rounding = 1e-6 * (bounds[1] - bounds[0])
        if low < bounds[0] - rounding or high > bounds[1] + rounding:
            raise Unfit(
                f"the marks run from {low:g} to {high:g}, outside `bounds: [{bounds[0]:g}, "
                f"{bounds[1]:g}]`. Correct the marks, or the bounds."
            )
        return Mean(marks, bounds=bounds, marks=True)
    if low == high and low in (0, 1):
        return Mean(marks, bounds=(0, 1), marks=True)
    if low == 0 and merging.everywhere(((marks == 0) | (marks == high)).all()):
        return Mean(marks, bounds=(0, high), marks=True)
    return Mean(marks, bounds=(low, high), unproven=_NEEDS_BOUNDS if _are_few(marks) else None)


def _are_few(marks: Floats) -> bool:
    """Say whether the marks keep repeating a few values, as those of a rating scale do."""
    if merging.anywhere(len(np.unique(marks[:1000])) > _FEW_MARKS):
        return False
    values = merging.distinct(np.unique(marks)[: _FEW_MARKS + 1])
    return len(values) <= min(_FEW_MARKS, 2 * merging.total(len(marks)) / 3)
