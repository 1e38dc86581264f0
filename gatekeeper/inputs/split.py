"""One split as the arrays that metrics take. Its task does the decoding."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from gatekeeper.api.arrays import Array
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.inputs.aligned import Aligned
from gatekeeper.inputs.classes import Classes
from gatekeeper.inputs.truth import Truth
from gatekeeper.tables.categories import read_strings
from gatekeeper.tables.numbers import read_finite

T = TypeVar("T")


class Split:
    """A split's labels, and the outputs of the models on it: the candidate's, then the baseline's.

    It is the `TaskTable` from which a task reads labels, and the `Rows` that a rule kind is given.
    """

    def __init__(self, name: str, truth: Truth) -> None:
        self.name = name
        self.truth = truth
        self.task = truth.settings.traits
        self.height = truth.table.height
        self.outputs = [Outputs(self, aligned) for aligned in truth.models]

    @cached_property
    def y_true(self) -> Array:
        return _decode(self, partial(self.task.call, lambda _: self))

    @cached_property
    def classes(self) -> Classes:
        assert self.task.classes is not None
        found: Classes = self.task.classes(self)
        return found

    def text(self, name: str) -> Array:
        return read_strings(self.truth.table, self._find(name))

    def numbers(self, name: str) -> Array:
        return read_finite(self.truth.table, self._find(name))

    def _find(self, name: str) -> str:
        if name == "label":
            return self.truth.label_name
        self.truth.table.require(name, "a rule")
        return name


class Outputs:
    """One model's predictions and scores, each decoded and checked when first asked for."""

    def __init__(self, split: Split, aligned: Aligned) -> None:
        self.split = split
        self.aligned = aligned
        self._helpers: dict[object, Any] = {}
        if aligned.model.manifest.threshold is not None and not split.task.binary:
            cause = f"'threshold' applies to a binary task, not {split.task.name}. Remove it."
            raise GatekeeperError(aligned.model.document.fault(("threshold",), cause))

    @cached_property
    def y_pred(self) -> Array:
        return self._decode("y_pred")

    @cached_property
    def y_score(self) -> Array:
        return self._decode("y_score")

    @cached_property
    def y_prob(self) -> Array:
        return self._decode("y_prob")

    def text(self, name: str) -> Array:
        return self.aligned.reorder(read_strings(self.aligned.table, self._find(name)))

    def numbers(self, name: str) -> Array:
        return self.aligned.numbers(self._find(name))

    def helper(self, make: Callable[["Outputs"], T]) -> T:
        """Return `make(self)`, made once, for a task that shares work between its outputs."""
        if make not in self._helpers:
            self._helpers[make] = make(self)
        made: T = self._helpers[make]
        return made

    def _decode(self, name: str) -> Array:
        task = self.split.task
        if name not in task.outputs:
            raise GatekeeperError(f"The task {task.name} has no {name}.", code="plugin_unfit")
        return _decode(self.split, partial(task.outputs[name], self))

    def _find(self, name: str) -> str:
        if name in ("prediction", "score"):
            return self.aligned.required(name)
        fix = f"Name it with `columns: {{{name}: NAME}}`." if name in ("lower", "upper") else ""
        table, role, column = (
            self.aligned.table,
            self.aligned.model.role,
            self.aligned.resolve(name),
        )
        table.require(column, f"the {role}'s output", fix)
        label = table.header_of(self.aligned.settings.columns.label_name)
        if fix and label and table.header_of(column) == label:
            cause = f"the {role}'s '{name}' is the label column, so its interval cannot miss."
            table.refuse(f"{cause} {fix}", "bound_is_label")
        return column


def _decode(split: Split, decoder: Callable[[], Any]) -> Array:
    """Call one of the task's functions, and refuse an array that has lost or gained rows."""
    values = np.asarray(decoder())
    if values.shape[:1] != (split.height,):
        cause = f"The task {split.task.name} made an array of shape {values.shape}"
        raise GatekeeperError(f"{cause} from {split.height:,} rows.", code="plugin_crashed")
    return values
