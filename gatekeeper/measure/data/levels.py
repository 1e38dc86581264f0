"""The distinct values of a column in all partitions, and one numbering of them for two tables."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from gatekeeper.api import Ints
from gatekeeper.common import merging
from gatekeeper.tables.categories import Categories, class_key

# Only these can have another spelling as a class, and a loop over the rest would be slow.
_RESPELT = r"(?i)^(true|false|\+1|-0|[-+]?\d\.\d+e[-+]\d\d)$"
_EVERY_HASH = 2**64
_LEVEL_BYTES = 24


@dataclass(frozen=True)
class Levels:
    """The distinct values of a column or, if they take too much room, those with low hashes."""

    values: pl.Series
    bound: int = _EVERY_HASH
    """Every value whose hash is below this is listed."""

    @property
    def complete(self) -> bool:
        return self.bound == _EVERY_HASH

    def estimate_count(self) -> float:
        """Return how many distinct values there are, which is exact if all are listed."""
        return len(self.values) * _EVERY_HASH / max(self.bound, 1)


def gather_levels(
    list_values: Callable[[], Sequence[pl.Series]], room: float, like: Hashable = None
) -> list[Levels]:
    """Return the levels of some columns of text, in about `room` bytes for each.

    `list_values` gives their distinct values in the rows at hand.
    """
    if not merging.is_partial():
        return [Levels(each) for each in list_values()]
    return merging.wait_for(
        lambda: [_unite(room, Levels(each)) for each in list_values()],
        lambda ours, theirs: list(map(partial(_unite, room), ours, theirs)),
        like,
    )


def _unite(room: float, *parts: Levels) -> Levels:
    values = pl.concat([part.values for part in parts])
    hashes, first = np.unique(values.hash().to_numpy(), return_index=True)
    sizes = np.cumsum(values.str.len_bytes().to_numpy()[first] + _LEVEL_BYTES, dtype=np.int64)
    beyond = hashes[max(int(sizes.searchsorted(room)), 1) :][:1].tolist()
    bound = min(*(part.bound for part in parts), *beyond, _EVERY_HASH)
    # Adding nothing copies the text, which would otherwise keep the whole partition's in memory.
    return Levels(values.gather(first[hashes <= bound - 1]) + "", bound)


def share_levels(columns: Sequence[Categories], like: Hashable = None) -> list[Levels]:
    """Return the levels of some columns, in half of the room for merged results."""
    return gather_levels(lambda: [each.values for each in columns], merging.get_room() / 8, like)


def widen(column: Categories, levels: Levels) -> Categories:
    """Code a column by the complete levels of all partitions, as if it had been read whole."""
    if levels.values is column.values:
        return column
    every = levels.values.sort()
    places = every.search_sorted(column.values).to_numpy().astype(np.intp)
    return Categories(np.append(places, -1)[column.compact], every)


def respell(values: pl.Series) -> pl.Series:
    """Spell names so that 1, 1.0 and true are the same."""
    odd = values.filter(values.str.contains(_RESPELT)).to_list()
    return values.replace({name: class_key(name) for name in odd}) if odd else values


def shared_codes(*columns: Categories) -> tuple[list[Ints], pl.Series]:
    """Return the columns under one numbering of their `respell`ed values, and its names."""
    keys = [respell(column.values) for column in columns]
    numbers = pl.concat(keys).rank("dense").to_numpy().astype(np.intp) - 1
    spelt = pl.concat([column.values for column in columns])
    names = spelt.gather(np.unique(numbers, return_index=True)[1])
    own = np.split(numbers, np.cumsum([len(each) for each in keys[:-1]]))
    return [np.append(n, -1)[c.compact] for n, c in zip(own, columns, strict=True)], names


def code_everywhere(columns: Sequence[Categories], what: str) -> list[Categories]:
    """`widen` some columns, or refuse the work that `what` names if they have too many levels."""
    levels = share_levels(columns)
    if not all(each.complete for each in levels):
        merging.refuse(what)
    return list(map(widen, columns, levels))
