"""Refuses a small upload that would unpack into a large one, before the engine reads it."""

import gzip
import io
import zlib
from contextlib import suppress
from pathlib import Path

import polars as pl

from gatekeeper.common.formatting import figure
from gatekeeper.server.refusals import Refusal

_GZIP = b"\x1f\x8b"
# polars unpacks a text table that starts with any of these, whatever its name.
_PACKED = (_GZIP, b"\x28\xb5\x2f\xfd", b"\x78\x01", b"\x78\x9c", b"\x78\xda")
_PARQUET, _ARROW_FILE, _ARROW_STREAM = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
_CELL_BYTES = 8
_OF_ANY_LENGTH = (pl.String, pl.Binary)


def expect_within(paths: list[Path], limit: int) -> None:
    """Refuse files that would unpack to more than `limit` bytes.

    A file is known by its first bytes. One that cannot be read is the engine's to report.
    """
    room = limit
    for path in paths:
        size = path.stat().st_size
        with suppress(
            OSError, EOFError, zlib.error, pl.exceptions.PolarsError, pl.exceptions.PanicException
        ):
            size = max(size, _unpacked(path, room))
        room -= size
        if room < 0:
            raise Refusal(
                413,
                f"The upload unpacks to more than the server's limit of {figure(limit, 'bytes')}. "
                "Send only the rows and columns that the policy reads.",
            )


def _unpacked(path: Path, room: int) -> int:
    """Return a file's unpacked size, or any size above `room` once it is known to exceed that."""
    with path.open("rb") as file:
        start = file.read(8)
    if not start.startswith(_GZIP):
        return _columnar(path, start, room)
    size = 0
    with gzip.open(path) as file:
        start = file.read(8)
        while size <= room and (data := file.read(2**22)):
            size += len(data)
    if size <= room and start.startswith((*_PACKED, _ARROW_FILE, _ARROW_STREAM)):
        return max(size, _columnar(io.BytesIO(gzip.decompress(path.read_bytes())), start, room))
    return size + len(start)


def _columnar(source: Path | io.BytesIO, start: bytes, room: int) -> int:
    """Estimate the size of a Parquet or Arrow table.

    Numbers are counted, but text and lists must be read, within the worker's limit on memory.
    """
    if start.startswith(_PACKED):
        raise Refusal(422, "A file is compressed twice, or not with gzip. Use gzip, once.")
    if start.startswith(_PARQUET):
        scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    elif start.startswith(_ARROW_FILE):
        scan = pl.scan_ipc(source, glob=False, hive_partitioning=False)
    elif start.startswith(_ARROW_STREAM):  # it has no index, so only reading it counts its rows
        scan = pl.read_ipc_stream(source).lazy()
    else:
        return 0
    rows: int = scan.select(pl.len()).collect().item()
    kinds = scan.collect_schema().dtypes()
    size = rows * len(kinds) * _CELL_BYTES
    long = [at for at, kind in enumerate(kinds) if kind.is_nested() or kind in _OF_ANY_LENGTH]
    if long and size <= room:
        size += int(scan.select(pl.nth(long)).collect().estimated_size())
    return size
