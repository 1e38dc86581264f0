"""Finds an Iceberg table's current metadata without a catalog, and opens a snapshot of it."""

import io
import re
import warnings
from pathlib import Path
from typing import Any, NoReturn

import polars as pl
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.exceptions import ValidationError
from pyiceberg.io import PY_IO_IMPL, FileIO, InputFile
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import StaticTable

from gatekeeper.api import Unfit
from gatekeeper.api.reader import Versioned
from gatekeeper.common.errors import quote, quote_list
from gatekeeper.common.files import ICEBERG_LOG
from gatekeeper.common.objects import Bucket
from gatekeeper.common.paths import expect_ordinary
from gatekeeper.common.source import is_store_address


class MetadataFiles(FileIO):  # type: ignore[misc]
    """Reads metadata with the gate's credentials, where PyIceberg would look for its own."""

    def __init__(self, properties: Any = None) -> None:
        super().__init__(properties or {})
        self._buckets: dict[str, Bucket] = {}

    def new_input(self, location: str) -> "_File":
        return _File(location, self)

    def new_output(self, location: str) -> NoReturn:
        raise PermissionError("the gate does not write to a table")

    def delete(self, location: Any) -> NoReturn:
        raise PermissionError("the gate does not write to a table")

    def read(self, location: str) -> bytes:
        """Return a file's bytes. Raises `FileNotFoundError` if there is none."""
        if not is_store_address(location):
            expect_ordinary(path := Path(re.sub("^file:(//)?", "", location)))
            return path.read_bytes()
        bucket, key = self._find_bucket(location)
        if (found := bucket.find(key)) is None:
            raise FileNotFoundError(location)
        return b"".join(bucket.read(found))

    def list_names(self, folder: str) -> list[str]:
        """Return the names of the files in a folder."""
        if not is_store_address(folder):
            return [each.name for each in Path(folder).glob("*")]
        bucket, key = self._find_bucket(folder)
        return [each.key.removeprefix(f"{key}/") for each in bucket.list_under(key)]

    def _find_bucket(self, location: str) -> tuple[Bucket, str]:
        scheme, _, name, key = location.split("/", 3)
        if (root := f"{scheme}//{name}") not in self._buckets:
            self._buckets[root] = Bucket(root)
        return self._buckets[root], key


class _File(InputFile):  # type: ignore[misc]
    def __init__(self, location: str, files: MetadataFiles) -> None:
        super().__init__(location)
        self._files = files

    def __len__(self) -> int:
        return len(self._files.read(self.location))

    def exists(self) -> bool:
        try:
            return len(self) >= 0
        except FileNotFoundError:
            return False

    def open(self, seekable: bool = True) -> io.BytesIO:
        return io.BytesIO(self._files.read(self.location))


def open_snapshot(location: str, version: str | None, options: dict[str, str]) -> Versioned:
    """Return the rows of a snapshot, or of the current one. Raises `Unfit`."""
    files = MetadataFiles()
    current = location if ".metadata.json" in location else _find_current(location, files)
    try:
        metadata = FromInputFile.table_metadata(files.new_input(current))
        table = StaticTable(("table", current), metadata, current, files, NoopCatalog("none"))
        snapshot = _find_snapshot(table, version)
        tasks = list(table.scan(snapshot_id=snapshot).plan_files())
    except FileNotFoundError as error:
        raise Unfit(
            f"its metadata names {error.filename or error}, which is not there. An Iceberg table "
            "holds absolute paths, so it cannot be read after a move."
        ) from error
    except (ValidationError, NotImplementedError) as error:
        raise Unfit(f"cannot be read as an Iceberg table: {error}") from error
    # polars advertises an optional package at every use of the scan, from a thread of its own.
    warnings.filterwarnings("ignore", "Iceberg scan planning with the polars_iceberg plugin")
    scan = pl.scan_iceberg(
        table,
        # The current snapshot is read with the current schema, which may be newer than its own.
        snapshot_id=None if version is None else snapshot,
        # For another process that is handed this scan, and loads the metadata again.
        storage_options=options | {PY_IO_IMPL: f"{__name__}.{MetadataFiles.__name__}"},
    )
    named = [each.file_path for task in tasks for each in (task.file, *task.delete_files)]
    return Versioned(scan, str(snapshot), str(metadata.table_uuid), named)


def _find_snapshot(table: Any, version: str | None) -> int:
    if version is None:
        if (current := table.current_snapshot()) is None:
            raise Unfit("the table has no rows.")
        return int(current.snapshot_id)
    known = {name: ref.snapshot_id for name, ref in table.refs().items()}
    known |= {str(each.snapshot_id): each.snapshot_id for each in reversed(table.snapshots())}
    if version not in known:
        raise Unfit(
            f"there is no snapshot, tag or branch {quote(version)}. It has {quote_list(known)}."
        )
    return int(known[version])


def _find_current(folder: str, files: MetadataFiles) -> str:
    """Return the metadata file with the highest number.

    `version-hint.text` is not used, since it is written after the commit and may lag behind.
    """
    names = list(filter(ICEBERG_LOG.fullmatch, files.list_names(f"{folder}/metadata")))
    if not names:
        raise Unfit("this is not an Iceberg table: it has no metadata/*.metadata.json.")
    numbers = {name: int(re.findall(r"\d+", name)[0]) for name in names}
    highest = max(numbers.values())
    latest = sorted(name for name in names if numbers[name] == highest)
    # Each creation of a table starts at 0, and a dropped table may leave its files behind.
    firsts = sorted(name for name in names if numbers[name] == 0)
    if rivals := next((each for each in (latest, firsts) if len(each) > 1), None):
        raise Unfit(
            "its folder holds metadata from more than one history of the table, "
            f"{quote_list(rivals, 2)}, and only the catalog knows which is current. Name the "
            "metadata file that the catalog points to."
        )
    return f"{folder}/metadata/{latest[0]}"
