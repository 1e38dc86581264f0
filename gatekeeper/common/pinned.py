"""Reads documents and plugin files, so that a server can fix their bytes until it is reloaded.

Outside `pinning`, every read goes to the disk. The state is the process's, so only a server's
worker, which does one thing at a time, should set it.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from gatekeeper.common.paths import expect_ordinary

_pinned: list[Mapping[Path, bytes]] = []
_collected: list[dict[Path, bytes]] = []


def read_bytes(path: Path, most: int = -1) -> bytes:
    """Return a file's pinned bytes, or else up to `most` from the disk. Raises `OSError`."""
    data = next((files[path] for files in _pinned if path in files), None)
    if data is None:
        expect_ordinary(path)
        with path.open("rb") as file:
            data = file.read(most)
    for files in _collected:
        files[path] = data
    return data


def is_file(path: Path) -> bool:
    """Return whether the path is pinned, or is a file on the disk."""
    return any(path in files for files in _pinned) or path.is_file()


@contextmanager
def pinning(files: Mapping[Path, bytes]) -> Iterator[None]:
    """Answer reads of these paths with these bytes, whatever the disk holds."""
    _pinned.append(files)
    try:
        yield
    finally:
        _pinned.pop()


@contextmanager
def collecting() -> Iterator[dict[Path, bytes]]:
    """Yield a mapping that gains the bytes of each file that is read."""
    _collected.append({})
    try:
        yield _collected[-1]
    finally:
        _collected.pop()
