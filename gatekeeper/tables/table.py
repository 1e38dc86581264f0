"""A table of any origin: finds its columns, and says where a row is."""

import errno
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import numpy as np
import polars as pl

from gatekeeper.api import Bools, Ints
from gatekeeper.api.reader import Batch
from gatekeeper.common.errors import Fault, GatekeeperError, quote, suggest_name
from gatekeeper.common.formatting import count_noun
from gatekeeper.common.passwords import hide_secrets
from gatekeeper.tables.saved import SavedRows

T = TypeVar("T")
_LARGE = 5_000_000
Fetch = Callable[[Sequence[int]], list[pl.Series]]


class Table:
    """A table from any source, with lookup of columns by name and errors that point at rows.

    Columns are fetched when asked for, so unused ones cost little and cannot be at fault.
    """

    def __init__(
        self,
        name: str,
        headers: Sequence[str],
        height: int,
        fetch: Fetch,
        *,
        line_of: Callable[[int], int] | None = None,
        separator: str | None = None,
        header_doubt: str | None = None,
    ) -> None:
        if height == 0:
            raise GatekeeperError(Fault("the table has no rows.", name, code="empty_table"))
        self.name = name
        self.headers, self._fetch = _without_copies([each.strip() for each in headers], fetch)
        self.height = height
        self.separator = separator
        """Set for CSV and TSV, where every column is text, unless it holds long decimals."""
        self.id_names: Sequence[str] = ()
        """The columns that name a row in messages, once they are known to be unique."""
        self.header_doubt = header_doubt
        """Why the header may be none at all. Errors lead with it until a column is found."""
        self.version: str | None = None
        """The version that was read, if its source keeps versions."""
        self.scan: pl.LazyFrame | None = None
        """The rows as a lazy query, if they can be streamed without being held."""
        self.saved: Sequence[SavedRows] = ()
        """The batches that `scan` stacks, if the table was converted in a temporary folder."""
        self.copy: Path | None = None
        """The downloaded file or folder, if the table was read from one. It lasts as this does."""
        self.stamp: object = None
        """The state of a store's objects before they were read, if they are read in place."""
        self.headers_read: set[str] = set()
        """The columns that have been required or fetched by name."""
        self.line_of = line_of
        """Gives the line on which a row starts, in a text file."""
        self._derived: dict[Any, Any] = {}
        self._exact: dict[str, list[int]] = {}
        self._loose: dict[str, list[int]] = {}
        for index, header in enumerate(self.headers):
            self._exact.setdefault(header, []).append(index)
            self._loose.setdefault(_loosely(header), []).append(index)

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame, **known: Any) -> "Table":
        """Wrap a data frame that is already in memory."""
        headers, columns = known.pop("headers", frame.columns), frame.get_columns()

        def fetch(indexes: Sequence[int]) -> list[pl.Series]:
            for index in indexes:
                # NumPy shares a column that is in one piece, and would hold a copy of any other.
                if columns[index].dtype.is_float():
                    columns[index] = columns[index].rechunk()
            return [columns[index] for index in indexes]

        return cls(name, headers, frame.height, fetch, **known)

    @classmethod
    def of_batch(cls, name: str, batch: Batch) -> "Table":
        """Wrap a file that was parsed as one batch."""
        return cls.of(
            name,
            batch.cells,
            headers=batch.headers or batch.cells.columns,
            line_of=batch.line_of,
            separator=batch.separator,
            header_doubt=batch.header_doubt,
        )

    @property
    def is_shared(self) -> bool:
        """Whether another machine can read the rows in pieces, from where they are stored."""
        if self.saved:
            return all(each.reread for each in self.saved)
        return self.scan is not None and self.copy is None

    def take(self, rows: Ints) -> "Table":
        """Return some of the rows as a table. Its errors name the lines of this one's file."""
        line_of = self.line_of
        return Table(
            self.name,
            self.headers,
            len(rows),
            lambda indexes: [column.gather(rows) for column in self._fetch(indexes)],
            line_of=line_of and (lambda row: line_of(int(rows[row]))),
            separator=self.separator,
        )

    def has(self, name: str) -> bool:
        """Say whether a wanted column exists. If one does, the header is no longer in doubt."""
        found = self._index(name) is not None or self._nested(name, empty=True) is not None
        if found:
            self.header_doubt = None
        return found

    def header_of(self, name: str) -> str | None:
        """Return the header that `name` matches, or None."""
        index = self._index(name)
        return None if index is None else self.headers[index]

    def require(self, name: str, what: str, fix: str = "") -> None:
        """Raise an error unless the column exists. `what` says what it is needed for."""
        if not self.has(name):
            hint = suggest_name(name, filter(None, self.headers), "Its columns are")
            self.refuse(f"there is no column {quote(name)} for {what}. {hint} {fix}".strip())
        if header := self.header_of(name):
            self.headers_read.add(header)

    def column(self, name: str) -> pl.Series:
        """Fetch a column by its header, or by a dotted path into nested data.

        A header's case and spacing are ignored.
        """
        return self.columns([name])[0]

    def stored(self, name: str) -> pl.Series:
        """Fetch a column as `column` does, but keep a CSV file's whole numbers as integers."""
        return self.columns([name], stored=True)[0]

    def columns(self, names: Sequence[str], *, stored: bool = False) -> list[pl.Series]:
        indexes = [self._index(name) for name in names]
        fetched = iter(self._fetch([index for index in indexes if index is not None]))
        found = []
        for name, index in zip(names, indexes, strict=True):
            series = self._nested(name) if index is None else next(fetched)
            if series is None:
                self.refuse(f"there is no column {quote(name)}. {suggest_name(name, self.headers)}")
            if index is not None:
                self.headers_read.add(self.headers[index])
            if self.separator and series.dtype.is_integer() and not stored:
                series = series.cast(pl.String)
            found.append(name_series(series, name))
        return found

    def all_columns(self) -> list[pl.Series]:
        """Return every column as it is stored, in the order of `headers`."""
        return [name_series(each, each.name) for each in self._fetch(range(len(self.headers)))]

    def equals(self, other: "Table") -> bool:
        """Say whether two tables hold the same headers and cells."""
        if (self.height, self.headers) != (other.height, other.headers):
            return False
        places = range(len(self.headers))
        batches = [places[:1], *(places[at : at + 64] for at in places[1::64])]
        return all(all(map(pl.Series.equals, self._fetch(b), other._fetch(b))) for b in batches)

    def derived(self, key: Any, make: Callable[[], T]) -> T:
        """Return `make()`, cached on this table under `key`."""
        if key not in self._derived:
            self._derived[key] = make()
        made: T = self._derived[key]
        return made

    def release(self, key: Any) -> None:
        """Drop a cached value, if the table is so large that memory matters more than time."""
        if self.height > _LARGE:
            self._derived.pop(key, None)

    def place(self, row: int) -> str:
        """Say where a row is, as "line 12" in a text file and otherwise as "row 11"."""
        return f"line {self.line_of(row)}" if self.line_of else f"row {row + 1}"

    def refuse(self, cause: str, code: str = "invalid_table") -> NoReturn:
        """Raise an error about this table."""
        if self.header_doubt:
            cause, code = f"{self.header_doubt} {cause[0].upper()}{cause[1:]}", "invalid_header"
        raise GatekeeperError(Fault(cause, self.name, code=code))

    def refuse_rows(self, bad: Bools, series: pl.Series, what: str, fix: str) -> None:
        """If any row is `bad`, raise an error that counts them and shows the first few."""
        if not bad.any():
            return
        rows = np.flatnonzero(bad)
        ids = self.columns(self.id_names, stored=True)
        shown = ", ".join(self._cell(series, int(row), ids) for row in rows[:3])
        cause = (
            f"column {quote(series.name)} {what} in {count_noun(len(rows), 'row')}: "
            f"{shown}{', ...' if len(rows) > 3 else ''}. {fix}"
        )
        line = self.line_of(int(rows[0])) if self.line_of else None
        raise GatekeeperError(Fault(cause, self.name, line, "invalid_values"))

    def _cell(self, series: pl.Series, row: int, ids: list[pl.Series]) -> str:
        value = series[row]
        value = value.to_list() if isinstance(value, pl.Series) else value
        said = ["empty" if value in (None, "") else quote(value)]
        if ids:
            said.append(f"id {quote(', '.join(str(each[row]).strip() for each in ids))}")
        return f"{self.place(row)} ({', '.join(said)})"

    def _index(self, name: str) -> int | None:
        matches = self._exact.get(name.strip()) or self._loose.get(_loosely(name))
        if matches and len(matches) > 1:
            self.refuse(f"{len(matches)} columns are called {quote(name)}. Rename or remove one.")
        return matches[0] if matches else None

    def _nested(self, path: str, *, empty: bool = False) -> pl.Series | None:
        """Return a field of a nested column. With `empty`, a lazy table's rows are not read."""

        def fetch(index: int) -> pl.Series:
            if not empty or self.scan is None:
                return self._fetch([index])[0]
            types = {name.strip(): each for name, each in self.scan.collect_schema().items()}
            return pl.Series(dtype=types[self.headers[index]])

        for head, rest in _cuts(path):
            index = self._index(head) if head else None
            if index is not None and (found := _field(fetch(index), rest)) is not None:
                self.headers_read.add(self.headers[index])
                return found
        return None


def name_series(series: pl.Series, name: str) -> pl.Series:
    """Return a series under `name`, with a space after one that polars takes for a pattern.

    No method works on a series called `^a.*$`. A table ignores the space in finding a column.
    """
    return series.alias(f"{name} " if name.startswith("^") and name.endswith("$") else name)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn whatever stops a table from being read into one message."""
    try:
        yield
    except FileNotFoundError as error:
        cause = "there is no such file. A path is relative to the file that holds it."
        if os.path.isdir(name):  # noqa: PTH112, since `name` may be too long for a path
            cause = "one of its files is missing. An old version's may have been vacuumed."
        raise GatekeeperError(Fault(cause, name)) from error
    except (
        OSError,
        EOFError,
        TypeError,
        ValueError,
        zlib.error,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            cause = "its temporary copy has filled the disk. Set TMPDIR to a folder with more room."
            raise GatekeeperError(Fault(cause, name, code="disk_full")) from error
        said = hide_secrets(getattr(error, "strerror", None) or str(error))
        said = said.partition("\n")[0].partition("<?xml")[0][:200]
        cause = f"cannot be read: {said}. Check that it is whole, and that its suffix is right."
        raise GatekeeperError(Fault(cause, name)) from error


def _without_copies(headers: list[str], fetch: Fetch) -> tuple[list[str], Fetch]:
    """Drop each column with the name and the cells of an earlier one, as a join leaves them."""
    first: dict[str, int] = {}
    kept = [
        index
        for index, header in enumerate(headers)
        if first.setdefault(header, index) == index
        or not header
        or not pl.Series.equals(*fetch([first[header], index]))
    ]
    return [headers[index] for index in kept], lambda indexes: fetch([kept[i] for i in indexes])


def _loosely(header: str) -> str:
    return "_".join(header.casefold().split())


def _cuts(path: str) -> list[tuple[str, str]]:
    return [(path[:i], path[i + 1 :]) for i in reversed(range(len(path))) if path[i] == "."]


def _field(series: pl.Series, path: str) -> pl.Series | None:
    if isinstance(series.dtype, pl.List) and path.isdigit():
        return series.list.get(int(path), null_on_oob=True)
    if not isinstance(series.dtype, pl.Struct):
        return None
    fields = {field.name: field for field in series.struct.unnest()}
    if path in fields:
        return fields[path]
    for head, rest in _cuts(path):
        if head in fields and (found := _field(fields[head], rest)) is not None:
            return found
    return None
