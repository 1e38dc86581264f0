"""SQL expressions on the rows of a table, as `where`, `weight` and `derive` hold them.

sqlglot parses an expression, and polars computes it. Polars would run a subquery, which can read
files, so it is only ever given SQL that was written back from a checked syntax tree.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import polars as pl
import sqlglot
from sqlglot import exp

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.tables.operands import Reading, parse_date

Read = Callable[[str, Reading], pl.Series]
"""Takes a column's name and what it is compared with, and returns its cells."""

_LONGEST = 10_000
_OUTSIDE = (exp.Query, exp.Table, exp.From, exp.Values, exp.Unnest, exp.Star, exp.Columns)
_OTHER_ROWS = (exp.AggFunc, exp.Window)
_CHANGING = (exp.Rand, exp.CurrentDate, exp.CurrentTime, exp.CurrentTimestamp, exp.Uuid)
_ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_COMPARISONS = (*_ORDERINGS, exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In)
_ON_TEXT = (
    *(exp.Like, exp.ILike, exp.RegexpLike, exp.RegexpFullMatch, exp.DPipe, exp.Concat, exp.Length),
    *(exp.Lower, exp.Upper, exp.Trim, exp.Left, exp.Right, exp.Substring, exp.StartsWith),
)
_CLOCK = re.compile(r"\d\d:\d\d")
_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OverflowError)


@dataclass(frozen=True)
class Expression:
    """A checked expression. Its value in a row depends on that row alone."""

    text: str
    tree: exp.Expr

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that it names, each once."""
        return tuple(dict.fromkeys(map(_name_column, self.tree.find_all(exp.Column, bfs=False))))

    def evaluate(self, read: Read, height: int) -> pl.Series:
        """Return the value in each of `height` rows, whose columns come from `read`."""
        tree = exp.paren(self.tree)
        operands: dict[tuple[str, Reading], pl.Series] = {}
        for column in list(tree.find_all(exp.Column, bfs=False)):
            key = _name_column(column), _choose_reading(column)
            if key not in operands:
                operands[key] = read(*key).alias(f"c{len(operands)}")
            renamed = column.replace(exp.column(operands[key].name))
            _fit_literals(renamed, operands[key].dtype)
            if isinstance(renamed.parent, exp.And | exp.Or | exp.Not):  # such as a flag of 0 and 1
                renamed.replace(exp.cast(renamed, "boolean"))
        frame = pl.DataFrame(list(operands.values()) or {"none": [0]})
        try:
            values = _run(tree, frame)
        except _FAILURES as error:
            said = _summarize(error)
            for (name, _), series in operands.items():
                said = said.replace(f"'{series.name}'", quote(name))
            cause = f"{quote(self.text)} cannot be computed on these columns: {said}."
            raise GatekeeperError(cause, code="invalid_expression") from None
        return values if operands else values.new_from_index(0, height)


@lru_cache(maxsize=1024)
def parse_expression(text: str) -> Expression:
    """Parse and check an expression. Raise `ValueError` with the cause and the fix if it is bad."""
    if len(text) > _LONGEST:
        raise ValueError(f"is longer than the limit of {_LONGEST:,} characters.")
    try:
        tree = sqlglot.parse_one(text, read="duckdb", into=exp.Condition)
        _expect_row_by_row(tree)
        _expect_no_slip(tree)
        _expect_supported(tree)
    except RecursionError:
        raise ValueError("is nested too deeply. Give its parts names under 'derive'.") from None
    except sqlglot.errors.SqlglotError as error:
        near = next((each["highlight"] for each in getattr(error, "errors", ())), None)
        raise ValueError(
            f"is not a SQL expression{f', near {quote(near)}' if near else ''}. Put text in "
            "single quotes and a column's name that has spaces in double quotes, as in "
            "\"loan amount\" > 1000 and region = 'EU'."
        ) from None
    return Expression(text, tree)


def _expect_row_by_row(tree: exp.Expr) -> None:
    if not isinstance(tree, exp.Condition) or tree.find(*_OUTSIDE, exp.Placeholder, exp.Parameter):
        raise ValueError("must be one expression on the table's own columns, with no query in it.")
    if found := tree.find(*_OTHER_ROWS):
        raise ValueError(
            f"has {quote(found.sql())}, which depends on other rows, but an expression sees only "
            "one row at a time. Work out the value yourself, and write it as a number."
        )
    calls = (each for each in tree.find_all(exp.Anonymous) if not each.expressions)  # as now() is
    if found := tree.find(*_CHANGING) or next(calls, None):
        raise ValueError(
            f"has {quote(found.sql())}, which changes from run to run. Write a fixed value."
        )


def _expect_no_slip(tree: exp.Expr) -> None:
    """Refuse what SQL would compute, but would choose other rows than its writer means."""
    for comparison in tree.find_all(*_COMPARISONS):
        sides = list(comparison.iter_expressions())
        if isinstance(comparison, exp.EQ | exp.NEQ) and isinstance(sides[-1], exp.Null):
            raise ValueError("compares with NULL, which is never true. Write `is null`.")
        if any(isinstance(each, _COMPARISONS) for each in sides):
            raise ValueError(
                "chains comparisons, which SQL does not read as a range. Join them with `and`, as "
                "in `age > 20 and age < 30`."
            )
        if sides[0].is_string and not comparison.find(exp.Column):
            raise ValueError(
                f"compares no column, because {quote(sides[0].name)} is in single quotes and so "
                "is plain text. Write a column's name without quotes, or in double quotes."
            )
    for connector in tree.find_all(exp.And, exp.Or):
        if any(each.is_number or each.is_string for each in connector.unnest_operands()):
            raise ValueError(
                "has a value where `and` or `or` needs a condition. For one of several values, "
                "write `age in (30, 40)`."
            )


def _expect_supported(tree: exp.Expr) -> None:
    """Refuse a function that polars lacks, or one that only polars knows to read other rows."""
    for function in tree.find_all(exp.Func):
        try:
            separable = pl.sql_expr(_write(function)).meta.is_row_separable()
        except (pl.exceptions.SQLInterfaceError, pl.exceptions.SQLSyntaxError) as error:
            raise ValueError(f"cannot be computed: {_summarize(error)}.") from None
        except _FAILURES:  # it needs the types of the columns, which are not known yet
            separable = not isinstance(function, exp.Anonymous)
        if not separable and isinstance(function, exp.Anonymous):
            raise ValueError(
                f"has {quote(function.sql())}, a function that the gate does not know, and that "
                "may depend on other rows. Compute the column beforehand."
            )


def _run(tree: exp.Expr, frame: pl.DataFrame) -> pl.Series:
    context = pl.SQLContext(rows=frame.lazy())
    return context.execute(f"SELECT {_write(tree)} AS value FROM rows").collect().to_series()


def _write(tree: exp.Expr) -> str:
    """Write a tree as SQL for polars, in which 1 / 2 is then a half and not zero."""
    tree = exp.paren(tree)
    for division in list(tree.find_all(exp.Div)):
        division.set("this", exp.cast(division.this, "double", copy=False))
    return tree.sql("duckdb", comments=False, identify=True)


def _summarize(error: BaseException) -> str:
    return re.split(r"\n| \(create native", str(error))[0][:200].rstrip(".")


def _name_column(column: exp.Column) -> str:
    """Return a column's name, in which dots lead into nested data."""
    return ".".join(part.name for part in column.parts)


def _find_literals(column: exp.Expr) -> list[exp.Literal]:
    """Return the constants that a column is directly compared with."""
    parent = column.parent
    if not isinstance(parent, _COMPARISONS):
        return []
    others = (
        each.this if isinstance(each, exp.Neg) else each for each in parent.iter_expressions()
    )
    return [each for each in others if isinstance(each, exp.Literal)]


def _choose_reading(column: exp.Column) -> Reading:
    """Say how to read a column, from what is done with it. So 007 equals '007', and also 7."""
    parent, literals = column.parent, _find_literals(column)
    if isinstance(parent, _ON_TEXT) and column.arg_key not in ("start", "length"):
        counts = isinstance(parent, exp.Left | exp.Right) and column.arg_key != "this"
        return "number" if counts else "text"
    if isinstance(parent, _COMPARISONS) and any(map(_is_arithmetic, parent.iter_expressions())):
        return "number"  # so that a date without its quotes, 2024 - 1 - 31, is refused
    if not literals:
        dated = isinstance(parent, _ORDERINGS) and parent.find(exp.Cast)
        return "date" if dated and dated.is_type(*exp.DataType.TEMPORAL_TYPES) else "any"
    if not any(each.is_string for each in literals):
        return "number"
    if all(parse_date(each.name) for each in literals):
        return "date"
    # Numbers and dates must not be put in the order of their text, as '1,000' would have them.
    numeric = all(re.search(r"\d", each.name) and not _CLOCK.match(each.name) for each in literals)
    return "any" if isinstance(parent, _ORDERINGS) and numeric else "text"


def _is_arithmetic(node: exp.Expr) -> bool:
    """Say whether this is a sum, product or the like of constant numbers."""
    parts = list(node.walk())
    operators = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Paren, exp.Neg)
    return len(parts) > 1 and all(isinstance(each, operators) or each.is_number for each in parts)


def _fit_literals(column: exp.Expr, dtype: pl.DataType) -> None:
    """Turn the quoted constants that a column is compared with into its own type."""
    literals = [each for each in _find_literals(column) if each.is_string]
    for literal in literals:
        if dtype.is_numeric():
            literal.replace(exp.cast(literal, "double"))
        elif dtype == pl.Datetime:
            if (moment := parse_date(literal.name)) is None:
                cause = f"{quote(literal.name)} is compared with dates. Write it as '2024-01-31'."
                raise GatekeeperError(cause, code="invalid_expression")
            literal.replace(exp.cast(exp.Literal.string(moment.isoformat(" ")), "timestamp"))
