"""Wraps a lazy polars query as a `Table`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from gatekeeper.api import Ints
from gatekeeper.common import memory
from gatekeeper.common.threads import map_in_threads
from gatekeeper.tables.saved import SavedRows
from gatekeeper.tables.table import Table, reading

_SAMPLE_ROWS = 10_000
_STREAMED_ROWS = 2_000_000
_PLAIN = (pl.Float32, pl.Float64, pl.Int32, pl.Int64)


def stack_table(name: str, batches: Sequence[SavedRows], **known: Any) -> Table:
    """Return the table of some batches that have the same columns."""
    scan = pl.concat(each.scan() for each in batches)
    headers = [column.partition("\0")[0] for column in scan.collect_schema()]
    table = scan_table(name, scan, sum(each.height for each in batches), headers, **known)
    table.saved = batches
    return table


def scan_table(
    name: str,
    scan: pl.LazyFrame,
    rows: int | None = None,
    headers: Sequence[str] | None = None,
    **known: Any,
) -> Table:
    """Return a table that reads each column from `scan` when it is first asked for."""

    def fetch(indexes: Sequence[int]) -> list[pl.Series]:
        distinct = list(dict.fromkeys(indexes))
        with reading(name):
            read = _collected(scan.select(pl.nth(distinct)), height, name) if distinct else []
        by_index = dict(zip(distinct, read, strict=True))
        return [by_index[index] for index in indexes]

    height = rows or scan.select(pl.len()).collect().item()
    table = Table(name, headers or scan.collect_schema().names(), height, fetch, **known)
    table.scan = scan
    return table


def _collected(scan: pl.LazyFrame, height: int, name: str) -> list[pl.Series]:
    """Read the columns of a scan.

    A long column of numbers goes straight into one array, which polars would hold twice over.
    """
    kinds = scan.collect_schema()
    size = 8.0 * len(kinds)
    if height > _SAMPLE_ROWS * 10 and not all(kind.is_numeric() for kind in kinds.dtypes()):
        size = 2 * size + scan.head(_SAMPLE_ROWS).collect().estimated_size() / _SAMPLE_ROWS
    memory.require(size * height, f"reading its {height:,} rows", name)
    if height < _STREAMED_ROWS or len(kinds) > 1 or kinds.dtypes()[0] not in _PLAIN:
        return scan.collect().get_columns()
    whole = np.empty(height, pl.Series(dtype=kinds.dtypes()[0]).to_numpy().dtype)

    def fill(start: int, stop: int) -> list[Ints]:
        """Copy a range of rows into the array, and return the positions of the missing values."""
        gaps = []
        for batch in scan.slice(start, stop - start).collect_batches():
            column = batch.to_series()
            if column.has_nulls():
                gaps.append(start + column.is_null().arg_true().to_numpy().astype(np.intp))
                column = column.fill_null(0)
            whole[start : start + batch.height] = column.to_numpy()
            start += batch.height
        if start != stop:
            raise ValueError("it changed while it was read")
        return gaps

    # In halves, since getting the array's pages from the kernel takes longer than decoding.
    halves = (0, height // 2), (height // 2, height)
    gaps = [
        each for found in map_in_threads(lambda half: fill(*half), halves, height) for each in found
    ]
    series = pl.Series(kinds.names()[0], whole)
    return [series.scatter(np.concatenate(gaps), None) if gaps else series]
