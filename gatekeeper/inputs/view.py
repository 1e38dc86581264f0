"""The inputs that a metric can name, for one model, made only when asked for."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from gatekeeper.api import Floats, Ints, Training
from gatekeeper.api.metric import BASELINE_INPUTS
from gatekeeper.api.sorting import Rankings
from gatekeeper.api.task import OUTPUTS
from gatekeeper.common import merging
from gatekeeper.inputs.marks import Marks, MarkScale, find_further_scale, read_with_gaps
from gatekeeper.inputs.split import Outputs


class View:
    """The inputs that a metric can name, for one model. Each is made when first asked for."""

    def __init__(self, fetch: Callable[[str], Any], *, binary: bool) -> None:
        self.binary = binary
        self.rankings: Rankings = {}
        """The sorts of its scores that metrics have made so far."""
        self._fetch = fetch
        self._made: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._made:
            made = self._fetch(name)
            if isinstance(made, np.ndarray) and made.flags.writeable:
                made = made.view()
                made.flags.writeable = False  # rules share these, so no plugin may change them
            self._made[name] = made
        return self._made[name]

    def take(self, index: Ints | slice, group: Ints | None = None) -> "View":
        """Return the rows at `index`, in that order, with `group` as their group numbers."""

        def fetch(name: str) -> Any:
            if name == "group":
                return group
            whole = self[name]
            if isinstance(whole, Training):
                return replace(whole, series_of_row=whole.series_of_row[index])
            if not isinstance(whole, np.ndarray):
                return whole
            # `take` is faster, but would first copy an array that is laid out in any other way.
            if isinstance(index, np.ndarray) and whole.flags.c_contiguous:
                return whole.take(index, axis=0)
            return whole[index]

        return View(fetch, binary=self.binary)

    def with_inputs(self, **given: Any) -> "View":
        """Return the same rows with some inputs replaced."""
        return View(lambda name: given[name] if name in given else self[name], binary=self.binary)

    def against_rest(self, positive: int) -> "View":
        """Return a binary view in which the class `positive` stands against all the others."""
        if self.binary and positive == 1:
            return self

        def fetch(name: str) -> Any:
            whole, own = self[name], BASELINE_INPUTS.get(name, name)
            if own == "y_correct":
                predicted = fetch(name.replace("correct", "pred"))
                return (predicted == fetch("y_true")).view(np.int8)
            if own in ("y_true", "y_pred", "y_answer"):
                if whole.ndim == 2:  # a row may have several classes
                    return np.ascontiguousarray(whole[:, positive])
                return (whole == positive).view(np.int8)
            if own in ("y_score", "y_prob", "y_number"):
                if not self.binary:
                    return np.ascontiguousarray(whole[:, positive])
                low, high = merging.extremes(whole)
                return 1 - whole if low >= 0 and high <= 1 else -whole
            return ("the rest", whole[positive]) if name == "classes" else whole

        return View(fetch, binary=True)


def make_view(
    outputs: Outputs,
    train: Callable[[], Training],
    score_column: str | None,
    where: str | None = None,
    rows: Ints | None = None,
    scale: MarkScale | None = None,
) -> View:
    """Return one model's inputs on all the rows. Only `rows`, which meet `where`, will be used.

    `scale` is set for a rule on marks.
    """
    split, aligned = outputs.split, outputs.aligned

    @cache
    def read_marks() -> Marks:
        return Marks(aligned, score_column, rows, scale or MarkScale(), split.truth.notes)

    def fetch(name: str) -> Any:
        if name in BASELINE_INPUTS:
            other = make_view(split.outputs[1], train, score_column, where, rows, scale)
            return other[BASELINE_INPUTS[name]]
        if name in ("y_answer", "y_number"):
            return fetch(str(split.task.find_output(name)))
        if name == "y_correct":
            return _mark_correct(outputs, fetch("y_answer"), score_column)
        if " " in name:
            return _read_named(outputs, name, where, rows, scale)
        if name == "y_score" and scale is not None:
            return read_marks().values
        if name == "attempts":
            return read_marks().tabulate_attempts()
        if name == "size":
            return read_marks().read_sizes()
        if name in OUTPUTS:
            return getattr(outputs, name)
        if name == "y_true":
            return split.y_true
        if name == "classes":
            return split.classes.names
        if name == "complete":  # no one model chose rows that the policy or both models have
            return split.truth.owned or len(split.outputs) > 1
        return train() if name == "train" else getattr(split.truth, name)

    return View(fetch, binary=split.task.binary)


def _mark_correct(outputs: Outputs, answer: Floats, score_column: str | None) -> Ints:
    if outputs.split.task.marks:
        column = score_column or outputs.aligned.required("score")
        fix = "This metric needs marks of 1 for right and 0 for wrong."
        other = (answer != 0) & (answer != 1) & ~np.isnan(answer)
        outputs.aligned.refuse_rows(other, column, "is not 0 or 1", fix)
    right = answer == (1 if outputs.split.task.marks else outputs.split.y_true)
    marks: Ints = right.view(np.int8)
    return marks


def _read_named(
    outputs: Outputs, key: str, where: str | None, rows: Ints | None, scale: MarkScale | None
) -> Any:
    """Read the column whose `NamedColumn` has this key."""
    owner, form, name = key.split(" ", 2)
    if form == "matrix":
        return np.column_stack([outputs.numbers(each) for each in name.split("\n")])
    if form == "gaps":
        return read_with_gaps(outputs.aligned, name)
    if (owner, form) == ("model", "numbers") and outputs.split.task.marks:
        scale = find_further_scale(outputs.aligned, name, scale)
        return Marks(outputs.aligned, name, rows, scale, outputs.split.truth.notes).values
    if owner == "model":
        return outputs.text(name) if form == "text" else outputs.numbers(name)
    calculator = outputs.split.truth.calculator
    if form == "text":
        return calculator.read(name, "text").fill_null("").to_numpy()
    return calculator.numbers(name, None if where is None else calculator.mask(where))
