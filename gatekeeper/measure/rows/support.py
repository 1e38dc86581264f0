"""Counts the rows behind each slice, without looking at any prediction."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gatekeeper.api import Floats
from gatekeeper.inputs.view import View
from gatekeeper.measure.rows.cells import Cells
from gatekeeper.measure.rows.evaluate import Evaluator
from gatekeeper.stats.layout import Layout


def count_class_rows(
    evaluator: Evaluator, view: View, layout: Layout, make_cells: Callable[[], Cells]
) -> Floats:
    """Return how many rows of each slice have the class, in a view of it against the rest."""
    if evaluator.on_confusion:  # there are fewer cells than rows
        cells = make_cells()
        return cells.layout.over_rows(cells.y_true)
    return layout.over_rows(view["y_true"])


def count_support(
    evaluator: Evaluator,
    view: View,
    layout: Layout,
    make_cells: Callable[[], Cells],
    *,
    per_class: bool,
) -> Floats:
    """Return the number of rows that each slice gives the metric to go on.

    That is the denominator of a share whose labels alone decide it, as recall's do, and otherwise
    all rows with any weight. With `per_class`, it is the denominator that perfect predictions
    would have, since every class has all the rows. Only made-up predictions are tried, so a model
    cannot make a slice exempt.
    """
    rows = layout.height if layout.weight is None else layout.over_rows(layout.weight > 0)
    if not evaluator.on_confusion:
        return rows
    cells = make_cells()

    def count(y_pred: Floats) -> Floats:
        made_up = replace(cells, y_preds=[y_pred])
        return evaluator.estimates([view], layout, lambda: made_up)[0].denominator

    labels = cells.y_true.astype(np.intp)
    perfect = count(labels)
    if per_class:
        return perfect
    others = (0 * labels, 0 * labels + cells.classes - 1, (labels + 1) % cells.classes)
    return np.where(np.all([count(each) == perfect for each in others], axis=0), perfect, rows)
