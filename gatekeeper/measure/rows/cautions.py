"""Finds what a reader should know before trusting a number, such as that a few rows dominate it."""

import math
from collections.abc import Sequence

import numpy as np

from gatekeeper.api import Floats, Sample
from gatekeeper.common import merging
from gatekeeper.common.formatting import count_noun, figure
from gatekeeper.inputs.view import View
from gatekeeper.measure.rows.evaluate import Evaluator
from gatekeeper.stats.estimate import Estimate

_FEWEST_ROWS = 50
_DOMINANT_SHARE = 1 / 3


def find_cautions(
    evaluator: Evaluator, view: View, estimates: Sequence[Estimate], *, predicts: bool
) -> dict[str, str]:
    """Return cautions by name. Pass `predicts=False` if the outputs are marks."""
    cautions = {}
    for name in evaluator.outputs if predicts else ():
        if _is_constant(view[name]):
            noun = "predictions" if name == "y_pred" else "scores"
            cautions["constant"] = f"The candidate's {noun} are constant: the same on every row."
    low, high = evaluator.metric.bounds
    for role, estimate in zip(("candidate", "baseline"), estimates, strict=False):
        if math.isinf(high - low) and (dominant := _dominant(estimate)):
            cautions.setdefault(
                "dominated",
                f"A few rows dominate: {count_noun(dominant[0], 'row')} of "
                f"{estimate.layout.height.sum():,.0f} make up {dominant[1]:.0%} of the {role}'s "
                "total, so the interval may be too narrow. Look at those rows.",
            )
    floor = estimates[0].noise_floor
    if floor is not None and np.isfinite(floor).any():
        cautions["noise_floor"] = (
            f"Its noise floor is {figure(float(np.nanmax(floor)), digits=2)}: chance alone gives "
            "about that much on this many rows."
        )
    return cautions


def _is_constant(outputs: Floats) -> bool:
    """Say whether there are several rows, and all have the same output."""
    first = merging.merge(outputs[:1].copy(), lambda a, b: a if len(a) else b)
    same = not len(outputs) or all((part == first).all() for part in (outputs[:64], outputs))
    return merging.everywhere(same) & (merging.total(len(outputs)) > 1)


def describe_tail(sample: Sample | None) -> dict[str, str]:
    """Return a caution if a heavy tail moved an end of the sample's interval noticeably."""
    if sample is None or sample.form not in ("mean", "means"):  # only these have no other bias
        return {}
    if not (2 * np.abs(sample.spread.bias) > np.sqrt(sample.spread.variance)).any():
        return {}
    return {"heavy_tail": "The losses have a heavy tail, so the interval allows for larger ones."}


def _dominant(estimate: Estimate) -> tuple[int, float] | None:
    """If 1% of the rows carry a third of the loss or more, return their number and their share."""
    height = estimate.layout.height.sum()
    if estimate.form not in ("mean", "means") or height < _FEWEST_ROWS:
        return None
    signed = estimate.outcomes[0] if estimate.mass is None else estimate.outcomes[0] * estimate.mass
    most = math.ceil(height / 100)
    total, squares = estimate.layout.rows.sums(lambda x: (np.abs(x), x * x), signed).sum(axis=1)
    # No need to sort where, by Cauchy and Schwarz, no choice of that many rows could be enough.
    if not 0 < total * _DOMINANT_SHARE <= math.sqrt(most * squares) or math.isinf(total):
        return None
    loss = np.abs(signed)
    least, greatest = merging.extremes(loss[loss > 0])
    rows, sums = _accumulate_largest(loss, most)
    share = float(np.interp(most, rows, sums)) / total
    if share < _DOMINANT_SHARE or (least == greatest and total > 10 * greatest):
        return None
    count = math.ceil(np.interp(total * max(_DOMINANT_SHARE, 0.9 * share), sums, rows))
    return count, float(np.interp(count, rows, sums)) / total


def _accumulate_largest(loss: Floats, most: int) -> tuple[Floats, Floats]:
    """Return rising numbers of rows, from 0 to `most` or more, and the sums of that many losses.

    The largest come first. In partitions, losses that agree in their first 20 bits count as equal.
    """
    if merging.is_partial():
        bins = loss.view(np.int64) >> 44
        sizes, sums = np.bincount(bins), np.bincount(bins, loss)
        keys = np.flatnonzero(sizes)
        _, tallies = merging.tally(keys, np.column_stack([sizes[keys], sums[keys]]))
        counts, sums = tallies[::-1].T
    else:
        counts, sums = np.ones(most), np.sort(np.partition(loss, -most)[-most:])[::-1]
    kept = sums > 0
    return np.append(0, counts[kept].cumsum()), np.append(0, sums[kept].cumsum())
