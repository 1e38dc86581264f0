"""Opens a file that may be compressed with gzip or zstd."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

from gatekeeper.common import limits, memory
from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.resources import get_resources
from gatekeeper.tables.table import reading

_USUAL_RATIO = 10


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in (".gz", ".zst", ".zstd")


@contextmanager
def open_unpacked(path: Path, data: bytes | None = None) -> Iterator[BinaryIO]:
    """Open the content of a file, or of its bytes if they were read already."""
    with path.open("rb") if data is None else io.BytesIO(data) as stored:
        if not is_packed(path):
            yield stored
            return
        zstd = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
        library = import_module("gzip" if path.suffix.lower() == ".gz" else zstd)
        try:
            with library.open(stored) as file:
                yield file
        except getattr(library, "ZstdError", ()) as error:
            raise ValueError(str(error)) from error


def unpack(path: Path, data: bytes) -> bytes:
    whole = io.BytesIO()
    with open_unpacked(path, data) as file:
        while chunk := file.read(2**24):
            memory.require(whole.tell(), "unpacking it", str(path))
            whole.write(chunk)
            expect_unpacked_within(whole.tell(), limits.UNPACKED_BYTES, path)
    return whole.getvalue()


def expect_unpacked_within(size: int, limit: int, path: Path) -> None:
    if size > limit:
        cause = f"unpacks to more than the limit of {limit // 2**30} GiB. Save it as Parquet."
        raise GatekeeperError(Fault(cause, str(path)))


def are_large(files: Sequence[Path]) -> bool:
    """Say whether a table's files are to be read in batches. For a cluster they always are."""
    given = get_resources()
    if given.scheduler:
        return True
    if not given.memory:
        size = sum(f.stat().st_size * (_USUAL_RATIO if is_packed(f) else 1) for f in files)
        # Parsing takes a few times the size of the text, and a run reads a few tables.
        return size > 2**25 and size > memory.room() / 12
    left = int(min(given.memory, memory.free()) / 32)
    for path in files:
        if is_packed(path):
            with reading(str(path)), open_unpacked(path) as file:
                left -= file.seek(left + 1)  # which stops at the end
        else:
            left -= path.stat().st_size
        if left < 0:
            return True
    return False
