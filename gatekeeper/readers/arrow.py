"""Arrow's IPC formats, which Feather files also use."""

import io
from pathlib import Path

import polars as pl

from gatekeeper.api import Reader
from gatekeeper.common import memory
from gatekeeper.tables.scans import scan_table
from gatekeeper.tables.table import Table

ARROW = (".arrow", ".feather", ".ipc", ".arrows")
_FILE = b"ARROW1"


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


READER = Reader("arrow", read_arrow, suffixes=ARROW, maps=True)
