"""Metrics of strings and of tagged spans. Those of a corpus are ratios of each row's counts."""

from collections.abc import Iterable
from functools import partial
from importlib import import_module
from itertools import chain
from typing import Any

import numpy as np

from gatekeeper.api import Floats, Mean, Means, Metric, Unfit

_BLOCK = 200


class MissingExtra(Unfit):
    """A library of the extra `text` is not installed."""

    code = "missing_extra"


def import_library(name: str) -> Any:
    """Import a library of the extra `text`, or say how to install it."""
    try:
        return import_module(name)
    except ImportError as error:
        fix = "Install it with `pip install 'model-gatekeeper[text]'`."
        raise MissingExtra(f"it needs {error.name or name}. {fix}") from error


def expect_strings(*columns: Iterable[object]) -> None:
    """Raise `Unfit` unless every cell is a string."""
    if not all(isinstance(cell, str) for cell in chain(*columns)):
        raise Unfit("it compares strings, and some cells are lists. Join each into one text.")


def exact_match(y_true: Floats, y_pred: Floats, *, normalize: bool = False) -> Mean:
    """The share of rows that equal their label, or one of its list of answers.

    With `normalize`, case and runs of white space are ignored.
    """

    def clean(cell: Any) -> Any:
        if isinstance(cell, list):
            return list(map(clean, cell))
        return " ".join(str(cell).casefold().split()) if normalize else str(cell)

    def matches(true: Any, said: Any) -> bool:
        return said in true if isinstance(true, list) and isinstance(said, str) else said == true

    pairs = map(matches, map(clean, y_true), map(clean, y_pred))
    return Mean(np.fromiter(pairs, float), bounds=(0, 1))


def wer(y_true: Floats, y_pred: Floats) -> Means:
    """The word error rate: all edits over all words of the labels, as jiwer computes it."""
    return _rate_edits(y_true, y_pred, import_library("jiwer").wer_default)


def cer(y_true: Floats, y_pred: Floats) -> Means:
    """The character error rate: all edits over all characters of the labels."""
    return _rate_edits(y_true, y_pred, import_library("jiwer").cer_default)


def _rate_edits(y_true: Floats, y_pred: Floats, split: Any) -> Means:
    expect_strings(y_true, y_pred)
    distance = import_library("rapidfuzz.distance").Levenshtein.distance
    counts = np.empty((2, len(y_true)))
    for start in range(0, len(y_true), _BLOCK):
        block = slice(start, start + _BLOCK)
        true, said = split(list(y_true[block])), split(list(y_pred[block]))
        counts[:, block] = list(map(distance, true, said)), list(map(len, true))
    return Means(list(counts), np.divide)


def span_f1(y_true: Floats, y_pred: Floats) -> Means:
    """The F1 of whole spans, from tags such as B-PER or from lists of [start, end, type]."""
    counts = np.empty((2, len(y_true)))
    for row, pair in enumerate(zip(y_true, y_pred, strict=True)):
        true, said = (cell.split() if isinstance(cell, str) else cell for cell in pair)
        if any(isinstance(item, str) for item in (*true[:1], *said[:1])):
            if len(true) != len(said):
                raise Unfit("a row has more or fewer tags than its label. Tag every token.")
            wanted, found = _find_spans(true), _find_spans(said)
        else:
            wanted, found = (set(map(_freeze_span, each)) for each in (true, said))
        counts[:, row] = 2 * len(wanted & found), len(wanted) + len(found)
    return Means(list(counts), np.divide)


def _freeze_span(span: Any) -> tuple[object, ...]:
    if not isinstance(span, dict | list | tuple):
        raise Unfit("a cell lists neither tags nor spans. Use tags such as B-PER.")
    return tuple(map(str, sorted(span.items()) if isinstance(span, dict) else span))


def _find_spans(tags: list[str]) -> set[tuple[object, ...]]:
    """Return each span's start, end and type, as conlleval reads the IOB and IOBES schemes."""
    spans: set[tuple[object, ...]] = set()
    start, open_type = 0, None
    for at, tag in enumerate([*tags, "O"]):
        prefix, _, kind = str(tag).partition("-")
        if prefix not in ("B", "I", "E", "S", "O", "L", "U"):
            raise Unfit("a tag is not O, and does not start with B-, I-, E-, S-, L- or U-.")
        if open_type is not None and (prefix in "BSUO" or kind != open_type):
            spans.add((start, at, open_type))
            open_type = None
        if open_type is None and prefix != "O":
            start, open_type = at, kind
        if prefix in "ESLU":
            spans.add((start, at + 1, kind))
            open_type = None
    return spans


_metric = partial(Metric, better="higher", tasks=("text",), bounds=(0, 1), overridable=True)
_errors = partial(
    _metric,
    better="lower",
    bounds=(0, np.inf),
    usual=(0, 2),
    unit="ratio",
    undefined="every label is empty",
)

METRICS = [
    _metric("exact_match", exact_match, undefined="no row has any weight"),
    _errors("wer", wer),
    _errors("cer", cer),
    _metric("span_f1", span_f1, undefined="no label or prediction has a span"),
]
