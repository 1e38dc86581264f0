"""One column of two tables, read as the same kind of value whichever way each was saved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from gatekeeper.api import Bools, Floats, Ints
from gatekeeper.common import memory
from gatekeeper.measure.data.pair import shared_codes
from gatekeeper.tables.categories import categories
from gatekeeper.tables.table import Table
from gatekeeper.tables.types import (
    FEW_VALUES,
    ColumnKind,
    blank_out,
    infer_type,
    innermost_type,
    to_seconds,
)

_WORKING_BYTES = 24  # a cell
_PROSE_WORDS = 6


@dataclass(frozen=True)
class Column:
    name: str
    kind: ColumnKind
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


def leaves(table: Table, names: Sequence[str]) -> dict[str, pl.Series]:
    """Return the columns by name, with each one of records replaced by its fields, under dotted
    paths.
    """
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
    """Read one column of two tables as the same type.

    With `coded`, the cells are the names of categories even if they look like numbers.
    """
    name = both[0].name
    if coded:
        return _categories(name, tables, both)
    sides = [infer_type(table, series) for table, series in zip(tables, both, strict=True)]
    filled = [side for side in sides if side.kind != "empty"] or sides
    kind = filled[0].kind
    if len({side.holds for side in filled}) > 1:
        if any(side.kind == "dates" for side in sides):
            for side in sides:
                to_seconds(side.table, side.series)  # if these are faulty dates, it says how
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
    single = any(innermost_type(series.dtype) == pl.Float32 for series in both)
    return Column(name, kind, (first, second), single=single)


def _categories(name: str, tables: Sequence[Table], both: Sequence[pl.Series]) -> Column:
    sides = []
    for table, series, other in zip(tables, both, both[::-1], strict=True):
        if _spells_gaps(series, other):
            series = blank_out(series, pl.Series(["NA"]))
        if series.dtype.is_nested():
            series = series.to_frame("v").select(pl.struct("v").struct.json_encode()).to_series()
        # A table of its own, so that the codes are freed with the column.
        sides.append(
            categories(Table.of(table.name, series.to_frame(name or "cells")), name or "cells")
        )
    (first, second), levels = shared_codes(*sides)
    known = [each[each >= 0] for each in (first, second) if each.max() >= 0]
    kind: ColumnKind = "categories" if known else "empty"
    if len(levels) > FEW_VALUES and all(_is_text(codes, levels) for codes in known):
        kind = "text"
    return Column(name, kind, (first, second), levels)


def _spells_gaps(series: pl.Series, other: pl.Series) -> bool:
    """Say whether the text "NA" in `series` means a missing value.

    NA can be a category, but not where it stands for the gaps that the other table has.
    """
    if series.dtype != pl.String or series.has_nulls() or not other.has_nulls():
        return False
    return other.dtype in (pl.String, pl.Categorical, pl.Enum) and "NA" not in other.cast(pl.String)


def _is_text(codes: Ints, levels: pl.Series) -> bool:
    """Say whether one table's cells are nearly unique, or are many different sentences."""
    used = np.flatnonzero(np.bincount(codes))
    if 2 * len(used) > len(codes):
        return True
    spaces = levels.gather(used).str.count_matches(" ", literal=True).to_numpy()
    return len(used) > 5 * FEW_VALUES and bool(np.median(spaces) + 1 >= _PROSE_WORDS)


def _overlap(column: Column) -> bool:
    """Say whether most rows have a value that the other table has too, as when one
    adds 3+ to 1, 2.
    """
    first, second = (each[each >= 0] for each in column.values)
    return bool(np.isin(first, second).mean() > 0.5 and np.isin(second, first).mean() > 0.5)
