"""Runs a read-only query on PostgreSQL or SQLite, and keeps its rows on disk as a table."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any, NoReturn

import polars as pl
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from gatekeeper.common.errors import Fault, GatekeeperError, quote
from gatekeeper.common.extras import import_extra
from gatekeeper.common.paths import expect_ordinary
from gatekeeper.common.source import TableSource
from gatekeeper.tables.saved import SavedRows, save_rows, unify
from gatekeeper.tables.scans import stack_table
from gatekeeper.tables.table import Table

_BATCH_ROWS = 100_000
_BATCH_SECONDS = 600
_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_ONLY_SELECT = "It must be one SELECT that changes nothing."
_Batch = tuple[list[str], list[Any]]


def read_query(source: TableSource, folder: Path) -> tuple[Table, str]:
    """Return a query's rows, and their SHA-256. They are kept in `folder`, a batch to a file."""
    digest = hashlib.sha256()
    batches: list[SavedRows] = []
    for names, rows in _run(source):
        if repeated := [name for name in names if names.count(name) > 1]:
            _refuse(source, f"two columns are called {quote(repeated[0])}. Rename one with AS.")
        batch = pl.DataFrame(map(_make_column, names, zip(*rows, strict=True)))
        digest.update(repr((names, rows)).encode())
        batches.append(save_rows(batch, folder / f"{len(batches)}.arrow"))
    if not batches:
        _refuse(source, "the query returned no rows.", "empty_table")
    schema = pl.concat((each.scan() for each in batches), how="vertical_relaxed").collect_schema()
    return stack_table(str(source), unify(batches, schema)), digest.hexdigest()


def _run(source: TableSource) -> Iterator[_Batch]:
    name = source.connection
    if not (secret := os.environ.get(name or "", "").strip()):
        cause = f"the environment variable {name} is not set. Set it to the database's URL."
        _refuse(source, cause, "invalid_connection")
    try:
        url: URL | None = make_url(secret)
    except (ArgumentError, ValueError):
        url = None
    # After a bare @ in a password, the rest of it would be shown as the host.
    if url and "@" not in f"{url.host}{url.database}" and url.drivername.startswith("postgres"):
        return _run_postgres(source, url)
    if url and url.get_backend_name() == "sqlite" and url.database:
        return _run_sqlite(source, Path(url.database))
    cause = (
        f"{name} must hold postgresql://USER:PASSWORD@HOST/DATABASE, with the password "
        "percent-encoded, or sqlite:///PATH. Export other databases' rows as Parquet."
    )
    raise GatekeeperError(Fault(cause, str(source), code="invalid_connection"))


def _run_postgres(source: TableSource, url: URL) -> Iterator[_Batch]:
    psycopg = import_extra("psycopg", "postgres", "A query on PostgreSQL")
    keys = url.translate_connect_args(username="user", database="dbname") | dict(url.query)
    code, fix = "invalid_connection", f"Check the URL in {source.connection}."
    try:
        # Prepared statements would break behind PgBouncer.
        connection = psycopg.connect(**{"connect_timeout": 10, **keys}, prepare_threshold=None)
        code, fix = "invalid_query", _ONLY_SELECT
        with closing(connection):  # never committed
            connection.read_only = True
            connection.execute(f"SET LOCAL statement_timeout = '{_BATCH_SECONDS}s'")
            # A named cursor takes one SELECT and nothing else, and sends rows as they are fetched.
            with connection.cursor("gatekeeper") as cursor:
                cursor.execute(str(source.sql).rstrip("; \n"))
                while rows := cursor.fetchmany(_BATCH_ROWS):
                    yield [column.name for column in cursor.description], rows
    except psycopg.Error as error:
        said = str(error).partition("\n")[0]
        if code == "invalid_connection" and keys.get("password"):
            said = said.replace(str(keys["password"]), "***")
        _refuse(source, f"PostgreSQL says: {said[:300]}. {fix}", code)


def _run_sqlite(source: TableSource, path: Path) -> Iterator[_Batch]:
    expect_ordinary(path)
    if not path.is_file():
        _refuse(source, f"{source.connection} names no database file.", "invalid_connection")
    deadline = time.monotonic() + _BATCH_SECONDS
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            # A read-only file would still allow ATTACH and VACUUM INTO, which write other files.
            database.set_authorizer(_authorize)
            database.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
            cursor = database.execute(str(source.sql))
            while rows := cursor.fetchmany(_BATCH_ROWS):
                yield [column[0] for column in cursor.description], rows
                deadline = time.monotonic() + _BATCH_SECONDS
    except sqlite3.Error as error:
        _refuse(source, f"SQLite says: {str(error).rstrip('.')}. {_ONLY_SELECT}")


def _authorize(action: int, table: str | None, *_: object) -> int:
    """Allow only reading. SQLite reports its own setting up of json_each as an update."""
    declares = (action, table) == (sqlite3.SQLITE_UPDATE, "sqlite_master")
    return sqlite3.SQLITE_OK if action in _READING or declares else sqlite3.SQLITE_DENY


def _make_column(name: str, cells: Sequence[Any]) -> pl.Series:
    """Return a column of the widest type among its cells, since SQLite types each cell."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {Decimal}:
        is_whole = all(cell is None or cell.as_tuple().exponent == 0 for cell in cells)
        convert = int if is_whole else float
        cells = [None if cell is None else convert(cell) for cell in cells]
    elif kinds == {int, float}:
        return pl.Series(name, cells, pl.Float64, strict=False)
    if len(kinds) <= 1:
        column = pl.Series(name, cells, strict=False)
        if column.dtype != pl.Object:
            return column
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells])


def _refuse(source: TableSource, cause: str, code: str = "invalid_query") -> NoReturn:
    raise GatekeeperError(Fault(cause, str(source), code=code)) from None
