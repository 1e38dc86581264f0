"""Divides a split's rows into the slices of a rule's `per`."""

from dataclasses import dataclass

import numpy as np

from gatekeeper.api import Ints
from gatekeeper.common import limits
from gatekeeper.common.errors import quote_list
from gatekeeper.inputs.split import Split
from gatekeeper.inputs.view import View
from gatekeeper.stats.layout import Layout, Segments, renumber
from gatekeeper.tables.categories import natural_order

MISSING = "(missing)"


@dataclass(frozen=True)
class RowSelection:
    """Which rows a measurement is on, and how they are divided. It is the key of all cached work.

    Anything that changes the rows, their slices, weights or groups must be a field of this.
    """

    split: Split
    per: tuple[str, ...] = ()


@dataclass(frozen=True)
class Slices:
    """The slices of a split, and the order that sorts its rows by slice."""

    keys: list[tuple[str, ...]]
    """Each slice's value in each column."""
    order: Ints | None
    layout: Layout
    share_groups: bool = False
    """Whether some group has rows in two slices, which then are not independent."""

    def sorted(self, view: View) -> View:
        return view if self.order is None else view.take(self.order, self.layout.group)


def make_slices(selection: RowSelection) -> Slices:
    """Divide the selected rows into slices, with their weights and groups."""
    truth, columns = selection.split.truth, selection.per
    weight, group, height = truth.weight, truth.group, truth.table.height
    if not columns:
        return Slices([()], None, Layout(Segments(np.array([height])), weight, group))
    keys: list[tuple[str, ...]] = [()]
    codes = np.zeros(height, dtype=np.intp)
    for name in columns:
        column = truth.slice_column(name)
        width = len(column.values) + 1
        if width <= limits.SLICES + 1:
            ranked = sorted(range(width - 1), key=lambda i: natural_order(column.names[i]))
            values = [*(column.names[i] for i in ranked), MISSING]
            rank = np.append(np.argsort(ranked), width - 1).astype(np.intp)
            seen, codes = renumber(codes * width + rank[column.codes], len(keys) * width)
        if width > limits.SLICES + 1 or len(seen) > limits.SLICES:
            truth.table.refuse(
                f"'per' on {quote_list(columns)} makes more than the limit of {limits.SLICES:,} "
                "slices. Put the values into fewer bands first."
            )
        keys = [(*keys[key // width], values[key % width]) for key in seen.tolist()]
    order = np.argsort(codes.astype(np.uint16), kind="stable")  # a radix sort, at this width
    rows = Segments(np.bincount(codes))
    weight = None if weight is None else weight[order]
    if group is None:
        return Slices(keys, order, Layout(rows, weight))
    groups = int(group.max()) + 1
    units, unit = renumber((codes * groups + group)[order], len(keys) * groups)
    return Slices(keys, order, Layout(rows, weight, unit), share_groups=len(units) > groups)
