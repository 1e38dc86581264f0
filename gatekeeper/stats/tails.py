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

    With the baseline's estimate it is about their difference, and only the heavier tail counts,
    since two alike are as likely to mislead in one direction as in the other.
    """
    rows, shift = ours.layout.rows, np.zeros(len(ours.value))
    models = [ours] if theirs is None else [ours, theirs]
    slopes = [each.slope for each in models if each.slope is not None]
    if len(slopes) < len(models):
        return shift
    signed = any(merging.extremes(each.outcomes[0])[0] < 0 for each in models)
    for sign in (1, -1) if signed else (1,):
        first, *second = (_fit_tails(each.outcomes[0], sign, rows) for each in models)
        if second:
            shift += sign * _weigh_heavier(first, second[0]) * slopes[0]
            shift -= sign * _weigh_heavier(second[0], first) * slopes[1]
        else:
            index, mass, count = first
            shift += sign * _ramp(index - 0.58 - 0.9 / np.sqrt(count), 0.08) * mass * slopes[0]
    return np.nan_to_num(shift)


def _weigh_heavier(tail: Floats, other: Floats) -> Floats:
    """Return the mean loss that `tail` may hide, where it is clearly heavier than `other`."""
    index, mass, count = tail
    heavier = np.log(np.maximum(index, 1e-9) / np.maximum(other[0], 1e-9)) * np.sqrt(count)
    weight = 7 * _ramp(index - _NO_VARIANCE, 0.15) + 0.04 * (index > _NO_SKEW)
    hidden: Floats = weight * _ramp(heavier - 1.5, 2) * mass
    return hidden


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
