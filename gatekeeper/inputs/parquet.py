"""Parquet, as a file or a folder of parts. A column is read only when it is asked for."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from gatekeeper import memory
from gatekeeper.errors import Fault, GatekeeperError, listing
from gatekeeper.inputs.table import Table, reading

PARQUET = (".parquet", ".pq", ".parq")

_SAMPLE_ROWS = 10_000
_STREAMED_ROWS = 2_000_000
_PLAIN = (pl.Float32, pl.Float64, pl.Int32, pl.Int64)


def parts_of(folder: Path) -> list[Path]:
    """The files of a folder, less the markers and checksums that Spark and Dask leave."""
    parts = [
        part
        for part in folder.rglob("*")
        if part.is_file() and not any(p[0] in "._" for p in part.relative_to(folder).parts)
    ]
    strays = [part.name for part in parts if part.suffix.lower() not in (*PARQUET, "")]
    if strays or not parts:
        found = f"also holds {listing(strays, 3)}" if strays else "holds none"
        cause = f"a folder is read as Parquet parts, but this one {found}. Name one table."
        raise GatekeeperError(Fault(cause, str(folder)))
    # part.10 comes after part.2, which matters when rows pair by position.
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), str(part)))


def read_parquet(name: str, source: Path | list[Path]) -> Table:
    partitioned = isinstance(source, list) and any("=" in part.parent.name for part in source)
    scan = pl.scan_parquet(source, glob=False, hive_partitioning=partitioned)

    def fetch(indexes: Sequence[int]) -> list[pl.Series]:
        distinct = list(dict.fromkeys(indexes))
        with reading(name):
            read = _collected(scan.select(pl.nth(distinct)), height, name) if distinct else []
        by_index = dict(zip(distinct, read, strict=True))
        return [by_index[index] for index in indexes]

    height = scan.select(pl.len()).collect().item()
    return Table(name, scan.collect_schema().names(), height, fetch)


def _collected(scan: pl.LazyFrame, height: int, name: str) -> list[pl.Series]:
    """A long column of numbers goes straight into one array, which polars would hold twice over."""
    kinds = scan.collect_schema()
    size = 8.0 * len(kinds)
    if height > _SAMPLE_ROWS * 10 and not all(kind.is_numeric() for kind in kinds.dtypes()):
        size = 2 * size + scan.head(_SAMPLE_ROWS).collect().estimated_size() / _SAMPLE_ROWS
    memory.require(size * height, f"reading its {height:,} rows", name)
    if height < _STREAMED_ROWS or len(kinds) > 1 or kinds.dtypes()[0] not in _PLAIN:
        return scan.collect().get_columns()
    whole, filled = np.empty(height, pl.Series(dtype=kinds.dtypes()[0]).to_numpy().dtype), 0
    for batch in scan.collect_batches():
        if batch.to_series().has_nulls():
            return scan.collect().get_columns()
        whole[filled : filled + batch.height] = batch.to_series().to_numpy()
        filled += batch.height
    if filled != height:
        raise ValueError("it changed while it was read")
    return [pl.Series(kinds.names()[0], whole)]
