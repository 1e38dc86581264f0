"""CSV and TSV as people save them. Cells are read as text, so nothing is guessed from them."""

import codecs
import csv
import io
import mmap
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import BinaryIO

import polars as pl

from gatekeeper.api import Reader
from gatekeeper.common import memory
from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.tables.numbers import NUMERIC, PLAIN_INTEGER
from gatekeeper.tables.table import Table

DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_SEPARATORS = ",\t;|"
_SAMPLE_LINES = 40
_CELL_BYTES = 12
# Each column is converted batch by batch in Python, which does not pay for more than this.
_MOST_CONVERTED = 200
_LONG_DECIMAL = re.compile(r"-?\d+\.\d{5,}([eE][-+]?\d+)?")
_STRAY = "a quote is not closed, or stands inside a value. Quote the value, and double its quotes."
_BACKSLASH = (
    'a quote is escaped with a backslash (\\"), but CSV doubles it (""). In Spark, write with '
    """.option("escape", '"'); in R, with qmethod = "double". Or save the table as Parquet."""
)
_SPACES = "the separator seems to be a space. Save the table with commas or tabs between fields."
_NO_HEADER = "the header seems to be missing: the first line looks like data. Add the column names."

_CSV_LIMIT = Lock()


def read_delimited(path: Path, data: bytes | None, verbatim: bool) -> Table:
    """CSV or TSV, with commas, tabs, semicolons or bars between the fields."""
    source = path if data is None else data.removeprefix(codecs.BOM_UTF8)
    return _read(source, str(path), verbatim=verbatim)


def _read(source: bytes | Path, name: str, *, verbatim: bool) -> Table:
    with _opened(source) as file:
        start = file.read(65536)
        file.seek(0)
        if b"\r" in start and b"\n" not in start:
            mended = file.read().replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            return _read(mended, name, verbatim=verbatim)
        lines = list(islice(file, _SAMPLE_LINES))
        size = file.seek(0, io.SEEK_END)
    sample = [line.decode("utf-8-sig") for line in lines]
    separator, names, header_end = _header(sample, name)
    rows = size * len(lines) / sum(map(len, lines))
    memory.require(size + rows * len(names) * _CELL_BYTES, "reading it", name)
    cells = None
    if not any(f'{separator} "' in line for line in sample):
        types = [] if verbatim else _types(sample[header_end:], separator)
        # polars refuses ragged rows and odd quotes. They are mended, or reported, below.
        with suppress(pl.exceptions.PolarsError):
            cells = _cells(source, separator, header_end, types)
    if cells is None or cells.width != len(names) or _may_hide_rows(source, cells):
        memory.require(6 * size, "mending its rows", name)
        with _opened(source) as file:
            file.seek(sum(map(len, lines[:header_end])))
            body = file.read()
        with _long_cells():
            regular = _regular(body, separator, len(names), name, header_end)
        cells = _cells(regular, separator, 0, [])
    kept, texts = _data_rows(cells, names), [each for each in cells if each.dtype == pl.String]

    def line_of(row: int) -> int:
        row = row if kept is None else kept[row]
        breaks = sum(int(text.head(row).str.count_matches("\n").sum()) for text in texts)
        return header_end + 1 + row + breaks

    doubt = _header_doubt(names, [row for _, row in _rows(sample[header_end:], separator)])
    known = {"line_of": line_of, "separator": separator, "header_doubt": doubt}
    return Table.of(name, cells if kept is None else cells[kept], headers=names, **known)


def _header_doubt(names: list[str], rows: list[list[str]]) -> str | None:
    """Return the likely cause, should none of the wanted columns be among `names`.

    It is not an error in itself, since columns may be called `0`, `0.5` or `predicted class`.
    """
    if len(names) == 1 and all(" " in "".join(row).strip() for row in [names, *rows] if row):
        return _SPACES
    is_value = (
        NUMERIC.fullmatch(name) or any(name in row[at : at + 1] for row in rows if row != names)
        for at, name in enumerate(names)
        if name.strip()
    )
    return _NO_HEADER if any(is_value) or names in rows else None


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


def _types(lines: list[str], separator: str) -> list[type[pl.DataType]]:
    """Guess each column's type from the first lines.

    Long decimals are no one's ids or classes, and parsing them at once is twice as fast.
    """

    def kind(cells: Sequence[str]) -> type[pl.DataType]:
        filled = [cell for cell in cells if cell]
        if filled and all(PLAIN_INTEGER.fullmatch(cell) and cell[0] != "-" for cell in filled):
            return pl.Int64
        return pl.Float64 if all(map(_LONG_DECIMAL.fullmatch, cells)) else pl.String

    return [kind(each) for each in zip(*(row for _, row in _rows(lines, separator)), strict=False)]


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
    return pl.concat(batches, how="vertical_relaxed") if batches else scan.clear().collect()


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


def _header(sample: list[str], name: str) -> tuple[str, list[str], int]:
    """Return the separator, the column names, and the line on which the header ends."""
    splits = {separator: _rows(sample, separator) for separator in _SEPARATORS}
    separator = max(splits, key=lambda each: _regularity(splits[each]))
    if _regularity(splits[separator])[0] == 0:
        separator = ","
    rows = [(line, row) for line, row in splits[separator] if _filled(row)]
    if not rows:
        raise GatekeeperError(Fault("the file is empty.", name, code="empty_table"))
    if len(rows[0][1]) == 1 and re.fullmatch(r'"[^"]*"( +"[^"]*")+\s*', sample[rows[0][0] - 1]):
        raise GatekeeperError(Fault(_SPACES, name, code="invalid_header"))  # R's write.table
    below = sample[rows[0][0] :]
    if len(rows[0][1]) == 1 and all(NUMERIC.fullmatch(line) or line.isspace() for line in below):
        return ";" if "," in "".join(below) else ",", rows[0][1], rows[0][0]  # a single column
    # Titles and notes fill fewer cells than the header, which may leave an index column unnamed.
    full = Counter(_filled(row) for _, row in rows[-_SAMPLE_LINES // 2 :]).most_common(1)[0][0]
    at = next(i for i, (_, row) in enumerate(rows) if _filled(row) + (not row[0].strip()) >= full)
    while at + 1 < len(rows) and _is_note(rows[at][1], rows[at + 1][1]):
        at += 1
    if at and any(NUMERIC.fullmatch(cell) for cell in rows[at][1]) and _filled(rows[at - 1][1]) > 1:
        at -= 1
    line, names = rows[at]
    body = rows[at + 1 :]
    if body and all(len(r) == len(names) + 1 and sample[n - 1][0] == '"' for n, r in body):
        names = ["", *names]  # R's write.table leaves the row names out of the header
    return separator, names, line


def _is_note(row: list[str], following: list[str]) -> bool:
    """Say whether a row that is as full as the rows of data stands above the header
    all the same.
    """
    if any(NUMERIC.fullmatch(cell) for cell in following):
        return False
    return row[0].startswith(("# ", "sep=")) or (
        _filled(row) == 1 < _filled(following) and bool(row[0])
    )


def _rows(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """Split lines into rows as far as that is possible, each with the line on which it ends."""
    reader, rows = csv.reader(lines, delimiter=separator, skipinitialspace=True), []
    with _long_cells(), suppress(csv.Error):
        for row in reader:
            rows.append((reader.line_num, row))
    return rows


@contextmanager
def _long_cells() -> Iterator[None]:
    """Lift the `csv` module's limit on a cell's length, which is shared by the whole process."""
    with _CSV_LIMIT:
        before = csv.field_size_limit(2**30)
        try:
            yield
        finally:
            csv.field_size_limit(before)


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _regularity(rows: list[tuple[int, list[str]]]) -> tuple[int, int]:
    """Return how many rows share one width above 1, and that width."""
    widths = Counter(len(row) for _, row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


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
            if _filled(row[width:]):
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


READER = Reader("csv", read_delimited, suffixes=DELIMITED, maps=True)
