"""Adds up rows in the coarse bins of every pair of columns, in few passes over the rows."""

from collections.abc import Sequence
from itertools import combinations, combinations_with_replacement
from math import prod

import numpy as np

from gatekeeper.api import Floats, Ints
from gatekeeper.common.threads import map_in_threads
from gatekeeper.stats.segments.bins import Binned

Terms = Sequence[Floats | None]
"""The arrays to add up, each with a number for each row. None counts the rows."""


def sum_by_bin(bins: Ints, size: int, terms: Terms, rows: Ints | slice = slice(None)) -> Floats:
    """Return each term's sum in each bin, given the bins of `rows`."""
    bins = bins.astype(np.intp, copy=False)
    weights = (None if each is None else each[rows] for each in terms)
    return np.array([np.bincount(bins, each, size) for each in weights], dtype=float)


def sum_by_pair(
    columns: Sequence[Binned], terms: Terms, rows: Ints | slice = slice(None)
) -> dict[tuple[int, int], Floats]:
    """Return each term's sum over `rows` in the bins of each pair (i, j) of columns, with i < j.

    Columns are packed into blocks whose bins fit one byte together. One pass over two blocks then
    gives the tables of all their pairs, so 20 numeric columns take 45 passes and not 190.
    """
    sizes = [column.members.shape[1] for column in columns]
    blocks: list[list[int]] = []
    for index, size in enumerate(sizes):
        if blocks and prod(sizes[each] for each in blocks[-1]) * size <= 256:
            blocks[-1].append(index)
        else:
            blocks.append([index])
    codes = []
    for first, *others in blocks:
        code = columns[first].coarse[rows]
        for index in others:
            code = code * np.uint8(sizes[index]) + columns[index].coarse[rows]
        codes.append(code)
    terms = [None if each is None else each[rows] for each in terms]

    def count(pair: tuple[int, int]) -> dict[tuple[int, int], Floats]:
        left, right = blocks[pair[0]], blocks[pair[1]]
        key = codes[pair[0]]
        if left is right:
            held, wanted = left, list(combinations(left, 2))
        else:
            held, wanted = [*left, *right], [(i, j) for i in left for j in right]
            key = key.astype(np.uint16) * prod(sizes[each] for each in right) + codes[pair[1]]
        shape = [sizes[each] for each in held]
        sums = sum_by_bin(key, prod(shape), terms).reshape(-1, *shape)
        axes = list(range(len(held) + 1))
        return {
            (i, j): np.einsum(sums, axes, [0, held.index(i) + 1, held.index(j) + 1]).copy()
            for i, j in wanted
        }

    pairs = combinations_with_replacement(range(len(blocks)), 2)
    passes = [(a, b) for a, b in pairs if a != b or len(blocks[a]) > 1]
    counted = map_in_threads(count, passes, len(codes[0]))
    return {pair: table for each in counted for pair, table in each.items()}
