"""Allows for the part of a mean that lies in a heavy tail, beyond the rows that were seen.

Most samples from a heavy tail lack its largest values, so they flatter the mean and understate its
variance together. The shape of the values that they do have still gives the tail away.
"""

import math
from functools import partial

import numpy as np

from gatekeeper.api import Floats
from gatekeeper.common import merging
from gatekeeper.stats.estimate import Estimate
from gatekeeper.stats.layout import Segments

# This file's constants were set by simulation. Run `make calibrate` after changing any of them.
_FEWEST_ROWS = 40
_NO_VARIANCE = 0.5
"""A tail whose index is above this has no finite variance."""
_NO_SKEW = 1 / 3
"""Above this it has no finite third moment, so a sample understates its skew."""


def estimate_unseen_tail(ours: Estimate, theirs: Estimate | None = None) -> Floats:
    """Return how far above its estimate the candidate's true value may lie; negative for below.

    With the baseline's estimate, only a tail that is heavier than the baseline's counts, since
    two alike are as likely to mislead in one direction as in the other.
    """
    rows, shift = ours.layout.rows, np.zeros(len(ours.value))
    if ours.slope is None:
        return shift
    for sign in (1, -1) if merging.extremes(ours.outcomes[0])[0] < 0 else (1,):
        index, mass, count = _fit_tails(ours.outcomes[0], sign, rows)
        if theirs is None:
            weight = _ramp(index - 0.58 - 0.9 / np.sqrt(count), 0.08)
        elif (index > _NO_SKEW).any() and theirs.slope is not None:
            other = np.maximum(_fit_tails(theirs.outcomes[0], sign, rows)[0], 1e-9)
            heavier = np.log(np.maximum(index, 1e-9) / other) * np.sqrt(count)
            weight = 7 * _ramp(index - _NO_VARIANCE, 0.15) + 0.04 * (index > _NO_SKEW)
            weight *= _ramp(heavier - 1.5, 2)
        else:
            continue
        shift += sign * weight * mass
    return np.nan_to_num(shift * ours.slope)


def _ramp(excess: Floats, width: float) -> Floats:
    return np.clip(excess / width, 0, 1)


def _fit_tails(values: Floats, sign: int, rows: Segments) -> Floats:
    """Return three figures of each slice's upper tail, or of its lower one if `sign` is -1.

    They are Hill's index of the largest 3√n values, what the mean would owe to them if all were
    as small as the next one, and their number. A slice with no such tail has an index of 0.
    """
    figures = np.zeros((3, len(rows)))
    figures[2] = 1
    for s in np.flatnonzero(rows.counts >= _FEWEST_ROWS).tolist():
        own = values[rows[s]] if sign > 0 else -values[rows[s]]
        height = int(rows.counts[s])
        count = int(3 * math.sqrt(height))
        top = merging.merge(_take_largest(own, count + 1), partial(_join_largest, count + 1), count)
        if len(top) > count and top[0] > 0:
            figures[:, s] = np.log(top[1:] / top[0]).mean(), top[0] * count / height, count
    return figures


def _join_largest(count: int, first: Floats, second: Floats) -> Floats:
    return _take_largest(np.concatenate([first, second]), count)


def _take_largest(values: Floats, count: int) -> Floats:
    """Return the `count` largest values, or all if there are fewer, with the least first."""
    if len(values) < count:
        return np.sort(values)
    if len(values) > 100 * count:  # that many of any subset are no larger than that many of all
        values = values[values >= np.partition(values[::16], -count)[-count]]
    return np.partition(values, -count)[-count:].copy()  # a view would keep all the rows
