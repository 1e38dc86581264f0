"""Notices files that are replaced or written to during a run."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.files import files_under, table_files

_Stamp = tuple[tuple[object, ...], ...]
_CHANGED = (
    "this file changed while it was judged, so the verdict cannot be trusted. Run again when "
    "nothing writes to it."
)


class FileWatch:
    """Remembers the state of each file from before it is first read.

    A file is hashed, parsed and loaded in separate passes. Its digest is that of the judged bytes
    only if it stayed the same throughout. Inode numbers and change times also show a file that was
    swapped and then put back, which a second digest would miss.
    """

    def __init__(self) -> None:
        self._stamps: dict[Path, _Stamp] = {}
        self._listings: dict[Path, list[Path]] = {}
        self._stored: dict[str, object] = {}

    def add(self, paths: Iterable[Path]) -> None:
        """Start to watch files, or folders of table parts. Call it before reading them."""
        for path in paths:
            if path not in self._stamps:
                self._stamps[path] = _read_stamp(path)

    def add_stored(self, address: str, stamp: object) -> None:
        """Start to watch objects that are read in place, from the `stamp` of their table."""
        self._stored[address] = stamp

    def add_model(self, paths: Iterable[Path]) -> None:
        """Start to watch a model's files and folders, in which a new file is a change too."""
        for path in paths:
            self._listings[path] = files_under([path])
            self.add(self._listings[path])

    def forget(self, folder: Path) -> None:
        """Stop watching the files in a temporary folder that is about to be removed."""
        self._stamps = {p: s for p, s in self._stamps.items() if not p.is_relative_to(folder)}

    def expect_unchanged(self) -> None:
        """Raise `GatekeeperError` if a watched file is no longer as it was."""
        changed: list[object] = [
            path for path, before in self._stamps.items() if _read_stamp(path) != before
        ]
        changed += [path for path, before in self._listings.items() if _list_files(path) != before]
        if self._stored:
            from gatekeeper.tables.stored import stamp_objects

            changed += [url for url, before in self._stored.items() if stamp_objects(url) != before]
        if changed:
            raise GatekeeperError(Fault(_CHANGED, str(changed[0]), code="input_changed"))


def _list_files(path: Path) -> list[Path] | None:
    with suppress(OSError):
        return files_under([path])
    return None


def _read_stamp(path: Path) -> _Stamp:
    with suppress(OSError, GatekeeperError):  # whatever reads the file reports its faults
        stats = [(file, file.stat()) for file in (table_files(path) if path.is_dir() else [path])]
        return tuple((f, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for f, s in stats)
    return ()
