"""A file or folder in an object store, mirrored on this machine so that local checks apply to it.

The mirror starts as empty files with the objects' names. That is enough to tell a folder's parts
from its markers, and to see a table's log or an unfinished write. Only a format that cannot be read
in place is then downloaded into it.
"""

import hashlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath

import polars as pl

from gatekeeper.common.errors import Fault, GatekeeperError, quote
from gatekeeper.common.files import LOGS
from gatekeeper.common.objects import Bucket, StoredObject
from gatekeeper.tables.parts import join_parts, read_partition

HASHED_BYTES = 256 * 2**20
"""Past this size, a table that is read in place is identified by its objects' ETags."""
_REQUESTS = 8
_METADATA_NAMES = 1000


class Mirror:
    """The objects at an address, as files under `folder`."""

    def __init__(self, address: str, folder: Path) -> None:
        self.bucket, self._folder = Bucket(address), folder
        self.path = self._place(self.bucket.key)
        self.listing = self.bucket.list_table()
        if not self.listing:
            cause = "there is no such object or folder. Check the address."
            raise GatekeeperError(Fault(cause, address, code="missing_file"))
        # An empty object with the name of a folder only marks that folder.
        folders = {str(up) for each in self.listing for up in PurePosixPath(each.key).parents}
        self._objects = {
            self._place(each.key): each
            for each in self.listing
            if each.size or not (each.key in folders or each.key.endswith("_$folder$"))
        }
        for path in self._objects:
            _touch(path)

    @property
    def version(self) -> str | None:
        """The version of a single object, in a bucket that keeps versions."""
        return self._objects[self.path].version if self.path in self._objects else None

    def add_logs_above(self) -> None:
        """Mirror the log of any table that the address lies inside."""
        parents = PurePosixPath(self.bucket.key).parents
        wanted = [(str(up / log), 1) for up in parents for log in LOGS]
        wanted += [(str(up / "metadata"), _METADATA_NAMES) for up in parents]

        def mirror(prefix: str, most: int) -> None:
            try:
                for each in islice(self.bucket.list_under(prefix), most):
                    _touch(self._place(each.key))
            except GatekeeperError as error:
                if error.faults[0].code != "access_denied":  # rights often end at the table
                    raise

        with ThreadPoolExecutor(_REQUESTS) as pool:
            list(pool.map(lambda each: mirror(*each), wanted))

    def download(self, paths: list[Path]) -> None:
        """Fill these files of the mirror with their objects' bytes."""

        def fill(path: Path) -> None:
            with path.open("wb") as file:
                file.writelines(self.bucket.read(self._objects[path]))

        with ThreadPoolExecutor(_REQUESTS) as pool:
            list(pool.map(fill, paths))

    def find_original(self, path: Path) -> Callable[[int, int], bytes]:
        """Return a function that reads a range of a file's object, also on another machine."""
        return partial(self.bucket.read_range, self._objects[path])

    def scan(
        self, parts: list[Path], scan: Callable[[str, dict[str, str]], pl.LazyFrame]
    ) -> pl.LazyFrame:
        """Scan parts in place as one table, with the columns that `key=value` folders add."""
        options = self.bucket.options
        scans = [scan(f"{self.bucket.root}/{self._objects[part].key}", options) for part in parts]
        if parts == [self.path]:
            return scans[0]
        with ThreadPoolExecutor(_REQUESTS) as pool:
            names = list(pool.map(lambda each: each.collect_schema().names(), scans))
        keys = (
            read_partition(part, self.path, own) for part, own in zip(parts, names, strict=True)
        )
        return join_parts(list(zip(keys, scans, strict=True)))

    def digest(self, parts: list[Path]) -> str:
        """Return the digest that a local copy would have, or for a large table one of its ETags."""
        objects = [self._objects[part] for part in parts]
        is_small = sum(each.size for each in objects) <= HASHED_BYTES
        if is_small or not all(each.etag for each in objects):
            with ThreadPoolExecutor(_REQUESTS) as pool:
                marks = list(pool.map(self._hash, objects))
            if parts == [self.path]:
                return marks[0]
        else:
            marks = [f"{each.etag} {each.size}" for each in objects]
        names = (part.relative_to(self.path).as_posix() for part in parts)
        lines = (f"{mark}  {name}\n" for mark, name in zip(marks, names, strict=True))
        return hashlib.sha256("".join(lines).encode()).hexdigest()

    @contextmanager
    def naming(self) -> Iterator[None]:
        """Make errors name the store's addresses, and not the mirror's files."""

        def rename(text: str) -> str:
            return text.replace(str(self._folder), self.bucket.root)

        try:
            yield
        except GatekeeperError as error:
            faults = (
                replace(each, cause=rename(each.cause), file=each.file and rename(each.file))
                for each in error.faults
            )
            raise GatekeeperError(*faults) from None

    def _hash(self, stored: StoredObject) -> str:
        digest = hashlib.sha256()
        for chunk in self.bucket.read(stored):
            digest.update(chunk)
        return digest.hexdigest()

    def _place(self, key: str) -> Path:
        if key.startswith("/") or ".." in key.split("/"):
            cause = f"the key {quote(key)} has '..' or starts with a slash. Name the object itself."
            raise GatekeeperError(Fault(cause, self.bucket.address, code="invalid_source"))
        return self._folder / key


def stamp_objects(address: str) -> list[StoredObject] | None:
    """Return the present state of the objects at an address, or None if it cannot be had."""
    with suppress(GatekeeperError):  # whatever reads the table reports the fault
        return Bucket(address).list_table()
    return None


def _touch(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
