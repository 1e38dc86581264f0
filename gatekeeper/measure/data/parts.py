"""Runs work on the rows of two tables, which are one part if they fit in memory."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import polars as pl

from gatekeeper.api import Bools, Ints
from gatekeeper.common.threads import map_in_threads
from gatekeeper.tables.table import Table

T = TypeVar("T")
Kept = dict[str, pl.Series]
"""Columns with a value for each row of a part: the first table's rows, and then the second's."""
Changes = Mapping[str, pl.Series | None]
"""Columns to keep. None drops a column and its counts."""
Work = Callable[["Part"], T]
Store = Callable[[Kept, Any], None]

COUNTS = "in first", "in second"
EARLIEST = "earliest"
_AT_ONCE = 8


@dataclass
class Part:
    """A run of rows from each of two tables. Either run may be empty."""

    tables: Sequence[Table]
    heights: tuple[int, int]
    """Those of the whole tables."""
    starts: tuple[int, int] = (0, 0)
    kept: Kept = field(default_factory=dict)
    fetched: tuple[Kept, Kept] = field(default_factory=lambda: ({}, {}))
    remembered: dict[object, Any] = field(default_factory=dict)
    """Whatever work leaves here lasts for whole tables, and is otherwise made again."""

    def read_cells(self, name: str) -> list[pl.Series]:
        """Return a column, or a field of one, as each table holds it."""
        sides = zip(self.tables, self.fetched, strict=True)
        return [held[name] if name in held else table.stored(name) for table, held in sides]

    def split(self, values: Ints) -> tuple[Ints, Ints]:
        """Divide an array with a value for each row into the first table's and the second's."""
        return values[: self.tables[0].height], values[self.tables[0].height :]

    def list_positions(self) -> Ints:
        """Return where each row is in the two whole tables, put end to end."""
        starts = self.starts[0], self.heights[0] + self.starts[1]
        runs = zip(starts, self.tables, strict=True)
        kind = np.int32 if sum(self.heights) < 2**31 else np.int64
        return np.concatenate([np.arange(at, at + table.height, dtype=kind) for at, table in runs])

    def get_counts(self, key: str) -> tuple[Ints, Ints]:
        """Return, after `Parts.count`, how many rows of each whole table share each row's key."""
        first, second = (self.kept[f"{key} {each}"].to_numpy() for each in COUNTS)
        return first, second

    def get_earliest(self, key: str) -> Ints:
        """Return, after `Parts.count`, the position of the first row that shares each row's key."""
        return self.kept[f"{key} {EARLIEST}"].to_numpy()

    def mark_earliest(self, key: str) -> Bools:
        """Mark, after `Parts.count`, one row of both whole tables for each distinct key."""
        marks: Bools = self.get_earliest(key) == self.list_positions()
        return marks

    def list_keys(self, key: str) -> pl.DataFrame:
        """Return each row's key, with the counts and the position of that row alone."""
        positions = self.list_positions()
        first, kind = positions < self.heights[0], positions.dtype
        counts = dict(zip(COUNTS, (first.astype(kind), (~first).astype(kind)), strict=True))
        return pl.DataFrame({"key": self.kept[key], **counts, EARLIEST: positions})

    def keep_counts(self, key: str, counted: pl.DataFrame) -> None:
        self.kept |= {f"{key} {name}": counted[name] for name in (*COUNTS, EARLIEST)}


class Parts:
    """Two tables that fit in memory. Work must reduce rows through `merging` all the same."""

    whole = True

    def __init__(self, tables: Sequence[Table]) -> None:
        self.heights = tables[0].height, tables[1].height
        self.heads = tables
        """The tables, or their first rows, to look up columns in."""
        self._part = Part(tables, self.heights)

    def list_leaves(self, side: int, names: Sequence[str]) -> list[str]:
        """Return a table's columns `names`, with records replaced by their fields' dotted paths."""
        found, waiting = {}, self.heads[side].columns(names, stored=True)[::-1]
        while waiting:
            series = waiting.pop()
            if isinstance(series.dtype, pl.Struct):
                fields = series.struct.unnest().get_columns()[::-1]
                waiting += [each.alias(f"{series.name}.{each.name}") for each in fields]
            else:
                found[series.name] = series
        self._part.fetched[side].update(found)
        return list(found)

    def read_head(self, name: str) -> list[pl.Series]:
        """Return a column of `heads`."""
        return self._part.read_cells(name)

    def run(self, work: Work[T]) -> T:
        """Return what `work` gives for all rows."""
        return self.run_each([work])[0]

    def run_each(self, works: Sequence[Work[T]], *, safe: bool = True) -> list[T]:
        """Do as `run` does for each work. Pass `safe=False` if they are not thread-safe."""
        return map_in_threads(lambda work: work(self._part), works, sum(self.heights), safe=safe)

    def keep(self, work: Work[tuple[T, Changes]]) -> T:
        """Do as `run` does for work that also returns changes to `Part.kept`."""
        return self.keep_each([work], _change)[0]

    def keep_each(self, works: Sequence[Work[tuple[T, Any]]], store: Store) -> list[T]:
        """Do as `keep` does for each work, with `store(kept, made)` to keep what each one made."""
        answers = []
        for start in range(0, len(works), _AT_ONCE):
            for answer, made in self.run_each(works[start : start + _AT_ONCE]):
                store(self._part.kept, made)
                answers.append(answer)
        return answers

    def count(self, key: str) -> None:
        """Count the rows that share each value of the kept column `key`. See `Part.get_counts`."""
        self._part.keep_counts(key, add_up(self._part.list_keys(key)))


def _change(kept: Kept, changes: Changes) -> None:
    for key, column in changes.items():
        for name in (key, *(f"{key} {each}" for each in (*COUNTS, EARLIEST))):
            kept.pop(name, None)
        if column is not None:
            kept[key] = column


def add_up(keys: pl.DataFrame) -> pl.DataFrame:
    """Replace each row's counts and position with those of all the rows that have its key."""
    hashes = keys["key"].hash()
    ordered = np.sort(hashes.to_numpy())
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):  # as is usual for ids and rows, and a sort shows it sooner
        return keys
    rows = hashes.is_in(pl.Series(repeated).unique().implode()).arg_true()
    totals = keys[rows].select(pl.col(COUNTS).sum().over("key"), pl.col(EARLIEST).min().over("key"))
    return keys.with_columns(keys[each.name].clone().scatter(rows, each) for each in totals)
