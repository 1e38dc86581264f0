"""A runner, tried on files that are no model, and on a sample that its author supplies."""

import copy
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gatekeeper.api import Loaded, Runner
from gatekeeper.api.arrays import Array
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.models.process.outputs import Misshapen, collect_columns
from gatekeeper.testing.subject import SampleModel, Subject


def faults(subject: Subject[Runner]) -> Iterator[str]:
    runner = subject.item
    for suffix in (s for s in runner.suffixes if s != s.lower() or "." not in s):
        yield f"the suffix {suffix!r} must be in lower case, with its dot."
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"model{next(iter(runner.suffixes), '')}"
        if "path" in runner.inputs and _loads(subject, path):
            yield "it loads a file that does not exist, so a broken model could be judged."
        path.write_bytes(b"\0no model\0")
        if "path" in runner.inputs and _loads(subject, path):
            yield "it loads a file that is no model, so a broken model could be judged."
    if subject.model is not None:
        try:
            yield from _on_sample(subject, subject.model)
        except Misshapen as what:
            yield f"it returned {what}. Return one prediction, or list of scores, for each row."


def _loads(subject: Subject[Runner], path: Path) -> bool:
    try:
        subject.call({"path": path, "entry": None, "input": None, "threads": 1})
    except GatekeeperError:
        return False
    return True


def _on_sample(subject: Subject[Runner], sample: SampleModel) -> Iterator[str]:
    batch, path = sample.batch, None if sample.path is None else Path(sample.path)
    rows = len(next(iter(batch.values())) if isinstance(batch, Mapping) else batch)
    if rows < 2:
        raise GatekeeperError("its `SampleModel` needs a batch of two or more rows.")
    loaded = subject.call({"path": path, "entry": sample.entry, "input": None, "threads": 1})
    model = loaded if isinstance(loaded, Loaded) else Loaded(loaded)
    if not callable(model.predict):
        yield f"it gave {type(model.predict).__name__}, not a function of a batch or a `Loaded`."
        return

    def outputs(function: Any, span: slice) -> dict[str, Array]:
        part = copy.deepcopy(_part(batch, span))
        with subject.provided.running():
            returned = function(model.prepare(part) if model.prepare else part)
        return collect_columns(returned, len(range(rows)[span]), model.classes)[0]

    scored, everything = model.outputs or model.predict, slice(None)
    outputs(model.predict, everything)
    whole = outputs(scored, everything)
    if any(each.dtype.kind == "f" and not np.isfinite(each).all() for each in whole.values()):
        yield "its predictions are not all finite."
    elif not _alike(whole, outputs(scored, everything)):
        yield "two calls on the same batch differ."
    elif not all(
        _alike(_part(whole, one), outputs(scored, one))
        for one in (slice(at, at + 1) for at in range(min(rows, 8)))
    ):
        yield "a row's prediction depends on the other rows of its batch."
    widths = [each.shape[1] for each in whole.values() if each.ndim == 2]
    if model.classes is not None and widths and len(model.classes) not in widths:
        yield f"it names {len(model.classes)} classes, but gives {widths[0]} scores for each row."
    if sample.expected is not None:
        expected = np.asarray(sample.expected)
        if not any(_equal(each, expected) for each in whole.values()):
            yield "none of its outputs is the sample's `expected`."
    if path and subject.item.companions:
        with subject.provided.running():
            absent = [each for each in subject.item.companions(path) if not each.exists()]
        yield from (f"its `companions` names {each}, which does not exist." for each in absent)


def _part(batch: Any, span: slice) -> Any:
    if isinstance(batch, Mapping):
        return {name: column[span] for name, column in batch.items()}
    return batch.iloc[span].reset_index(drop=True) if hasattr(batch, "iloc") else batch[span]


def _alike(first: dict[str, Array], second: dict[str, Array]) -> bool:
    return first.keys() == second.keys() and all(_equal(first[n], second[n]) for n in first)


def _equal(first: Array, second: Array) -> bool:
    if first.shape != second.shape:
        return False
    if first.dtype.kind in "biuf" and second.dtype.kind in "biuf":
        # Single precision sums differently in batches of different sizes.
        return bool(np.allclose(first, second, rtol=1e-4, atol=1e-6))
    return bool((first.astype(str) == second.astype(str)).all())
