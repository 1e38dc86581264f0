"""Which files make up a model or a table, and their digests. Every command must agree on both."""

import codecs
import errno
import hashlib
import os
import re
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn

from gatekeeper.common import limits
from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.paths import expect_ordinary

_BOOKKEEPING = ("__pycache__", ".cache", ".git")
LOGS = {
    "_delta_log": "a Delta table",
    ".hoodie": "a Hudi table",
    ".hoodie_partition_metadata": "a Hudi table",
    "_spark_metadata": "the output of a Spark stream",
}
ICEBERG_LOG = re.compile(r"(v\d+|\d+-.*)(\.gz)?\.metadata\.json(\.gz)?")
_STAGING = ("_temporary", ".spark-staging")
# An array, or a whole object on the first line and another after it.
_JSON_ROWS = re.compile(rb"\s*(\[|\{[^\n]*\}[ \t\r]*\n\s*\{)")


def files_under(paths: Iterable[Path]) -> list[Path]:
    """List the files at `paths`, with folders opened recursively. Raises `OSError`."""
    found: list[Path] = []

    def add(path: Path, above: frozenset[Path]) -> None:
        if path.is_file():
            found.append(path)
        elif not stat.S_ISDIR(path.stat().st_mode):
            raise OSError(errno.EINVAL, "it is a pipe, socket or device", str(path))
        elif path.name not in _BOOKKEEPING and path.resolve() not in above:
            for each in sorted(path.iterdir()):
                add(each, above | {path.resolve()})

    for path in paths:
        add(path, frozenset())
    return found


def table_files(folder: Path) -> list[Path]:
    """Return the parts under `folder`, without the markers and checksums of Spark and Dask.

    Raises `GatekeeperError` where the files on disk may not be the table's rows: in, above or below
    a table that keeps a log of its current files, or a write that has not finished.
    """
    found: list[Path] = []
    seen: set[Path] = set()

    def add(path: Path) -> None:
        expect_ordinary(path)
        if not path.is_dir():
            path.stat()  # a broken link is a lost part
            found.append(path)
            return
        if path.resolve() in seen:
            cause = "a link leads to this folder twice, which would repeat rows. Remove the link."
            raise GatekeeperError(Fault(cause, str(path), code="symlink_loop"))
        seen.add(path.resolve())
        if path == folder or path.is_symlink():
            _expect_plain_parents(path.resolve(), folder)
        _expect_no_log(path, folder)
        _expect_finished(path, folder)
        for each in path.iterdir():
            is_marker = each.name[0] == "." or (each.name[0] == "_" and "=" not in each.name)
            if not is_marker:
                add(each)

    try:
        add(folder)
    except OSError as error:
        raise unreadable(error, folder) from error
    return sorted(found)


def _expect_plain_parents(path: Path, table: Path) -> None:
    for parent in path.parents:
        _expect_no_log(parent, table)
    # Only a partition or a staging folder belongs to the write that is going on above it.
    for inner in (path, *path.parents):
        if inner.name.startswith(_STAGING):
            _expect_finished(inner.parent, table)
    while "=" in path.name:
        path = path.parent
        _expect_finished(path, table)


def expect_no_part(file: Path) -> None:
    """Raise `GatekeeperError` if a Parquet file is a part of a table that keeps a log.

    Only the log says whether the part's rows are current, and which other parts there are.
    """
    for parent in file.resolve().parents:
        _expect_no_log(parent, file)


def is_iceberg_table(folder: Path) -> bool:
    return any(map(ICEBERG_LOG.fullmatch, _names_in(folder / "metadata")))


def _expect_no_log(folder: Path, table: Path) -> None:
    kinds = [kind for name, kind in LOGS.items() if os.path.lexists(folder / name)]
    if is_iceberg_table(folder):
        kinds.append("an Iceberg table")
    if kinds:
        fix = "Export its current rows as Parquet, to a place outside it."
        if kinds[0] in ("a Delta table", "an Iceberg table") and folder != table:
            fix = "Name that folder itself, to read the rows that its log lists."
        cause = (
            f"{folder} is {kinds[0]}, whose files include rows that were overwritten, deleted or "
            f"never committed. {fix}"
        )
        _refuse(table, cause, "versioned_table")


def _expect_finished(folder: Path, table: Path) -> None:
    names = _names_in(folder)
    for name in names:
        # Databricks writes _started_ID first, and _committed_ID last.
        begun = name.startswith("_started_") and name.replace("started", "committed") not in names
        if begun or name.startswith(_STAGING):
            cause = (
                f"{folder / name} shows an unfinished Spark write, so rows may be missing. Wait "
                "for the job to finish, or run it again into an empty folder."
            )
            _refuse(table, cause, "unfinished_table")


def _names_in(folder: Path) -> set[str]:
    try:
        return {each.name for each in folder.iterdir()}
    except OSError:
        return set()


def _refuse(table: Path, cause: str, code: str) -> NoReturn:
    raise GatekeeperError(Fault(cause, str(table), code=code))


def holds_json_rows(path: Path) -> bool:
    """Return whether a file starts as a JSON array or as JSON Lines, as no manifest does."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            start = file.read(limits.DOCUMENT_BYTES)
    except OSError:
        return False
    return _JSON_ROWS.match(start.removeprefix(codecs.BOM_UTF8)) is not None


def file_digest(path: Path) -> str:
    """Return the SHA-256 of a file, in hexadecimal."""
    expect_ordinary(path)
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise unreadable(error, path) from error


def unreadable(error: OSError, path: Path) -> GatekeeperError:
    return GatekeeperError(Fault(f"cannot be read: {error.strerror}.", str(error.filename or path)))
