"""Wilcoxon's signed-rank test, and the interval of the shifts that it does not reject."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import ndtr

from gatekeeper.api import Floats, Inference, Undefined

_EXACT_WITHOUT_TIES = 50
_EXACT_WITH_TIES = 13


def wilcoxon(candidate: Floats, baseline: Floats, margin: float, confidence: float) -> Inference:
    """The signed-rank test, for scores on separate data sets. Zeros count half to each side."""
    differences, alpha = candidate - baseline, 1 - confidence
    rounding = 1e-14 * float(np.abs([candidate, baseline]).max())

    def chance(shift: float) -> float:
        return _p_value(differences - shift, rounding)

    reach = float(np.ptp(differences)) + 1e3 * rounding
    outside = [differences.min() - reach, differences.max() + reach]
    if chance(outside[0]) > alpha:
        needed = math.ceil(math.log2(2 / alpha))
        raise Undefined(f"wilcoxon needs at least {needed} folds that differ")
    ends = []
    for rejected, side in zip(outside, (1, -1), strict=True):
        kept = outside[side > 0]
        for _ in range(52):
            shift = (rejected + kept) / 2
            beyond = side * _balance(differences - shift, rounding)[0] > 0
            rejected, kept = (
                (shift, kept) if beyond and chance(shift) <= alpha else (rejected, shift)
            )
        ends.append(kept)
    p_value = chance(margin)
    # Ties at the margin itself can leave it unrejected while the shifts beside it are.
    ends += [margin] if p_value > alpha else []
    return Inference(min(ends), max(ends), p_value)


def midranks(values: Floats, rounding: float) -> Floats:
    """Ranks from 1. Values that differ only by `rounding` share the mean of theirs."""
    order = np.argsort(values)
    run = np.cumsum(np.diff(values[order], prepend=values.min()) > rounding)
    sizes = np.bincount(run)
    ranks = np.empty(len(values))
    ranks[order] = (np.cumsum(sizes) - (sizes - 1) / 2)[run]
    return ranks


def _balance(differences: Floats, rounding: float) -> tuple[float, Floats, Floats]:
    """The sum of the signed ranks, the ranks, and their signs."""
    ranks = midranks(np.abs(differences), rounding)
    signs = np.sign(differences) * (np.abs(differences) > rounding)
    return float(ranks @ signs), ranks, signs


def _p_value(differences: Floats, rounding: float) -> float:
    balance, ranks, signs = _balance(differences, rounding)
    tied = not signs.all() or len(np.unique(ranks)) < len(ranks)
    if len(ranks) > (_EXACT_WITH_TIES if tied else _EXACT_WITHOUT_TIES):
        return float(2 * ndtr(-abs(balance) / math.sqrt(ranks @ ranks)))
    # Doubled, midranks are whole numbers, so the chance of each sum can be tabulated.
    steps = (2 * ranks[signs != 0]).astype(int)
    chances = _tabulate_sums(tuple(sorted(steps.tolist())))
    lesser = round(steps.sum() / 2 - abs(balance))
    return min(1.0, 2 * float(chances[: lesser + 1].sum()))


@lru_cache(maxsize=64)  # the search for an interval's ends meets the same ranks many times
def _tabulate_sums(steps: tuple[int, ...]) -> Floats:
    """Return the chance of each sum, where each step is included with a chance of one half."""
    chances = np.zeros(sum(steps) + 1)
    chances[0] = 1
    for step in steps:
        chances = (chances + np.roll(chances, step)) / 2
    return chances
