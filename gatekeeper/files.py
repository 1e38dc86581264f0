"""Which files make up a model or a table, and their digests. Every command must agree on both."""

import errno
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from gatekeeper.errors import Fault, GatekeeperError

_BOOKKEEPING = ("__pycache__", ".cache", ".git")


def files_under(paths: Iterable[Path]) -> list[Path]:
    """Each file by every name that it has, with folders opened. Raises `OSError`."""
    found: list[Path] = []

    def add(path: Path, above: frozenset[Path]) -> None:
        if path.is_file():
            found.append(path)
        elif not path.is_dir():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
        elif path.name not in _BOOKKEEPING and path.resolve() not in above:
            for each in sorted(path.iterdir()):
                add(each, above | {path.resolve()})

    for path in paths:
        add(path, frozenset())
    return found


def table_files(folder: Path) -> list[Path]:
    """The files of a folder of parts, less the markers and checksums that Spark and Dask leave."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(name[0] in "._" for name in path.relative_to(folder).parts)
    ]


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise unreadable(error, path) from error


def unreadable(error: OSError, path: Path) -> GatekeeperError:
    return GatekeeperError(Fault(f"cannot be read: {error.strerror}.", str(error.filename or path)))
