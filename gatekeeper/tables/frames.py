"""Wraps a polars, pandas or Arrow data frame as a `Table`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from gatekeeper.tables.table import Table, reading


def frame_table(frame: Any, name: str) -> Table:
    """Wrap a polars, pandas or Arrow table that was passed from Python."""
    with reading(name):
        if isinstance(frame, pl.LazyFrame):
            frame = frame.collect()
        if not hasattr(frame, "iloc"):
            return Table.of(name, frame if isinstance(frame, pl.DataFrame) else pl.DataFrame(frame))
        if any(level and level not in frame.columns for level in frame.index.names):
            frame = frame.reset_index()

    def fetch(indexes: Sequence[int]) -> list[pl.Series]:
        with reading(name):
            return [_from_pandas(frame.iloc[:, index]) for index in indexes]

    return Table(name, [str(column) for column in frame.columns], len(frame), fetch)


def _from_pandas(column: Any) -> pl.Series:
    # Not pl.from_pandas, which needs pyarrow for text and fails on a column of mixed types.
    values = column.to_numpy()
    if values.dtype.kind in "Mm" and np.datetime_data(values.dtype)[0] == "s":
        values = values.astype(f"{values.dtype.kind}8[ms]")  # the coarsest that polars has
    # Integers with gaps come out as floats, which cannot tell large ones apart.
    if values.dtype.kind in "biuMm" or values.dtype.kind == column.dtype.kind == "f":
        return pl.Series(values)
    cells = column.astype(object).where(column.notna(), None).tolist()
    cells = [cell.tolist() if hasattr(cell, "tolist") else cell for cell in cells]
    series = pl.Series(cells, strict=False)
    if series.dtype == pl.Object:  # such as the bands that pd.cut makes
        return pl.Series([None if cell is None else str(cell) for cell in cells])
    return series
