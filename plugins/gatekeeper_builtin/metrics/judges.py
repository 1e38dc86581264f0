"""Corrects a judge's marks with true marks on some rows: prediction-powered inference.

The method is PPI++ (Angelopoulos, Duchi and Zrnic, 2023), as ppi-python computes it.
"""

import numpy as np

from gatekeeper.api import Floats, Influence, Undefined, Unfit

_FEWEST_TRUE_MARKS = 10
_ALLOWANCE = 8
"""With n true marks, their part of the interval is widened by this over n. The weight is tuned on
those same marks, and the judge's errors are few and lopsided. It was set by simulation."""


def correct_judge(
    judge: Floats, human: Floats, weight: Floats | None, bounds: tuple[float, float] | None
) -> Influence:
    """Estimate the mean true mark. `human` is NaN on the rows that have only the judge's.

    The estimate is the mean of the true marks, plus a multiple of how the judge's marks on the
    other rows differ from its marks on those. The multiple, from 0 to 1, is the one that gives the
    least variance, so a useless judge does no harm. The judge's bias cancels, provided that the
    rows with true marks were chosen at random.
    """
    weight = np.ones(len(judge)) if weight is None else weight
    known, rest = ~np.isnan(human) & (weight > 0), np.isnan(human) & (weight > 0)
    true = human[known]
    if len(true) < _FEWEST_TRUE_MARKS:
        raise Undefined(
            f"{len(true)} rows have a human mark, and this metric needs at least "
            f"{_FEWEST_TRUE_MARKS}"
        )
    low, high = bounds or (min(true.min(), judge.min()), max(true.max(), judge.max()))
    if true.min() < low or true.max() > high:
        raise Unfit(f"some human marks are outside `bounds: [{low:g}, {high:g}]`. Correct them.")
    share = np.where(known, weight / weight[known].sum(), 0.0)
    trust = 0.0
    if rest.any():
        share[rest] = weight[rest] / weight[rest].sum()
        covariance = np.cov(true, judge[known], aweights=share[known], ddof=0)[0, 1]
        variance = np.cov(judge, aweights=weight) * (1 + known.sum() / rest.sum())
        trust = float(np.clip(covariance / variance, 0, 1)) if variance > 0 else 0.0
    terms = np.where(known, human - trust * judge, trust * judge)
    means = share[known] @ terms[known], share[rest] @ terms[rest]
    influence = share * (terms - np.where(known, *means))
    influence[known] *= 1 + _ALLOWANCE / len(true)
    # One more true mark could be either end of the scale, whatever the judge gave it.
    reach = float(share[known] @ share[known]) * ((high - low) or 1)
    strata = known if rest.sum() >= _FEWEST_TRUE_MARKS else None
    return Influence(float(sum(means)), influence, positives=strata, reach=(-reach, reach))
