"""A reader: it loads one format of table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, BinaryIO

from gatekeeper.api.metric import Declared


@dataclass(frozen=True)
class Versioned:
    """One version of a table that keeps a log. The gate makes its digest from the last three."""

    scan: Any
    """The rows, as a polars `LazyFrame` that later writes cannot change."""
    version: str
    table_id: str
    """Tells the table from one that was made again in its place."""
    files: Sequence[str]
    """The paths or addresses of the files that the rows come from."""


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a file. There may be none."""

    cells: Any
    """The rows, as a polars `DataFrame`."""
    headers: Sequence[str] | None = None
    """The columns' names, if they are not those of `cells`."""
    line_of: Callable[[int], int] | None = None
    """Gives the line of the file on which one of these rows starts."""
    separator: str | None = None
    header_doubt: str | None = None


Cut = tuple[bytes, Callable[[bytes, Any], Batch]]
"""The next bytes of a file, which hold whole rows, and a function that parses them.

The function also takes the polars `Schema` that the cells must have, or None to find their own. It
may be pickled, and called on another machine.
"""


@dataclass(frozen=True)
class Reader(Declared):
    """A format of table. Its function returns a data frame, or a dict of columns.

    The function can take `path`, and `data`, the file's bytes. A reader that takes `data` also
    reads its files gzipped. It can take `verbatim` too, which is True when cells must keep their
    exact text. Raise `Unfit` with the cause and the fix for a faulty file. The gate adds the file's
    name to the message, and records the file's digest.

    A reader of a table with versions takes `location` instead, which is a path or a store's address
    as text, with `version` and `storage_options`. It returns a `Versioned`. A reader of workbooks
    can take `sheet`.

    A reader of an evaluation tool's output returns an `Evaluation` instead, which also says what
    the tool knows: each question's id, hash and attempts, and each mark's direction and bounds.
    """

    _: KW_ONLY
    suffixes: tuple[str, ...] = ()
    """The endings of the files that it is chosen for, in lower case, such as `.csv`."""
    recognizes: Callable[[Path], bool] | None = None
    """Says whether a file or folder is of this format. It is asked before any suffix counts."""
    maps: bool = False
    """It opens `path` itself, which can save a copy. `data` is then None, unless it is gzipped."""
    parts: Callable[[Path, list[Path]], Any] | None = None
    """Reads a folder and its part files as one table. By default they are read one by one."""
    scans: Callable[[str, dict[str, str]], Any] | None = None
    """Scans an object in a store, given its address and polars' `storage_options`. Without it, the
    object is downloaded."""
    cuts: Callable[[BinaryIO, str, int, bool], Iterator[Cut]] | None = None
    """Cuts a file that is too large for memory into batches, given the open file, its name, about
    how many bytes a batch should have, and `verbatim`. If it yields none, it is read whole."""

    def __post_init__(self) -> None:
        self._expect_inputs(
            ("path", "data", "verbatim", "sheet", "location", "version", "storage_options")
        )
        if isinstance(self.suffixes, str) or not (self.suffixes or self.recognizes):
            raise TypeError(f"{self.name} needs a tuple of suffixes, or `recognizes`")
