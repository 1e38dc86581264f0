"""In the worker: whatever a model returned to named arrays, with one entry for each row."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gatekeeper.api.arrays import Array

BARE = ""
"""The name of an output that the model did not name."""
CLASS_SCORES = "class_scores"


class Misshapen(Exception):
    """What the model returned, in words that follow "it returned"."""


def collect_columns(
    returned: Any, rows: int, classes: Sequence[Any] | None
) -> tuple[dict[str, Array], list[str] | None]:
    """Return the arrays, and the classes of the score matrix if the model says what they are."""
    if isinstance(returned, list) and returned and isinstance(returned[0], Mapping):
        returned = {name: [row.get(name) for row in returned] for name in returned[0]}
    elif hasattr(returned, "columns"):
        returned = {name: returned[name] for name in returned.columns}
    named = dict(returned) if isinstance(returned, Mapping) else {BARE: returned}
    if not named:
        raise Misshapen("no columns")
    if isinstance(by_class := named.get(CLASS_SCORES), Mapping):
        classes = list(by_class)
        named[CLASS_SCORES] = np.column_stack([_array(v, rows) for v in by_class.values()])
    columns = {str(name): _array(values, rows) for name, values in named.items()}
    return columns, None if classes is None else [str(each) for each in classes]


def sendable(array: Array) -> Any:
    """Leave numbers as they are, and convert anything else to a list that JSON can hold."""
    if array.dtype.kind in "biuf":
        return array.astype(np.float32) if array.dtype == np.float16 else array
    cells = array.tolist()
    if set(map(type, cells)) == {str}:
        return cells
    return [None if cell is None or cell != cell else str(cell) for cell in cells]


def _array(values: Any, rows: int) -> Array:
    if hasattr(values, "detach"):  # a tensor may be on a device, or part of a graph
        values = values.detach().cpu()
    try:
        array = np.asarray(values)
        if array.dtype == object and array.ndim and len(array) and not isinstance(array[0], str):
            array = np.asarray(array.tolist())
    except ValueError as error:
        raise Misshapen("rows of unequal length") from error
    if array.ndim == 0:
        raise Misshapen("None" if values is None else f"one {type(values).__name__}")
    if len(array) != rows or array.ndim > 2 or array.size == 0:
        raise Misshapen(f"shape {array.shape}")
    if array.ndim == 2 and array.shape[1] > 1 and array.dtype.kind not in "biuf":
        raise Misshapen(f"shape {array.shape}, and not all of it numbers,")
    return array[:, 0] if array.shape[1:] == (1,) else array
