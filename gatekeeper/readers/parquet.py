"""Parquet, as a file or a folder of parts. A column is read only when it is asked for."""

from itertools import groupby
from pathlib import Path

import polars as pl

from gatekeeper.api import Reader
from gatekeeper.common.files import expect_no_part
from gatekeeper.tables.parts import Partition, join_parts, read_partition
from gatekeeper.tables.scans import scan_table
from gatekeeper.tables.table import Table

PARQUET = (".parquet", ".pq", ".parq")


def read_parquet(path: Path) -> Table:
    """Parquet, as a file or a folder of parts."""
    expect_no_part(path)
    return scan_table(str(path), _scan([path]))


def read_parquet_parts(folder: Path, parts: list[Path]) -> Table:
    return scan_table(str(folder), _scan_folder(folder, parts))


def scan_stored(address: str, storage_options: dict[str, str]) -> pl.LazyFrame:
    """Scan a file in an object store, where only the columns that are used are fetched."""
    return pl.scan_parquet(
        address,
        glob=False,
        hive_partitioning=False,
        storage_options=storage_options,
        credential_provider=None,
    )


def _scan(files: list[Path]) -> pl.LazyFrame:
    # polars would take `key=value` from any folder in the path, and let it replace a real column.
    # The paths are absolute, since a worker that is handed the scan has another folder.
    return pl.scan_parquet([f.absolute() for f in files], glob=False, hive_partitioning=False)


def _scan_folder(folder: Path, parts: list[Path]) -> pl.LazyFrame:
    """Scan a folder's parts as one table.

    A folder named `key=value` adds a column. A part may have the types of its own rows.
    """

    def kind(part: Path) -> tuple[Partition, pl.Schema]:
        schema = _scan([part]).collect_schema()
        return read_partition(part, folder, schema.names()), schema

    return join_parts([(keys, _scan(list(run))) for (keys, _), run in groupby(parts, kind)])


READER = Reader(
    "parquet", read_parquet, suffixes=PARQUET, parts=read_parquet_parts, scans=scan_stored
)
