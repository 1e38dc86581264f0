"""One column of two tables, read as the same kind of value whichever way each was saved."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from gatekeeper.api import Bools, Floats, Ints
from gatekeeper.common import memory
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.measure.data.pair import shared_codes
from gatekeeper.tables.categories import categories
from gatekeeper.tables.numbers import MISSING, number_lists, numbers
from gatekeeper.tables.table import Table
from gatekeeper.tables.times import datetimes

Kind = Literal["numbers", "dates", "categories", "text", "vectors", "empty"]

_NUMBER = (
    r"(?i)^([-+\u2212]?((\d{1,3}([\s,.'\u2019]\d{3})+|\d+)([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?\s*%?"
    r"|[-+]?inf(inity)?|true|false)$"
)
_CURRENCY = r"\s?\p{Sc}\s?"
_MONEY = rf"^-?({_CURRENCY}-?[\d.,\s]+|[\d.,\s]+{_CURRENCY})$"
_CLOCK = r"^([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?$"
_DATE = r"^(\d{1,4}[-/. ]\w{1,9}[-/. ,]+\d|\d{4}-\d\d$|[A-Za-z]{3,9} \d\d?,? \d{4})"
_VECTOR = r"^\[\s*[-+]?[\d.][-+\d.eE,;\s]*\]$"
_WORKING_BYTES = 24  # a cell
_MARKERS = 3
_FEW_VALUES = 20
_PROSE_WORDS = 6


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    values: tuple[Floats, Floats]
    """Floats with NaN for what is missing, seconds for dates, or codes with -1 for categories."""
    levels: pl.Series | None = None
    """The name of each code."""
    changed: tuple[str, str] | None = None
    """What each table holds, if that differs. `values` are then codes of the cells' text."""
    single: bool = False
    """One of the tables holds 32-bit floats."""

    @property
    def missing(self) -> tuple[Bools, Bools]:
        first, second = (
            each < 0
            if self.levels is not None
            else np.isnan(each if each.ndim == 1 else each[:, 0])
            for each in self.values
        )
        return first, second


@dataclass(frozen=True)
class _Cells:
    """One table's column."""

    table: Table
    series: pl.Series
    kind: Kind
    values: Floats

    @property
    def holds(self) -> str:
        if self.kind == "vectors":
            return f"lists of {self.values.shape[1]} numbers"
        if self.kind == "categories":
            return "uneven lists" if self.series.dtype.is_nested() else "text"
        return self.kind


def leaves(table: Table, names: Sequence[str]) -> dict[str, pl.Series]:
    """The columns by name, with each one of records replaced by its fields, under dotted paths."""
    found, waiting = {}, table.columns(names, stored=True)[::-1]
    memory.require(_WORKING_BYTES * table.height * len(names), "comparing its columns", table.name)
    while waiting:
        series = waiting.pop()
        if isinstance(series.dtype, pl.Struct):
            fields = series.struct.unnest().get_columns()[::-1]
            waiting += [field.alias(f"{series.name}.{field.name}") for field in fields]
        else:
            found[series.name] = series
    return found


def read(tables: Sequence[Table], both: Sequence[pl.Series], *, coded: bool = False) -> Column:
    """With `coded`, the cells are the names of categories even if they look like numbers."""
    name = both[0].name
    if coded:
        return _categories(name, tables, both)
    sides = [_cells(table, series) for table, series in zip(tables, both, strict=True)]
    filled = [side for side in sides if side.kind != "empty"] or sides
    kind = filled[0].kind
    if len({side.holds for side in filled}) > 1:
        if any(side.kind == "dates" for side in sides):
            for side in sides:
                _seconds(side.table, side.series)  # if these are faulty dates, it says how
        column = _categories(name, tables, both)
        if {side.kind for side in sides} == {"numbers", "categories"} and _overlap(column):
            return column
        return replace(column, changed=(sides[0].holds, sides[1].holds))
    if kind == "categories":
        return _categories(name, tables, both)
    shape = filled[0].values.shape[1:]
    first, second = (
        np.full((len(side.series), *shape), np.nan) if side.kind == "empty" else side.values
        for side in sides
    )
    single = any(_innermost(series.dtype) == pl.Float32 for series in both)
    return Column(name, kind, (first, second), single=single)


def _cells(table: Table, series: pl.Series) -> _Cells:
    dtype, nothing = series.dtype, np.empty(0)
    kind: Kind = "categories"
    values: Floats | None = None
    if series.null_count() == len(series):
        return _Cells(table, series, "empty", nothing)
    if dtype.is_numeric() or dtype == pl.Boolean:
        kind, values = "numbers", numbers(table, series)
    elif dtype == pl.Duration:
        kind, values = "numbers", series.dt.total_microseconds().to_numpy() / 1e6
    elif dtype == pl.Time:
        kind, values = "numbers", _hours(series)
    elif dtype.is_nested():
        if _innermost(dtype).is_numeric():
            kind, values = "vectors", _vectors(table, series)
    elif dtype.is_temporal():
        kind, values = "dates", _seconds(table, series)
    elif dtype in (pl.String, pl.Categorical, pl.Enum):
        kind, values = _from_text(table, series.cast(pl.String))
    if values is None:
        return _Cells(table, series, "categories", nothing)
    return _Cells(
        table,
        series,
        "empty" if np.isnan(values[0]).all() and np.isnan(values).all() else kind,
        values,
    )


def _from_text(table: Table, text: pl.Series) -> tuple[Kind, Floats | None]:
    for part in (text.head(100), text):
        plain = part.cast(pl.Float64, strict=False)
        if plain.null_count() > part.null_count() or table.separator == ";":
            break
    else:
        return "numbers", plain.to_numpy()
    # What the cells are is decided on the distinct ones, which are often few.
    distinct = text.drop_nulls().unique()
    cleaned = distinct.str.strip_chars().str.to_lowercase()
    known = ~cleaned.is_in(MISSING)
    if not known.any():
        return "numbers", np.full(len(text), np.nan)
    if cleaned.filter(known).is_in(["true", "false"]).all():
        flags = (cleaned == "true").cast(pl.Float64).set(~known, None)
        return "numbers", text.replace_strict(distinct, flags).to_numpy()

    def only(pattern: str) -> pl.Series | None:
        """The cells that fit, if nearly all do. Among many numbers, a marker such as ? is a gap;
        beside 1 and 2, 3+ is a category."""
        fits = cleaned.str.contains(pattern)
        fitting, strays = int(fits.sum()), int((known & ~fits).sum())
        if strays and (fitting <= _FEW_VALUES or strays > max(_MARKERS, fitting // 20)):
            return None
        return _without(text, distinct.filter(~fits))

    if (cells := only(_NUMBER)) is not None:
        return "numbers", numbers(table, cells)
    if (cells := only(_MONEY)) is not None:
        with suppress(GatekeeperError):  # such as $1,000, which is ambiguous
            return "numbers", numbers(table, cells.str.replace(_CURRENCY, ""))
    if (cells := only(_VECTOR)) is not None:
        return "vectors", _vectors(table, cells)
    if (cells := only(_CLOCK)) is not None:
        padded = cells.str.strip_chars().str.replace(r"^(\d+:\d+)$", "${1}:00")
        return "numbers", _hours(padded.str.to_time("%H:%M:%S%.f", strict=False))
    if (cells := only(_DATE)) is not None:
        with suppress(GatekeeperError):  # version numbers and part codes can look like dates
            return "dates", _seconds(table, cells)
    return "categories", None


def _without(text: pl.Series, gaps: pl.Series) -> pl.Series:
    return text.set(text.is_in(gaps.implode()).fill_null(False), None) if len(gaps) else text


def _hours(times: pl.Series) -> Floats:
    hours: Floats = times.to_physical().cast(pl.Float64).to_numpy() / 3.6e12
    return hours


def _seconds(table: Table, series: pl.Series) -> Floats | None:
    moments = datetimes(table, series)
    return None if moments is None else moments.dt.epoch("us").to_numpy() / 1e6


def _vectors(table: Table, series: pl.Series) -> Floats | None:
    """None unless the lists are equally long. An empty one, or one that holds NaN, is missing."""
    whole = series.is_not_null()
    try:
        if series.dtype.is_nested():
            lists = series.cast(pl.List(pl.Float64))
            sums = lists.list.sum().is_finite() & (lists.list.len() > 0)
            whole = (sums & (lists.list.drop_nulls().list.len() == lists.list.len())).fill_null(
                False
            )
        if not whole.any():
            return None
        known = number_lists(table, series.filter(whole))
    except (GatekeeperError, pl.exceptions.PolarsError):
        return None
    if whole.all():
        return known
    matrix = np.full((len(series), known.shape[1]), np.nan)
    matrix[whole.to_numpy()] = known
    return matrix


def _innermost(dtype: pl.DataType) -> pl.DataType:
    return _innermost(dtype.inner) if isinstance(dtype, pl.List | pl.Array) else dtype  # type: ignore[arg-type]


def _categories(name: str, tables: Sequence[Table], both: Sequence[pl.Series]) -> Column:
    sides = []
    for table, series, other in zip(tables, both, both[::-1], strict=True):
        if _spells_gaps(series, other):
            series = _without(series, pl.Series(["NA"]))
        if series.dtype.is_nested():
            series = series.to_frame("v").select(pl.struct("v").struct.json_encode()).to_series()
        # A table of its own, so that the codes are freed with the column.
        sides.append(
            categories(Table.of(table.name, series.to_frame(name or "cells")), name or "cells")
        )
    (first, second), levels = shared_codes(*sides)
    known = [each[each >= 0] for each in (first, second) if each.max() >= 0]
    kind: Kind = "categories" if known else "empty"
    if len(levels) > _FEW_VALUES and all(_is_text(codes, levels) for codes in known):
        kind = "text"
    return Column(name, kind, (first, second), levels)


def _spells_gaps(series: pl.Series, other: pl.Series) -> bool:
    """NA can be a category, but not where it stands for the gaps that the other table has."""
    if series.dtype != pl.String or series.has_nulls() or not other.has_nulls():
        return False
    return other.dtype in (pl.String, pl.Categorical, pl.Enum) and "NA" not in other.cast(pl.String)


def _is_text(codes: Ints, levels: pl.Series) -> bool:
    """Whether one table's cells are nearly unique, or are many different sentences."""
    used = np.flatnonzero(np.bincount(codes))
    if 2 * len(used) > len(codes):
        return True
    spaces = levels.gather(used).str.count_matches(" ", literal=True).to_numpy()
    return len(used) > 5 * _FEW_VALUES and bool(np.median(spaces) + 1 >= _PROSE_WORDS)


def _overlap(column: Column) -> bool:
    """Whether most rows have a value that the other table has too, as when one adds 3+ to 1, 2."""
    first, second = (each[each >= 0] for each in column.values)
    return bool(np.isin(first, second).mean() > 0.5 and np.isin(second, first).mean() > 0.5)
