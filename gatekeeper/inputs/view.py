"""The inputs that a metric can name, for one model, made only when asked for."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gatekeeper.api import Ints, Training
from gatekeeper.api.task import OUTPUTS
from gatekeeper.inputs.split import Outputs


class View:
    """The inputs that a metric can name, for one model. Each is made when first asked for."""

    def __init__(self, fetch: Callable[[str], Any], *, binary: bool) -> None:
        self.binary = binary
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
            whole = self[name]
            if name in ("y_true", "y_pred"):
                return (whole == positive).view(np.int8)
            if name in ("y_score", "y_prob"):
                if not self.binary:
                    return np.ascontiguousarray(whole[:, positive])
                return 1 - whole if whole.min() >= 0 and whole.max() <= 1 else -whole
            return ("the rest", whole[positive]) if name == "classes" else whole

        return View(fetch, binary=True)


def make_view(outputs: Outputs, train: Callable[[], Training], score_column: str | None) -> View:
    split, aligned = outputs.split, outputs.aligned

    def fetch(name: str) -> Any:
        if name == "y_score" and score_column is not None:
            aligned.table.require(score_column, f"the {aligned.model.role}'s score")
            return aligned.numbers(score_column)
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
