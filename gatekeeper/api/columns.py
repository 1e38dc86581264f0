"""Options by which a metric reads further columns, which the policy names."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

from gatekeeper.api.arrays import Floats


@dataclass(frozen=True)
class Column:
    """Marks a metric's option as a column. The policy gives a name; the function gets the cells.

    Write `Annotated[Floats, Column("dataset")]`, or use `DatasetColumn` or `ModelColumn`. The cells
    are those of the rows being judged, in the order of the other inputs.
    """

    of: Literal["dataset", "model"]
    """Where it is: in the table of the labels, or in each model's own table of outputs.

    A dataset's column of numbers may also be a derived column or a SQL expression. In the name of
    a model's column, `{prediction}` stands for the name of that model's column of predictions.
    """
    _: KW_ONLY
    text: bool = False
    """If True, the cells come as strings, and otherwise as finite floats."""
    gaps: bool = False
    """If True, a model's column of numbers may have empty cells, which come as NaN."""
    or_number: bool = False
    """If True, the policy may give one number in its place, which is passed on as it is."""
    many: bool = False
    """If True, the policy gives a list of a model's columns of numbers, which come as a matrix."""
    default: str | None = None
    """The column, or a role such as `lower`, to read if the policy does not give the option."""


@dataclass(frozen=True)
class NamedColumn:
    """The value that a rule gives to a `Column` option: the name of the column to read."""

    name: str
    column: Column

    @property
    def names(self) -> list[str]:
        """The column names. With `many`, `name` holds several, separated by line breaks."""
        return self.name.split("\n") if self.column.many else [self.name]

    @property
    def key(self) -> str:
        """The name under which a metric is given this column."""
        form = "text" if self.column.text else "gaps" if self.column.gaps else "numbers"
        return f"{self.column.of} {'matrix' if self.column.many else form} {self.name}"


DatasetColumn = Annotated[Floats, Column("dataset")]
ModelColumn = Annotated[Floats, Column("model")]
