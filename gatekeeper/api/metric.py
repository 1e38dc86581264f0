"""A metric: a function whose signature says what it needs."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Literal, get_args, get_type_hints

import numpy as np

from gatekeeper.api.arrays import Floats, Ints
from gatekeeper.api.columns import Column
from gatekeeper.api.evaluation import Mark

MODEL_INPUTS = ("y_pred", "y_score", "y_prob", "y_answer", "y_number", "y_correct")
BASELINE_INPUTS = {name.replace("y_", "baseline_"): name for name in MODEL_INPUTS}
"""Each input that holds the baseline's outputs, and the candidate's input that it matches."""
INPUTS = (
    "y_true",
    *MODEL_INPUTS,
    *BASELINE_INPUTS,
    "weight",
    "group",
    "features",
    "confusion",
    "classes",
    "train",
    "complete",
    "attempts",
    "size",
)


class Undefined(Exception):
    """Raise this with the reason when a result does not exist on these rows.

    The rule is then inconclusive. An example is recall on rows with no positive label.
    """


class Unfit(Exception):
    """Raise this with the cause and the fix when the rule asks for something impossible.

    The run then ends in an error. An example is an option that does not suit the data.
    """

    code = "invalid_input"
    """The error's code, if a runner raises it. A subclass may set another."""


@dataclass(frozen=True)
class Training:
    """The labels of the `train` split, ordered by series and then by time.

    A series ends before the first time at which it is judged.
    """

    y_true: Floats
    series: Ints
    series_of_row: Ints
    """For each row being judged, its series in `train`, or -1 if it has none."""
    step: Ints | None = None
    """Each label's time, in steps since its series began. None if no step is absent."""
    names: Sequence[str] = ()
    """The name of each series. Empty if the rows are not grouped."""
    absent: Sequence[str] = ()
    """The names of the series that are judged but are not in `train`."""

    def find_lagged(self, steps: int) -> tuple[Ints, Ints]:
        """Return the positions of the labels that have one `steps` before, and of those ones."""
        step = np.arange(len(self.series)) if self.step is None else self.step
        span = int(step.max(initial=0)) + 1
        key = self.series.astype(np.int64) * 2 * span + step
        wanted = key - min(steps, span)
        earlier = np.searchsorted(key, wanted)
        later = np.flatnonzero(key[earlier] == wanted)
        return later, earlier[later]


@dataclass(frozen=True)
class Declared:
    """The base of the plugin types that are a name and a function.

    The function's ordinary parameters name the inputs that the gate passes to it. Its keyword-only
    parameters are options, which a policy sets under `options`. The first line of its docstring is
    shown by `gatekeeper plugins`.
    """

    name: str
    function: Callable[..., Any]

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())

    @cached_property
    def inputs(self) -> dict[str, inspect.Parameter]:
        """The function's ordinary parameters, by name."""
        return {
            p.name: p
            for p in self._parameters
            if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
        }

    @cached_property
    def options(self) -> dict[str, inspect.Parameter]:
        """The function's keyword-only parameters, by name."""
        return {p.name: p for p in self._parameters if p.kind is p.KEYWORD_ONLY}

    @property
    def summary(self) -> str:
        """The first line of the function's docstring."""
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    def call(self, offer: Callable[[str], Any], options: Mapping[str, Any] | None = None) -> Any:
        """Call the function, with `offer(name)` for each of its inputs."""
        return self.function(*map(offer, self.inputs), **options or {})

    def _expect_inputs(self, known: tuple[str, ...]) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise TypeError(f"a {type(self).__name__} takes its name first, then its function")
        for name in self.inputs:
            if name not in known:
                raise TypeError(
                    f"{self.name} has the parameter '{name}', which is not an input "
                    f"({', '.join(known)}). Put options after a bare *"
                )


@dataclass(frozen=True)
class Metric(Declared):
    """A metric that a rule can name: a function of rows that returns a number or a fast form.

    The function can take these inputs, each with one entry for each row unless noted:

    - `y_true`: the labels. Classes are numbered from 0, and in a binary task 1 is positive.
    - `y_pred`: the predictions, numbered in the same way.
    - `y_score`: the scores. In a multiclass task there is a column for each class.
    - `y_prob`: the same scores, after a check that they are probabilities.
    - `y_answer`: the predictions, or the marks in a task that has marks.
    - `y_number`: the scores, or the predictions in a task whose labels are quantities.
    - `y_correct`: 1 where the predicted class is right and 0 elsewhere, or marks of 0 and 1.
    - `baseline_pred`, `baseline_score` and so on: the baseline's `y_pred`, `y_score` and so on.
      The metric then compares the two models itself, and takes limits but no margins.
    - `weight` and `group`: from the policy's `columns`, or None if it names none.
    - `features`: a matrix of the numeric feature columns.
    - `classes`: the name of each class, by its number.
    - `confusion`: a `Confusion`. It cannot be combined with inputs of rows.
    - `train`: a `Training`, for metrics that are scaled by a naive forecast.
    - `complete`: True if the candidate did not choose the rows.
    - `attempts`: for an evaluation tool's marks, a row of every attempt's mark, padded with NaN.
      `y_score` is its mean. None for any other table.
    - `size`: the words or bytes of each row, if a tool gives its mark for each of them. Else None.

    An option that is annotated with a `Column` gets the cells of the column that the policy names.
    """

    _: KW_ONLY
    better: Literal["higher", "lower"] | None
    """The good direction. With None, the metric takes limits but no margins."""
    tasks: tuple[str, ...] | None = None
    """The names of the tasks that it fits. By default, every task that has its inputs."""
    averages_column: bool = False
    """If True, the metric is the plain mean of a column of marks, and has that column's direction.
    """
    expects: Mark | None = None
    """The direction and bounds that the marks must have, if the metric assumes a certain scale."""
    bounds: tuple[float, float] = (-math.inf, math.inf)
    """The lowest and highest possible value. Limits outside them are refused."""
    usual: tuple[float, float] | None = None
    """The range of realistic values, for a metric that other tools report on another scale.

    It catches a limit such as 30 where 0.30 was meant. A limit outside this range is refused if it
    would be inside when multiplied or divided by 100.
    """
    unit: Literal["ratio", "seconds", "bytes"] | None = None
    """The unit that limits may be written in: percentages for a ratio, or `20ms`, or `1GiB`."""
    undefined: str = "the metric's function returned NaN or infinity"
    """The reason to give when the result is not finite."""
    chance: float | None = None
    """The value to compare with for `--baseline trivial`, if a constant prediction has none."""
    interval: bool = True
    """False when no interval exists, as for a maximum. Rules then compare observed values."""
    overridable: bool = False
    """If True, another plugin's metric of the same name replaces this one.

    Set it where teams often have their own version, perhaps on another scale. A reported number or
    a fold score of this name is then not checked against `bounds`.
    """
    variants: tuple["Metric", ...] = ()
    """The same metric for tasks whose inputs have another shape. Each has its own `tasks`."""

    def __post_init__(self) -> None:
        self._expect_inputs(INPUTS)
        if self.better not in ("higher", "lower", None):
            raise TypeError(f"{self.name} has better={self.better!r}. Use 'higher' or 'lower'")
        rows = set(self.inputs) - {"confusion", "classes"} or self.columns
        if "confusion" in self.inputs and rows:
            raise TypeError(f"{self.name} takes 'confusion', so it cannot take rows as well")

    def choose_variant(self, task: str | None) -> "Metric":
        """Return the variant for a task, or this metric if there is none."""
        return next((each for each in self.variants if task in (each.tasks or ())), self)

    @property
    def all_tasks(self) -> tuple[str, ...] | None:
        """The tasks of this metric and of its variants. None stands for any that has its inputs."""
        others = (task for each in self.variants for task in each.tasks or ())
        return self.tasks and (*self.tasks, *others)

    @property
    def follows_marks(self) -> bool:
        """Whether the metric rises when the marks do, and so shares their direction."""
        return self.averages_column or self.better is None

    @property
    def sees_baseline(self) -> bool:
        """Whether it takes the baseline's outputs beside the candidate's."""
        return not BASELINE_INPUTS.keys().isdisjoint(self.inputs)

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The options that name a column."""
        hints = {name: parameter.annotation for name, parameter in self.options.items()}
        if any(isinstance(hint, str) for hint in hints.values()):
            with suppress(NameError, TypeError):
                hints |= get_type_hints(self.function, include_extras=True)
        return {
            name: mark
            for name in self.options
            for part in (hints[name], *get_args(hints[name]))  # it may be optional
            for mark in getattr(part, "__metadata__", ())
            if isinstance(mark, Column)
        }
