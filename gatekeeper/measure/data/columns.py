"""One column of two tables, read as the same kind of value whichever way each was saved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from gatekeeper.api import Bools, Floats, Ints
from gatekeeper.common import merging
from gatekeeper.common.errors import quote
from gatekeeper.measure.data.levels import Levels, gather_levels, share_levels, shared_codes, widen
from gatekeeper.tables.categories import Categories, code_categories
from gatekeeper.tables.numbers import MISSING
from gatekeeper.tables.table import Table
from gatekeeper.tables.types import (
    FEW_VALUES,
    ColumnKind,
    blank_out,
    infer_type,
    innermost_type,
    to_seconds,
)

_GLIMPSE = 100
_WORD = r"^\pL[\pL_ -]*\d*$"
_NOT_NAMES = "true", "false", "inf", "infinity"
_WITNESS_BYTES = 2**16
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
    shared: bool = True
    """False if there are so many levels that each partition has numbered its own."""

    @cached_property
    def missing(self) -> tuple[Bools, Bools]:
        first, second = (
            each < 0
            if self.levels is not None
            else np.isnan(each if each.ndim == 1 else each[:, 0])
            for each in self.values
        )
        return first, second

    def count_missing(self) -> Ints:
        """Return, for each whole table, how many rows have no value and how many have one."""
        own = [(np.count_nonzero(gaps), len(gaps)) for gaps in self.missing]
        return merging.total(np.array([(gaps, rows - gaps) for gaps, rows in own]))


def read(tables: Sequence[Table], both: Sequence[pl.Series], *, coded: bool = False) -> Column:
    """Read one column of two tables as the same type.

    With `coded`, the cells are the names of categories even if they look like numbers.
    """
    name = both[0].name
    if coded:
        return _categories(name, tables, both)
    if not merging.is_partial() and all(map(_looks_like_names, both)):
        # Coding finds the distinct cells, which typing would otherwise have to find as well.
        column = _categories(name, tables, both)
        if column.levels is not None and len(column.levels) <= FEW_VALUES:
            return column
    sides = list(map(infer_type, tables, add_witnesses(both)))
    # What each table holds, in any partition that has a value.
    own = [[(s.kind, s.holds, s.values.shape[1:])] * (s.kind != "empty") for s in sides]
    held = merging.merge(own, lambda a, b: [sorted({*x, *y}) for x, y in zip(a, b, strict=True)])
    for at, found in enumerate(held):
        if len(found) > 1 and not both[at].dtype.is_nested():
            merging.refuse(f"Column {quote(name)}, which holds text in only some of its rows,")
        held[at] = [("categories", "uneven lists", ())] if len(found) > 1 else found
    filled = [*held[0], *held[1]] or [("empty", "empty", ())]
    kinds, (kind, _, shape) = {each[0] for each in filled}, filled[0]
    if filled[0][1] != filled[-1][1]:
        for side in sides if "dates" in kinds else ():
            to_seconds(side.table, side.series)  # if these are faulty dates, it says how
        column = _categories(name, tables, both)
        if kinds == {"numbers", "categories"} and _overlap(column):
            return column
        return replace(column, changed=(filled[0][1], filled[-1][1]))
    if kind == "categories":
        return _categories(name, tables, both)
    first, second = (
        np.full((len(cells), *shape), np.nan) if side.kind == "empty" else side.values[: len(cells)]
        for side, cells in zip(sides, both, strict=True)
    )
    single = any(innermost_type(series.dtype) == pl.Float32 for series in both)
    return Column(name, kind, (first, second), single=single)


def _looks_like_names(series: pl.Series) -> bool:
    """Say whether a column starts with a few values, which are categories if there are no more."""
    if series.dtype != pl.String or len(start := series.head(_GLIMPSE).unique()) > FEW_VALUES // 2:
        return False
    # A word is none of the kinds that `infer_type` looks for, however the other cells are spelt.
    words = start.str.strip_chars().str.to_lowercase()
    return (words.str.contains(_WORD) & ~words.is_in([*MISSING, *_NOT_NAMES])).any()


def add_witnesses(both: Sequence[pl.Series]) -> list[pl.Series]:
    """Follow a partition's text with some cells from all the others, so that all read it alike."""
    texts = [at for at in (0, 1) if both[at].dtype in (pl.String, pl.Categorical, pl.Enum)]
    cells = list(both)
    if texts and merging.is_partial():
        own = [both[at].cast(pl.String) for at in texts]
        seen = gather_levels(lambda: [each.drop_nulls().unique() for each in own], _WITNESS_BYTES)
        for at, text, witnesses in zip(texts, own, seen, strict=True):
            cells[at] = pl.concat([text, witnesses.values])
    return cells


def _categories(name: str, tables: Sequence[Table], both: Sequence[pl.Series]) -> Column:
    sides, gaps = [], (_spells_gaps(*both), _spells_gaps(*both[::-1]))
    for table, series, spelt in zip(tables, both, gaps, strict=True):
        if spelt:
            series = blank_out(series, pl.Series(["NA"]))
        if series.dtype.is_nested():
            series = series.to_frame("v").select(pl.struct("v").struct.json_encode()).to_series()
        sides.append(code_categories(table, series))
    found = share_levels(sides, gaps)
    if shared := all(each.complete for each in found):
        sides = list(map(widen, sides, found))
    (first, second), levels = shared_codes(*sides)
    kind: ColumnKind = "categories" if any(len(each.values) for each in found) else "empty"
    if (len(levels) > FEW_VALUES or not shared) and all(map(_is_text, sides, found)):
        kind = "text"
    return Column(name, kind, (first, second), levels, shared=shared)


def _spells_gaps(series: pl.Series, other: pl.Series) -> bool:
    """Say whether the text "NA" in `series` means a missing value.

    NA can be a category, but not where it stands for the gaps that the other table has.
    """
    if series.dtype != pl.String or other.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    ours, theirs = merging.highest(np.array([series.has_nulls(), other.has_nulls()]))
    return bool(theirs and not ours and not merging.anywhere("NA" in other.cast(pl.String)))


def _is_text(column: Categories, levels: Levels) -> bool:
    """Say whether one table's cells are nearly unique, many different sentences, or all missing."""
    used, rows = levels.estimate_count(), merging.total(np.count_nonzero(column.compact >= 0))
    if 2 * used > rows or not rows:
        return True
    spaces = levels.values.str.count_matches(" ", literal=True).to_numpy()
    return used > 5 * FEW_VALUES and bool(np.median(spaces) + 1 >= _PROSE_WORDS)


def _overlap(column: Column) -> bool:
    """Say whether most rows have a value that the other table has too.

    They do where one table has 1 and 2, and the other also has 3+.
    """
    if not column.shared:
        return False
    counts = count_levels(column.values, len(column.levels if column.levels is not None else ()))
    return bool((2 * counts[:, counts.all(axis=0)].sum(axis=1) > counts.sum(axis=1)).all())


def count_levels(codes: Sequence[Ints], levels: int) -> Ints:
    """Return each whole table's count of every code from 0. A code of -1 is not counted."""
    own = [np.bincount(each + 1, minlength=levels + 1)[1:] for each in codes]
    return merging.total(np.array(own))
