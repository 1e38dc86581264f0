"""Finds the separator, the header and the likely types of CSV or TSV in its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Lock

import polars as pl

from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.tables.numbers import NUMERIC, PLAIN_INTEGER

_SEPARATORS = ",\t;|"
SAMPLE_LINES = 40
_LONG_DECIMAL = re.compile(r"-?\d+\.\d{5,}([eE][-+]?\d+)?")
_SPACES = "the separator seems to be a space. Save the table with commas or tabs between fields."
_NO_HEADER = "the header seems to be missing: the first line looks like data. Add the column names."

_CSV_LIMIT = Lock()


@dataclass(frozen=True)
class Layout:
    """What the first lines of a file say about all of it."""

    name: str
    separator: str
    names: list[str]
    header_lines: int
    header_bytes: int
    header_doubt: str | None
    types: Sequence[type[pl.DataType]] | None
    """A guess at each column's type, or None if polars cannot parse the rows as they are."""


def find_layout(lines: list[bytes], name: str, verbatim: bool) -> Layout:
    sample = [line.decode("utf-8-sig") for line in lines]
    separator, names, end = _header(sample, name)
    doubt = _header_doubt(names, [row for _, row in _rows(sample[end:], separator)])
    types = None
    if not any(f'{separator} "' in line for line in sample):
        types = [] if verbatim else _types(sample[end:], separator)
    return Layout(name, separator, names, end, sum(map(len, lines[:end])), doubt, types)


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


def _header(sample: list[str], name: str) -> tuple[str, list[str], int]:
    """Return the separator, the column names, and the line on which the header ends."""
    splits = {separator: _rows(sample, separator) for separator in _SEPARATORS}
    separator = max(splits, key=lambda each: _regularity(splits[each]))
    if _regularity(splits[separator])[0] == 0:
        separator = ","
    rows = [(line, row) for line, row in splits[separator] if count_filled(row)]
    if not rows:
        raise GatekeeperError(Fault("the file is empty.", name, code="empty_table"))
    if len(rows[0][1]) == 1 and re.fullmatch(r'"[^"]*"( +"[^"]*")+\s*', sample[rows[0][0] - 1]):
        raise GatekeeperError(Fault(_SPACES, name, code="invalid_header"))  # R's write.table
    below = sample[rows[0][0] :]
    if len(rows[0][1]) == 1 and all(NUMERIC.fullmatch(line) or line.isspace() for line in below):
        return ";" if "," in "".join(below) else ",", rows[0][1], rows[0][0]  # a single column
    # Titles and notes fill fewer cells than the header, which may leave an index column unnamed.
    full = Counter(count_filled(row) for _, row in rows[-SAMPLE_LINES // 2 :]).most_common(1)[0][0]
    at = next(
        i for i, (_, row) in enumerate(rows) if count_filled(row) + (not row[0].strip()) >= full
    )
    while at + 1 < len(rows) and _is_note(rows[at][1], rows[at + 1][1]):
        at += 1
    if (
        at
        and any(NUMERIC.fullmatch(cell) for cell in rows[at][1])
        and count_filled(rows[at - 1][1]) > 1
    ):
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
        count_filled(row) == 1 < count_filled(following) and bool(row[0])
    )


def _rows(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """Split lines into rows as far as that is possible, each with the line on which it ends."""
    reader, rows = csv.reader(lines, delimiter=separator, skipinitialspace=True), []
    with long_cells(), suppress(csv.Error):
        for row in reader:
            rows.append((reader.line_num, row))
    return rows


@contextmanager
def long_cells() -> Iterator[None]:
    """Lift the `csv` module's limit on a cell's length, which is shared by the whole process."""
    with _CSV_LIMIT:
        before = csv.field_size_limit(2**30)
        try:
            yield
        finally:
            csv.field_size_limit(before)


def count_filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _regularity(rows: list[tuple[int, list[str]]]) -> tuple[int, int]:
    """Return how many rows share one width above 1, and that width."""
    widths = Counter(len(row) for _, row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))
