"""Made-up rows for each task, as a metric would be given them."""

from typing import Any

import numpy as np

from gatekeeper.api import Ints, Training
from gatekeeper.api.metric import BASELINE_INPUTS, MODEL_INPUTS
from gatekeeper.inputs.view import View

SAMPLED_TASKS = ("binary", "multiclass", "regression", "ranking", "clustering", "per_example")
"""The tasks for which there are made-up rows."""
ROWS = 240
GROUPS = 8
Inputs = dict[str, Any]


def inputs_for(task: str, mistakes: float) -> Inputs:
    """Return the same labels each time, from a model that guesses on this share of the rows."""
    rng = np.random.default_rng(0)
    count = 2 if task in ("binary", "per_example") else 3
    group = rng.permutation(ROWS) % GROUPS
    label = rng.permutation(ROWS) % (2 * count + 1) % count
    guessed = rng.random(ROWS) < mistakes
    prediction = np.where(guessed, (label + rng.integers(1, 4 * count, ROWS)) % count, label)
    votes = rng.random((ROWS, count)).round(2) + 0.05 + 8 * np.eye(count)[prediction]
    scores = votes / votes.sum(axis=1, keepdims=True)
    inputs: Inputs = {
        "y_true": label,
        "y_pred": prediction,
        "y_score": scores if task == "multiclass" else scores[:, -1],
        "weight": None,
        "group": group,
        "features": 4 * np.eye(count)[label] + rng.normal(size=(ROWS, count)),
        "classes": tuple("abc"[:count]),
        "train": Training(rng.normal(10, 2, ROWS), np.sort(group), group),
        "complete": True,
    }
    if task == "regression":
        truth = rng.normal(10, 2, ROWS)
        output = truth + 4 * mistakes * rng.normal(size=ROWS)
        inputs |= {"y_true": truth, "y_pred": output, "y_score": output}
    elif task in ("ranking", "per_example"):
        output = scores @ np.arange(count)
        inputs |= {"y_true": label.astype(float), "y_pred": output, "y_score": output}
    right = prediction == label
    answer = right * 1.0 if task == "per_example" else inputs["y_pred"]
    inputs |= {"y_prob": inputs["y_score"], "y_number": inputs["y_score"], "y_answer": answer}
    inputs |= {"y_correct": right * 1, "attempts": None, "size": None}
    # The baseline is a model that never guesses.
    baseline = inputs_for(task, 0) if mistakes else inputs
    return inputs | {name: baseline[own] for name, own in BASELINE_INPUTS.items()}


def make_view(inputs: Inputs, task: str) -> View:
    def fetch(name: str) -> Any:
        if " " not in name:
            return inputs[name]
        # A column that an option names. A model's follows its scores, and a dataset's is fixed.
        owner, form, columns = name.split(" ", 2)
        scores = inputs["y_score"].reshape(ROWS, -1)[:, -1]
        cells = np.abs(scores) if owner == "model" else np.linspace(0.1, 1, ROWS)
        if form == "matrix":
            return np.column_stack([cells] * len(columns.split("\n")))
        return cells.round(1).astype(str).astype(object) if form == "text" else cells

    return View(fetch, binary=task == "binary")


def taken(view: View, rows: Ints) -> View:
    return view.take(rows, np.unique(view["group"][rows], return_inverse=True)[1])


def with_outputs(view: View, rows: Ints) -> View:
    """Return the same labels, with the outputs that the model gave for other rows."""
    return view.with_inputs(**{name: view[name][rows] for name in MODEL_INPUTS})
