"""Describes how rows, sorted by slice, add up into units and slices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gatekeeper.api import Bools, Floats, Ints, blocks
from gatekeeper.common import merging

Terms = Callable[..., Sequence[Floats]]
"""Takes a block of each of some arrays, and returns the arrays to add up."""


@dataclass(frozen=True)
class Segments:
    """Divides an array into consecutive runs, and reduces each run."""

    sizes: Ints
    """The length of each run here. Only a `shared` one may be empty."""
    shared: bool = field(default_factory=merging.is_partial)
    """Whether the runs go on in other partitions. They are then reduced over all of them."""

    @cached_property
    def starts(self) -> Ints:
        starts: Ints = np.cumsum(self.sizes) - self.sizes
        return starts

    @cached_property
    def counts(self) -> Ints:
        """The length of each run, in all partitions together."""
        return merging.total(self.sizes) if self.shared else self.sizes

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: int) -> slice:
        start = int(self.starts[index])
        return slice(start, start + int(self.sizes[index]))

    def sum(self, values: Floats) -> Floats:
        if self.shared:
            return merging.total(self.pad(self.filled.sum(values), 0))
        if values.dtype == bool and len(self) == 1:
            return np.array([np.count_nonzero(values)], dtype=float)
        return np.add.reduceat(values, self.starts, dtype=np.float64)

    def sums(self, terms: Terms, *arrays: Floats) -> Floats:
        """Sum each of `terms(*arrays)` over each run. Works in blocks, so no term is held whole."""
        if self.shared:
            return merging.total(self.pad(self.filled.sums(terms, *arrays), 0))
        totals = None
        for block in blocks(len(arrays[0])):
            first, stop = self.starts.searchsorted([block.start + 1, block.stop])
            cuts = np.maximum(self.starts[first - 1 : stop] - block.start, 0)
            parts = terms(*(each if len(each) == 1 else each[block] for each in arrays))
            totals = np.zeros((len(parts), len(self))) if totals is None else totals
            totals[:, first - 1 : stop] += [np.add.reduceat(p, cuts, dtype=float) for p in parts]
        return np.zeros((len(terms(*arrays)), 0)) if totals is None else totals

    def min(self, values: Floats) -> Floats:
        if self.shared:
            return merging.lowest(self.pad(self.filled.min(values), _find_ends(values)[1]))
        return np.minimum.reduceat(values, self.starts)

    def max(self, values: Floats) -> Floats:
        if self.shared:
            return merging.highest(self.pad(self.filled.max(values), _find_ends(values)[0]))
        return np.maximum.reduceat(values, self.starts)

    @cached_property
    def filled(self) -> "Segments":
        """The runs that are not empty, to be reduced in this partition alone."""
        return Segments(self.sizes[self.sizes > 0], shared=False)

    def pad(self, per_filled: Floats, blank: float) -> Floats:
        """Turn a result for each of `filled` into one for each run, with `blank` for empty ones."""
        whole = np.full((*per_filled.shape[:-1], len(self)), blank, per_filled.dtype)
        whole[..., self.sizes > 0] = per_filled
        return whole

    def each(self, per_segment: Floats) -> Floats:
        """Repeat one value for each run into a shape that broadcasts against the whole array."""
        return per_segment if len(self) == 1 else np.repeat(per_segment, self.sizes)


@dataclass(frozen=True)
class Layout:
    """The slices, weights and groups of some rows that are sorted by slice.

    A unit is what is sampled independently: a row or, if there are groups, a group.
    """

    rows: Segments
    weight: Floats | None = None
    group: Ints | None = None
    """Each row's unit. A group with rows in two slices is two units. Numbers rise from slice to
    slice.
    """
    count: Floats | None = None
    """How many equal rows each entry stands for. Only without weights and groups."""

    @property
    def plain(self) -> bool:
        return self.weight is None and self.group is None

    @cached_property
    def units(self) -> Segments:
        if self.group is None:
            return self.rows
        sizes = np.diff(self.rows.filled.max(self.group), prepend=-1)
        return Segments(self.rows.pad(sizes, 0), self.rows.shared)

    @cached_property
    def height(self) -> Floats:
        """The number of rows in each slice."""
        return self.rows.counts.astype(float) if self.count is None else self.rows.sum(self.count)

    @cached_property
    def unit_count(self) -> Floats:
        return self.height if self.group is None else self.units.counts.astype(float)

    @cached_property
    def typical_weight(self) -> Floats:
        """The weighted mean of the weights in each slice."""
        if self.weight is None:
            return np.ones(len(self.rows))
        typical: Floats = self.rows.sum(self.weight**2) / self.rows.sum(self.weight)
        return typical

    def by_unit(self, per_row: Floats) -> Floats:
        """Sum a value of each row into a value for each unit."""
        return per_row if self.group is None else np.bincount(self.group, per_row)

    def any_by_unit(self, per_row: Bools) -> Bools:
        return per_row if self.group is None else self.by_unit(per_row) > 0

    def over_rows(self, per_row: Floats) -> Floats:
        """Sum a value of each row into a value for each slice."""
        return self.rows.sum(per_row if self.count is None else per_row * self.count)

    def over_units(self, per_unit: Floats) -> Floats:
        """Sum a value of each unit into a value for each slice."""
        return self.over_rows(per_unit) if self.group is None else self.units.sum(per_unit)

    def sums_over_units(self, terms: Terms, *per_unit: Floats) -> Floats:
        if self.count is None:
            return self.units.sums(terms, *per_unit)
        return np.array([self.over_rows(term) for term in terms(*per_unit)])


def renumber(keys: Ints, size: int) -> tuple[Ints, Ints]:
    """Return the sorted distinct `keys`, and each key's position among them.

    All are below `size`.
    """
    if size > 8 * len(keys) + 1024:
        distinct, positions = np.unique(keys, return_inverse=True)
        return distinct, positions
    seen = np.zeros(size, dtype=bool)
    seen[keys] = True
    return np.flatnonzero(seen), (np.cumsum(seen) - 1)[keys]


def renumber_shared(keys: Ints, size: int) -> tuple[Ints, Ints]:
    """Do as `renumber` does, but number the keys that any partition has, alike in all of them."""
    own, positions = renumber(keys, size)
    every = merging.unite(merging.distinct(own), own) if merging.is_partial() else own
    return every, positions if len(every) == len(own) else every.searchsorted(own)[positions]


def _find_ends(values: Floats) -> tuple[float, float]:
    """Return the least and the greatest value that an array's type can hold."""
    if values.dtype.kind in "iu":
        return np.iinfo(values.dtype).min, np.iinfo(values.dtype).max
    return (False, True) if values.dtype == bool else (-np.inf, np.inf)
