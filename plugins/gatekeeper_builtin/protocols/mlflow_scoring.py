"""MLflow's scoring server."""

from typing import Any

import numpy as np

from gatekeeper.api import BatchForm, Codec


def mlflow(url: str, input: BatchForm | None) -> Codec:
    """The scoring server that `mlflow models serve` starts."""
    as_array = input == "numpy"
    return Codec(
        url.removesuffix("/invocations") + "/invocations",
        _encode_array if as_array else _encode_frame,
        _decode,
        by_position=as_array,
    )


def _list_rows(rows: Any) -> list[Any]:
    """Return the rows, with NaN for a missing number as MLflow's own client sends it.

    A column that held only null would reach the model as objects, which boosters refuse.
    """
    gaps = [column for column in rows if column.dtype.is_numeric() and column.has_nulls()]
    return list(rows.with_columns(column.cast(float).fill_null(np.nan) for column in gaps).rows())


def _encode_frame(rows: Any) -> dict[str, Any]:
    return {"dataframe_split": {"columns": rows.columns, "data": _list_rows(rows)}}


def _encode_array(rows: Any) -> dict[str, Any]:
    nested = rows.width == 1 and rows.dtypes[0].is_nested()
    return {"inputs": rows.to_series().to_list() if nested else _list_rows(rows)}


def _decode(answer: Any) -> Any:
    predictions = answer["predictions"] if isinstance(answer, dict) else answer
    if isinstance(predictions, list) and predictions and isinstance(predictions[0], dict):
        names = list(predictions[0])
        numbered = names == [str(at) for at in range(len(names))]
        if numbered or (
            len(names) == 1 and names[0] not in ("prediction", "score", "class_scores")
        ):
            return [[row[name] for name in names] for row in predictions]
    return predictions
