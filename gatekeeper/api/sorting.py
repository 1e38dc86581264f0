"""The order of an array's values, several times as fast as `argsort` and in less memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np

from gatekeeper.api.arrays import Array, Bools, Ints
from gatekeeper.api.blockwise import BLOCK, blocks

_FEWEST_TO_PACK = 4096
_MOST_TO_KEEP = 2**21
"""On more rows, a low peak of memory matters more than a second sort."""


@dataclass(frozen=True)
class Ranking:
    """The result of `ranking`: the order of some values, and where they are tied."""

    order: Ints
    """The rows, from the highest value to the lowest."""
    ends: Bools
    """For each place in `order`, whether it is the last of a run of equal values."""

    def blocks(self) -> Iterator[slice]:
        """Yield slices of `order` of a convenient size that never divide a run of equal values."""
        start, length = 0, len(self.ends)
        while start < length:
            last = min(start + BLOCK, length) - 1
            stop = last + int(self.ends[last:].argmax()) + 1
            yield slice(start, stop)
            start = stop


Rankings = dict[tuple[object, ...], Ranking]
_keeping: ContextVar[tuple[Array, Rankings] | None] = ContextVar("keeping", default=None)


@contextmanager
def keep_rankings(scores: Array | None, kept: Rankings) -> Iterator[None]:
    """Have `ranking` store in `kept` what it finds for `scores` or a slice of them, and reuse it.

    Metrics on the same rows then share one sort. `scores` must outlive `kept`, and never change.
    """
    fits = scores is not None and scores.ndim == 1 and len(scores) <= _MOST_TO_KEEP
    token = _keeping.set((scores, kept) if scores is not None and fits else None)
    try:
        yield
    finally:
        _keeping.reset(token)


def ranking(values: Array) -> Ranking:
    """Sort `values` from highest to lowest, and return the order with its ties.

    `values` are integers, or floats without NaN. On long arrays this is several times as fast as
    `numpy.argsort`, and takes less memory. The result may be shared, so do not change it.
    """
    if len(values) < _FEWEST_TO_PACK:
        order = np.argsort(values)[::-1]
        return Ranking(order, _ends(values[order]))
    keeping = _keeping.get()
    if keeping is None or not np.may_share_memory(values, keeping[0]):
        return _rank_packed(values)
    kept, place = keeping[1], (values.ctypes.data, values.shape, values.strides, values.dtype)
    if place not in kept:
        kept[place] = found = _rank_packed(values)
        found.order.flags.writeable = found.ends.flags.writeable = False
    return kept[place]


def _rank_packed(values: Array) -> Ranking:
    rough, exact = _by_leading_bits(values)
    for block in () if exact else rough.blocks():
        order, ends = rough.order[block], rough.ends[block]
        # Only rows that share their leading bits with a neighbour can be out of place.
        doubtful = np.flatnonzero(~(ends & np.append(True, ends[:-1])))
        theirs = values[order[doubtful]]
        if (theirs[1:] > theirs[:-1]).any():
            mended = np.argsort(theirs)[::-1]
            order[doubtful], theirs = order[doubtful[mended]], theirs[mended]
        ends[doubtful] = _ends(theirs)
    return rough


def _ends(ordered: Array) -> Bools:
    ends = np.ones(len(ordered), dtype=bool)
    ends[:-1] = ordered[1:] != ordered[:-1]
    return ends


def _by_leading_bits(values: Array) -> tuple[Ranking, bool]:
    """Rank values by their leading bits, and say whether that used every bit.

    Each value's bits and its row number are packed into one integer, since NumPy's `sort` is
    vectorized and its `argsort` is not.
    """
    length = len(values)
    row_bits = (length - 1).bit_length()
    highest, lowest = sort_keys(np.array([values.max(), values.min()]))
    lost = max(0, (int(highest) - int(lowest)).bit_length() + row_bits - 64)
    keys = np.empty(length, dtype=np.uint64)
    for block in blocks(length):
        leading = (highest - sort_keys(values[block])) >> lost << row_bits
        keys[block] = leading | np.arange(block.start, block.stop, dtype=np.uint64)
    keys.sort()
    order = np.empty(length, dtype=np.uint32 if row_bits <= 32 else np.intp)
    ends, mask = np.ones(length, dtype=bool), 2**row_bits - 1
    for block in blocks(length):
        order[block] = keys[block] & mask
        following = keys[block.start + 1 : block.stop + 1]
        paired = slice(block.start, block.start + len(following))
        ends[paired] = (keys[paired] ^ following) > mask
    return Ranking(order, ends), lost == 0


def sort_keys(values: Array) -> Ints:
    """Map numbers to unsigned 64-bit integers that have the same order and the same ties."""
    if values.dtype.kind in "ub":
        return values.astype(np.uint64, copy=False)
    if values.dtype.kind == "i":
        return values.astype(np.int64, copy=False).view(np.uint64) ^ np.uint64(2**63)
    signed = np.add(values, 0.0, dtype=np.float64).view(np.int64)  # -0.0 becomes 0.0
    flipped: Ints = signed ^ (signed >> 63 | -(2**63))
    return flipped.view(np.uint64)
