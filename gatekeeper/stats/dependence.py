"""Works out what dependence between rows adds to a variance, from sums of their influences.

Rows that share a time step or a cluster form a block. All that is needed is each block's sum, and
sums of powers, so the parts of a partitioned table can be added up first.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gatekeeper.api import Bools, Floats, Ints, Spread
from gatekeeper.common import merging
from gatekeeper.stats.layout import Layout, Segments, renumber, renumber_shared
from gatekeeper.stats.persistence import estimate_persistence

MOST_STEPS = 4096
"""A slice with more distinct times than this has its neighbouring times merged."""
_PERIODS = 8
_LARGE_BLOCK = 100
_NEGLIGIBLE = 1.05
_BLOCK_BYTES = 72


@dataclass(frozen=True)
class Blocks:
    """Divides rows, which are sorted by slice, into time steps or clusters within each slice."""

    layout: Layout
    index: Ints
    """Each row's block. Numbers rise from slice to slice and, if `ordered`, with time."""
    per_slice: Segments
    ordered: bool

    @cached_property
    def sizes(self) -> Ints:
        return self.add_up(self.index, None)

    def add_up(self, owner: Ints, values: Floats | None) -> Floats:
        """Sum `values` (or count) by the block that `owner` gives each, over all partitions."""
        sums = np.bincount(owner, values, int(self.per_slice.sizes.sum()))
        return merging.total(sums if values is None else sums.astype(float, copy=False))

    @cached_property
    def share(self) -> Floats:
        """Each block's share of its slice's weight."""
        weight = self.layout.weight
        mass = self.sizes if weight is None else self.add_up(self.index, weight)
        share: Floats = mass / self.per_slice.each(self.per_slice.sum(mass))
        return share

    @cached_property
    def cells(self) -> tuple[Ints, Ints] | None:
        """With groups: each row's cell, which is a group within a block, and each cell's block."""
        if self.layout.group is None:
            return None
        groups = int(self.layout.group.max(initial=0)) + 1
        keys, cell = renumber(self.index * groups + self.layout.group, len(self.sizes) * groups)
        return cell, keys // groups

    def merge(self, most: int) -> "Blocks":
        """Merge neighbouring blocks, so that no slice has more than `most`."""
        counts = self.per_slice.sizes
        if counts.max() <= most:
            return self
        merged, each = Segments(np.minimum(counts, most), shared=False), self.per_slice.each
        place = np.arange(counts.sum()) - each(self.per_slice.starts)
        number = each(merged.starts) + place * each(merged.sizes) // each(counts)
        return replace(self, index=number[self.index], per_slice=merged)


def make_blocks(layout: Layout, codes: Ints, ordered: bool) -> Blocks:
    """Make a block of each value of `codes` in each slice. Ordered codes rise with time."""
    width, slices = int(codes.max(initial=0)) + 1, len(layout.rows)
    width = max(width, int(merging.highest(width)))
    keys = codes if slices == 1 else layout.rows.each(np.arange(slices) * width) + codes
    seen, index = renumber_shared(keys, slices * width)
    merging.reserve(_BLOCK_BYTES * len(seen), "Testing so many clusters or times in each slice")
    return Blocks(layout, index, Segments(np.bincount(seen // width), shared=False), ordered)


@dataclass(frozen=True)
class BlockSums:
    """The influences on an estimate, added up by block."""

    sums: Floats
    """For each block, the sum of its rows' influences."""
    level: Floats
    """For each slice, the variance if nothing tied a block's rows (or groups) together."""
    noise: Floats
    """For each slice, the standard deviation that the sum of `sums` squared would then have."""


def sum_blocks(blocks: Blocks, influence: Floats) -> BlockSums:
    """Add up each row's influence by block."""
    owner, over = blocks.index, blocks.per_slice.sum
    if blocks.cells is not None:
        influence, owner = np.bincount(blocks.cells[0], influence), blocks.cells[1]
    sums = blocks.add_up(owner, influence)
    if blocks.cells is None and blocks.sizes.sum() > max(_LARGE_BLOCK * len(sums), 100_000):
        # Large blocks have about their share of the squares, which saves passes over the rows.
        level = blocks.layout.rows.sums(lambda each: [each * each], influence)[0]
        return BlockSums(sums, level, level * np.sqrt(2 * over(blocks.share**2)))
    square = influence * influence
    squares = blocks.add_up(owner, square)
    pairs = over(squares**2 - blocks.add_up(owner, square * square))
    return BlockSums(sums, over(squares), np.sqrt(2 * np.maximum(pairs, 0)))


@dataclass(frozen=True)
class BlockVariance:
    """The variance of an estimate when its blocks are the units, for each slice."""

    variance: Floats
    freedom: Floats
    independent: Floats
    """How many independent blocks the slice is worth."""
    clustered: Bools
    """Whether rows within a block are more alike than chance explains."""
    persistent: Bools
    """Whether neighbouring blocks are."""


def estimate_variance(blocks: Blocks, found: BlockSums, *, named: bool) -> BlockVariance:
    """Estimate the variance from the sums of blocks, and say where that shows dependence.

    Less evidence is asked of a column that the policy `named` than of one found by searching.
    """
    over, share, count = blocks.per_slice.sum, blocks.share, blocks.per_slice.sizes
    crowding = over(share**2)
    # Centring takes a block's own share from it. Undo that as the jackknife does.
    room = np.maximum(1 - share, 1e-12)
    ratio = over((found.sums / room) ** 2) / (found.level * over(share / room))
    ratio = np.where(count > 1, np.nan_to_num(ratio, nan=1), 1)
    excess = (over(found.sums**2) - found.level * (1 - crowding)) / found.noise
    z = 1.75 + 2 / count if named else 2.1 + 2 / count
    # A sum of a few squares is skewed, so its quantile lies further out (Cornish and Fisher).
    clustered = (excess > z + (z**2 - 1) * np.sqrt(8 * crowding) / 6) & (ratio > _NEGLIGIBLE)
    clustered &= found.noise > 1e-6 * found.level
    freedom = np.maximum(np.clip(1 / crowding, 4, np.maximum(count, 2)) - 1, 1)
    if not blocks.ordered:
        return BlockVariance(ratio * found.level, freedom, count * 1.0, clustered, count < 0)
    memory = estimate_persistence(found.sums, blocks.per_slice)
    # Steps of several rows have the test above as well, so each of the two must ask for more.
    several = blocks.layout.height > 2 * count
    needed = np.where(several, 0.8, 0.42) if named else np.where(several, 0.85, 0.66)
    persistent = (memory.chance > needed) & (memory.factor > _NEGLIGIBLE)
    factor = np.where(persistent | clustered, memory.factor, 1)
    # The logarithm of a variance on f degrees of freedom has a variance of about 2/f + 2/f².
    doubt = memory.doubt + 2 / freedom + 2 / freedom**2
    freedom = (1 + np.sqrt(1 + 2 * doubt)) / doubt
    return BlockVariance(
        ratio * factor * found.level, freedom, count / factor, clustered, persistent
    )


def estimate_overlap(blocks: Blocks, groups: Ints, influence: Floats) -> Floats:
    """Return the variance that both `blocks` and `groups` count, so that it is added only once.

    `groups` numbers each row's group, with no group in two slices. For clusters this is the
    variance of their intersections (Cameron, Gelbach and Miller, 2011). For time it is what each
    group's own persistence contributes, judged from its sums over a few long periods.
    """
    periods = blocks.merge(_PERIODS) if blocks.ordered else blocks
    rows, count = blocks.layout.rows, int(groups.max(initial=0)) + 1
    # The policy's groups each lie in one partition. Any others are numbered alike in all.
    spread = merging.is_partial() and groups is not blocks.layout.group
    count = max(count, int(merging.highest(count))) if spread else count

    def sum_squares(index: Ints) -> Floats:
        if not spread:
            return rows.sum(np.bincount(index, influence)[index] * influence)
        seen, index = renumber_shared(index, len(periods.sizes) * count)
        merging.reserve(16 * len(seen), "Testing so many clusters against each other")
        sums = merging.total(np.bincount(index, influence, len(seen)).astype(float))
        return rows.sum(sums[index] * influence)

    cells = periods.index * count + groups
    cells = cells if spread else renumber(cells, len(periods.sizes) * count)[1]
    within = sum_squares(cells)
    if not blocks.ordered:
        return within
    # A group's constant level is in every period alike, and so is not in the variance over time.
    number = np.maximum(periods.per_slice.sizes, 2)
    overlap: Floats = np.maximum(number * within - sum_squares(groups), 0) / (number - 1)
    return overlap


def inflate_spread(spread: Spread, factor: Floats) -> Spread:
    """Return the spread as if each unit were one of `factor` copies of an independent one."""
    return replace(
        spread,
        variance=spread.variance * factor,
        contrast_variance=spread.contrast_variance * factor,
        third_moment=spread.third_moment * factor**2,
        step=spread.step * factor,
        fall=spread.fall * factor,
        rise=spread.rise * factor,
        disagreement=spread.disagreement * factor,
        bias=spread.bias * factor,
    )
