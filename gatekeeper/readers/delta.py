"""Delta Lake tables, at a version. The log decides which files and rows count."""

from pathlib import Path

import polars as pl

from gatekeeper.api import Reader, Unfit
from gatekeeper.api.reader import Versioned
from gatekeeper.common.errors import quote
from gatekeeper.common.extras import import_extra


def read_delta(location: str, version: str | None, storage_options: dict[str, str]) -> Versioned:
    """A Delta Lake table. Its `version` is a number."""
    library = import_extra("deltalake", "delta", "A Delta table")
    if version is not None and not (version.isdecimal() and len(version) < 19):
        raise Unfit(f"a Delta table's version is a whole number, not {quote(version)}.")
    number = None if version is None else int(version)
    try:
        table = library.DeltaTable(location, number, storage_options=storage_options or None)
        files = table.file_uris()
        # With the version, since another process that is handed the scan opens the table again.
        scan = pl.scan_delta(table, version=table.version(), credential_provider=None)
        scan.collect_schema()  # refuses the table features that polars cannot read
    except library.exceptions.DeltaError as error:
        what = "a Delta table" if version is None else f"version {version} of a Delta table"
        raise Unfit(f"cannot be read as {what}: {str(error).strip()}") from error
    if number not in (None, table.version()):
        raise Unfit(f"there is no version {version}. The latest is {table.version()}.")
    return Versioned(scan, str(table.version()), table.metadata().id, files)


def _has_log(path: Path) -> bool:
    return (path / "_delta_log").is_dir()


READER = Reader("delta", read_delta, recognizes=_has_log)
