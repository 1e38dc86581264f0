"""Reads the table at a source: a path, an address in a store, or a query. All tables come here."""

import hashlib
import json
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from gatekeeper.api import Reader
from gatekeeper.api.reader import Versioned
from gatekeeper.common.credentials import find_storage_options
from gatekeeper.common.errors import Fault, GatekeeperError, quote
from gatekeeper.common.files import expect_no_part, files_under
from gatekeeper.common.paths import expect_ordinary
from gatekeeper.common.source import TableSource
from gatekeeper.registry import READERS, Provided, Registry
from gatekeeper.tables.local import (
    find_named_reader,
    find_scanner,
    read_local,
    recognize,
    running_reader,
)
from gatekeeper.tables.parts import list_parts
from gatekeeper.tables.saved import temporary_folder
from gatekeeper.tables.scans import scan_table
from gatekeeper.tables.table import Table, reading

__all__ = ["find_versioned_reader", "read_table", "recognize"]

_Read = tuple[Table, Future[str]]


def read_table(
    source: Path | TableSource, registry: Registry | None = None, *, verbatim: bool = False
) -> _Read:
    """Return the table at a source, and its SHA-256.

    With `verbatim`, cells of text formats keep their exact spelling.
    """
    registry = registry or Registry()
    source = TableSource(source) if isinstance(source, Path) else source
    offers = {"verbatim": verbatim, "sheet": source.sheet}
    with reading(str(source)):
        if source.sql:
            return _in_temporary_folder(partial(_read_query, source))
        if source.path is None:
            return _in_temporary_folder(partial(_read_stored, source, registry, offers))
        expect_ordinary(source.path)
        source.path.stat()
        if reader := find_versioned_reader(source, source.path, registry):
            return _read_versioned(reader, source)
        return read_local(source.path, find_named_reader(source, registry), registry, offers)


def find_versioned_reader(
    source: TableSource, path: Path, registry: Registry
) -> Provided[Reader] | None:
    """Return the reader of a table that keeps versions, or None if the source is plain files.

    `path` is the source's own path, or its mirror. A `version` of plain files is an error.
    """
    named = find_named_reader(source, registry)
    for reader in [named] if named else registry.find_all(READERS):
        with reader.running():
            knows = reader.item.recognizes
            if "location" in reader.item.inputs and (named or (knows and knows(path))):
                return reader
    if source.version is not None:
        cause = "this is not a table that keeps versions, such as Delta. Leave out 'version'."
        raise GatekeeperError(Fault(cause, str(source), code="invalid_source"))
    return None


def _in_temporary_folder(read: Callable[[Path], _Read]) -> _Read:
    """Call `read` with a folder that lasts as long as the table that it returns."""
    with temporary_folder() as (folder, keep_with):
        table, digest = read(folder)
        keep_with(table)
    return table, digest


def _read_query(source: TableSource, folder: Path) -> _Read:
    from gatekeeper.tables.queries import read_query

    table, digest = read_query(source, folder)
    return table, _as_future(digest)


def _read_stored(
    source: TableSource, registry: Registry, offers: dict[str, Any], folder: Path
) -> _Read:
    from gatekeeper.tables.stored import Mirror

    name, named = str(source), find_named_reader(source, registry)
    mirror = Mirror(name, folder)
    path = mirror.path
    with mirror.naming():
        if reader := find_versioned_reader(source, path, registry):
            return _read_versioned(reader, source)
        if path.is_dir() or find_scanner([path], named, registry):
            mirror.add_logs_above()
        parts = list_parts(path) if path.is_dir() else [path]
        if (scanner := find_scanner(parts, named, registry)) and scanner.item.scans:
            expect_no_part(path)
            with running_reader(scanner, name):
                table = scan_table(name, mirror.scan(parts, scanner.item.scans))
            table.stamp, digest = mirror.listing, _as_future(mirror.digest(parts))
        else:
            mirror.download(files_under([path]))
            table, digest = read_local(path, named, registry, offers, mirror.find_original)
            digest.result()  # before anything can remove the folder
            table.name, table.copy = name, path
    table.version = mirror.version
    return table, digest


def _read_versioned(reader: Provided[Reader], source: TableSource) -> _Read:
    name, location = str(source), str(source.resolve())
    options = find_storage_options(location)
    offers = {"location": location, "version": source.version, "storage_options": options}
    with running_reader(reader, name):
        found = reader.item.call(offers.get)
        if not isinstance(found, Versioned):
            raise TypeError(f"its reader gave {type(found).__name__}, not a `Versioned`")
        for file in found.files:
            # polars would look for that store's credentials by itself, in the metadata service too.
            if _find_store(file) != _find_store(location):
                cause = f"its log names {quote(file)}, in another kind of store. Name a copy there."
                raise GatekeeperError(Fault(cause, name, code="invalid_table"))
        table = scan_table(name, found.scan)
    table.version = found.version
    # Data files are never changed, and have unique names. Their folder may be moved.
    names = sorted(file.rpartition("/")[2] for file in found.files)
    identity = json.dumps([found.table_id, found.version, names]).encode()
    return table, _as_future(hashlib.sha256(identity).hexdigest())


def _find_store(location: str) -> str:
    """Return the kind of store that a path or address is in."""
    scheme = location.partition("://")[0] if "://" in location else "file"
    return {"s3a": "s3", "abfs": "az", "abfss": "az"}.get(scheme, scheme)


def _as_future(digest: str) -> Future[str]:
    future: Future[str] = Future()
    future.set_result(digest)
    return future
