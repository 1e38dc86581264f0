"""Spreads work on columns or on models over a few threads: parsing and sorting release the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import polars as pl

T = TypeVar("T")
R = TypeVar("R")

_MOST_THREADS = 8
# On fewer rows, threads spend longer waiting for the GIL than they save.
_FEWEST_ROWS = 30_000


def mapped(work: Callable[[T], R], items: Sequence[T], rows: int, *, safe: bool = True) -> list[R]:
    """`work` on each item, in order. Without `safe`, it stays on this thread."""

    def quietly(item: T) -> R:
        with np.errstate(all="ignore"):  # each thread has its own setting
            return work(item)

    if not safe or rows < _FEWEST_ROWS or len(items) < 2:
        return list(map(quietly, items))
    pool = ThreadPoolExecutor(min(pl.thread_pool_size(), _MOST_THREADS))
    try:
        return list(pool.map(quietly, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # an interruption should not have to wait
