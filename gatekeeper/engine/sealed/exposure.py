"""Which sets of rows are too few, or too alike, for a figure on them to hide each one's label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gatekeeper.api import Bools, Ints
from gatekeeper.engine.rows.layout import Segments
from gatekeeper.engine.rows.slices import slices_of
from gatekeeper.inputs.categories import categories
from gatekeeper.inputs.split import Split
from gatekeeper.inputs.truth import Truth

FEWEST_ROWS = 10
FEWEST_UNITS = 5
"""Of groups that share a label, of queries, and of rows once their weights are allowed for."""

TOO_FEW = f"it has under {FEWEST_ROWS} rows, or in effect under {FEWEST_UNITS} by weights or groups"
TOO_ALIKE = "its rows all have one label, or all but one do"


@dataclass(frozen=True)
class Slicing:
    """One way of cutting a dataset. Arrays have an entry per slice."""

    index: dict[tuple[str, ...], int]
    order: Ints | None
    rows: Segments
    too_few: Bools
    """No label has a say in this."""
    too_alike: Bools

    @property
    def slice_of_row(self) -> Ints:
        found = np.repeat(np.arange(len(self.rows)), self.rows.sizes)
        return found if self.order is None else found[np.argsort(self.order)]


def slicing_of(truth: Truth, columns: tuple[str, ...]) -> Slicing:
    return truth.table.derived(("slicing", columns), lambda: _slicing(truth, columns))


def is_nested(truth: Truth, columns: tuple[str, ...], others: Sequence[tuple[str, ...]]) -> bool:
    """Whether the slices of another rule are sums of these, or these are sums of its."""

    def found() -> bool:
        ours = slicing_of(truth, columns)
        for theirs in (slicing_of(truth, each) for each in others if each and each != columns):
            pairs = np.unique(ours.slice_of_row * len(theirs.rows) + theirs.slice_of_row)
            if len(pairs) == max(len(ours.rows), len(theirs.rows)):
                return True
        return False

    return len(columns) > 1 or truth.table.derived(("nested", columns, *others), found)


def is_label(truth: Truth, column: str) -> bool:
    table, label = truth.table, truth.settings.columns.label_name
    return (table.header_of(column) or column) == (table.header_of(label) or label)


def _slicing(truth: Truth, columns: tuple[str, ...]) -> Slicing:
    slices = slices_of(truth, columns)
    rows, size = slices.layout.rows, len(slices.keys)
    order = np.arange(truth.table.height) if slices.order is None else slices.order
    weight = np.ones(len(order)) if truth.weight is None else truth.weight[order]
    counts = weight > 0
    owner = np.repeat(np.arange(size), rows.sizes)[counts]
    live = np.bincount(owner, minlength=size)
    too_few = (live < FEWEST_ROWS) | (rows.sum(weight) ** 2 < FEWEST_UNITS * rows.sum(weight**2))
    too_alike = np.zeros(size, dtype=bool)
    if truth.table.has(truth.settings.columns.label_name):
        label = _label_codes(truth)
        if truth.group is not None and _groups_are_the_units(truth, label, truth.group):
            groups = _tallies(owner, truth.group[order][counts])[0]
            too_few |= np.bincount(groups, minlength=size) < FEWEST_UNITS
        commonest = np.zeros(size, dtype=np.intp)
        np.maximum.at(commonest, *_tallies(owner, label[order][counts]))
        # With all but one as well, so that being withheld does not prove any row's label.
        too_alike = live - commonest < 2
    index = {key: at for at, key in enumerate(slices.keys)}
    return Slicing(index, slices.order, rows, too_few, too_alike)


def _label_codes(truth: Truth) -> Ints:
    if truth.settings.task == "binary":  # where 1 and true, or Yes and yes, are one class
        labels = Truth(truth.table, truth.settings, True, ())
        return Split("", labels).y_true.astype(np.intp)
    return categories(truth.table, truth.label_name).codes + 1


def _groups_are_the_units(truth: Truth, label: Ints, group: Ints) -> bool:
    """A query has one ranking, and a patient one diagnosis, however many rows they have."""
    groups = int(group.max()) + 1
    return truth.settings.task == "ranking" or len(_tallies(group, label)[0]) == groups


def _tallies(owner: Ints, codes: Ints) -> tuple[Ints, Ints]:
    """For each distinct pair, its owner and its number of rows."""
    width = int(codes.max()) + 1
    pairs, counts = np.unique(owner.astype(np.int64) * width + codes, return_counts=True)
    return pairs // width, counts
