"""Finds what a reader should know before trusting a number, such as that a few rows dominate it."""

import math
from collections.abc import Sequence

import numpy as np

from gatekeeper.common.formatting import count_noun, figure
from gatekeeper.inputs.view import View
from gatekeeper.measure.rows.evaluate import Evaluator
from gatekeeper.stats.estimate import Estimate

_FEWEST_ROWS = 50
_DOMINANT_SHARE = 1 / 3


def find_cautions(
    evaluator: Evaluator, view: View, estimates: Sequence[Estimate], *, predicts: bool
) -> dict[str, str]:
    """Return cautions by name. Pass `predicts=False` where the outputs are marks and not
    predictions.
    """
    cautions = {}
    for name in evaluator.outputs if predicts else ():
        outputs = view[name]
        if len(outputs) > 1 and all((part == outputs[0]).all() for part in (outputs[:64], outputs)):
            noun = "predictions" if name == "y_pred" else "scores"
            cautions["constant"] = f"The candidate's {noun} are constant: the same on every row."
    low, high = evaluator.metric.bounds
    for role, estimate in zip(("candidate", "baseline"), estimates, strict=False):
        if math.isinf(high - low) and (dominant := _dominant(estimate)):
            cautions.setdefault(
                "dominated",
                f"A few rows dominate: {count_noun(dominant[0], 'row')} of "
                f"{len(estimate.outcomes[0]):,} make up {dominant[1]:.0%} of the {role}'s total, "
                "so the interval may be too narrow. Look at those rows.",
            )
    floor = estimates[0].noise_floor
    if floor is not None and np.isfinite(floor).any():
        cautions["noise_floor"] = (
            f"Its noise floor is {figure(float(np.nanmax(floor)), digits=2)}: chance alone gives "
            "about that much on this many rows."
        )
    return cautions


def _dominant(estimate: Estimate) -> tuple[int, float] | None:
    """If 1% of the rows carry a third of the loss or more, return their number and their share."""
    if estimate.form not in ("mean", "means") or len(estimate.outcomes[0]) < _FEWEST_ROWS:
        return None
    signed = estimate.outcomes[0] if estimate.mass is None else estimate.outcomes[0] * estimate.mass
    most = math.ceil(len(signed) / 100)
    total, squares = estimate.layout.rows.sums(lambda x: (np.abs(x), x * x), signed).sum(axis=1)
    # No need to sort where, by Cauchy and Schwarz, no choice of that many rows could be enough.
    if not 0 < total * _DOMINANT_SHARE <= math.sqrt(most * squares) or math.isinf(total):
        return None
    loss = np.abs(signed)
    shares = np.cumsum(np.sort(np.partition(loss, -most)[-most:])[::-1]) / total
    if shares[-1] < _DOMINANT_SHARE or (np.ptp(loss[loss > 0]) == 0 and total > 10 * loss.max()):
        return None
    rows = int(np.searchsorted(shares, max(_DOMINANT_SHARE, 0.9 * shares[-1]))) + 1
    return rows, float(shares[rows - 1])
