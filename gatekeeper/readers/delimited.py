"""CSV and TSV as people save them. Cells are read as text, so nothing is guessed from them."""

import codecs
import csv
import io
import mmap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import polars as pl

from gatekeeper.api import Reader
from gatekeeper.api.reader import Batch, Cut
from gatekeeper.common import memory
from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.readers.layout import SAMPLE_LINES, Layout, count_filled, find_layout, long_cells
from gatekeeper.readers.lines import cut_rows, read_line
from gatekeeper.tables.table import Table

DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_START_BYTES = 65536
_CELL_BYTES = 12
# Each column is converted batch by batch in Python, which does not pay for more than this.
_MOST_CONVERTED = 200
_STRAY = "a quote is not closed, or stands inside a value. Quote the value, and double its quotes."
_BACKSLASH = (
    'a quote is escaped with a backslash (\\"), but CSV doubles it (""). In Spark, write with '
    """.option("escape", '"'); in R, with qmethod = "double". Or save the table as Parquet."""
)


def read_delimited(path: Path, data: bytes | None, verbatim: bool) -> Table:
    """CSV or TSV, with commas, tabs, semicolons or bars between the fields."""
    source, name = path if data is None else data.removeprefix(codecs.BOM_UTF8), str(path)
    with _opened(source) as file:
        start = file.read(_START_BYTES)
        file.seek(0)
        if b"\r" in start and b"\n" not in start:
            memory.require(3 * path.stat().st_size, "reading it", name)
            mended = file.read().replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            return read_delimited(path, mended, verbatim)
        lines = list(islice(file, SAMPLE_LINES))
        size = file.seek(0, io.SEEK_END)
    layout = find_layout(lines, name, verbatim)
    rows = size * len(lines) / sum(map(len, lines))
    memory.require(size + rows * len(layout.names) * _CELL_BYTES, "reading it", name)
    return Table.of_batch(name, _parse(layout, 0, source, None))


def cut_delimited(file: BinaryIO, name: str, size: int, verbatim: bool) -> Iterator[Cut]:
    """Cut CSV or TSV at the ends of rows, unless its lines end in carriage returns alone."""
    start = file.readline(_START_BYTES)
    if not start.endswith(b"\n"):
        if b"\r" in start:
            return
        start += read_line(file, name)
    lines = [start, *filter(None, (read_line(file, name) for _ in range(SAMPLE_LINES - 1)))]
    layout, before = find_layout(lines, name, verbatim), 0
    for data in cut_rows(file, name, size, layout.separator, b"".join(lines), layout.header_bytes):
        yield data, partial(_parse, layout, before)
        before += data.count(b"\n")


def _parse(layout: Layout, before: int, source: bytes | Path, schema: pl.Schema | None) -> Batch:
    """Parse a whole file, or the rows that come after its first `before` lines."""
    separator, names, types = layout.separator, layout.names, layout.types
    lines, start = (0, 0) if before else (layout.header_lines, layout.header_bytes)
    before, cells = before or lines, None
    if types is not None:
        if schema:
            types = [pl.Int64 if each.is_integer() else type(each) for each in schema.dtypes()]
        # polars refuses ragged rows and odd quotes. They are mended, or reported, below.
        with suppress(pl.exceptions.PolarsError):
            if lines or isinstance(source, Path):
                cells = _cells(source, separator, lines, types)
            else:  # polars takes the width from the first row, which here may be blank or short
                first = f"{separator.join('0' * len(names))}\n".encode()
                cells = _cells(first + source, separator, 0, types)[1:]
    if cells is None or cells.width != len(names) or _may_hide_rows(source, cells):
        with _opened(source) as file:
            memory.require(6 * file.seek(0, io.SEEK_END), "mending its rows", layout.name)
            file.seek(start)
            body = file.read()
        with long_cells():
            regular = _regular(body, separator, len(names), layout.name, before)
        cells = _cells(regular, separator, 0, [])
    kept, texts = _data_rows(cells, names), [each for each in cells if each.dtype == pl.String]

    def line_of(row: int) -> int:
        row = row if kept is None else kept[row]
        breaks = sum(int(text.head(row).str.count_matches("\n").sum()) for text in texts)
        return before + 1 + row + breaks

    cells = cells if kept is None else cells[kept]
    cells = cells.cast(schema) if schema and cells.height else cells
    return Batch(cells, names, line_of, separator, layout.header_doubt)


def _may_hide_rows(source: bytes | Path, cells: pl.DataFrame) -> bool:
    """Say whether a backslash before a quote may have made polars lose rows.

    polars reads on past a value that ends in an escaped quote, and takes rows for its text.
    """
    if isinstance(source, bytes):
        escaped = b'\\"' in source
    else:
        with (
            source.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            # One byte is found many times as fast as two.
            escaped = data.find(b"\\") >= 0 and data.find(b'\\"') >= 0
    texts = (each for each in cells if each.dtype == pl.String)
    return escaped and any(text.str.contains("\n", literal=True).any() for text in texts)


def _opened(source: bytes | Path) -> BinaryIO:
    return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")


def _cells(
    source: bytes | Path, separator: str, skip: int, types: Sequence[type[pl.DataType]]
) -> pl.DataFrame:
    """Parse the file once. A column gets its type from `types` if that loses nothing.

    Cells are converted batch by batch, so the text of a column of numbers is never held whole.
    """
    # All columns are parsed: with a selection, polars lets a stray quote swallow rows silently.
    scan = pl.scan_csv(
        source,
        glob=False,
        has_header=False,
        separator=separator,
        skip_lines=skip,
        infer_schema=False,
        raise_if_empty=False,
    )
    names = scan.collect_schema().names()
    wanted = {name: each for name, each in zip(names, types, strict=False) if each != pl.String}
    if not 0 < len(wanted) <= _MOST_CONVERTED:
        return scan.collect()
    casts = (
        pl.col(name).cast(each, strict=False).alias(f"{name} cast") for name, each in wanted.items()
    )
    batches = [
        pl.DataFrame(
            _convert(batch[n], batch[f"{n} cast"]) if n in wanted else batch[n] for n in names
        )
        for batch in scan.with_columns(casts).collect_batches()
    ]
    # Where one batch of a column stayed text, this turns the others back into text.
    cells = pl.concat(batches, how="vertical_relaxed") if batches else scan.clear().collect()
    # Whole numbers then have their spelling again, but 2.500000 would have become 2.5.
    if any(each == pl.Float64 != cells[name].dtype for name, each in wanted.items()):
        plain = [pl.Int64 if each.is_integer() else type(each) for each in cells.dtypes]
        return _cells(source, separator, skip, plain)
    return cells


def _convert(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Return `numbers` if every cell is one (plainly spelt, for integers), or else `text`."""
    if numbers.null_count() > text.null_count():
        return text
    if numbers.dtype.is_integer():
        # Any other spelling, such as 007, +7 or -7, is longer than its digits.
        powers = range(1, len(str(numbers.max() or 0)))
        digits = numbers.count() + sum((numbers >= 10**power).sum() for power in powers)
        if digits != text.str.len_bytes().cast(pl.Int64).sum():
            return text
        numbers = numbers.shrink_dtype()
    return numbers.alias(text.name)


def _data_rows(cells: pl.DataFrame, names: list[str]) -> pl.Series | None:
    """Return the rows to keep, if some are blank or repeat the header, as in joined files."""
    if not cells.height:
        return None
    last = cells.to_series(-1)
    odd = last.dtype == pl.String and ((last < "!") | (last == names[-1])).any()
    if not (odd or last.has_nulls()):
        return None
    trimmed = [
        pl.nth(i).cast(pl.String).fill_null("").str.strip_chars() for i in range(cells.width)
    ]
    blank = pl.all_horizontal(cell == "" for cell in trimmed)
    header = pl.all_horizontal(c == name.strip() for c, name in zip(trimmed, names, strict=True))
    kept = cells.select(~(blank | header)).to_series().arg_true()
    if cells.width == 1 and len(kept):
        # With one column, a blank line between values is a missing value.
        return pl.int_range(kept[-1] + 1, eager=True)
    return kept


def _regular(body: bytes, separator: str, width: int, name: str, header_end: int) -> bytes:
    """Return the same rows in the strict form that polars reads: regular quotes, and one width."""
    text, out = io.StringIO(body.decode("utf-8"), newline=""), io.StringIO()
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    writer = csv.writer(out, delimiter=separator, lineterminator="\n")
    line = header_end + 1

    def refusal(cause: str) -> GatekeeperError:
        if b'\\"' in b"".join(body.splitlines()[line - header_end - 1 : reader.line_num]):
            return GatekeeperError(Fault(_BACKSLASH, name, line, "backslash_quoting"))
        return GatekeeperError(Fault(cause, name, line))

    try:
        for row in reader:
            if count_filled(row[width:]):
                cause = (
                    f"this row has {len(row)} fields, but the header has {width}. Put quotes "
                    f"around any value that holds {separator!r}, such as a decimal comma."
                )
                raise refusal(cause)
            writer.writerow((row + [""] * width)[:width])
            line = header_end + reader.line_num + 1
    except csv.Error as error:
        raise refusal(_STRAY) from error
    return out.getvalue().encode()


READER = Reader("csv", read_delimited, suffixes=DELIMITED, maps=True, cuts=cut_delimited)
