"""Sorts the rows of a split that does not fit in memory, through a temporary folder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
import polars as pl

from gatekeeper.api import Ints
from gatekeeper.inputs.aligned import Aligned
from gatekeeper.inputs.truth import Truth
from gatekeeper.measure.partitions.budget import Demand
from gatekeeper.measure.partitions.local import Load, LocalExecutor
from gatekeeper.measure.partitions.pairing import Plan, compare_heights, deal
from gatekeeper.registry import Registry
from gatekeeper.tables.pieces import Outline, Piece, estimate_width, list_loaders
from gatekeeper.tables.table import Table

ListColumns = Callable[[Truth, Aligned | None], list[pl.Series]]
"""Takes some of the labels' rows, and a model's same rows. Returns the columns to sort them by."""
_SAMPLED_ROWS = 200
_TIE = "tie"


def fits(tables: Sequence[Table], names: Sequence[str]) -> bool:
    """Say whether the columns `names` of some tables can be sorted in memory."""
    return any(type(table) is not Table for table in tables) or _measure(tables, names)[1].fits()


def read_pieces(table: Table, names: Sequence[str]) -> Iterator[Piece]:
    """Yield a table's rows in pieces that fit in memory, with the columns `names`."""
    (outline,), demand = _measure([table], names)
    for load in list_loaders(table, outline, -(-table.height // demand.count_partitions(1, 1))):
        yield Piece(outline, load())


@contextmanager
def sort_rows(
    truth: Truth, own: Aligned | None, names: Sequence[str], list_columns: ListColumns
) -> Iterator[list[Load]]:
    """Yield functions that each load a run of the sorted rows, in order.

    `own` is a model's table, which is first paired with that of `truth`. `list_columns` may read
    the columns `names` of either.
    """
    tables = list(dict.fromkeys([truth.table, *([own.table] if own else [])]))
    outlines, demand = _measure(tables, names)
    threads = demand.count_threads()
    count = demand.count_partitions(threads, threads)
    with ExitStack() as cleanup:
        executor = LocalExecutor(threads, cleanup)
        if own is None or len(tables) == 1:
            rows = -(-truth.table.height // count)
            frames = executor.read(list_loaders(truth.table, outlines[0], rows))
        else:
            plan = Plan("", truth.settings, Registry(), outlines, ((own.model, 1),), truth.owned)
            plan, frames = deal(executor, compare_heights(plan), tables, count, by_group=False)
            for error in plan.faults.values():
                raise error
        work = partial(_list_cells, truth, own, outlines, list_columns)
        frames, samples = executor.transform(work, [frames], "Fingerprinting")
        sample = pl.concat(samples).sort(pl.all())
        cuts = sample[np.arange(1, count) * sample.height // count]
        runs = executor.shuffle(frames, partial(_route, cuts), count, "Sorting")
        loads, heights = executor.transform(_sort, [runs], "Sorting")
        yield [load for load, height in zip(loads, heights, strict=True) if height]


def _measure(tables: Sequence[Table], names: Sequence[str]) -> tuple[tuple[Outline, ...], Demand]:
    outlines = tuple(Outline.of(slot, table, names, ()) for slot, table in enumerate(tables))
    width = sum(map(estimate_width, tables, outlines))
    return outlines, Demand(tables[0].height, len(tables), 3 * width)  # read, converted and sorted


def _list_cells(
    truth: Truth,
    own: Aligned | None,
    outlines: Sequence[Outline],
    list_columns: ListColumns,
    frame: pl.DataFrame,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the columns to sort a partition by, and a sample of their rows."""
    first, last = (Piece(outlines[at], frame) for at in (0, -1))
    aligned = own and Aligned(own.model, last, first, None, truth.settings)
    columns = list_columns(Truth(first, truth.settings, truth.owned, ()), aligned)
    # The last column spreads equal rows over several runs, where they would overfill one.
    cells = pl.DataFrame({str(at): each for at, each in enumerate(columns)} | {_TIE: first.rows})
    return cells, cells.sample(min(_SAMPLED_ROWS, cells.height), seed=0)


def _route(cuts: pl.DataFrame, frame: pl.DataFrame) -> Ints:
    """Return how many of the sorted rows `cuts` come before each row."""
    order = pl.concat([cuts, frame]).select(pl.arg_sort_by(cuts.columns)).to_series().to_numpy()
    runs = np.empty(len(order), np.uint32)
    runs[order] = np.cumsum(order < cuts.height)
    return runs[cuts.height :]


def _sort(frame: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    return frame.sort(pl.all()).drop(_TIE) if frame.height else frame, frame.height
