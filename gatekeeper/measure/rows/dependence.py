"""Widens a sample for the dependence between its rows, and puts what was found into words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gatekeeper.api import Floats, Ints, Sample
from gatekeeper.common.errors import quote, quote_list
from gatekeeper.common.formatting import count_noun
from gatekeeper.inputs.ties import Tie
from gatekeeper.measure.infer import FEWEST_GROUPS
from gatekeeper.policy.allow import UNNAMED_DEPENDENCE
from gatekeeper.stats.dependence import (
    MOST_STEPS,
    Blocks,
    BlockSums,
    BlockVariance,
    estimate_overlap,
    estimate_variance,
    inflate_spread,
    make_blocks,
    sum_blocks,
)
from gatekeeper.stats.layout import Layout

_FEWEST_PERIODS = 3
"""A series must be worth this many independent steps."""
_LEFT_OUT = 64
"""How many blocks are left out in turn, to find the influences on a plain function."""
_JUMPY = 1.5
"""Random blocks that give this many times the variance are well beyond chance."""


@dataclass(frozen=True)
class Link:
    """A tie between rows, and the blocks that it makes of the selected ones."""

    tie: Tie
    blocks: Blocks
    counts: Ints
    """For each slice, the number of blocks before any times were merged."""

    @property
    def unit(self) -> str:
        """What to call the blocks, in the plural."""
        if self.tie.column is None:
            return "distinct rows" if self.tie.copies else "time steps"
        kind = "stems" if self.tie.stem else "values"
        return "time steps" if self.tie.ordered else f"{kind} of {quote(self.tie.column)}"

    @property
    def finding(self) -> str:
        """What was seen, as a clause."""
        if self.tie.copies:
            return "some rows are copies of others under new ids"
        if self.tie.column is None:
            return "rows near each other in the table are alike"
        if self.tie.stem:
            return f"rows whose {quote(self.tie.column)} differs only in its last number are alike"
        where = "near in" if self.tie.ordered else "with the same"
        return f"rows {where} {quote_list([self.tie.column, *self.tie.rest])} are alike"

    @property
    def fix(self) -> str:
        """What to do about dependence that the policy does not name, with no full stop."""
        if self.tie.copies:
            first = "Remove the copies"
        elif self.tie.column is None:
            first = "Put each row's time in a column, and name it in `columns: {time: ...}`"
        elif self.tie.rest:
            first = "Join them into one date, and name it in `columns: {time: ...}`"
        elif self.tie.stem:
            first = "Put the rest of the id in a column, and name it in `columns: {group: ...}`"
        else:
            role = "time" if self.tie.ordered else "group"
            first = f"Add `columns: {{{role}: {self.tie.column}}}`"
        otherwise = f"if the rows were sampled one by one, add `allow: [{UNNAMED_DEPENDENCE}]`"
        return f"{first} or, {otherwise}"


def make_link(tie: Tie, layout: Layout, order: Ints | None) -> Link:
    """Divide the rows at `order` (None for all, as they stand) into the blocks of a tie."""
    blocks = make_blocks(layout, tie.codes if order is None else tie.codes[order], tie.ordered)
    return Link(tie, blocks.merge(MOST_STEPS) if tie.ordered else blocks, blocks.per_slice.sizes)


@dataclass(frozen=True)
class Dependence:
    """What was found in each slice."""

    links: list[Link | None]
    """The link that widened the slice's interval most, if any did."""
    blocks: Floats
    """How many blocks that link has in the slice."""
    obstacles: list[str | None]
    """Why the slice can have no interval, if it cannot."""


def allow_for_dependence(
    sample: Sample,
    links: Sequence[Link],
    influence: Floats | None,
    leave_out: Callable[[Blocks], Floats],
) -> tuple[Sample, Dependence]:
    """Return the sample with the variance that its `links` add, and what was found.

    `influence` has each row's, or is None for a plain function. `leave_out(blocks)` then gives the
    change in the estimate that each block is responsible for.
    """
    spread, layout = sample.spread, links[0].blocks.layout
    base, size = spread.contrast_variance, len(sample.estimate)
    added, largest, doubt, count = np.zeros((4, size))
    remaining = base.copy()  # the part of the variance that the rows or groups alone still give
    found = Dependence([None] * size, count, [None] * size)
    earlier = [] if layout.group is None else [(layout.group, np.ones(size, dtype=bool))]
    clusters = [link for link in links if not link.tie.ordered]
    finest, certain = max(clusters, key=lambda c: c.counts.sum(), default=None), np.ones(size)
    for link in links:
        blocks = link.blocks if influence is not None else link.blocks.merge(_LEFT_OUT)
        if influence is None:
            sums = _sum_by_leaving_out(blocks, base, leave_out)
        else:
            sums = sum_blocks(blocks, influence)
        own = estimate_variance(blocks, sums, named=link.tie.named)
        seen = own.clustered | own.persistent
        # Copies need no evidence. Nor can losses that never vary clear a cluster of suspicion.
        assumed = link.tie.copies | ((sums.level == 0) & (link is finest))
        assumed &= (link.counts < layout.height) & (link.counts > 1)
        certain = np.maximum(certain, np.where(assumed, layout.height / link.counts, 1))
        seen |= assumed
        if not seen.any():
            continue
        overlap = _find_overlap(blocks, sums.level, earlier, influence)
        if earlier:  # each group's own persistence is counted already
            seen &= own.clustered | (own.variance > overlap * (1 + np.sqrt(2 / own.freedom)))
        extra = np.where(seen, np.maximum(own.variance - overlap, 0), 0)
        seen &= (extra > 0) | assumed
        added += extra
        doubt += np.where(seen, own.variance**2 / own.freedom, 0)
        remaining = np.where(seen, np.maximum(remaining - overlap, 0), remaining)
        for s in np.flatnonzero(seen).tolist():
            if extra[s] >= largest[s]:
                found.links[s], largest[s], count[s] = link, extra[s], link.counts[s]
            if extra[s] > base[s] / 10:
                found.obstacles[s] = found.obstacles[s] or _explain_shortage(link, s, own)
        earlier.append((blocks.merge(8).index if blocks.ordered else blocks.index, seen))
    dependent = np.array([link is not None for link in found.links])
    factor = np.where(base > 0, 1 + added / base, 1)
    if layout.group is None:
        factor = np.maximum(factor, certain)
    # Satterthwaite's degrees of freedom, for a sum of estimated variances.
    freedom = (base + added) ** 2 / (doubt + remaining**2 / spread.effective_units)
    freedom = np.where(dependent, np.fmax(np.fmin(freedom, count), 1), np.inf)
    return replace(sample, spread=inflate_spread(spread, factor), freedom=freedom), found


def describe_dependence(*findings: Dependence | None) -> dict[str, str]:
    """Return a caution that says which dependence the intervals allow for, if they do."""
    links = {
        id(link): link
        for each in findings
        if each
        for link, obstacle in zip(each.links, each.obstacles, strict=True)
        if link and not obstacle
    }
    said = [
        f"The interval allows for this: {link.finding}."
        + ("" if link.tie.named else f" {link.fix}.")
        for link in links.values()
    ]
    return {"dependent": " ".join(said)} if said else {}


def _sum_by_leaving_out(
    blocks: Blocks, base: Floats, leave_out: Callable[[Blocks], Floats]
) -> BlockSums:
    """Return each block's influence on a plain function, whose variance is otherwise `base`.

    A function that moves in jumps, such as a quantile of rounded values, moves too far when any
    block is left out. Blocks of random rows show by how much, and the influences are scaled back.
    """
    over, rows = blocks.per_slice.sum, blocks.layout.rows
    sums, noise = leave_out(blocks), base * np.sqrt(2 * over(blocks.share**2) + 0.01)
    if (over(sums**2) > _JUMPY * base).any():
        places = rows.each(np.arange(len(rows))) + np.random.default_rng(0).random(
            len(blocks.index)
        )
        control = over(leave_out(replace(blocks, index=blocks.index[np.argsort(places)])) ** 2)
        jumpy = (control > _JUMPY * base) & (base > 0)
        sums = sums * blocks.per_slice.each(np.sqrt(np.where(jumpy, base / control, 1)))
    return BlockSums(sums, base, noise)


def _find_overlap(
    blocks: Blocks, level: Floats, earlier: list[tuple[Ints, Floats]], influence: Floats | None
) -> Floats:
    """Return the part of the blocks' variance that the rows, groups or earlier links have given."""
    overlap = level
    for groups, counted in earlier:
        if influence is not None:
            overlap = np.maximum(overlap, estimate_overlap(blocks, groups, influence) * counted)
    return overlap


def _explain_shortage(link: Link, s: int, own: BlockVariance) -> str | None:
    """Say why a slice has too few blocks for an interval, and what to do; or return None."""
    count = int(link.counts[s])
    if count >= FEWEST_GROUPS and own.independent[s] >= _FEWEST_PERIODS:
        return None
    if link.tie.ordered:
        cause = f"a span of {count_noun(count, 'time step')} is too short to average that out"
        fix = "Test on a longer period"
    else:
        cause, fix = f"there are only {count} {link.unit}", f"Add more {link.unit}"
    named = "" if link.tie.named else f". {link.fix}"
    return f"{link.finding}, and {cause}. {fix}{named}"
