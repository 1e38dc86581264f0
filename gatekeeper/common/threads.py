"""Spreads work on columns or on models over a few threads: parsing and sorting release the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

import numpy as np
import polars as pl

T = TypeVar("T")
R = TypeVar("R")

_MOST_THREADS = 8
# On fewer rows, threads spend longer waiting for the GIL than they save.
_FEWEST_ROWS = 30_000
_WAKE_SECONDS = 0.1


def mapped(work: Callable[[T], R], items: Sequence[T], rows: int, *, safe: bool = True) -> list[R]:
    """`work` on each item, in order. Without `safe`, it stays on this thread."""

    def quietly(item: T) -> R:
        with np.errstate(all="ignore"):  # each thread has its own setting
            return work(item)

    if not safe or rows < _FEWEST_ROWS or len(items) < 2:
        return list(map(quietly, items))
    pool = ThreadPoolExecutor(min(pl.thread_pool_size(), _MOST_THREADS))
    try:
        return [_result(each) for each in [pool.submit(quietly, item) for item in items]]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # an interruption should not have to wait


def _result(future: Future[R]) -> R:
    """Once polars is imported, Ctrl-C does not end a wait that has no timeout."""
    while not future.done():
        wait([future], _WAKE_SECONDS)
    return future.result()
