"""Chooses the reader for a file or folder on this machine, and calls it."""

import hashlib
import io
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from gatekeeper.api import Reader, Undefined, Unfit
from gatekeeper.api.evaluation import Evaluation
from gatekeeper.common import limits, memory
from gatekeeper.common.errors import Fault, GatekeeperError, quote, quote_list, suggest_name
from gatekeeper.common.files import file_digest, files_under
from gatekeeper.common.passwords import hide_secrets
from gatekeeper.common.source import TableSource
from gatekeeper.registry import READERS, Provided, Registry
from gatekeeper.tables.evaluation import EvaluationTable
from gatekeeper.tables.frames import frame_table
from gatekeeper.tables.parts import list_parts, read_text_parts
from gatekeeper.tables.table import Table, reading

# Hashing releases the GIL, so it is free while the table is parsed.
hashers = ThreadPoolExecutor(max_workers=1)


def read_local(
    path: Path, named: Provided[Reader] | None, registry: Registry, offers: dict[str, Any]
) -> tuple[Table, Future[str]]:
    """Return the table in a file or a folder of parts, and the SHA-256 of its bytes.

    `named` is the reader that `format` names, and `offers` holds its `verbatim` and `sheet`.
    """
    if not path.is_dir():
        reader = named or recognize(path, registry) or _find_reader(path, registry)
        return _read_file(reader, path, offers)
    if whole := find_folder_reader(path, named, registry):
        table = call_reader(whole, str(path), {"path": path, **offers})
        return table, hashers.submit(_folder_digest, path, files_under([path]))
    parts = list_parts(path)
    table = _read_parts(path, parts, [named] if named else registry.find_all(READERS), named)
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
    return (Path(path.stem) if _is_zipped(path) else path).suffix.lower()


def _is_zipped(path: Path) -> bool:
    return path.suffix.lower() in (".gz", ".zst", ".zstd")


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
    if "data" in inputs and (_is_zipped(path) or not reader.item.maps):
        memory.require(2 * path.stat().st_size, "reading it", str(path))
        saved = path.read_bytes()
        digest = hashers.submit(lambda: hashlib.sha256(saved).hexdigest())
        data = _unzipped(saved, path) if _is_zipped(path) else saved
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
    folder: Path, parts: list[Path], readers: list[Provided[Reader]], named: object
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
            return read_text_parts(folder, parts, partial(_read_part, reader))
    cause = (
        "a folder is read as Parquet, CSV or JSON parts of one kind, but this one holds "
        f"{quote_list(examples.values(), 3) or 'none'}. Name one table."
    )
    raise GatekeeperError(Fault(cause, str(folder), code="unknown_format"))


def _read_part(reader: Provided[Reader], part: Path) -> Table:
    with reading(str(part)):
        # Verbatim, so that a column is not numbers in one part and text in the next.
        return _read_file(reader, part, {"verbatim": True})[0]


@contextmanager
def _open_zipped(data: bytes, path: Path) -> Iterator[io.BufferedIOBase]:
    zstd = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    library = import_module("gzip" if path.suffix.lower() == ".gz" else zstd)
    try:
        with library.open(io.BytesIO(data)) as file:
            yield file
    except getattr(library, "ZstdError", ()) as error:
        raise ValueError(str(error)) from error


def _unzipped(data: bytes, path: Path) -> bytes:
    whole, name = io.BytesIO(), str(path)
    with _open_zipped(data, path) as file:
        while chunk := file.read(2**24):
            memory.require(whole.tell(), "unpacking it", name)
            if whole.write(chunk) and whole.tell() > limits.UNPACKED_BYTES:
                size = f"{limits.UNPACKED_BYTES // 2**30} GiB"
                cause = f"unpacks to more than the limit of {size}. Save it as Parquet."
                raise GatekeeperError(Fault(cause, name))
    return whole.getvalue()


def _folder_digest(folder: Path, parts: list[Path]) -> str:
    listed = (f"{file_digest(part)}  {part.relative_to(folder).as_posix()}\n" for part in parts)
    return hashlib.sha256("".join(listed).encode()).hexdigest()
