"""Parquet, as a file or a folder of parts. A column is read only when it is asked for."""

import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from gatekeeper import memory
from gatekeeper.errors import Fault, GatekeeperError, listing
from gatekeeper.files import table_files
from gatekeeper.inputs.table import Table, reading
from gatekeeper.threads import mapped

PARQUET = (".parquet", ".pq", ".parq")

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_INTEGER = re.compile("0|-?[1-9][0-9]{0,17}")
_SAMPLE_ROWS = 10_000
_STREAMED_ROWS = 2_000_000
_PLAIN = (pl.Float32, pl.Float64, pl.Int32, pl.Int64)


def parts_of(folder: Path) -> list[Path]:
    parts = table_files(folder)
    strays = [part.name for part in parts if part.suffix.lower() not in (*PARQUET, "")]
    if strays or not parts:
        found = f"also holds {listing(strays, 3)}" if strays else "holds none"
        cause = f"a folder is read as Parquet parts, but this one {found}. Name one table."
        raise GatekeeperError(Fault(cause, str(folder)))
    # part.10 comes after part.2, which matters when rows pair by position.
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), str(part)))


def read_parquet(path: Path, parts: list[Path] | None = None) -> Table:
    name, scan = str(path), _scan([path]) if parts is None else _scan_folder(path, parts)

    def fetch(indexes: Sequence[int]) -> list[pl.Series]:
        distinct = list(dict.fromkeys(indexes))
        with reading(name):
            read = _collected(scan.select(pl.nth(distinct)), height, name) if distinct else []
        by_index = dict(zip(distinct, read, strict=True))
        return [by_index[index] for index in indexes]

    height = scan.select(pl.len()).collect().item()
    return Table(name, scan.collect_schema().names(), height, fetch)


def _scan(files: list[Path]) -> pl.LazyFrame:
    # polars would take `key=value` from any folder in the path, and let it replace a real column.
    return pl.scan_parquet(files, glob=False, hive_partitioning=False)


def _scan_folder(folder: Path, parts: list[Path]) -> pl.LazyFrame:
    """A folder named `key=value` adds a column. A part may have the types of its own rows."""

    def kind(part: Path) -> tuple[dict[str, str | None], pl.Schema]:
        schema, names = _scan([part]).collect_schema(), part.relative_to(folder).parts[:-1]
        pairs = (map(unquote, name.split("=", 1)) for name in names if "=" in name)
        return {k: None if v == _NO_VALUE else v for k, v in pairs if k not in schema}, schema

    runs = [(keys, list(run)) for (keys, _), run in groupby(parts, kind)]
    values = [pair for keys, _ in runs for pair in keys.items()]
    textual = {key for key, value in values if value and not _INTEGER.fullmatch(value)}
    scans = (
        _scan(files).with_columns(
            pl.lit(value or None).cast(pl.String if key in textual else pl.Int64).alias(key)
            for key, value in keys.items()
        )
        for keys, files in runs
    )
    return pl.concat(scans, how="diagonal_relaxed")


def _collected(scan: pl.LazyFrame, height: int, name: str) -> list[pl.Series]:
    """A long column of numbers goes straight into one array, which polars would hold twice over."""
    kinds = scan.collect_schema()
    size = 8.0 * len(kinds)
    if height > _SAMPLE_ROWS * 10 and not all(kind.is_numeric() for kind in kinds.dtypes()):
        size = 2 * size + scan.head(_SAMPLE_ROWS).collect().estimated_size() / _SAMPLE_ROWS
    memory.require(size * height, f"reading its {height:,} rows", name)
    if height < _STREAMED_ROWS or len(kinds) > 1 or kinds.dtypes()[0] not in _PLAIN:
        return scan.collect().get_columns()
    whole = np.empty(height, pl.Series(dtype=kinds.dtypes()[0]).to_numpy().dtype)

    def filled(start: int, stop: int) -> bool:
        """False if a value is missing, which an array cannot show."""
        for batch in scan.slice(start, stop - start).collect_batches():
            if batch.to_series().has_nulls():
                return False
            whole[start : start + batch.height] = batch.to_series().to_numpy()
            start += batch.height
        if start != stop:
            raise ValueError("it changed while it was read")
        return True

    # In halves, since getting the array's pages from the kernel takes longer than decoding.
    halves = (0, height // 2), (height // 2, height)
    if not all(mapped(lambda half: filled(*half), halves, height)):
        return scan.collect().get_columns()
    return [pl.Series(kinds.names()[0], whole)]
