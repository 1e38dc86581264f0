"""Merges partial results over the partitions of a table. On a whole table, it changes nothing.

Code that reduces rows passes what it found in its own rows through `merge`, and goes on with the
result for all rows. So a formula is written once, for tables of any size.

Partitions are not in memory together, so they cannot wait for each other. The same code is run on
each in passes instead. A pass records every partial result, and is given the merged results of the
pass before. When a pass was given just what it then merges, its answers are those of the whole.
"""

import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NoReturn, TypeVar, cast

import numpy as np

from gatekeeper.common.errors import GatekeeperError

T = TypeVar("T")
CANNOT_MERGE = "cannot_merge"
MOST_KEYS = 2_000_000
"""Partitions can add up sums for fewer clusters or time steps than this."""


class Pending(BaseException):
    """Ends a partition's pass early, since the rest of it would rest on guesses."""


@dataclass
class Exchange:
    """What one partition is given, and what it hands in, during one pass."""

    merged: Mapping[Hashable, Any]
    partitions: int
    room: float
    """The bytes that merged results may still take."""
    error: float = 0.0
    """The largest bound that a metric has given on the error of its value."""
    parts: dict[Hashable, tuple[Any, Callable[[Any, Any], Any]]] = field(default_factory=dict)
    """Each partial result, with the function that merges two of its kind."""
    guessed: set[Hashable] = field(default_factory=set)
    """The results that were not merged yet, for which the partition used its own."""
    kept: set[Hashable] = field(default_factory=set)
    """The merged results that the next pass needs too, although no part was made for them."""
    cut_short: bool = False
    """Whether work was left out for want of a merged result, so that another pass must follow."""
    _calls: Counter[Hashable] = field(default_factory=Counter)

    def name_result(self, like: Hashable) -> Hashable:
        """Name the next result by the calls that led to it, which are alike in every partition."""
        frame: FrameType | None = sys._getframe(1)
        path = []
        while frame is not None and frame.f_code is not Exchange.run.__code__:
            path.append((frame.f_code.co_name, frame.f_lineno))
            frame = frame.f_back
        site = tuple(path)
        self._calls[site, like] += 1
        return site, self._calls[site, like], like

    def run(self, work: Callable[[], T]) -> T:
        """Call `work`, with its partial results going to this exchange."""
        token = _current.set(self)
        try:
            return work()
        finally:
            _current.reset(token)


_current: ContextVar[Exchange | None] = ContextVar("exchange", default=None)


def is_partial() -> bool:
    """Say whether the rows at hand are one partition of a larger table."""
    return _current.get() is not None


def count_partitions() -> int:
    """Return the number of partitions, which is 1 for a whole table."""
    return exchange.partitions if (exchange := _current.get()) else 1


def count_merges() -> int:
    """Return how many partial results this partition has handed in so far."""
    return len(exchange.parts) + len(exchange.kept) if (exchange := _current.get()) else 0


def is_guessing() -> bool:
    """Say whether nothing has been merged yet. The caller may then leave work to the next pass."""
    if (exchange := _current.get()) is None or exchange.merged:
        return False
    exchange.cut_short = True
    return True


@contextmanager
def alone() -> Iterator[None]:
    """Treat the rows at hand as a whole table, for the length of a `with` block."""
    token = _current.set(None)
    try:
        yield
    finally:
        _current.reset(token)


def name_call() -> Hashable:
    """Name this call alike in every partition and pass, for use in `like`."""
    return exchange.name_result(None) if (exchange := _current.get()) else None


def merge_once(make: Callable[[], T], combine: Callable[[T, T], T], like: Hashable) -> T | None:
    """Do as `merge` does for a costly part, which is made only in the first pass to ask for it.

    Returns None in that pass. `like` must change whenever the part would.
    """
    if (exchange := _current.get()) is None:
        return make()
    key = exchange.name_result(like)
    if key in exchange.merged:
        exchange.kept.add(key)
    else:
        exchange.parts[key], exchange.cut_short = (make(), combine), True
        exchange.guessed.add(key)
    return exchange.merged.get(key)


def wait_for(make: Callable[[], T], combine: Callable[[T, T], T], like: Hashable) -> T:
    """Do as `merge_once` does, but end the partition's pass if the result is not merged yet."""
    if (merged := merge_once(make, combine, like)) is None:
        raise Pending
    return merged


def expect_merged() -> None:
    """End the partition's pass if it has gone on with any result of its own."""
    if (exchange := _current.get()) and exchange.guessed:
        exchange.cut_short = True
        raise Pending


def list_merged() -> Mapping[Hashable, Any]:
    """Return the results that this pass was given, with which its work can be run again."""
    return exchange.merged if (exchange := _current.get()) else {}


def get_room() -> float:
    """Return the bytes that merged results may still take."""
    return exchange.room if (exchange := _current.get()) else np.inf


def merge(part: T, combine: Callable[[T, T], T], like: Hashable = None) -> T:
    """Return the result for all rows, given `part`, the result for the rows at hand.

    `combine` makes one result of two, and must change neither. Only parts whose `like` is equal
    are combined, so pass their shape. Every partition must make the same calls.
    """
    if (exchange := _current.get()) is None:
        return part
    key = exchange.name_result(like)
    exchange.parts[key] = part, combine
    if key not in exchange.merged:
        exchange.guessed.add(key)
    merged: T = exchange.merged.get(key, part)
    return merged


def total(part: T) -> T:
    """Add up a number or an array over all partitions."""
    return _elementwise(part, np.add)


def lowest(part: T) -> T:
    """Return the least of a number, or of each entry of an array, over all partitions."""
    return _elementwise(part, np.minimum)


def highest(part: T) -> T:
    """Return the greatest of a number, or of each entry of an array, over all partitions."""
    return _elementwise(part, np.maximum)


def mean(values: Any) -> float:
    """Return the mean of an array's values, over all partitions."""
    size, rows = total(np.array([values.sum(), len(values)], dtype=float))
    return float(size / rows)


def anywhere(holds: object) -> bool:
    """Say whether a condition holds in any partition."""
    return bool(highest(bool(holds)))


def everywhere(holds: object) -> bool:
    """Say whether a condition holds in every partition."""
    return not anywhere(not holds)


def extremes(values: Any) -> tuple[float, float]:
    """Return the least and the greatest of an array's values, over all partitions."""
    ends = (values.min(), values.max()) if values.size else (np.inf, -np.inf)
    return lowest(float(ends[0])), highest(float(ends[1]))


def distinct(values: Any, most: int | None = None) -> Any:
    """Return the values that any partition has, given a sorted array of the distinct ones here.

    With `most`, which is too many for the caller, only that many of the lowest are returned.
    """
    return merge(values[:most], lambda first, second: unite(first, second)[:most])


def append(arrays: Sequence[Any]) -> list[Any]:
    """Put each of some arrays end to end with its like from the other partitions, in order."""
    like = tuple((each.dtype.str, each.shape[1:]) for each in arrays)
    return merge(list(arrays), lambda a, b: list(map(np.concatenate, zip(a, b, strict=True))), like)


def number(values: Any) -> Any:
    """Number values from 0 in rising order, alike in all partitions. None if too many differ."""
    own, places = np.unique(values, return_inverse=True)
    every = distinct(own, MOST_KEYS)
    return None if len(every) >= MOST_KEYS else unite(every, own).searchsorted(own)[places]


def list_all(names: Sequence[str], most: int) -> Sequence[str]:
    """Return the names that any partition has, sorted unless all list them alike.

    Once there are `most`, which is already too many for the caller, the rest may be left out.
    """
    if not is_partial():
        return names
    return merge(list(names), lambda a, b: a if a == b else sorted({*a, *b})[:most])


def unite(first: Any, second: Any) -> Any:
    """Return the distinct values of two sorted arrays, in order."""
    both = np.sort(np.concatenate([first, second]), kind="stable")
    return both[np.append(True, both[1:] != both[:-1])[: len(both)]]


def tally(keys: Any, amounts: Any, like: Hashable = None) -> tuple[Any, Any]:
    """Add up `amounts` by their sorted, distinct `keys` over all partitions. Return both."""
    return merge((keys, amounts), _add_tallies, like)


def reserve(size: float, what: str) -> None:
    """Refuse the work that `what` names if `size` more bytes of merged results would not fit."""
    if exchange := _current.get():
        exchange.room -= size
        if exchange.room < 0:
            refuse(what)


def report_error(bound: float) -> None:
    """Say that a metric's value may be off by up to `bound`. Its interval is widened by that."""
    if exchange := _current.get():
        exchange.error = max(exchange.error, bound)


def take_error() -> float:
    """Return the largest bound that was reported since the last call."""
    if (exchange := _current.get()) is None:
        return 0.0
    error, exchange.error = exchange.error, 0.0
    return error


def refuse(what: str) -> NoReturn:
    """Raise the error for work that needs all rows at once. `what` says which work."""
    raise GatekeeperError(
        f"{what} needs all rows at once, so it cannot be computed in partitions. Give it more "
        "--memory, leave out --scheduler, or use fewer rows.",
        code=CANNOT_MERGE,
    )


def expect_whole(what: str) -> None:
    """Refuse the work that `what` names if the rows at hand are only a partition."""
    if is_partial():
        refuse(what)


def _elementwise(part: T, combine: Callable[[Any, Any], Any]) -> T:
    if not is_partial():
        return part
    if not isinstance(part, np.ndarray):
        return merge(part, combine)
    return cast(T, merge(part.copy(), combine, part.shape).copy())  # the caller may write to either


def _add_tallies(first: tuple[Any, Any], second: tuple[Any, Any]) -> tuple[Any, Any]:
    keys = unite(first[0], second[0])
    amounts = np.zeros((len(keys), *first[1].shape[1:]))
    for own, added in (first, second):
        amounts[keys.searchsorted(own)] += added
    return keys, amounts
