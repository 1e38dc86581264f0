"""A task, tried on a small table whose labels and predictions can be read as text or as numbers."""

from collections.abc import Iterator

import polars as pl

from gatekeeper.api import Task
from gatekeeper.api.arrays import Array
from gatekeeper.inputs.sources import Sources
from gatekeeper.models.manifest import load_model
from gatekeeper.policy.schema import Settings
from gatekeeper.testing.subject import Subject

_COLUMNS = {
    "id": [1, 2, 3, 4, 5, 6],
    "label": ["0", "1", "1", "0", "1", "0"],
    "prediction": ["0", "1", "0", "0", "1", "1"],
    "score": ["0.1", "0.9", "0.4", "0.2", "0.8", "0.6"],
    "other": ["0.9", "0.1", "0.6", "0.8", "0.2", "0.4"],
}


def faults(subject: Subject[Task]) -> Iterator[str]:
    """Yield the ways in which a task breaks the gate's expectations.

    `subject.options` replace columns of the table, for a task that needs other values.
    """
    task, table = subject.item, pl.DataFrame(_COLUMNS | subject.options)
    if not task.outputs:
        yield "it has no `outputs`, so no metric could read a model's answers."
    usual, reordered = (_decode(subject, table, own) for own in (table, table.reverse()))
    for name, values in usual.items():
        if repr(values.tolist()) != repr(reordered[name].tolist()):
            yield f"its {name} changes with the order of the model's rows."


def _decode(subject: Subject[Task], labels: pl.DataFrame, own: pl.DataFrame) -> dict[str, Array]:
    task = subject.item
    settings = Settings(datasets={"test": labels}).with_task(task)
    scores = {"class_scores": {"0": "other", "1": "score"}} if task.has_classes else {}
    model = load_model({"name": "model", "predictions": own, "columns": scores}, "candidate")
    with subject.provided.running():
        split = Sources(settings, subject.registry).split("test", model)
        outputs = {name: getattr(split.outputs[0], name) for name in task.outputs}
        return {"y_true": split.y_true, **outputs}
