"""The best constant prediction for a metric: what a model must beat to be worth anything."""

import math
from typing import Any

import numpy as np

from gatekeeper.api import Task
from gatekeeper.api.task import OUTPUTS
from gatekeeper.inputs.view import View
from gatekeeper.measure.rows.evaluate import Evaluator


def best_constant(evaluator: Evaluator, view: View, task: Task, better: str) -> View | None:
    """Return the rows as the best constant predicts them, or None if no constant has a value."""
    if task.constants is None or not evaluator.outputs or {*evaluator.outputs} - {*OUTPUTS}:
        return None
    height = len(view[evaluator.outputs[0]])

    def constant(outputs: dict[str, Any]) -> View:
        return view.with_inputs(
            **{n: np.broadcast_to(v, (height, *np.shape(v))) for n, v in outputs.items()}
        )

    def loss(outputs: dict[str, Any]) -> float:
        value = evaluator.value(constant(outputs))
        return math.inf if not math.isfinite(value) else value if better == "lower" else -value

    choices = task.constants(view, evaluator.outputs, loss)
    losses = [loss(choice) for choice in choices]
    return constant(choices[int(np.argmin(losses))]) if min(losses) < math.inf else None
