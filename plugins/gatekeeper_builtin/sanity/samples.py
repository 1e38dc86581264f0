"""Bounded samples of rows, so that a check costs about the same on a table of any size."""

import numpy as np

from gatekeeper.api import Floats, Ints

MOST_ROWS = 10_000
STANDARD_ERRORS = 3.3
"""Bad luck takes an honest model this far in one direction once in 2,000 test sets."""


def sample_rows(height: int, most: int = MOST_ROWS) -> Ints:
    """Return every row of a small table, or a seeded random sample of a large one's.

    The sample is random, and not the first or every nth row, so no sort order can bias it.
    """
    if height <= most:
        return np.arange(height)
    return np.sort(np.random.default_rng(0).choice(height, most, replace=False))


def sample_by_class(binary: Ints, values: Floats) -> tuple[Floats, Floats]:
    """Return sorted samples of `values` where `binary` is 0 and where it is 1, however rare."""

    def sample(wanted: int) -> Floats:
        rows = np.flatnonzero(binary == wanted)
        return np.sort(values[rows[sample_rows(len(rows))]])

    return sample(0), sample(1)


def count_pairs(first: Ints, second: Ints, classes: int) -> tuple[Ints, Ints, Ints]:
    """Return the pairs of classes that occur, as two arrays, and their counts, largest first."""
    pairs, counts = np.unique(first.astype(np.int64) * classes + second, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return pairs[order] // classes, pairs[order] % classes, counts[order]
