"""The best constant prediction for a metric: what a model must beat to be worth anything."""

import math
from functools import cache
from typing import Any

import numpy as np

from gatekeeper.api import Floats
from gatekeeper.inputs.view import View
from gatekeeper.measure.rows.evaluate import Evaluator

_MOST_CLASSES = 50


def best_constant(evaluator: Evaluator, view: View, task: str | None, better: str) -> View | None:
    """The rows as the best constant would predict them, or None if no constant has a value."""
    if task == "per_example" or not evaluator.outputs:
        return None
    height = len(view[evaluator.outputs[0]])

    def constant(outputs: dict[str, Any]) -> View:
        return view.with_inputs(
            **{n: np.broadcast_to(v, (height, *np.shape(v))) for n, v in outputs.items()}
        )

    def loss(outputs: dict[str, Any]) -> float:
        value = evaluator.value(constant(outputs))
        return math.inf if not math.isfinite(value) else value if better == "lower" else -value

    if task in ("binary", "multiclass"):
        choices = _for_classes(view, evaluator.outputs)
    elif task == "regression":
        guess = _best_number(view, lambda at: loss(dict.fromkeys(evaluator.outputs, at)))
        choices = [dict.fromkeys(evaluator.outputs, guess)]
    else:  # one cluster, or one score for every item
        choices = [{"y_pred": 0, "y_score": 0.0}]
    losses = [loss(choice) for choice in choices]
    return constant(choices[int(np.argmin(losses))]) if min(losses) < math.inf else None


def _for_classes(view: View, outputs: list[str]) -> list[dict[str, Any]]:
    classes = len(view["classes"])
    prior = np.bincount(view["y_true"], view["weight"], classes).astype(float)
    prior /= prior.sum()
    commonest = np.argsort(-prior, kind="stable")[:_MOST_CLASSES]
    predictions = commonest if "y_pred" in outputs else commonest[:1]
    scores: list[tuple[Any, Any]] = [(prior, prior)]
    if view.binary:
        p = float(prior[1])
        # Each of these is the best constant for some loss: log, logistic, squared hinge, hinge.
        margins = [p, np.log(p / (1 - p)) if 0 < p < 1 else 0.0, 2 * p - 1, 1.0, -1.0]
        scores = [(margin, p) for margin in margins] if "y_score" in outputs else [(p, p)]
        scores += [(0.0, 0.0), (1.0, 1.0)] if "y_prob" in outputs else []
    return [
        {"y_pred": prediction, "y_score": score, "y_prob": probability}
        for prediction in predictions
        for score, probability in scores
    ]


def _best_number(view: View, loss: Any) -> float:
    """Start from the answers for the usual losses, and search only if none is a minimum."""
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
