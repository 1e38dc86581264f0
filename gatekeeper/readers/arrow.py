"""Arrow's IPC formats, which Feather files also use."""

import io

import polars as pl

from gatekeeper.api import Reader

ARROW = (".arrow", ".feather", ".ipc", ".arrows")


def read_arrow(data: bytes) -> pl.DataFrame:
    """Arrow or Feather, as a file or a stream."""
    read = pl.read_ipc if data.startswith(b"ARROW1") else pl.read_ipc_stream
    return read(io.BytesIO(data))


READER = Reader("arrow", read_arrow, suffixes=ARROW)
