"""The keys that hold SQL expressions, and a policy's `derive`, which gives new columns names."""

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gatekeeper.common import limits
from gatekeeper.documents.fields import Name, Number, Section, Whole

if TYPE_CHECKING:
    from gatekeeper.tables.expressions import Expression


def parse_sql(text: str) -> "Expression":
    """Return the checked expression. A bare name is a column, even with spaces in it."""
    # Imported here, so that a policy with no expression does not pay for the parser.
    from gatekeeper.tables.expressions import parse_expression

    words = set(text.lower().split())
    keywords = {"and", "or", "not", "is", "case", "true", "false", "like", "between", "select"}
    bare = re.fullmatch(r"[^\W\d][\w ]*", text) and not words & keywords
    return parse_expression(f'"{text}"' if bare else text)


def _check_sql(text: str) -> str:
    parse_sql(text.strip())
    return text.strip()


Sql = Annotated[Name, AfterValidator(_check_sql)]


class Derived(Section):
    """One new column: a SQL expression, or another column in bands."""

    sql: Sql | None = Field(None, description="A SQL expression on the row's columns.")
    column: Name | None = Field(None, description="The column to put in bands.")
    bins: tuple[Number, ...] | None = Field(
        None, min_length=1, description="The rising values at which a new band starts."
    )
    quantiles: Annotated[Whole, Field(ge=2, le=limits.SLICES)] | None = Field(
        None, description="The number of bands, each with about as many rows."
    )
    period: Literal["day", "week", "month", "quarter", "year"] | None = Field(
        None, description="The calendar period that dates are put in."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        ways = sum(each is not None for each in (self.sql, self.bins, self.quantiles, self.period))
        if ways != 1 or (self.sql is None) == (self.column is None):
            raise ValueError(
                "must be a SQL expression, or 'column' with 'bins', 'quantiles' or 'period'."
            )
        if any(low >= high for low, high in pairwise(self.bins or ())):
            raise ValueError("must list its 'bins' in increasing order, such as [25, 40, 60].")
        return self

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that it is made from, which may be derived themselves."""
        return parse_sql(self.sql).columns if self.sql else (str(self.column),)


def _spell_out(raw: object) -> object:
    return raw if isinstance(raw, Mapping) else {"sql": raw}


Derivations = dict[
    Name, Annotated[Derived, BeforeValidator(_spell_out, json_schema_input_type=str | Derived)]
]


def find_cycle(derive: Derivations) -> str | None:
    """Return the name of a derived column that is made from itself, or None."""
    from graphlib import CycleError, TopologicalSorter

    try:
        TopologicalSorter({name: each.inputs for name, each in derive.items()}).prepare()
    except CycleError as error:
        return str(error.args[1][0])
    return None


def list_stored_columns(
    derive: Derivations | None, names: Iterable[str] = (), *expressions: str | None
) -> tuple[str, ...]:
    """Return the table's own columns behind `names` and `expressions`, for a rule's `Reads`."""
    found = [*names, *(name for text in expressions if text for name in parse_sql(text).columns)]
    derive = derive or {}
    for name in found:  # the list grows as derived columns are traced back
        if name in derive:
            found += [each for each in derive[name].inputs if each not in found]
    return tuple(dict.fromkeys(name for name in found if name not in derive))
