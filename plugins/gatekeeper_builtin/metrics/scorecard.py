"""The figures that a scorecard is judged by: Gini, and the lift and capture of its top scores."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from annotated_types import Interval

from gatekeeper.api import Floats, Influence, Ints, Metric
from gatekeeper_builtin.metrics.curve import TO_ONE_SCORE, Curve, Levels
from gatekeeper_builtin.metrics.ranks import measure_area, risk_to_area

Top = Annotated[float, Interval(gt=0, lt=1)]


def gini(y_true: Ints, y_score: Floats, weight: Floats | None = None) -> Influence:
    """Twice the area under the ROC curve, minus 1. It is also called the accuracy ratio."""
    curve = Curve(y_true == 1, y_score, weight, lambda *given: 2 * risk_to_area(*given))
    doubled = _scale(measure_area(curve), 2)
    return replace(doubled, value=doubled.value - 1)


def capture(
    y_true: Ints, y_score: Floats, weight: Floats | None = None, *, share: Top = 0.1
) -> Influence:
    """The share of all positives that are among the `share` of rows with the highest scores.

    Rows that tie at the cut count in proportion, as if they were in a random order.
    """

    def find_cuts(curve: Curve) -> Floats:
        """Return the weight of the top, with that less and plus two standard errors around it."""
        total = curve.positives + curve.negatives
        window = np.sqrt(share * (1 - share) * total * max(curve.one_row)) * 2
        cuts: Floats = np.clip(share * total + np.array([-window, 0, window]), 0, total)
        return cuts

    def risk(curve: Curve, levels: Levels) -> Floats:
        """Only the levels at the cuts matter, and they are divided until each holds one score."""
        past = levels.tp + levels.fp - find_cuts(curve)[:, None]
        is_cut = (past > 0) & (past < levels.new_tp + levels.new_fp)
        return np.where(is_cut.any(axis=0), TO_ONE_SCORE, 0.0)

    curve = Curve(y_true == 1, y_score, weight, risk)
    levels, total = curve.whole(), curve.positives + curve.negatives
    taken, size = levels.tp + levels.fp, levels.new_tp + levels.new_fp
    room = share * total - (taken - size)
    inside = np.clip(np.divide(room, size, out=(room > 0) * 1.0, where=size > 0), 0, 1)
    value = min(float(inside @ levels.new_tp) / curve.positives, 1.0)
    # A row that joins the top pushes out one at the cut, which is positive at the rate found there.
    ends = find_cuts(curve)[::2]
    found = np.interp(ends, np.append(0, taken), np.append(0, levels.tp))
    # Two more rows of each class, as in Agresti and Coull's interval. Otherwise a top that happens
    # to be all positive would have no variance.
    added = 2 * max(curve.one_row)
    pushed = float((np.diff(found)[0] + added) / (np.diff(ends)[0] + 2 * added)) * (inside - share)
    by_row = curve.blank()
    levels.write(by_row, (inside - value - pushed) / curve.positives, -pushed / curve.positives)
    one = curve.one_row[0] / (curve.positives + curve.one_row[0])
    return Influence(value, curve.influence(by_row), reach=(-value * one, (1 - value) * one))


def lift(
    y_true: Ints, y_score: Floats, weight: Floats | None = None, *, share: Top = 0.1
) -> Influence:
    """The rate of positives in the top-scoring `share` of rows, divided by the overall rate."""
    return _scale(capture(y_true, y_score, weight, share=share), 1 / share)


def _scale(form: Influence, factor: float) -> Influence:
    assert form.reach is not None
    reach = (form.reach[0] * factor, form.reach[1] * factor)
    return replace(form, value=form.value * factor, influence=form.influence * factor, reach=reach)


METRICS = [
    Metric("gini", gini, better="higher", tasks=("binary",), bounds=(-1, 1)),
    Metric("lift", lift, better="higher", tasks=("binary",), bounds=(0, np.inf)),
    Metric("capture", capture, better="higher", tasks=("binary",), bounds=(0, 1)),
]
