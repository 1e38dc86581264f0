"""A task: what the labels and a model's outputs are, and how to decode them."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, Protocol

from gatekeeper.api.arrays import Array
from gatekeeper.api.metric import BASELINE_INPUTS, Declared

OUTPUTS = ("y_pred", "y_score", "y_prob")
LabelType = Literal["class", "cluster", "quantity", "grade", "set", "items", "other"]


class TaskTable(Protocol):
    """The table that a task decodes, which holds either the labels or a model's outputs.

    `name` is a column, or a role that the policy or the manifest may have given to another column:
    `label`, `prediction` or `score`. Rows come in the order of the labels. A missing column or
    value is an error that names the file and the line.
    """

    def text(self, name: str) -> Array:
        """Return the column as an array of strings, or of lists if it holds lists.

        An empty cell is an empty string.
        """

    def numbers(self, name: str) -> Array:
        """Return the column as finite floats."""


@dataclass(frozen=True)
class Task(Declared):
    """A kind of prediction problem, which a policy names under `task`.

    Its function decodes the labels: it takes `table`, a `TaskTable`, and returns the array that
    metrics get as `y_true`. The fields describe the task. The gate goes by them, and never by the
    task's name.
    """

    _: KW_ONLY
    outputs: Mapping[str, Callable[[Any], Array]] = field(default_factory=dict)
    """The functions that decode `y_pred`, `y_score` and `y_prob` from a `TaskTable`, by name.

    Leave out those that the task does not have.
    """
    label_type: LabelType = "other"
    """What a label is: a class, a cluster, a quantity, a grade of relevance, a set of classes,
    a query's judged items, or something else."""
    classes: Callable[[Any], Any] | None = None
    """For labels that are classes, the function that numbers them. Metrics then get `confusion`."""
    binary: bool = False
    """There is a positive class, and a policy may set `positive` and `threshold`."""
    unit: Literal["row", "group"] = "row"
    """What a metric has one value for. With "group", a slice may not divide a group."""
    marks: bool = False
    """The outputs are marks that were given to a model's answers, and not its predictions."""
    constants: Callable[[Any, list[str], Callable[[dict[str, Any]], float]], list[Any]] | None = (
        None
    )
    """Proposes constant outputs, of which the best is the baseline `trivial`.

    It takes a metric's inputs by name, the names of the outputs that the metric reads, and a
    function that gives the loss of a proposal. It returns dicts from those names to constants.
    Without it, the task has no trivial baseline.
    """

    def __post_init__(self) -> None:
        self._expect_inputs(("table",))
        if unknown := self.outputs.keys() - set(OUTPUTS):
            raise TypeError(f"{self.name} has the output '{min(unknown)}'. Use one of {OUTPUTS}")
        if (self.label_type in ("class", "set")) != (self.classes is not None):
            raise TypeError(
                f"{self.name} must have both label_type='class' and classes, or neither"
            )

    @property
    def has_classes(self) -> bool:
        """Whether labels and predictions share one numbering of classes."""
        return self.label_type == "class"

    @property
    def names_classes(self) -> bool:
        """Whether a row has one class or several, so that a rule can judge each class alone."""
        return self.classes is not None

    @property
    def has_items(self) -> bool:
        """Whether tables have a row for each query and item, and a model chooses its own items.

        The gate collects each table into one row for each query, which `columns.group` names.
        """
        return self.label_type == "items"

    @property
    def has_categories(self) -> bool:
        """Whether labels and predictions are classes or clusters."""
        return self.label_type in ("class", "cluster")

    def find_output(self, name: str) -> str | None:
        """Return which of `OUTPUTS` a metric's input is made from, or None if it is from none."""
        name = BASELINE_INPUTS.get(name, name)
        if name in ("y_answer", "y_correct"):
            return "y_score" if self.marks else "y_pred"
        if name == "y_number":
            return "y_pred" if self.label_type == "quantity" else "y_score"
        return name if name in OUTPUTS else None

    @property
    def metric_inputs(self) -> set[str]:
        """The names that a metric for this task can take."""
        offered = {"y_true", "weight", "group", "features", "complete", *self.outputs}
        offered |= {"confusion"} if self.has_classes else set()
        offered |= {n for n in ("y_answer", "y_number") if self.find_output(n) in self.outputs}
        offered |= {"classes"} if self.names_classes else set()
        offered |= {"attempts", "size"} if self.marks else set()
        offered |= {"y_correct"} if self.has_classes or self.marks else set()
        offered |= {name for name, own in BASELINE_INPUTS.items() if own in offered}
        return offered | ({"train"} if self.label_type == "quantity" else set())
