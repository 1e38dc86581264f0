"""Reads a table in pieces, and presents a piece as an ordinary `Table`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from gatekeeper.api import Ints
from gatekeeper.common import merging
from gatekeeper.common.resources import get_resources
from gatekeeper.tables.saved import slice_rows
from gatekeeper.tables.table import Table, reading

_SAMPLE_ROWS = 1000
_NARROWED = " narrowed"
"""Ends the name of a column of 64-bit integers that is held in fewer bytes, to spill less."""


class NotCarried(merging.Pending):
    """The work needs a column or a table that is not in the partitions."""


@dataclass(frozen=True)
class Outline:
    """All that a worker needs to know about a table, and which of its columns are in the pieces."""

    slot: int
    """Its number among the tables of a split. Its columns in a piece have that as a prefix."""
    name: str
    headers: tuple[str, ...]
    height: int
    separator: str | None
    carried: tuple[int, ...]
    summarized: tuple[int, ...] = ()
    """Further columns, of which the pieces hold only one hash for each row."""
    line_of: Callable[[int], int] | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, slot: int, table: Table, names: Iterable[str], more: Sequence[str]) -> "Outline":
        """Outline a table whose pieces hold the columns `names`, and a hash of those in `more`.

        A field of a record brings the whole record.
        """
        heads = {".".join(n.split(".")[:cut]) for n in names for cut in range(1, n.count(".") + 2)}
        wanted = {table.header_of(head) for head in heads}
        carried = tuple(at for at, header in enumerate(table.headers) if header in wanted)
        headers = tuple(table.headers)
        summarized = tuple(headers.index(name) for name in more if headers.count(name) == 1)
        facts = table.name, headers, table.height, table.separator
        return cls(slot, *facts, carried, summarized, table.line_of)

    @property
    def row(self) -> str:
        """The column of a piece that holds each row's position in the whole table."""
        return f"{self.slot} row"

    @property
    def summary(self) -> str:
        """The column of a piece that holds the hash of the `summarized` columns."""
        return f"{self.slot} summary"

    def has(self, name: str) -> bool:
        headers = list(dict.fromkeys(self.headers))
        return Table(self.name, headers, 1, lambda _: []).header_of(name) is not None


class Piece(Table):
    """Some rows of a table. Messages name each by its place in the whole."""

    def __init__(self, outline: Outline, frame: pl.DataFrame) -> None:
        def fetch(indexes: Sequence[int]) -> list[pl.Series]:
            if not set(indexes) <= set(outline.carried):
                raise NotCarried
            return [_widen(frame, f"{outline.slot} {at}") for at in indexes]

        # A repeated header is only an error if it is used, and then it was refused already.
        seen: dict[str, int] = {}
        headers = [
            h if seen.setdefault(h, at) == at else "" for at, h in enumerate(outline.headers)
        ]
        super().__init__(outline.name, headers, frame.height, fetch, separator=outline.separator)
        self.outline = outline
        self.rows = frame[outline.row]
        """Each row's position in the whole table."""
        self.summaries = [frame[outline.summary]] if outline.summarized else []
        if line_of := outline.line_of:
            self.line_of = lambda row: line_of(frame[outline.row][row])

    def place(self, row: int) -> str:
        return super().place(row) if self.line_of else f"row {self.rows[row] + 1}"


def count_all_rows(table: Table) -> int:
    """Return the height of a table or, if it is a piece, of the whole."""
    return table.outline.height if isinstance(table, Piece) else table.height


def list_row_numbers(table: Table) -> Ints:
    """Return each row's position in the whole table."""
    rows = table.rows.to_numpy() if isinstance(table, Piece) else np.arange(table.height)
    return rows.astype(np.uint64)


def list_loaders(table: Table, outline: Outline, rows: int) -> list[Callable[[], pl.DataFrame]]:
    """Return a function for each run of `rows` rows, which reads them wherever it is called."""
    scan, chosen = _choose_columns(table, outline)
    remote, loaders = bool(get_resources().scheduler) and table.is_shared, []
    for start in range(0, table.height, rows):
        stop = min(start + rows, table.height)
        if table.saved:
            run = slice_rows(table.saved, start, stop, remote=remote)
        else:
            run = partial(scan.slice, start, stop - start)
        loaders.append(partial(_load, run, chosen, outline, start, stop - start))
    return list(loaders)


def estimate_width(table: Table, outline: Outline) -> float:
    """Return about how many bytes a row's carried columns take, with any text that is hashed."""
    wanted = tuple(dict.fromkeys([*outline.carried, *outline.summarized]))
    scan, chosen = _choose_columns(table, replace(outline, carried=wanted, summarized=()))
    kinds = scan.select(chosen).collect_schema().dtypes()
    others = [each for each, kind in zip(chosen, kinds, strict=True) if not kind.is_numeric()]
    fixed = 8.0 * (len(outline.carried) + bool(outline.summarized))
    if not others:
        return fixed
    with reading(table.name):
        sample = scan.select(others).head(_SAMPLE_ROWS).collect()
    # Text counts twice, since cleaning it takes more copies than numbers do.
    return 2 * (fixed + sample.estimated_size() / sample.height)


def _choose_columns(table: Table, outline: Outline) -> tuple[pl.LazyFrame, list[pl.Expr]]:
    """Return a table's rows as a query, and what to select from it for the pieces."""
    wanted = list(dict.fromkeys([*outline.carried, *outline.summarized]))
    if table.scan is None:
        columns = table.columns([table.headers[at] for at in wanted], stored=True)
        scan = pl.LazyFrame({str(at): each for at, each in enumerate(columns)})
        places = {index: at for at, index in enumerate(wanted)}
    else:
        scan, stored = table.scan, [name.strip() for name in table.scan.collect_schema()]
        places = {index: stored.index(table.headers[index]) for index in wanted}
    chosen = [pl.nth(places[at]).alias(f"{outline.slot} {at}") for at in outline.carried]
    if outline.summarized:
        fields = pl.struct(pl.nth([places[at] for at in outline.summarized]))
        chosen.append(fields.hash().alias(outline.summary))
    return scan, chosen


def _load(
    run: Callable[[], pl.LazyFrame], chosen: list[pl.Expr], outline: Outline, start: int, rows: int
) -> pl.DataFrame:
    kind = pl.UInt32 if outline.height < 2**32 else pl.UInt64
    numbers = pl.int_range(start, start + rows, dtype=kind, eager=True).alias(outline.row)
    if not (outline.carried or outline.summarized):
        return numbers.to_frame()
    with reading(outline.name):
        frame = run().select(chosen).collect()
        if frame.height != rows:
            raise ValueError("it changed while it was read")
    return pl.DataFrame([*map(_narrow, frame.get_columns()), numbers])


def _narrow(column: pl.Series) -> pl.Series:
    if column.dtype != pl.Int64:
        return column
    name = column.name + _NARROWED
    if column.has_nulls():
        return column.alias(name)
    values = column.to_numpy()  # NumPy converts several times as fast
    kind = np.min_scalar_type(min(int(values.min()), -1 - int(values.max()), -1))
    return pl.Series(name, values.astype(kind))


def _widen(frame: pl.DataFrame, name: str) -> pl.Series:
    narrowed: pl.Series | None = frame.get_column(name + _NARROWED, default=None)
    if narrowed is None:
        return frame[name]
    if narrowed.has_nulls():
        return narrowed.cast(pl.Int64)
    return pl.Series(name, narrowed.to_numpy().astype(np.int64))
