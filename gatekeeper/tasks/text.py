"""The task `text`, whose labels and predictions are strings or lists."""

from itertools import takewhile

import polars as pl

from gatekeeper.api import Task
from gatekeeper.api.arrays import Array
from gatekeeper.common import merging
from gatekeeper.inputs.split import Outputs, Split
from gatekeeper.tables.lists import parse_list, to_objects


def read_references(table: Split) -> Array:
    """Each row has a reference text, or a list, and each model writes its own."""
    cells, held = table.text("label"), table.truth.table
    column = held.column(table.truth.label_name)
    if held.separator is None:  # in CSV, an empty cell may be an empty text
        fix = 'Give each row its reference, or "" if nothing is the right answer.'
        held.refuse_rows(column.is_null().to_numpy(), column, "is missing", fix)
    if not merging.anywhere(any(cells)):
        held.refuse("every label is empty, as if they were withheld. Use a split that has labels.")
    if column.dtype != pl.String:
        return cells
    # A column in which every cell spells a list was saved from lists.
    lists = list(takewhile(lambda found: found is not None, map(parse_list, cells)))
    return to_objects(lists) if merging.everywhere(len(lists) == len(cells)) else cells


def _read_answers(outputs: Outputs) -> Array:
    cells = outputs.text("prediction")
    split, table = outputs.split, outputs.aligned.table
    if table.separator is None and split.truth.settings.missing != "worst":
        column = table.column(outputs.aligned.required("prediction"))
        fix = 'Run them again, write "" for an empty answer, or add `missing: worst` to the policy.'
        table.refuse_rows(column.is_null().to_numpy(), column, "is missing", fix)
    if not split.truth.table.has(split.truth.settings.columns.label_name):
        return cells
    if not any(isinstance(first, list) for first in split.y_true[:1]):
        return cells
    parsed = (parse_list(cell) if isinstance(cell, str) else None for cell in cells)
    return to_objects([a if b is None else b for a, b in zip(cells, parsed, strict=True)])


TEXT = Task("text", read_references, outputs={"y_pred": _read_answers})
