"""Spreads work on columns or on models over a few threads: parsing and sorting release the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

import numpy as np
import polars as pl

from gatekeeper.common import merging

T = TypeVar("T")
R = TypeVar("R")

_MOST_THREADS = 8
# On fewer rows, threads spend longer waiting for the GIL than they save.
_FEWEST_ROWS = 30_000
_WAKE_SECONDS = 0.1


def map_in_threads(
    work: Callable[[T], R], items: Sequence[T], rows: int, *, safe: bool = True
) -> list[R]:
    """Return `work(item)` for each item, in order, on several threads if that would be faster.

    `rows` is the size of each piece of work. Pass `safe=False` if `work` is not thread-safe.
    """

    def quietly(item: T) -> R:
        with np.errstate(all="ignore"):  # each thread has its own setting
            return work(item)

    # A partition has a thread to itself, and must hand in its partial results in order.
    if not safe or merging.is_partial() or rows < _FEWEST_ROWS or len(items) < 2:
        return list(map(quietly, items))
    pool = ThreadPoolExecutor(min(pl.thread_pool_size(), _MOST_THREADS))
    try:
        return [wait_for(each) for each in [pool.submit(quietly, item) for item in items]]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # an interruption should not have to wait


def wait_for(future: Future[R]) -> R:
    """Wait for a result in short steps.

    Once polars is imported, Ctrl-C cannot end an endless wait.
    """
    while not future.done():
        wait([future], _WAKE_SECONDS)
    return future.result()
