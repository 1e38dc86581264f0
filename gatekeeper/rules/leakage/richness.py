"""Finds rows so detailed that an equal row must be a copy, even where columns are dependent."""

from collections.abc import Sequence

import numpy as np

from gatekeeper.api import Bools, Floats, Ints

_SAMPLE = 64
# Distances to the nearest other row, in nats. Coarse columns with sums and products of each other
# reach about 11, and a dozen columns of loan applications about 19.
_TYPICAL_DISTANCE = 13.0
_LONE_DISTANCE = 17.0


def estimate_chances(columns: Sequence[tuple[Ints, Bools]]) -> Floats:
    """Return, for each distinct row, the chance that an unrelated row equals it.

    Each column is a code for every distinct row, and whether each of those values is a default,
    which counts for nothing. The estimate is a product over the columns, from coarse to fine. A
    value's factor is its share among the other rows that agree so far, or among those that agree in
    the previous column, whichever is higher. So a column that follows from the others adds nothing.
    Distinct rows are counted, so that copies do not make their own values look common.
    """
    size = len(columns[0][0])
    chances = np.ones(size)
    prefix = previous = np.zeros(size, np.int64)
    # This order also puts a column next to any that only renames it, such as a code and its name.
    for codes, default in sorted(columns, key=lambda each: -np.square(np.bincount(each[0])).sum()):
        overall = np.maximum(_count_others(codes), 1) / size
        longer, pair = _combine(prefix, codes), _combine(previous, codes)
        shares = [
            (_count_others(both) + overall) / (_count_others(given) + 1)
            for both, given in ((longer, prefix), (pair, previous))
        ]
        # Where the previous column decides this one throughout, it does so for rare values too.
        if pair.max() > previous.max() or previous.max() + 1 > size / 2:
            chances *= np.maximum.reduce([*shares, overall, default])
        prefix, previous = longer, codes
    return chances


def find_isolated(columns: Sequence[Ints], repeated: Bools) -> Bools:
    """Return those of the `repeated` distinct rows that no other row comes near.

    Where rows are equal by chance, many more are nearly equal. A copy has no such neighbours. Each
    distance takes a pass over the table, so the median of a sample speaks for all of the rows.
    """
    rows = np.flatnonzero(repeated)[:_SAMPLE]  # in the order of their hashes, which is random
    distances = np.array([_measure_isolation(columns, row) for row in rows])
    isolated = repeated & bool(len(rows) and np.median(distances) > _TYPICAL_DISTANCE)
    isolated[rows[distances > _LONE_DISTANCE]] = True
    return isolated


def _measure_isolation(columns: Sequence[Ints], row: int) -> float:
    """Return the information in the values of `row` that its nearest neighbour does not share."""
    distances = np.zeros(len(columns[0]), np.float32)
    for codes in columns:
        differs = codes != codes[row]
        distances += differs * np.float32(np.log(len(codes) / np.count_nonzero(~differs)))
    distances[row] = np.inf
    return float(distances.min())


def _combine(first: Ints, second: Ints) -> Ints:
    """Number the distinct pairs of codes from 0."""
    pairs = first.astype(np.int64) * (int(second.max()) + 1) + second
    return np.unique(pairs, return_inverse=True)[1]


def _count_others(codes: Ints) -> Ints:
    """Return how many other rows have each row's code."""
    return np.bincount(codes)[codes] - 1
