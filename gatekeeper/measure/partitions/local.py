"""Keeps partitions in a temporary folder, and works on a few at a time in threads."""

import errno
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import reduce
from itertools import count as counter
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from threading import Lock
from typing import Any, TypeVar

import polars as pl

from gatekeeper.common import memory, progress
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.common.threads import wait_for
from gatekeeper.measure.partitions.executor import Route, pack_pieces, unpack_pieces

T = TypeVar("T")
Load = Callable[[], pl.DataFrame]


@dataclass
class _Bucket:
    """A file to which pieces of a partition are added. It can be read once."""

    path: Path
    pieces: list[tuple[int, int, int]] = field(default_factory=list)
    """For each piece: the frame that it came from, and where it starts and ends in the file."""
    lock: Lock = field(default_factory=Lock)

    def add(self, origin: int, piece: bytes) -> None:
        with self.lock, self.path.open("ab") as file:
            self.pieces.append((origin, file.tell(), len(piece)))
            file.write(piece)

    def __call__(self) -> pl.DataFrame:
        if not self.pieces:
            return pl.DataFrame()
        with self.path.open("rb") as file:
            at = sorted(self.pieces)  # so that the order of the rows does not depend on timing
            frame = unpack_pieces(os.pread(file.fileno(), size, start) for _, start, size in at)
        self.path.unlink()
        return frame


@dataclass(frozen=True)
class _Saved:
    """A frame in a file of its own."""

    path: Path

    def __call__(self) -> pl.DataFrame:
        with self.path.open("rb") as file:
            return pl.read_ipc(file)


class LocalExecutor:
    """An `Executor` on this machine. `cleanup` removes all that it writes."""

    def __init__(self, workers: int, cleanup: ExitStack) -> None:
        self.workers = workers
        with _writing():
            folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="gatekeeper-")))
        self._paths = map(folder.joinpath, map(str, counter()))

    def read(self, loaders: Sequence[Load]) -> list[Load]:
        return list(loaders)

    def shuffle(self, frames: Sequence[Load], route: Route, count: int, step: str) -> list[Any]:
        buckets = [_Bucket(next(self._paths)) for _ in range(count)]

        def deal(at: int) -> None:
            for to, piece in pack_pieces(_use_up(frames[at]), route).items():
                buckets[to].add(at, piece)

        deque(self._map(deal, len(frames), step), maxlen=0)
        return buckets

    def transform(
        self,
        work: Callable[..., tuple[pl.DataFrame, Any]],
        columns: Sequence[Sequence[Load]],
        step: str,
        *,
        keep: bool = False,
    ) -> tuple[list[Any], list[Any]]:
        saved = [_Saved(next(self._paths)) for _ in columns[0]]

        def make(at: int) -> Any:
            frame, result = work(*(each[at]() if keep else _use_up(each[at]) for each in columns))
            # Written by Python, whose errors say when the disk is full.
            written = frame.rechunk().write_ipc(None, record_batch_size=max(frame.height, 1))
            saved[at].path.write_bytes(written.getbuffer())
            return result

        return saved, list(self._map(make, len(saved), step))

    def fold(
        self,
        work: Callable[[pl.DataFrame, Any], Any],
        frames: Sequence[Load],
        given: Any,
        merge: Callable[[Any, Any], Any],
        step: str,
    ) -> Any:
        with memory.sparing_old_objects():
            return reduce(merge, self._map(lambda at: work(frames[at](), given), len(frames), step))

    def call(self, work: Callable[..., Any], *given: Any) -> Any:
        return work(*given)

    def fetch(self, value: Any) -> Any:
        return value

    def _map(self, work: Callable[[int], T], count: int, step: str) -> Iterator[T]:
        """Yield `work(0)`, `work(1)` and so on, with only a few results waiting at any time."""
        waiting: deque[Future[T]] = deque()
        pool = ThreadPoolExecutor(self.workers)
        try:
            with _writing():
                for at in range(count):
                    ahead = range(at + len(waiting), min(at + self.workers + 1, count))
                    waiting.extend(pool.submit(work, each) for each in ahead)
                    progress.step(f"{step}: {at + 1:,} of {count:,}")
                    yield wait_for(waiting.popleft())
        finally:
            pool.shutdown(cancel_futures=True)  # it waits, or a thread could write after cleanup


def _use_up(load: Load) -> pl.DataFrame:
    frame = load()
    if isinstance(load, _Saved):
        load.path.unlink()
    return frame


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        raise GatekeeperError(
            f"The tables do not fit in memory, and cannot be spilled to {gettempdir()}: "
            f"{error.strerror}. Set TMPDIR to a folder with more room, or give more --memory.",
            code="disk_full" if full else "spill_failed",
        ) from error
