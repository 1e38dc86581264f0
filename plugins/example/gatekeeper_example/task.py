"""A task whose labels are text, `task: spelling`, with a metric for it."""

from difflib import SequenceMatcher

import numpy as np

from gatekeeper.api import Mean, Metric, Task, TaskTable, hookimpl


def read_words(table: TaskTable) -> np.ndarray:
    """Each row has a correct spelling, and each model writes its own."""
    return table.text("label")


def similarity(y_true: np.ndarray, y_pred: np.ndarray) -> Mean:
    """The share of characters that the prediction and the label have in common, in order."""
    ratios = [SequenceMatcher(None, *pair).ratio() for pair in zip(y_true, y_pred, strict=True)]
    return Mean(np.array(ratios), bounds=(0, 1))


@hookimpl
def gatekeeper_tasks() -> list[Task]:
    return [Task("spelling", read_words, outputs={"y_pred": lambda t: t.text("prediction")})]


@hookimpl
def gatekeeper_metrics() -> list[Metric]:
    return [Metric("similarity", similarity, better="higher", tasks=("spelling",), bounds=(0, 1))]
