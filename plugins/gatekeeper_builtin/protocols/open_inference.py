"""The Open Inference Protocol (V2) over HTTP, as KServe, Triton and MLServer speak it."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from urllib.parse import quote

import numpy as np

from gatekeeper.api import BatchForm, Codec, FeatureType, Unfit

_WITH_SCORES = ("predict", "predict_proba")
"""MLServer's classifiers list no outputs, and give their scores only when asked for these."""
_LABEL = re.compile(r"predict(ions?)?|(output_)?labels?|class(es)?", re.IGNORECASE)
_SCORES = re.compile(r".*prob.*|(class_)?scores|logits", re.IGNORECASE)

Tensor = dict[str, Any]


def kserve(
    url: str,
    name: str,
    input: BatchForm | None,
    features: Sequence[str] | None,
    fetch: Callable[[str], Any],
    *,
    outputs: Sequence[str] | None = None,
) -> Codec:
    """The Open Inference Protocol of KServe, Triton and MLServer."""
    url = url.removesuffix("/infer")
    if "/v2/models/" not in url:
        url = f"{url.removesuffix('/v2')}/v2/models/{quote(name, safe='')}"
    metadata = fetch(url)
    metadata = metadata if isinstance(metadata, dict) else None
    inputs: list[Tensor] = (metadata or {}).get("inputs") or []
    named = len(inputs) > 1 or (len(inputs) == 1 and input == "pandas")
    matrix = inputs[0] if inputs and not named else None

    def encode(rows: Any, wanted: Sequence[str] | None) -> dict[str, Any]:
        numeric = all(dtype.is_numeric() or dtype.is_nested() for dtype in rows.dtypes)
        body: dict[str, Any]
        if matrix or (not named and (input == "numpy" or (not input and features and numeric))):
            body = {"inputs": [_tensor(rows, matrix or {"name": "input-0"})]}
        else:
            specs = {each["name"]: each for each in inputs}
            tensors = [_tensor(rows[[c]], specs.get(c, {"name": c})) for c in rows.columns]
            body = {"inputs": tensors, "parameters": {"content_type": "pd"}}
        return body | ({"outputs": [{"name": each} for each in wanted]} if wanted else {})

    unlisted = metadata is not None and not metadata.get("outputs") and not outputs
    return Codec(
        f"{url}/infer",
        partial(encode, wanted=outputs),
        _decode,
        encode_with_scores=partial(encode, wanted=_WITH_SCORES) if unlisted else None,
        by_position=bool(matrix) or (not named and input == "numpy"),
        features=[each["name"] for each in inputs] if named else None,
        width=_count_values(matrix) if matrix else None,
        types=_type(matrix) if matrix else {each["name"]: _type(each) for each in inputs},
    )


def _type(spec: Tensor) -> FeatureType:
    return "text" if spec["datatype"] == "BYTES" else "number"


def _count_values(spec: Tensor) -> int | None:
    """Return how many values an input takes for each row, or None if it takes any number."""
    rest = spec["shape"][1:]
    return None if -1 in rest or not rest else math.prod(rest)


def _tensor(rows: Any, spec: Tensor) -> Tensor:
    """Return all the columns of `rows` as one input, in the type and shape that `spec` gives."""
    if rows.width == 1 and not rows.dtypes[0].is_nested():
        values = rows.to_series().to_list()
    else:
        blocks = [column.to_numpy().reshape(rows.height, -1).astype(object) for column in rows]
        values = np.hstack(blocks).ravel().tolist()
    values = [None if value != value else value for value in values]  # JSON has no NaN
    datatype = spec.get("datatype") or _choose_datatype(rows)
    if "INT" in datatype:
        if any(value is None or value != int(value) for value in values):
            raise Unfit(
                f"its input '{spec['name']}' is {datatype}, which cannot hold these values."
            )
        values = list(map(int, values))
    elif datatype == "BYTES":
        values = ["" if value is None else str(value) for value in values]
    else:
        convert = bool if datatype == "BOOL" else float
        values = [None if value is None else convert(value) for value in values]
    width, rest = len(values) // rows.height, spec.get("shape", [-1, -1])[1:]
    rest = rest if -1 not in rest and math.prod(rest) == width else [width]
    tensor = {"name": spec["name"], "shape": [rows.height, *rest], "datatype": datatype}
    text = {"parameters": {"content_type": "str"}} if datatype == "BYTES" else {}
    return tensor | text | {"data": values}


def _choose_datatype(rows: Any) -> str:
    kinds = {dtype.to_python() for dtype in rows.dtypes}
    if not kinds <= {int, float, bool, list}:
        return "BYTES"
    complete = not any(column.has_nulls() for column in rows)
    return "INT64" if complete and kinds == {int} else "BOOL" if kinds == {bool} else "FP64"


def _decode(answer: Any) -> Any:
    outputs = {each["name"]: np.reshape(each["data"], each["shape"]) for each in answer["outputs"]}
    if len(outputs) == 1 and not outputs.keys() & {"prediction", "score"}:
        return outputs.popitem()[1]
    roles = {}
    for name, values in outputs.items():
        wide = values.ndim > 1 and values.shape[1] > 1
        if _SCORES.fullmatch(name):
            roles["class_scores" if wide else "score"] = values
        elif _LABEL.fullmatch(name) and not wide:
            roles["prediction"] = values
    return roles | outputs
