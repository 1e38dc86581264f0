"""Arrow's IPC formats, which Feather files also use."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

import polars as pl

from gatekeeper.api import Reader
from gatekeeper.api.reader import Batch, Cut
from gatekeeper.common import memory
from gatekeeper.tables.scans import scan_table
from gatekeeper.tables.table import Table

ARROW = (".arrow", ".feather", ".ipc", ".arrows")
_FILE, _MESSAGE = b"ARROW1", b"\xff\xff\xff\xff"
_SCHEMA, _DICTIONARY = 1, 2


def read_arrow(path: Path, data: bytes | None) -> Table | pl.DataFrame:
    """Arrow or Feather, as a file or a stream."""
    if data is None:
        with path.open("rb") as file:
            if file.read(len(_FILE)) == _FILE:
                scan = pl.scan_ipc(path.absolute(), glob=False, hive_partitioning=False)
                return scan_table(str(path), scan)
        memory.require(2 * path.stat().st_size, "reading it", str(path))
        data = path.read_bytes()
    read = pl.read_ipc if data.startswith(_FILE) else pl.read_ipc_stream
    return read(io.BytesIO(data))


def cut_arrow(file: BinaryIO, name: str, size: int, verbatim: bool) -> Iterator[Cut]:
    """Cut a stream between its messages. The file format needs no cuts, since it is scanned."""
    # What a batch of records needs of the earlier messages: the schema, and each dictionary.
    needed: dict[int | None, bytes] = {}
    head, data = b"", bytearray()
    while (start := file.read(8)).startswith(_MESSAGE) and (length := _read_number(start, 4, 4)):
        metadata = _read_exactly(file, length, name)
        root = _read_number(metadata, 0, 4)
        body = _read_exactly(file, _read_field(metadata, root, 3, 8), name)
        message, kind = start + metadata + body, _read_field(metadata, root, 1, 1)
        data += message
        if kind == _SCHEMA:
            needed[None] = message
        elif kind == _DICTIONARY:
            header = _find_field(metadata, root, 2)
            header += _read_number(metadata, header, 4)
            key, is_delta = _read_field(metadata, header, 0, 8), _read_field(metadata, header, 2, 1)
            needed[key] = needed.get(key, b"") + message if is_delta else message
        elif len(data) >= size:
            yield bytes(data), partial(_parse, head)
            head, data = b"".join(needed.values()), bytearray()
    if needed and start not in (b"", _MESSAGE + bytes(4)):
        raise ValueError("the stream is damaged")
    if data:
        yield bytes(data), partial(_parse, head)


def _parse(head: bytes, data: bytes, types: pl.Schema | None) -> Batch:
    return Batch(pl.read_ipc_stream(io.BytesIO(head + data)))


def _read_exactly(file: BinaryIO, size: int, name: str) -> bytes:
    memory.require(4 * size, "reading one of its record batches", name)
    if len(data := file.read(size)) < size:
        raise ValueError("the stream ends early")
    return data


def _read_number(data: bytes, at: int, size: int, *, signed: bool = False) -> int:
    return int.from_bytes(data[at : at + size], "little", signed=signed)


def _find_field(data: bytes, table: int, index: int) -> int:
    """Return where a field of a FlatBuffers table is, or 0 if it has its default."""
    offsets = table - _read_number(data, table, 4, signed=True)
    entry = 4 + 2 * index
    offset = _read_number(data, offsets + entry, 2) if entry < _read_number(data, offsets, 2) else 0
    return offset and table + offset


def _read_field(data: bytes, table: int, index: int, size: int) -> int:
    at = _find_field(data, table, index)
    return at and _read_number(data, at, size)


READER = Reader("arrow", read_arrow, suffixes=ARROW, maps=True, cuts=cut_arrow)
