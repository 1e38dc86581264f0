"""Apache Iceberg tables, at a snapshot, from their folder or one of their metadata files."""

from pathlib import Path

from gatekeeper.api import Reader
from gatekeeper.api.reader import Versioned
from gatekeeper.common.extras import import_extra
from gatekeeper.common.files import ICEBERG_LOG, is_iceberg_table


def read_iceberg(location: str, version: str | None, storage_options: dict[str, str]) -> Versioned:
    """An Iceberg table. Its `version` is a snapshot's id, a tag or a branch."""
    import_extra("pyiceberg.io.pyarrow", "iceberg", "An Iceberg table")
    from gatekeeper.readers.iceberg_files import open_snapshot

    return open_snapshot(location, version, storage_options)


def _is_table(path: Path) -> bool:
    is_metadata = path.parent.name == "metadata" and ICEBERG_LOG.fullmatch(path.name)
    # Delta's UniForm writes Iceberg metadata too, which may lag behind the Delta log.
    return bool(is_metadata) or (is_iceberg_table(path) and not (path / "_delta_log").is_dir())


READER = Reader("iceberg", read_iceberg, recognizes=_is_table)
