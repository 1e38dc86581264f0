"""Long arrays, a block at a time: what fits in the processor's cache costs little to make."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gatekeeper.api.arrays import Array

BLOCK = 2**16


def blocks(length: int) -> Iterator[slice]:
    return (slice(start, min(start + BLOCK, length)) for start in range(0, length, BLOCK))


def in_blocks(function: Callable[..., Any], *arrays: Array) -> Array:
    """`function(*arrays)`, for a function that treats each row alone, without its temporaries.

    An array of length 1 stands for the same value on every row.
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
