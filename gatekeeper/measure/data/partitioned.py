"""Runs work on two tables that do not fit in memory, a run of rows of each at a time.

Work reads its columns from the tables when it needs them. A partition's frame holds only its number
and what work has kept.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl

from gatekeeper.api import Ints
from gatekeeper.common import merging
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.engine.context import Context
from gatekeeper.measure.data.parts import COUNTS, EARLIEST, Part, Parts, Store, Work, add_up
from gatekeeper.measure.partitions.budget import Demand, find_budget
from gatekeeper.measure.partitions.executor import Executor
from gatekeeper.measure.partitions.pairing import add_scope
from gatekeeper.measure.partitions.passes import Job, run_jobs
from gatekeeper.measure.partitions.starting import start_executor, use_cluster
from gatekeeper.tables.saved import SavedRows, slice_rows
from gatekeeper.tables.table import Table, reading

T = TypeVar("T")
_NUMBER = "\0partition"
_HEAD_ROWS = 1000
_AT_ONCE = 4
_CELL_BYTES = 16
"""What a cell takes once it is converted, beside its stored form."""
_WORKING_COPIES = 3
_LEAST_ROOM = 32 * 2**20


@dataclass(frozen=True)
class _Source:
    """All that a worker needs to read some rows of a table."""

    name: str
    headers: Sequence[str]
    height: int
    separator: str | None
    line_of: Callable[[int], int] | None
    rows: Sequence[SavedRows] | pl.LazyFrame | Table
    remote: bool

    @classmethod
    def of(cls, table: Table, *, remote: bool) -> "_Source":
        rows = table.saved or (table if table.scan is None else table.scan)
        facts = table.name, table.headers, table.height, table.separator, table.line_of
        return cls(*facts, rows, remote)

    def fetch(self, start: int, rows: int, indexes: Sequence[int]) -> list[pl.Series]:
        names = [self.headers[index] for index in indexes]
        if isinstance(self.rows, Table):
            return [each.slice(start, rows) for each in self.rows.columns(names, stored=True)]
        with reading(self.name):
            if isinstance(self.rows, pl.LazyFrame):
                scan = self.rows.slice(start, rows)
            else:
                run = slice_rows(self.rows, start, start + max(rows, 1), remote=self.remote)
                scan = run().head(rows)
            stored = [name.partition("\0")[0].strip() for name in scan.collect_schema()]
            chosen = [pl.nth(stored.index(name)).alias(str(at)) for at, name in enumerate(names)]
            frame = scan.select(chosen).collect()
            if names and frame.height != rows:
                raise ValueError("it changed while it was read")
        return frame.get_columns()


class _Run(Table):
    """Some consecutive rows of a table, or none. Messages name each by its place in the whole."""

    def __init__(self, source: _Source, start: int, stop: int) -> None:
        fetch = partial(source.fetch, start, stop - start)
        super().__init__(source.name, source.headers, 1, fetch, separator=source.separator)
        self.height, self.start = stop - start, start
        if line_of := source.line_of:
            self.line_of = lambda row: line_of(start + min(row, stop - start - 1))

    def place(self, row: int) -> str:
        if row >= self.height:
            return "another row"
        return super().place(row) if self.line_of else f"row {self.start + row + 1}"


@dataclass(frozen=True)
class _Layout:
    """How two tables are divided."""

    sources: Sequence[_Source]
    count: int
    room: float
    """The bytes that the merged results of one piece of work may take."""

    def open(self, frame: pl.DataFrame) -> Part:
        number = frame[_NUMBER][0]
        first, second = (
            _Run(each, *(each.height * at // self.count for at in (number, number + 1)))
            for each in self.sources
        )
        heights = self.sources[0].height, self.sources[1].height
        kept = frame.drop(_NUMBER).to_dict()
        return Part((first, second), heights, (first.start, second.start), kept)

    def prepare(self, frame: pl.DataFrame) -> Callable[[], Part]:
        return partial(self.open, frame)


class Partitioned(Parts):
    """Two tables in partitions, on this machine or a cluster."""

    whole = False

    def __init__(self, heads: Sequence[Table], layout: _Layout, executor: Executor, title: str):
        super().__init__(heads)
        self.heights = layout.sources[0].height, layout.sources[1].height
        self._layout, self._executor, self._title = layout, executor, title
        numbers = range(layout.count)
        self._frames = executor.read([partial(pl.DataFrame, {_NUMBER: [at]}) for at in numbers])

    def run_each(self, works: Sequence[Work[T]], *, safe: bool = True) -> list[T]:
        answers = []
        for start in range(0, len(works), _AT_ONCE):
            jobs = enumerate(works[start : start + _AT_ONCE])
            batches = {at: {at: Job(self._title, work)} for at, work in jobs}
            layout = self._layout
            found = run_jobs(self._executor, self._frames, layout.prepare, batches, layout.room)  # type: ignore[arg-type]
            for answer in found.values():
                if isinstance(answer, Exception):
                    raise add_scope(answer) if isinstance(answer, GatekeeperError) else answer
                answers.append(answer)
        return answers

    def keep_each(self, works: Sequence[Work[tuple[T, Any]]], store: Store) -> list[T]:
        """Find the merged results of some works, and run them once more to keep what they make."""
        answers = []
        for start in range(0, len(works), _AT_ONCE):
            some = [partial(_record, work) for work in works[start : start + _AT_ONCE]]
            found = self.run_each(some)
            answers += [answer for answer, _ in found]
            replay = partial(_replay, self._layout, some, [merged for _, merged in found], store)
            self._frames, _ = self._executor.transform(replay, [self._frames], "Reading rows")
        return answers

    def count(self, key: str) -> None:
        """Deal each partition's distinct keys by their hashes, add them up, and send them back."""
        executor, layout, step = self._executor, self._layout, "Looking for equal rows"
        tally = partial(_tally, layout, key)
        tallies, _ = executor.transform(tally, [self._frames], step, keep=True)
        dealt = executor.shuffle(tallies, partial(_route, layout.count), layout.count, step)
        shared, _ = executor.transform(_find_shared, [dealt], step)
        back = executor.shuffle(shared, _route_back, layout.count, step)
        receive = partial(_receive, layout, key)
        self._frames, _ = executor.transform(receive, [self._frames, back], step)


def divide(
    tables: Sequence[Table], names: Sequence[str], context: Context, row_bytes: float
) -> Partitioned | None:
    """Do as `open_parts` does. Returns None if the tables are to be taken whole."""
    if any(type(table) is not Table for table in tables):
        return None  # such a table has more to it than columns, and is in memory already
    heads = [_Run(_Source.of(t, remote=False), 0, min(t.height, _HEAD_ROWS)) for t in tables]
    widths: dict[str, float] = {}
    for table, head in zip(tables, heads, strict=True):
        head.headers_read = table.headers_read
        for cells in head.columns([name for name in names if head.has(name)], stored=True):
            width = cells.estimated_size() / len(cells) + 16 * (cells.dtype == pl.String)
            widths[cells.name] = max(widths.get(cells.name, 0), width + _CELL_BYTES)
    rows, widest = sum(table.height for table in tables), max(widths.values(), default=0)
    one_column = _WORKING_COPIES * widest + row_bytes
    clustered = use_cluster(context.sources, tables)
    if Demand(rows, 1, sum(widths.values()) + one_column).fits() and not clustered:
        return None
    assert context.rule is not None
    safe = all(each.thread_safe for each in context.policy.registry.plugins.values())
    demand = Demand(rows, 1, one_column / 2)  # it allows for copies too
    executor, count = start_executor(context.sources, tables, demand, safe)
    sources = [_Source.of(table, remote=clustered) for table in tables]
    room = max(find_budget() / 16, _LEAST_ROOM)
    layout = _Layout(sources, min(count, max(t.height for t in tables)), room)
    return Partitioned(heads, layout, executor, f"Rule '{context.rule.id}', on these columns,")


def _record(work: Work[tuple[T, Any]], part: Part) -> tuple[T, Mapping[Hashable, Any]]:
    """Return the answer of `work` and the merged results that led to it. Set its columns aside."""
    answer, part.remembered[_record] = work(part)
    return answer, merging.list_merged()


def _replay(
    layout: _Layout,
    works: Sequence[Work[Any]],
    results: Sequence[Mapping[Hashable, Any]],
    store: Store,
    frame: pl.DataFrame,
) -> tuple[pl.DataFrame, None]:
    kept = layout.open(frame).kept
    for work, merged in zip(works, results, strict=True):
        part = layout.open(frame)
        with np.errstate(all="ignore"):
            merging.Exchange(merged, layout.count, layout.room).run(partial(work, part))
        store(kept, part.remembered[_record])
    return _renumber(pl.DataFrame(kept), frame) if kept else frame, None


def _renumber(rows: pl.DataFrame, frame: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.lit(frame[_NUMBER][0], pl.UInt32).alias(_NUMBER))


def _tally(layout: _Layout, key: str, frame: pl.DataFrame) -> tuple[pl.DataFrame, None]:
    """Return one row for each key, so that a common one cannot overfill the partition it meets."""
    part = layout.open(frame)
    counted = add_up(part.list_keys(key))
    return _renumber(counted.filter(counted[EARLIEST] == part.list_positions()), frame), None


def _route(count: int, frame: pl.DataFrame) -> Ints:
    return (frame["key"].hash(seed=1) % count).to_numpy()


def _find_shared(frame: pl.DataFrame) -> tuple[pl.DataFrame, None]:
    """Return the totals of the keys that several partitions have."""
    if frame.is_empty():
        return frame, None
    totals = add_up(frame)
    before, after = (each[COUNTS[0]] + each[COUNTS[1]] for each in (frame, totals))
    return totals.filter(after > before), None


def _route_back(frame: pl.DataFrame) -> Ints:
    return frame[_NUMBER].to_numpy()


def _receive(
    layout: _Layout, key: str, frame: pl.DataFrame, shared: pl.DataFrame
) -> tuple[pl.DataFrame, None]:
    part = layout.open(frame)
    counted = add_up(part.list_keys(key))
    if shared.height:
        counted = counted.update(shared.drop(_NUMBER), on="key")
    part.keep_counts(key, counted)
    return _renumber(pl.DataFrame(part.kept), frame), None
