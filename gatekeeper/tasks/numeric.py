"""The tasks that have no classes: `regression`, `ranking`, `clustering` and `per_example`."""

from functools import cache
from typing import Any

import numpy as np

from gatekeeper.api import Floats, Ints, Task
from gatekeeper.common import merging
from gatekeeper.inputs.split import Outputs, Split
from gatekeeper.inputs.view import View
from gatekeeper.stats.quantile import quantiles
from gatekeeper.tables.categories import read_complete
from gatekeeper.tasks.decoding import ClassDecoder

_NUMBERS = {
    "y_pred": lambda outputs: outputs.numbers("prediction"),
    "y_score": lambda outputs: outputs.numbers("score"),
}


def read_quantities(table: Split) -> Floats:
    """Each row has a number to predict."""
    return table.numbers("label")


def read_grades(table: Split) -> Floats:
    """Each group is a query, whose rows are ranked by score and have a grade of relevance."""
    return table.numbers("label")


def read_clusters(table: Split) -> Ints:
    """Each row is put in a cluster, whose name need not match any label."""
    return table.truth.label_classes.codes


def read_references(table: Split) -> Floats:
    """Each row already has a mark, such as whether a language model's answer was right."""
    return table.numbers("label")


def _read_assignments(outputs: Outputs) -> Ints:
    merging.expect_whole("Numbering clusters")
    aligned = outputs.aligned
    return aligned.reorder(read_complete(aligned.table, aligned.required("prediction")).codes)


def _propose_number(view: View, outputs: list[str], loss: Any) -> list[dict[str, Any]]:
    best = _best_number(view, lambda at: loss(dict.fromkeys(outputs, at)))
    return [dict.fromkeys(outputs, best)]


def _propose_zero(view: View, outputs: list[str], loss: Any) -> list[dict[str, Any]]:
    """Propose one cluster for every row, or one score for every item."""
    return [{"y_pred": 0, "y_score": 0.0}]


def _best_of_usual(view: View, loss: Any) -> float:
    """Return the mean, the median or the midrange of all partitions, whichever is a minimum."""
    labels, weight = view["y_true"], view["weight"]
    low, high = merging.extremes(labels)
    usual = [
        merging.mean(labels if weight is None else labels * weight),
        float(quantiles(labels, np.array(0.5), weight)),
        (low + high) / 2,
    ]
    nudges = np.array([0, -1, 1]) * 1e-7 * (high - low)
    losses = np.array([[loss(point + nudge) for nudge in nudges] for point in usual])
    best = int(losses[:, 0].argmin())
    if losses[best].min() < losses[best, 0] * (1 - 1e-10):
        merging.refuse("Searching for the best constant, as the baseline 'trivial' does here,")
    return usual[best]


def _best_number(view: View, loss: Any) -> float:
    """Start from the answers for the usual losses, and search only if none is a minimum."""
    if merging.is_partial():
        return _best_of_usual(view, loss)
    loss = cache(loss)
    labels: Floats = np.sort(view["y_true"])
    half = len(labels) // 2
    tightest = int(np.argmin(labels[half:] - labels[: len(labels) - half]))
    exact = [
        float(np.average(view["y_true"], weights=view["weight"])),
        float(np.median(labels)),
        (labels[0] + labels[-1]) / 2,
        (labels[tightest] + labels[tightest + half]) / 2,
    ]
    grid = np.unique(np.quantile(labels, np.linspace(0, 1, 11)))
    at = int(np.argmin([loss(point) for point in grid]))
    low, high = grid[max(at - 1, 0)], grid[min(at + 1, len(grid) - 1)]
    best, nudge = min([*exact, grid[at]], key=loss), 1e-6 * (high - low)
    if low < high and min(loss(best - nudge), loss(best + nudge)) < loss(best):
        from scipy.optimize import minimize_scalar

        found = minimize_scalar(
            lambda share: loss(low + share * (high - low)), bounds=(0, 1), options={"xatol": 1e-10}
        )
        point = low + found.x * (high - low)
        nearest = int(np.searchsorted(labels, point))
        exact += [*labels[max(nearest - 1, 0) : nearest + 1], point]
    return float(min([*exact, grid[at]], key=loss))


REGRESSION = Task(
    "regression",
    read_quantities,
    outputs=_NUMBERS,
    label_type="quantity",
    constants=_propose_number,
)
RANKING = Task(
    "ranking",
    read_grades,
    outputs=_NUMBERS,
    label_type="grade",
    unit="group",
    constants=_propose_zero,
)
CLUSTERING = Task(
    "clustering",
    read_clusters,
    outputs=_NUMBERS | {"y_pred": _read_assignments},
    label_type="cluster",
    constants=_propose_zero,
)
PER_EXAMPLE = Task(
    "per_example",
    read_references,
    outputs=_NUMBERS | {"y_prob": lambda outputs: outputs.helper(ClassDecoder).y_prob},
    marks=True,
)
