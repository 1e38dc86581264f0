"""Decides whether a split's tables fit in memory, and if not, how to divide them."""

import math
from dataclasses import dataclass

import polars as pl

from gatekeeper.common import memory
from gatekeeper.common.resources import get_resources

_WORKING_BYTES = 24
"""What measuring takes for each row of each table, beside the columns themselves."""
_COPIES = 2.5
"""A partition's columns are held this many times over while they are dealt, paired or sorted."""
_RESERVED = 400 * 2**20
"""For Python, its libraries and the merged results."""
_USUAL_BUDGET = 1.5 * 2**30
"""More than this makes partitions larger, and hardly faster."""
_SHARE_OF_FREE = 0.8
_FEWEST_ROWS, _MOST_ROWS = 100_000, 4_000_000
_FEWEST_BYTES = 16 * 2**20
_FEW_PARTITIONS = 8
_MOST_THREADS = 8


@dataclass(frozen=True)
class Demand:
    """The size of a split's tables."""

    rows: int
    tables: int
    width: float
    """The bytes of the columns that are needed, in one row of all the tables."""

    @property
    def row_bytes(self) -> float:
        return self.width + _WORKING_BYTES * self.tables

    def fits(self) -> bool:
        """Say whether the split can be measured whole."""
        given = get_resources().memory
        if given is None:
            return self.rows * self.row_bytes <= _SHARE_OF_FREE * memory.room()
        return self.rows * self.row_bytes * 1.5 <= _find_usable(given)

    def count_threads(self) -> int:
        """Return how many partitions to work on at once, so that none is very small."""
        room = int(_find_usable(find_budget()) / (self.row_bytes * _COPIES * _FEWEST_ROWS))
        return max(1, min(pl.thread_pool_size(), _MOST_THREADS, room))

    def count_partitions(self, threads: int, workers: int) -> int:
        """Return how many partitions give `threads` of them room, and `workers` equal shares."""
        rows = min(_find_usable(find_budget()) / threads / self.row_bytes / _COPIES, _MOST_ROWS)
        count = math.ceil(self.rows / max(rows, 1))
        # Each partition costs time, and very small ones save nothing that could be measured.
        fewest = min(_FEWEST_ROWS, max(1, int(_FEWEST_BYTES / self.row_bytes)))
        count = min(count, max(_FEW_PARTITIONS, self.rows // fewest))
        return max(2, math.ceil(count / workers) * workers)


def find_room_to_merge() -> float:
    """Return the bytes that one rule's merged results may take. About four copies are held."""
    return max(get_resources().memory or _SHARE_OF_FREE * memory.room(), _USUAL_BUDGET) / 4


def find_budget() -> float:
    return get_resources().memory or min(_SHARE_OF_FREE * memory.room(), _USUAL_BUDGET)


def _find_usable(budget: float) -> float:
    return max(budget - _RESERVED, budget / 4)
