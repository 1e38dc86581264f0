"""Processes a long array a block at a time, so that temporaries stay in the CPU cache."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gatekeeper.api.arrays import Array

BLOCK = 2**16


def blocks(length: int) -> Iterator[slice]:
    """Yield consecutive slices of at most 65,536 rows that together cover `length` rows."""
    return (slice(start, min(start + BLOCK, length)) for start in range(0, length, BLOCK))


def in_blocks(function: Callable[..., Any], *arrays: Array) -> Array:
    """Return `function(*arrays)`, computed a block of rows at a time.

    `function` must treat each row independently, and return an array with one entry for each row.
    An array of length 1 is passed whole to every call, so it can broadcast. This is faster than one
    call on long arrays, and needs no full-length temporaries.
    """
    length = max(map(len, arrays))
    if length <= BLOCK:
        return np.asarray(function(*arrays))
    whole = None
    for block in blocks(length):
        part = function(*(each if len(each) == 1 else each[block] for each in arrays))
        if whole is None:
            whole = np.empty((length, *part.shape[1:]), part.dtype)
        whole[block] = part
    assert whole is not None
    return whole
