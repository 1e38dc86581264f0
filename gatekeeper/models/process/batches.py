"""In the worker: rows from the gate to batches in the form that the model takes."""

from typing import Any

import numpy as np

from gatekeeper.api import BatchForm


def batches(rows: Any, form: BatchForm, count: int) -> list[Any]:
    """Cut rows into `count` equal batches. They share no memory, since a model may write to one."""
    if form in ("pandas", "columns"):
        rows = {name: _decoded(column, form) for name, column in rows.items()}
    if form == "pandas":
        import pandas as pd

        lists = {name: list(column) for name, column in rows.items() if column.ndim > 1}
        rows = pd.DataFrame(rows | lists, copy=False)
    elif form == "numpy":
        rows = np.require(rows, requirements=["C", "W"])
    if count == 1:
        return [rows]
    size = len(next(iter(rows.values())) if form == "columns" else rows) // count
    return [_part(rows, form, slice(at * size, (at + 1) * size)) for at in range(count)]


def _part(rows: Any, form: BatchForm, span: slice) -> Any:
    if form == "columns":
        return {name: column[span] for name, column in rows.items()}
    if form == "pandas":
        return rows.iloc[span].reset_index(drop=True).copy()
    return rows[span]


def _decoded(column: Any, form: BatchForm) -> Any:
    if not isinstance(column, tuple):
        return np.require(column, requirements="W")
    texts, codes = column
    return np.array([*texts, np.nan if form == "pandas" else None], dtype=object)[codes]
