"""Chooses a split's rows by a rule's `where`, and divides them into the slices of its `per`."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from gatekeeper.api import Floats, Ints, Undefined
from gatekeeper.common import limits, merging
from gatekeeper.common.errors import quote, quote_list
from gatekeeper.inputs.marks import find_column, find_marked_rows
from gatekeeper.inputs.split import Split
from gatekeeper.inputs.truth import scale_weights
from gatekeeper.inputs.view import View
from gatekeeper.measure.metric_rule import Computed, MetricRule
from gatekeeper.stats.layout import Layout, Segments, renumber, renumber_shared
from gatekeeper.tables.categories import Categories, natural_order, recode

MISSING = "(missing)"


@dataclass(frozen=True)
class RowSelection:
    """Which rows a measurement is on, and how they are divided. It is the key of all cached work.

    Anything that changes the rows, their slices, weights or groups must be a field of this.
    """

    split: Split
    per: tuple[str, ...] = ()
    where: str | None = None
    """A SQL condition that the rows must meet."""
    weight: str | None = None
    """A SQL expression that takes the place of the policy's weights."""
    needs_groups: bool = False
    """The metric takes the groups, so they stay even where they are not the units."""
    marks: str | None = None
    """A column of marks that a tool gives to only some rows. The others are left out."""


def select_rows(rule: MetricRule, source: Computed, split: Split) -> RowSelection:
    """Return the rows that a rule measures on a split."""
    marks = None
    if source.marks and find_marked_rows(split, source.score_column) is not None:
        marks = find_column(split.truth.models[0], source.score_column)
    keys, needs_groups = rule.keys, "group" in source.metric.item.inputs
    return RowSelection(split, source.slices, keys.where, keys.weight, needs_groups, marks)


@dataclass(frozen=True)
class Slices:
    """The slices of a split, and the order that sorts its rows by slice."""

    keys: list[tuple[str, ...]]
    """Each slice's value in each column."""
    order: Ints | None
    """The selected rows, sorted by slice. None for all rows as they stand."""
    layout: Layout
    share_groups: bool = False
    """Whether some group has rows in two slices, which then are not independent."""

    def sorted(self, view: View) -> View:
        """Return the selected rows of `view`, sorted by slice and with the selection's weights."""
        taken = view if self.order is None else view.take(self.order, self.layout.group)
        return taken.with_inputs(weight=self.layout.weight, group=self.layout.group)


def make_slices(selection: RowSelection) -> Slices:
    """Divide the selected rows into slices, with their weights and groups.

    Raises `Undefined` if no row is selected, or none has any weight.
    """
    slices = _divide_rows(selection)
    layout, timed = slices.layout, selection.split.truth.settings.columns.time is not None
    single = layout.group is not None and layout.units.counts.max() == 1
    if timed and single and not selection.needs_groups:
        # Each slice is one series, so it varies only over time.
        return replace(slices, layout=replace(layout, group=None))
    return slices


def _divide_rows(selection: RowSelection) -> Slices:
    truth, columns = selection.split.truth, selection.per
    kept, weight, group = _choose_rows(selection)
    height = truth.table.height if kept is None else len(kept)
    if not columns:
        return Slices([()], kept, Layout(Segments(np.array([height])), weight, group))
    keys: list[tuple[str, ...]] = [()]
    codes = np.zeros(height, dtype=np.intp)
    for name in columns:
        column = truth.slice_column(name)
        column = _share_values(column if kept is None else _take_rows(column, kept), column)
        width = len(column.values) + 1
        if width <= limits.SLICES + 1:
            ranked = list(range(width - 1))
            if not column.ordered:
                ranked.sort(key=lambda i: natural_order(column.names[i]))
            values = [*_shorten_times([column.names[i] for i in ranked]), MISSING]
            rank = np.append(np.argsort(ranked), width - 1).astype(np.intp)
            seen, codes = renumber_shared(codes * width + rank[column.codes], len(keys) * width)
        if width > limits.SLICES + 1 or len(seen) > limits.SLICES:
            truth.table.refuse(
                f"'per' on {quote_list(columns)} makes more than the limit of {limits.SLICES:,} "
                "slices. Put the values into fewer bands with 'derive'."
            )
        keys = [(*keys[key // width], values[key % width]) for key in seen.tolist()]
    order = np.argsort(codes.astype(np.uint16), kind="stable")  # a radix sort, at this width
    rows, taken = (
        Segments(np.bincount(codes, minlength=len(keys))),
        order if kept is None else kept[order],
    )
    weight = None if weight is None else weight[order]
    if group is None:
        return Slices(keys, taken, Layout(rows, weight))
    groups = int(group.max(initial=-1)) + 1
    units, unit = renumber((codes * groups + group)[order], len(keys) * groups)
    return Slices(keys, taken, Layout(rows, weight, unit), merging.anywhere(len(units) > groups))


def _choose_rows(selection: RowSelection) -> tuple[Ints | None, Floats | None, Ints | None]:
    """Return the rows that `where` keeps (None for all), with their weights and groups."""
    truth, where = selection.split.truth, selection.where
    mask = None if where is None else truth.calculator.mask(where)
    if mask is not None and not merging.anywhere(mask.any()):
        raise Undefined(f"no row of {quote(selection.split.name)} meets the condition {where}")
    if (
        selection.marks
        and (marked := find_marked_rows(selection.split, selection.marks)) is not None
    ):
        mask = marked if mask is None else mask & marked
        if not mask.any():
            raise Undefined(f"no row that the rule reads gets the mark {quote(selection.marks)}")
    if selection.weight is not None:
        weight = truth.read_weight(selection.weight, mask)
    elif mask is None or truth.weight is None:
        weight = truth.weight
    else:
        weight = scale_weights(truth.weight[mask])
    if weight is not None and not merging.anywhere(weight.any()):
        raise Undefined("every row that the rule reads has a weight of 0")
    group = truth.group
    if mask is not None and group is not None:
        if selection.split.task.unit == "group" and np.isin(group[~mask], group[mask]).any():
            truth.table.refuse(
                f"the condition {quote(where)} would cut queries apart, and a part of a query has "
                "no ranking. Use columns that have one value for each query.",
                "invalid_expression",
            )
        group = renumber(group[mask], int(group.max()) + 1)[1]
    return None if mask is None else np.flatnonzero(mask), weight, group


def _take_rows(column: Categories, rows: Ints) -> Categories:
    """Return some rows of a column, with only the values that they have."""
    seen, codes = renumber(column.codes[rows] + 1, len(column.values) + 1)
    values = column.values.gather(seen[seen > 0] - 1)
    return Categories(codes - int(0 in seen[:1]), values, column.ordered)


def _share_values(column: Categories, whole: Categories) -> Categories:
    """Code a column by the values that any partition has. `whole` gives the order of bands."""
    if not merging.is_partial():
        return column
    names = {*merging.list_all(column.names[: limits.SLICES + 1], limits.SLICES + 1), *column.names}
    every = [name for name in whole.names if name in names] if column.ordered else sorted(names)
    place = {name: at for at, name in enumerate(every)}
    codes = recode(column.compact, np.array([*map(place.get, column.names), -1]))
    return Categories(codes, pl.Series(every, dtype=pl.String), column.ordered)


def _shorten_times(names: list[str]) -> list[str]:
    """Drop the zeros that a column of datetimes is spelt with, where every value has them."""
    for zeros in (r" 00:00:00\.0+$", r"(?<= \d\d:\d\d:\d\d)\.0+$"):
        if all(re.search(zeros, name) for name in names):
            return [re.sub(zeros, "", name) for name in names]
    return names
