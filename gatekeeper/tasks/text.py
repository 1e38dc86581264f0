"""The task `text`, whose labels and predictions are strings or lists."""

import polars as pl

from gatekeeper.api import Task
from gatekeeper.api.arrays import Array
from gatekeeper.inputs.split import Outputs, Split
from gatekeeper.tables.lists import parse_list, to_objects


def read_references(table: Split) -> Array:
    """Each row has a reference text, or a list, and each model writes its own."""
    cells, held = table.text("label"), table.truth.table
    column = held.column(table.truth.label_name)
    if held.separator is None:  # in CSV, an empty cell may be an empty text
        fix = 'Give each row its reference, or "" if nothing is the right answer.'
        held.refuse_rows(column.is_null().to_numpy(), column, "is missing", fix)
    if column.dtype != pl.String:
        return cells
    lists = []
    for cell in cells:  # a column in which every cell spells a list was saved from lists
        if (found := parse_list(cell)) is None:
            return cells
        lists.append(found)
    return to_objects(lists)


def _read_answers(outputs: Outputs) -> Array:
    cells = outputs.text("prediction")
    split = outputs.split
    if not split.truth.table.has(split.truth.settings.columns.label_name):
        return cells
    if not isinstance(split.y_true[0], list):
        return cells
    parsed = (parse_list(cell) if isinstance(cell, str) else None for cell in cells)
    return to_objects([a if b is None else b for a, b in zip(cells, parsed, strict=True)])


TEXT = Task("text", read_references, outputs={"y_pred": _read_answers})
