"""Finds labels that are not real labels, and outputs that are only the labels again."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from gatekeeper.api import Floats, Ints
from gatekeeper_builtin.sanity.samples import STANDARD_ERRORS, sample_rows

_IGNORED = ("-100", "-99", "-999", "-9999")
"""Numbers that tools write for a row with no label. Unlike these, -1 is often a real class."""
_WITHHELD = ("-1", *_IGNORED, "?", "unknown", "unlabeled", "unlabelled", "none", "null", "nan")
_BRACKETED = re.compile(r"\[.*\]|\(.*\)|\{.*\}", re.DOTALL)
_ITEM = re.compile(r"""'[^']*'|"[^"]*"|(?:[-+.\d]|True|False)[^\s,;]*|[^\s,;][^,;]*""")
"""An item of a list. Spaces part values and quoted text, as numpy prints them, but not words."""
_FEWEST_MARKED = 20
"""On fewer rows, real numbers may look like placeholders by chance."""
_FEWEST_COPIED = 100
"""On fewer rows, an honest model may be exactly right."""


def find_placeholders(
    y_true: Floats,
    role: str,
    task: str,
    split: str,
    labels: tuple[str, ...] | None = None,
    classes: tuple[str, ...] | None = None,
    y_pred: Ints | None = None,
) -> str | None:
    """The labels are placeholders: all -1, or a value such as -100 that is never predicted."""
    if labels is None:
        labels = (f"{y_true[0]:g}",) if y_true.min() == y_true.max() else ()
    withheld: tuple[str, ...] = _WITHHELD
    # A set of negatives alone can test a limit, but in a comparison a constant would win on it.
    if role == "baseline" and split == "test" and len(y_true) >= _FEWEST_COPIED:
        withheld += ("0",)
    if len(labels) == 1 and labels[0].lower() in withheld:
        return (
            f"every label is {labels[0]!r}, which usually marks labels that were withheld. Use a "
            "split that has real labels."
        )
    telling = len(y_true) >= _FEWEST_MARKED
    if task == "ranking" and telling and len(labels) == 1 and y_true[0] > 0:
        return (
            "every item is equally relevant, so any order is perfect. Give each query its "
            "irrelevant items too."
        )
    if task == "regression" and telling:
        return _find_marker(y_true)
    if classes is None:
        return None
    suspects = [name for name in labels if name in _IGNORED]
    # -1 is a class in -1/1, in -1/0/1 and on a scale with other negative steps.
    negative = [name for name in labels if name.startswith("-")]
    if role == "candidate" and y_pred is not None:
        if negative == ["-1"] and (len(labels) > 3 or _is_off_the_scale(y_true, y_pred, classes)):
            suspects = negative
        # 255 is the -1 of a byte, where the other classes are counted from 0 and end far below it.
        others = [int(name) for name in labels if name.isdecimal() and name != "255"]
        counted = len(labels) - 1 == len(others) > 1 and max(others) < min(2 * len(others), 250)
        suspects += ["255"] if counted and "255" in labels else []
    for name in suspects:
        # Class scores must cover every label, so a multiclass model with only those knows it.
        known = len(classes) > 2 if y_pred is None else (y_pred == classes.index(name)).any()
        if not known:
            return (
                f"some labels are {name!r}, which the {role} never predicts and which usually "
                "marks a row to ignore. Remove those rows from the test set, or label them."
            )
    return None


def _is_off_the_scale(y_true: Floats, y_pred: Ints, classes: tuple[str, ...]) -> bool:
    """Say whether rows labelled -1 are predicted as 1 far more often than those labelled 0.

    On a scale of -1, 0 and 1 they would be less often. Rows to ignore are a mix of both classes.
    """
    if not {"-1", "0", "1"}.issubset(classes):
        return False
    ones = y_pred == classes.index("1")
    marked, zeros = (ones[y_true == classes.index(name)] for name in ("-1", "0"))
    if not len(marked) or not len(zeros):
        return False
    share = (marked.sum() + zeros.sum()) / (len(marked) + len(zeros))
    error = np.sqrt(share * (1 - share) * (1 / len(marked) + 1 / len(zeros)))
    return bool(marked.mean() - zeros.mean() > STANDARD_ERRORS * error)


def _find_marker(y_true: Floats) -> str | None:
    """Describe a value such as -999 that is the only negative one among the labels."""
    lowest = y_true.min()
    if f"{lowest:g}" not in _IGNORED or (y_true[y_true < 0] != lowest).any():
        return None
    return (
        f"some labels are {lowest:g} and no other is negative, which usually marks a missing "
        "value. Remove those rows from the test set, or label them."
    )


def find_lists(classes: tuple[str, ...]) -> str | None:
    """Each class is a list of labels, saved as text."""
    bracketed = [name for name in classes if _BRACKETED.fullmatch(name)]
    items = [_ITEM.findall(name[1:-1]) for name in bracketed]
    # Bands such as [0, 9] and [10, 19] are real classes: each has two ends, in rising order.
    bands = all(len(each) == 2 and _is_rising(*each) for each in items)
    found = 2 * len(bracketed) > len(classes) and any(len(each) > 1 for each in items) and not bands
    if not found:
        # Or tags joined by a separator, where the tags are classes too: a, b, a|b.
        known, parts = set(classes), (re.split(r"\s*[,;|]\s*", name) for name in classes)
        found = sum(len(each) > 1 and known.issuperset(each) for each in parts) > 1
    if not found:
        return None
    return (
        "the labels or predictions are lists, and each different list would count as one class. "
        "Give each row a single class, or use `task: multilabel`."
    )


def find_copied_labels(
    y_true: Floats,
    role: str,
    split: str,
    named_as_label: tuple[str, ...] = (),
    y_pred: Floats | None = None,
    y_score: Floats | None = None,
    classes: tuple[str, ...] = (),
) -> str | None:
    """A model's score or prediction is the label column, or an exact copy of it."""
    rows = sample_rows(len(y_true))
    # Trees reproduce their training labels, and a good classifier may get every class right.
    numbers = y_true.ndim == 1 and y_true.dtype.kind != "O"
    telling = numbers and split != "train" and len(rows) >= _FEWEST_COPIED
    telling = telling and np.ptp(y_true[rows]) > 0
    outputs = {"score": y_score, "prediction": y_pred}
    for name, values in outputs.items():
        if values is None:
            continue
        if not numbers:  # text or sets of classes, which a good model may get all right
            copied = name in named_as_label and np.array_equal(values[rows], y_true[rows])
        elif values.ndim > 1:
            copied = telling and bool(classes) and _is_one_hot(values, y_true, rows)
        # Beside the policy's own labels, a model's column may be called 'label' and differ.
        elif name in named_as_label and y_true.dtype.kind == "f":
            copied = np.allclose(values[rows], y_true[rows])
        elif name in named_as_label:  # classes are renumbered, so they only match one to one
            pairs = np.unique(np.stack([y_true[rows], values[rows]]), axis=1)
            copied = pairs.shape[1] == len(np.unique(pairs[0])) == len(np.unique(pairs[1]))
        else:
            copied = (
                telling and values.dtype.kind == "f" and _is_copy(values, y_true, classes, rows)
            )
        if copied:
            return (
                f"the {role}'s {name} is the label column, or a copy of it, so it cannot be "
                f"wrong. Name the model's own output as '{name}' under 'columns'."
            )
    return None


def _is_one_hot(scores: Floats, y_true: Floats, rows: Ints) -> bool:
    """Say whether class scores are exactly 1 for each row's label, and 0 for the other classes."""
    numbers = np.arange(scores.shape[1])
    tried = rows[:10], rows, slice(None)
    return all((scores[at] == (y_true[at, None] == numbers)).all() for at in tried)


def _is_copy(values: Floats, y_true: Floats, classes: tuple[str, ...], rows: Ints) -> bool:
    """Whether `values` are the labels in single precision, as numbered here or as written."""
    forms: list[Callable[[Any], Floats]] = [np.asarray]
    if classes and all(re.fullmatch(r"-?\d+", name) for name in classes):
        forms.append(np.array(classes, float).take)
    return any(
        all(np.allclose(values[at], form(y_true[at]), 2e-7, 0) for at in (rows, slice(None)))
        and np.abs(values - form(y_true)).max() < 1e-5 * np.ptp(form(y_true))
        for form in forms
    )


def _is_rising(low: str, high: str) -> bool:
    try:
        return float(low) < float(high)
    except ValueError:
        return False
