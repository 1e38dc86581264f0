"""ONNX models, on onnxruntime."""

import math
import mmap
import re
from collections.abc import Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from gatekeeper.api import FeatureType, Loaded, Unfit

_CLASS_LABELS = "class_labels"
_DTYPES = {"float": "float32", "double": "float64", "string": "object"}
# How protobuf writes the key "location" of a tensor's external data, up to its value's length.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x80-\xff]?[\x00-\x7f])")


def onnx(path: Path, threads: int | None, *, provider: str = "CPUExecutionProvider") -> Loaded:
    """An ONNX model, with one matrix of features or one input for each column."""
    import onnxruntime

    if provider not in (available := onnxruntime.get_available_providers()):
        raise Unfit(f"onnxruntime has no provider '{provider}', only {', '.join(available)}.")
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads or 0
    session = onnxruntime.InferenceSession(str(path), settings, providers=[provider])
    # onnxruntime moves to the CPU when a provider fails, and the probes would then time the CPU.
    if provider not in session.get_providers():
        raise Unfit(f"onnxruntime could not start '{provider}'. Check its drivers and libraries.")
    session.disable_fallback()
    inputs, names = session.get_inputs(), [output.name for output in session.get_outputs()]
    # skl2onnx can add an output that lists the classes, and so has no entry for each row.
    lists_classes = len(names) > 1 and _CLASS_LABELS in names
    names = [name for name in names if not (lists_classes and name == _CLASS_LABELS)]
    fixed = inputs[0].shape[0] if inputs[0].shape and isinstance(inputs[0].shape[0], int) else 0
    classes = cache(lambda: _classes(path))

    def run(feed: dict[str, Any]) -> list[Any]:
        return _in_fixed_batches(session, names, feed, fixed) if fixed else session.run(names, feed)

    def list_classes(feed: dict[str, Any]) -> list[Any]:
        if not lists_classes:
            return classes()
        first = {name: values[[0] * (fixed or 1)] for name, values in feed.items()}
        return list(session.run([_CLASS_LABELS], first)[0].ravel())

    def outputs(feed: dict[str, Any]) -> Any:
        results = run(feed)
        if len(results) == 1:
            return results[0]
        if len(results) > 2 or "label" not in names[0].lower():
            return dict(zip(names, results, strict=True))
        label, scores = results
        if isinstance(scores, list):  # ZipMap: a dict from class to score for each row
            order = list(scores[0])
            flat = np.fromiter(chain.from_iterable(map(dict.values, scores)), np.float32)
            scores = flat.reshape(len(label), -1)
        elif len(order := list_classes(feed)) != scores.shape[-1]:
            return {"prediction": label, "class_scores": scores}
        return {"prediction": label, "class_scores": dict(zip(order, scores.T, strict=True))}

    several = len(inputs) > 1
    types = {each.name: _type(each) for each in inputs}
    return Loaded(
        lambda feed: run(feed)[0],
        input="columns" if several else "numpy",
        features=list(types) if several else None,
        width=None if several else _width(inputs[0]),
        types=types if several else _type(inputs[0]),
        prepare=lambda batch: {
            each.name: _tensor(values, each)
            for each, values in zip(inputs, _shared_out(batch, inputs), strict=True)
        },
        outputs=outputs,
    )


def external_data(path: Path) -> set[Path]:
    """The files beside a model that hold its weights."""
    if not path.is_file() or not path.stat().st_size:
        return set()
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        found = [(match.end(), match[1]) for match in _LOCATION.finditer(data)]
        ends = [(at, at + (size[0] & 0x7F) + 128 * sum(size[1:])) for at, size in found]
        # A model's metadata may have a key "location" too, so only files that exist count.
        named = {path.parent / data[start:end].decode(errors="replace") for start, end in ends}
    return {each for each in named if each.is_file()}


def _type(wanted: Any) -> FeatureType:
    return "text" if wanted.type == "tensor(string)" else "number"


def _width(wanted: Any) -> int | None:
    rest = wanted.shape[1:]
    return math.prod(rest) if wanted.shape and all(isinstance(n, int) for n in rest) else None


def _shared_out(batch: Any, inputs: list[Any]) -> Iterator[Any]:
    """Each input's values: the column of its name, or else the next columns in order."""
    if not isinstance(batch, dict):
        yield batch
    elif all(each.name in batch for each in inputs):
        yield from (batch[each.name] for each in inputs)
    else:
        columns = [part for c in batch.values() for part in c.reshape(len(c), -1).T]
        widths = [_width(each) or 1 for each in inputs]
        if sum(widths) != len(columns):
            raise Unfit(f"it takes {sum(widths)} values, but 'features' gives {len(columns)}.")
        for width in widths:
            yield np.column_stack([columns.pop(0) for _ in range(width)])


def _tensor(values: Any, wanted: Any) -> Any:
    kind = wanted.type.removeprefix("tensor(").removesuffix(")")
    if kind == "string":
        tensor = np.where(np.equal(values, np.array(None)), "", values.astype(object))
    else:
        with np.errstate(invalid="ignore"):
            tensor = values.astype(_DTYPES.get(kind, kind), copy=False)
        if tensor.dtype.kind != "f" and (tensor != values).any():
            raise Unfit(f"its input '{wanted.name}' is {kind}, which cannot hold these values.")
    return tensor if _width(wanted) is None else tensor.reshape(len(tensor), *wanted.shape[1:])


def _in_fixed_batches(session: Any, names: list[str], feed: dict[str, Any], size: int) -> list[Any]:
    """For a graph that was exported for one batch size. The last batch is filled with repeats."""
    rows = len(next(iter(feed.values())))
    if rows == size:
        return list(session.run(names, feed))
    picks = np.arange(-(-rows // size) * size).reshape(-1, size) % rows
    parts = [session.run(names, {name: v[pick] for name, v in feed.items()}) for pick in picks]
    return [
        (list(chain(*each)) if isinstance(each[0], list) else np.concatenate(each))[:rows]
        for each in zip(*parts, strict=True)
    ]


def _classes(path: Path) -> list[Any]:
    """The class order of a classifier with no ZipMap, which only its graph knows."""
    from onnx import load, numpy_helper

    graph = load(path, load_external_data=False).graph
    for tensor in graph.initializer:
        if tensor.name == "classes":
            return list(numpy_helper.to_array(tensor).ravel())
    for node in reversed(graph.node):
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels_"):
                return [text.decode() for text in attribute.strings] or list(attribute.ints)
    return []
