"""Batches of a table's rows in a temporary folder, and any run of rows among them."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl

Change = Callable[[pl.LazyFrame], pl.LazyFrame]
_run: ContextVar[ExitStack | None] = ContextVar("run", default=None)


@dataclass(frozen=True)
class SavedRows:
    """Consecutive rows of a table."""

    height: int
    read: Callable[[], pl.LazyFrame]
    reread: Callable[[], pl.LazyFrame] | None = None
    """Parses the rows from their source again, for a machine that lacks the temporary folder."""
    changes: tuple[Change, ...] = ()
    """Give the rows the columns of the whole table."""

    def change(self, step: Change) -> "SavedRows":
        return replace(self, changes=(*self.changes, step))

    def scan(self, start: int = 0, stop: int | None = None) -> pl.LazyFrame:
        rows = self.read() if stop is None else self.read().slice(start, stop - start)
        for step in self.changes:
            rows = step(rows)
        return rows


def save_rows(frame: pl.DataFrame, path: Path) -> SavedRows:
    # Written by Python, whose errors say when the disk is full.
    path.write_bytes(frame.write_ipc(None, compression="lz4").getbuffer())
    return SavedRows(frame.height, partial(pl.scan_ipc, path, glob=False, hive_partitioning=False))


def unify(batches: Sequence[SavedRows], schema: pl.Schema) -> list[SavedRows]:
    """Give each batch all the columns of `schema`, with their types."""
    return [each.change(partial(_widen, schema)) for each in batches]


def _widen(schema: pl.Schema, rows: pl.LazyFrame) -> pl.LazyFrame:
    if rows.collect_schema() == schema:
        return rows
    return pl.concat([pl.LazyFrame(schema=schema), rows], how="diagonal_relaxed")


def slice_rows(
    batches: Sequence[SavedRows], start: int, stop: int, *, remote: bool
) -> Callable[[], pl.LazyFrame]:
    """Return a function that scans a run of rows, and opens only the batches that hold them.

    With `remote`, it can be called on another machine.
    """
    scans, first = [], 0
    for each in batches:
        if first < stop and start < first + each.height:
            batch = replace(each, read=each.reread) if remote and each.reread else each
            scans.append(partial(batch.scan, max(start - first, 0), min(stop - first, each.height)))
        first += each.height
    return partial(_stack, scans)


def _stack(scans: Sequence[Callable[[], pl.LazyFrame]]) -> pl.LazyFrame:
    return pl.concat(scan() for scan in scans)


@contextmanager
def temporary_folder() -> Iterator[tuple[Path, Callable[[object], None]]]:
    """Yield a folder, and a function that makes it last as long as an object does.

    If the block fails or names no such object, the folder is removed at once.
    """
    folder = Path(tempfile.mkdtemp(prefix="gatekeeper-")).resolve()
    remove = partial(shutil.rmtree, folder, ignore_errors=True)
    with ExitStack() as cleanup:
        cleanup.callback(remove)

        def keep_with(owner: object) -> None:
            finalizer = weakref.finalize(owner, remove)
            cleanup.pop_all()
            if run := _run.get():
                run.callback(finalizer)

        yield folder, keep_with


@contextmanager
def removing_folders() -> Iterator[None]:
    """When the block ends, remove the temporary folders of all the tables that it read.

    In a process that goes on, they would otherwise fill the disk until garbage is collected.
    """
    with ExitStack() as run:
        run.callback(_run.reset, _run.set(run))
        yield
