"""Estimates for metrics that are functions of the confusion table."""

import numpy as np

from gatekeeper.api import Floats
from gatekeeper.measure.rows.cells import Cells
from gatekeeper.measure.rows.nudges import MANY_CLASSES, Function, evaluate_tables, nudge_totals
from gatekeeper.stats.estimate import Estimate

_TP, _FP, _FN = range(3)


def value_of_confusion(function: Function, totals: Floats, binary: bool) -> Floats:
    result = evaluate_tables(function, totals, binary)
    value: Floats = result[0] / result[1] if len(result) == 2 else result[0]
    return value


def estimate_confusion(function: Function, cells: Cells, model: int) -> Estimate:
    layout, totals = cells.layout, cells.totals(model)
    y_true, y_pred = cells.y_true, cells.y_preds[model]
    owner = layout.rows.each(np.arange(len(layout.rows)))
    wrong = y_true != y_pred
    weight = 1.0 if layout.weight is None else layout.weight

    def by_row(slopes: Floats) -> Floats:
        miss = slopes[_FN, owner, y_true] + slopes[_FP, owner, y_pred]
        slope: Floats = np.where(wrong, miss, slopes[_TP, owner, y_true])
        return slope

    result = evaluate_tables(function, totals, cells.binary)
    one_row = np.broadcast_to(layout.typical_weight[None, :, None], totals.shape)
    stepped = nudge_totals(function, totals, one_row, cells.binary)
    values = None
    if len(result) == 2:
        part, whole = result
        value = part / whole
        # A share's part and whole are linear, so one step gives each row's exact place in them.
        slopes = (stepped - result[:, None, :, None]) / one_row
        values, counted = (by_row(slope).round(6) for slope in slopes)
        mass = counted * weight
        influence = (values * weight - layout.rows.each(value) * mass) / layout.rows.each(whole)
        one = layout.typical_weight / (whole + layout.typical_weight)
        reach = (-value * one, (1 - value) * one)
    else:
        value = result[0]
        small = 1e-7 * (totals.sum(axis=0) + one_row)
        if cells.classes >= MANY_CLASSES:  # one class moves the value so little that rounding shows
            small += 1e-4 * totals.sum(axis=0)
        slopes = (nudge_totals(function, totals, small, cells.binary)[0] - value[:, None]) / small
        influence = by_row(slopes) * weight
        mass = np.abs(influence)
        reach = _reach(stepped[0] - value[:, None], totals, cells.binary)
    return Estimate(
        "confusion",
        layout,
        value,
        influence=influence,
        mass=mass,
        mass_is_exact=values is not None,
        reach=reach,
        outcomes=(y_pred,),
        mistakes=wrong & (mass > 0),
        values=values,
    )


def _reach(change: Floats, totals: Floats, binary: bool) -> tuple[Floats, Floats]:
    """Return the least and the most that one more row, in any cell, could change the value."""
    if binary:
        misses = change[_FN] + change[_FP][:, ::-1]
        cells = np.concatenate([change[_TP], misses], axis=1)
    else:
        change = np.where(totals.sum(axis=0) > 0, change, np.nan)
        extremes = [
            np.stack([pick(change[_TP], axis=1), pick(change[_FN], 1) + pick(change[_FP], 1)], 1)
            for pick in (np.fmin.reduce, np.fmax.reduce)
        ]
        cells = np.concatenate(extremes, axis=1)
    return np.fmin(np.fmin.reduce(cells, axis=1), 0), np.fmax(np.fmax.reduce(cells, axis=1), 0)
