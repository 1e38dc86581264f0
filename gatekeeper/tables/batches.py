"""Reads a file that is too large for memory, by converting it batch by batch in a temporary folder.

Each batch is parsed by its reader's ordinary code. Where batches disagree on a column's type, they
are parsed again with the type that holds them all, so the cells are those of the file read whole.
"""

import tempfile
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from pathlib import Path

import polars as pl

from gatekeeper.api import Reader
from gatekeeper.api.reader import Batch
from gatekeeper.common import limits, progress
from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.resources import get_resources
from gatekeeper.tables.packed import expect_unpacked_within, is_packed, open_unpacked
from gatekeeper.tables.parts import as_frame, name_apart
from gatekeeper.tables.saved import SavedRows, save_rows
from gatekeeper.tables.scans import stack_table
from gatekeeper.tables.table import Table, reading

ReadRange = Callable[[int, int], bytes]
"""Returns the stored bytes of a file from a start to a stop, on whichever machine calls it."""
_LEAST_BYTES, _MOST_BYTES = 2**10, 8 * 2**20
_MOST_SHARED_PACKED = 64 * 2**20
"""A compressed file is unpacked from its start for each batch, so workers read no larger one."""


@dataclass(frozen=True)
class _Span:
    """Where a batch is in its file, and how to parse it."""

    path: Path
    start: int
    stop: int
    checksum: int
    parse: Callable[[bytes, pl.Schema | None], Batch]
    stored_size: int
    read_range: ReadRange | None
    types: pl.Schema | None = None

    def reparse(self) -> Batch:
        if self.read_range and not is_packed(self.path):
            data = self.read_range(self.start, self.stop)
        else:
            stored = self.read_range and self.read_range(0, self.stored_size)
            with open_unpacked(self.path, stored) as file:
                file.seek(self.start)
                data = file.read(self.stop - self.start)
        if zlib.crc32(data) != self.checksum:
            raise ValueError("it changed while it was read")
        return self.parse(data, self.types)

    def scan(self) -> pl.LazyFrame:
        cells: pl.DataFrame = self.reparse().cells
        return cells.lazy()


@dataclass(frozen=True)
class _Converted:
    span: _Span
    rows: SavedRows
    schema: pl.Schema
    lines: int | _Span | None
    """The line of the first row if each row takes one line, or else the batch to count them in."""


def read_in_batches(
    reader: Reader, path: Path, folder: Path, verbatim: bool, read_range: ReadRange | None
) -> Table | None:
    """Return the table in a file, kept in `folder`, or None if its reader cannot cut it.

    `read_range` reads the original, if `path` is a downloaded copy.
    """
    own, is_cut = Path(tempfile.mkdtemp(dir=folder)), False
    converted: dict[int, _Converted] = {}
    sample = Batch(None)

    def convert(span: _Span, data: bytes) -> None:
        nonlocal sample
        batch = span.parse(data, span.types)
        if height := batch.cells.height:
            lines: int | _Span | None = None
            if batch.line_of:
                first = batch.line_of(0)
                lines = first if batch.line_of(height - 1) == first + height - 1 else span
            rows = save_rows(batch.cells, own / f"{span.start}.arrow")
            converted[span.start] = _Converted(span, rows, batch.cells.schema, lines)
            sample = replace(batch, cells=None, line_of=None)

    for span, data in _cut(reader, path, verbatim, read_range):
        is_cut = True
        convert(span, data)
    if not is_cut:
        return None
    if not converted:
        raise GatekeeperError(Fault("the table has no rows.", str(path), code="empty_table"))
    schema = _find_common_types([each.schema for each in converted.values()], path)
    if odd := {start for start, each in converted.items() if each.schema != schema}:
        for span, data in _cut(reader, path, verbatim, read_range):
            if span.start in odd:
                convert(replace(span, types=schema), data)
            if span.start == max(odd):
                break
    rename = partial(_rename, name_apart(sample.headers or schema.names()))
    batches = [
        replace(each.rows, reread=each.span.scan if _is_shared(each.span) else None).change(rename)
        for each in converted.values()
    ]
    lines = [each.lines for each in converted.values() if each.lines is not None]
    starts = [0, *accumulate(each.height for each in batches)]
    return stack_table(
        str(path),
        batches,
        line_of=partial(_find_line, str(path), starts, lines) if lines else None,
        separator=sample.separator,
        header_doubt=sample.header_doubt,
    )


def save_table(table: Table, folder: Path, *, is_downloaded: bool) -> Table:
    """Return a part that could not be cut as one batch, so that its rows are not held."""
    if table.scan is None:
        rows = save_rows(as_frame(table), Path(tempfile.mkdtemp(dir=folder)) / "0.arrow")
    else:
        rows = SavedRows(table.height, table.scan.lazy, None if is_downloaded else table.scan.lazy)
        rows = rows.change(partial(_rename, name_apart(table.scan.collect_schema())))
    known = {"separator": table.separator, "header_doubt": table.header_doubt}
    return stack_table(table.name, [rows], **known)


def _cut(
    reader: Reader, path: Path, verbatim: bool, read_range: ReadRange | None
) -> Iterator[tuple[_Span, bytes]]:
    start, stored, budget = 0, path.stat().st_size, get_resources().memory
    size = int(min(max(_LEAST_BYTES, (budget or 2**40) / 128, stored / 16), _MOST_BYTES))
    limit = max(limits.UNPACKED_BYTES, limits.UNPACKED_RATIO * stored)
    with open_unpacked(path) as file:
        for data, parse in reader.cuts(file, str(path), size, verbatim) if reader.cuts else ():
            stop = start + len(data)
            expect_unpacked_within(stop, limit, path)
            progress.step(f"Reading {path.name}: {stop / 2**20:,.0f} MiB")
            span = _Span(path.absolute(), start, stop, zlib.crc32(data), parse, stored, read_range)
            yield span, data
            start = stop


def _is_shared(span: _Span) -> bool:
    return not is_packed(span.path) or span.stored_size <= _MOST_SHARED_PACKED


def _find_common_types(schemas: Sequence[pl.Schema], path: Path) -> pl.Schema:
    try:
        empty = (pl.LazyFrame(schema=each) for each in schemas)
        return pl.concat(empty, how="diagonal_relaxed").collect_schema()
    except pl.exceptions.PolarsError as error:
        said = str(error).partition("\n")[0]
        cause = f"a key changes its type from line to line ({said}). Write it one way throughout."
        raise GatekeeperError(Fault(cause, str(path), code="invalid_table")) from error


def _rename(names: Sequence[str], rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.select(pl.nth(at).alias(name) for at, name in enumerate(names))


def _find_line(name: str, starts: Sequence[int], lines: Sequence[int | _Span], row: int) -> int:
    at = bisect_right(starts, row) - 1
    found = lines[at]
    if isinstance(found, int):
        return found + row - starts[at]
    with reading(name):
        line_of = found.reparse().line_of
    assert line_of is not None
    return line_of(row - starts[at])
