"""Chooses the reader for a file or folder on this machine, and calls it."""

import hashlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from gatekeeper.api import Reader, Undefined, Unfit
from gatekeeper.api.evaluation import Evaluation
from gatekeeper.common import memory
from gatekeeper.common.errors import Fault, GatekeeperError, quote, quote_list, suggest_name
from gatekeeper.common.files import file_digest, files_under
from gatekeeper.common.passwords import hide_secrets
from gatekeeper.common.source import TableSource
from gatekeeper.registry import READERS, Provided, Registry
from gatekeeper.tables.evaluation import EvaluationTable
from gatekeeper.tables.frames import frame_table
from gatekeeper.tables.packed import are_large, is_packed, unpack
from gatekeeper.tables.parts import list_parts, read_text_parts
from gatekeeper.tables.saved import temporary_folder
from gatekeeper.tables.table import Table, reading

# Hashing releases the GIL, so it is free while the table is parsed.
hashers = ThreadPoolExecutor(max_workers=1)
Stored = Callable[[Path], Callable[[int, int], bytes]] | None
"""For files that were downloaded, gives a function that reads a range of the original's bytes."""


def read_local(
    path: Path,
    named: Provided[Reader] | None,
    registry: Registry,
    offers: dict[str, Any],
    stored: Stored = None,
) -> tuple[Table, Future[str]]:
    """Return the table in a file or a folder of parts, and the SHA-256 of its bytes.

    `named` is the reader that `format` names, and `offers` holds its `verbatim` and `sheet`.
    """
    if not path.is_dir():
        reader = named or recognize(path, registry) or _find_reader(path, registry)
        if reader.item.cuts and not offers.get("sheet") and are_large([path]):
            digest = hashers.submit(file_digest, path)
            with temporary_folder() as (folder, keep_with):
                if table := _read_in_batches(reader, path, folder, offers["verbatim"], stored):
                    keep_with(table)
                    return table, digest
        return _read_file(reader, path, offers)
    if whole := find_folder_reader(path, named, registry):
        table = call_reader(whole, str(path), {"path": path, **offers})
        return table, hashers.submit(_folder_digest, path, files_under([path]))
    parts = list_parts(path)
    readers = [named] if named else registry.find_all(READERS)
    table = _read_parts(path, parts, readers, named, stored)
    return table, hashers.submit(_folder_digest, path, parts)


def find_folder_reader(
    folder: Path, named: Provided[Reader] | None, registry: Registry
) -> Provided[Reader] | None:
    """Return the reader that takes a folder whole, or None if it is read as parts."""
    if named is None:
        return recognize(folder, registry)
    return None if named.item.parts or "data" in named.item.inputs else named


def find_scanner(
    files: list[Path], named: Provided[Reader] | None, registry: Registry
) -> Provided[Reader] | None:
    """Return the reader that can scan these files of a store in place, if their names show one."""
    suffixes = {file.suffix.lower() for file in files}
    for reader in [named] if named else registry.find_all(READERS):
        if reader.item.scans and (named or (suffixes and suffixes <= set(reader.item.suffixes))):
            return reader
    return None


def find_named_reader(source: TableSource, registry: Registry) -> Provided[Reader] | None:
    """Return the reader that `format` names. A suffix, such as `jsonl`, names its reader too."""
    if source.format is None:
        return None
    name = source.format.lower()
    readers = registry.find_all(READERS)
    found = [each for each in readers if each.item.name.lower() == name]
    found = found or [each for each in readers if f".{name}" in each.item.suffixes]
    if not found:
        hint = suggest_name(name, (each.item.name for each in readers))
        cause = f"there is no format {quote(source.format)}. {hint}"
        raise GatekeeperError(Fault(cause, str(source), code="unknown_format"))
    return found[0]


def recognize(path: Path, registry: Registry) -> Provided[Reader] | None:
    """Return the reader that knows this file or folder by its content, if one does."""
    found = []
    for reader in registry.find_all(READERS):
        with reader.running():
            if reader.item.recognizes and reader.item.recognizes(path):
                found.append(reader)
    return _choose(found, path)


def _choose(readers: list[Provided[Reader]], path: Path) -> Provided[Reader] | None:
    if len(readers) > 1:
        cause = f"the readers {quote_list(each.item.name for each in readers)} all read it."
        raise GatekeeperError(Fault(f"{cause} Remove one.", str(path), code="unknown_format"))
    return readers[0] if readers else None


def _find_suffix(path: Path) -> str:
    return (Path(path.stem) if is_packed(path) else path).suffix.lower()


def _find_reader(path: Path, registry: Registry) -> Provided[Reader]:
    readers, suffix = registry.find_all(READERS), _find_suffix(path)
    if reader := _choose([each for each in readers if suffix in each.item.suffixes], path):
        return reader
    known = ", ".join(each.item.suffixes[0] for each in readers if each.item.suffixes)
    cause = f"{suffix or 'a name with no suffix'} is not a table format. Save it as one of {known}."
    raise GatekeeperError(Fault(cause, str(path), code="unknown_format"))


def _read_file(
    reader: Provided[Reader], path: Path, offers: dict[str, Any]
) -> tuple[Table, Future[str]]:
    inputs, data = reader.item.inputs, None
    if offers.get("sheet") and "sheet" not in inputs:
        cause = f"a {reader.item.name} file has no sheets. Leave out 'sheet'."
        raise GatekeeperError(Fault(cause, str(path), code="invalid_source"))
    if "data" in inputs and (is_packed(path) or not reader.item.maps):
        memory.require(2 * path.stat().st_size, "reading it", str(path))
        saved = path.read_bytes()
        digest = hashers.submit(lambda: hashlib.sha256(saved).hexdigest())
        data = unpack(path, saved) if is_packed(path) else saved
    else:
        digest = hashers.submit(file_digest, path)
    return call_reader(reader, str(path), {"path": path, "data": data, **offers}), digest


def call_reader(reader: Provided[Reader], name: str, offers: dict[str, Any]) -> Table:
    """Call a reader with the inputs that it takes, and return its rows as the table `name`."""
    with running_reader(reader, name):
        found = reader.item.call(offers.get)
        if isinstance(found, Evaluation):
            return EvaluationTable(name, found)
    return found if isinstance(found, Table) else frame_table(found, name)


@contextmanager
def running_reader(reader: Provided[Reader], name: str) -> Iterator[None]:
    """Turn whatever a reader raises into an error about the table `name`."""
    with reader.running(), reading(name):
        try:
            yield
        except UnicodeDecodeError as error:
            cause = "the text is not UTF-8. Save the file as UTF-8 (in Excel, 'CSV UTF-8')."
            raise GatekeeperError(Fault(cause, name, code="invalid_table")) from error
        except (Unfit, Undefined) as error:
            cause = hide_secrets(str(error))
            raise GatekeeperError(Fault(cause, name, code="invalid_table")) from error


def _read_parts(
    folder: Path, parts: list[Path], readers: list[Provided[Reader]], named: object, stored: Stored
) -> Table:
    examples = {_find_suffix(part): part.name for part in parts}
    for reader in readers if parts else ():
        own = reader.item
        # Hive and Athena give Parquet parts no suffix.
        if own.parts and (named or examples.keys() <= {*own.suffixes, ""}):
            with reader.running(), reading(str(folder)):
                found = own.parts(folder, parts)
            return found if isinstance(found, Table) else frame_table(found, str(folder))
        if named or (len(examples) == 1 and examples.keys() <= set(own.suffixes)):
            if not are_large(parts):
                return read_text_parts(folder, parts, partial(_read_part, reader, None, stored))
            with temporary_folder() as (kept, keep_with):
                table = read_text_parts(folder, parts, partial(_read_part, reader, kept, stored))
                keep_with(table)
                return table
    cause = (
        "a folder is read as Parquet, CSV or JSON parts of one kind, but this one holds "
        f"{quote_list(examples.values(), 3) or 'none'}. Name one table."
    )
    raise GatekeeperError(Fault(cause, str(folder), code="unknown_format"))


def _read_part(reader: Provided[Reader], folder: Path | None, stored: Stored, part: Path) -> Table:
    """Read a part of a table, into a temporary `folder` if there is one."""
    with reading(str(part)):
        # Verbatim, so that a column is not numbers in one part and text in the next.
        if folder is None:
            return _read_file(reader, part, {"verbatim": True})[0]
        from gatekeeper.tables.batches import save_table

        return _read_in_batches(reader, part, folder, True, stored) or save_table(
            _read_file(reader, part, {"verbatim": True})[0], folder, is_downloaded=bool(stored)
        )


def _read_in_batches(
    reader: Provided[Reader], path: Path, folder: Path, verbatim: bool, stored: Stored
) -> Table | None:
    # Imported here, so that a small run does not pay for it.
    from gatekeeper.tables.batches import read_in_batches

    with running_reader(reader, str(path)):
        return read_in_batches(reader.item, path, folder, verbatim, stored and stored(path))


def _folder_digest(folder: Path, parts: list[Path]) -> str:
    listed = (f"{file_digest(part)}  {part.relative_to(folder).as_posix()}\n" for part in parts)
    return hashlib.sha256("".join(listed).encode()).hexdigest()
