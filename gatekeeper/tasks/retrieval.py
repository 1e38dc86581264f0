"""The task `retrieval`: the policy has the judgements, and each model returns its own items."""

import numpy as np
import polars as pl

from gatekeeper.api import Ints, Retrieved, Task
from gatekeeper.api.arrays import Array
from gatekeeper.inputs.items import QueryTable
from gatekeeper.inputs.split import Outputs, Split
from gatekeeper.tables.lists import to_objects


def read_judgements(table: Split) -> Array:
    """Each query has judged items, and each model retrieves and scores items of its own choice."""
    relevant = _select_relevant(table).sort("row", "value", descending=[False, True])
    if relevant.is_empty():
        table.truth.table.refuse(
            "no item has a grade above 0, so none is relevant and no ranking can be scored. Check "
            "the label column."
        )
    grades = relevant["value"].to_numpy()
    return to_objects([grades[at] for at in _slice_by_row(relevant["row"].to_numpy(), table)])


def _read_retrieved(outputs: Outputs) -> Array:
    """Return, for each query, where the model ranks the relevant items that it retrieved."""
    split, run = outputs.split, outputs.aligned.table
    assert isinstance(run, QueryTable) and outputs.aligned.order is None
    if split.truth.masked:
        return np.full(split.height, None)
    relevant = _select_relevant(split).rename({"value": "grade"})
    found = run.items.join(relevant, on=["row", "item"]).sort(
        "row", "value", descending=[False, True]
    )
    rows, scores = run.items["row"].to_numpy(), run.items["value"].to_numpy()
    if (rows[1:] < rows[:-1]).any():
        order = np.argsort(rows, kind="stable")
        rows, scores = rows[order], scores[order]
    grades, wanted = found["grade"].to_numpy(), found["value"].to_numpy()
    queries = []
    parts = _slice_by_row(rows, split), _slice_by_row(found["row"].to_numpy(), split)
    for every, own in zip(*parts, strict=True):
        rising = np.sort(scores[every])
        below, up_to = rising.searchsorted(wanted[own]), rising.searchsorted(wanted[own], "right")
        queries.append(Retrieved(grades[own], len(rising) - up_to, up_to - below))
    return to_objects(queries)


def _select_relevant(split: Split) -> pl.DataFrame:
    assert isinstance(split.truth.table, QueryTable)
    return split.truth.table.items.filter(pl.col("value") > 0)


def _slice_by_row(rows: Ints, split: Split) -> list[slice]:
    """Return the slice of the sorted array `rows` that belongs to each of the split's queries."""
    ends = np.searchsorted(rows, np.arange(split.height + 1, dtype=rows.dtype)).tolist()
    return list(map(slice, ends, ends[1:]))


RETRIEVAL = Task(
    "retrieval",
    read_judgements,
    outputs={"y_score": _read_retrieved},
    label_type="items",
    unit="group",
)
