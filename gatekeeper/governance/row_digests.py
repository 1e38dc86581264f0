"""Digests columns by their content, in memory or through a sort on disk.

Ledgers keep these digests, so they must not change between releases.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np
import polars as pl

from gatekeeper.common import memory
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.inputs.aligned import Aligned
from gatekeeper.inputs.truth import Truth
from gatekeeper.tables.categories import as_text
from gatekeeper.tables.table import Table

ListColumns = Callable[[Truth, Aligned | None], list[pl.Series]]
_Column = Callable[[], Iterator[pl.Series]]
"""Yields a column's consecutive runs of rows."""


def round_cells(table: Table, series: pl.Series) -> pl.Series:
    """Round to single precision, so that the same numbers saved in another format stay the same."""
    cells = normalize_cells(table, series)
    return cells.cast(pl.Float32) if cells.dtype.is_float() else cells


def normalize_cells(table: Table, series: pl.Series) -> pl.Series:
    """Convert numbers to floats and all else to text, whatever types the file gave them."""
    if series.dtype.is_nested():
        return pl.Series([json.dumps(cell, default=str) for cell in series.to_list()])
    if series.dtype.is_numeric():
        return series.cast(pl.Float64)
    text = as_text(table, series)
    if table.derived("is text", dict[str, bool]).get(series.name):
        return text.fill_null("")  # in other rows than this piece's
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        numbers = text.str.to_lowercase().replace({"true": "1", "false": "0"})
        numbers = numbers.cast(pl.Float64, strict=False)
    return numbers if numbers.null_count() == text.null_count() else text.fill_null("")


def digest_rows(columns: Sequence[pl.Series], table: Table) -> str:
    frame = pl.DataFrame({str(at): each for at, each in enumerate(columns)})
    return digest_in_order(frame.sort(frame.columns).get_columns() if columns else (), table)


def digest_in_order(columns: Sequence[pl.Series], table: Table) -> str:
    return digest_runs([partial(iter, [column]) for column in columns], table)


def digest_runs(columns: Sequence[_Column], table: Table) -> str:
    """Digest columns that need not be in memory."""
    digest = hashlib.sha256(f"{table.height} rows".encode())
    for read in columns:
        is_text = False
        for run in read():
            if is_text := not run.dtype.is_float():
                digest.update(run.str.len_bytes().to_numpy().astype("<u8").tobytes())
            else:
                values = run.cast(pl.Float64).to_numpy() + 0.0  # -0.0 becomes 0.0
                digest.update(np.where(np.isnan(values), np.inf, values).astype("<f8").tobytes())
        for run in read() if is_text else ():
            digest.update(run.str.join("").item().encode())
    return digest.hexdigest()


def fit_in_memory(tables: Sequence[Table], names: Sequence[str]) -> bool:
    if memory.is_roomy(tables[0].height):
        return True
    # Imported here, so that a small run does not pay for it.
    from gatekeeper.measure.partitions.sorting import fits

    return fits(tables, names)


@contextmanager
def sorting_on_disk(
    truth: Truth, own: Aligned | None, names: Sequence[str], list_columns: ListColumns
) -> Iterator[list[_Column]]:
    """Sort on disk the columns that `list_columns` makes of the columns `names`, and yield them."""
    from gatekeeper.measure.partitions.sorting import sort_rows

    texts = [find_text(each.table, names) for each in (truth, own) if each]

    def list_alike(piece: Truth, aligned: Aligned | None) -> list[pl.Series]:
        for each, text in zip((piece, aligned), texts, strict=False):
            assert each is not None
            each.table.derived("is text", dict[str, bool]).update(text)
        return list_columns(piece, aligned)

    with sort_rows(truth, own, names, list_alike) as runs:
        yield [partial(_load_column, runs, at) for at in range(runs[0]().width if runs else 0)]


def find_text(table: Table, names: Sequence[str]) -> dict[str, bool]:
    """Say of each readable column whether it counts as text, which one piece may not show."""
    from gatekeeper.measure.partitions.sorting import read_pieces

    def holds_text(name: str) -> bool:
        for piece in read_pieces(table, [name]):
            series = piece.stored(name)
            if series.dtype.is_numeric():
                return False
            if normalize_cells(piece, series).dtype == pl.String:
                return True
        return False

    found = {}
    for name in filter(table.has, names):
        with suppress(GatekeeperError, pl.exceptions.PolarsError):  # whatever needs it reports it
            found[name] = table.derived(("holds text", name), partial(holds_text, name))
    return found


def _load_column(runs: Sequence[Callable[[], pl.DataFrame]], at: int) -> Iterator[pl.Series]:
    return (load().to_series(at) for load in runs)
