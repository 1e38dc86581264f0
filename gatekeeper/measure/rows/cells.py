"""Rows as the cells of a confusion table, so that later work does not grow with the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from gatekeeper.api import Floats, Ints, in_blocks
from gatekeeper.common import memory, merging
from gatekeeper.inputs.view import View
from gatekeeper.stats.layout import Layout, Segments

_BYTES_A_ROW = 20


@dataclass(frozen=True)
class Cells:
    """Labels and each model's predictions. Equal rows are merged where they are interchangeable."""

    layout: Layout
    y_true: Ints
    y_preds: list[Ints]
    classes: int
    binary: bool

    def totals(self, model: int) -> Floats:
        """Return each slice and class's true positives, false positives and false negatives."""
        layout, y_true, y_pred = self.layout, self.y_true, self.y_preds[model]
        slices = len(layout.rows)
        weight = layout.weight if layout.count is None else layout.count
        offset = layout.rows.each(np.arange(slices) * self.classes)
        wrong = (y_true != y_pred) * (1.0 if weight is None else weight)
        right = (1.0 if weight is None else weight) - wrong
        size, actual = slices * self.classes, offset + y_true
        tp, fn = np.bincount(actual, right, size), np.bincount(actual, wrong, size)
        totals = np.stack([tp, np.bincount(offset + y_pred, wrong, size), fn]).astype(float)
        return (merging.total(totals) if layout.rows.shared else totals).reshape(3, slices, -1)

    def recounted(self, counts: Floats) -> "Cells":
        """Repeat these cells for each row of `counts`, as a slice with those counts."""
        times, size = counts.shape
        return replace(
            self,
            layout=Layout(Segments(np.full(times, size)), count=counts.ravel().astype(float)),
            y_true=np.tile(self.y_true, times),
            y_preds=[np.tile(each, times) for each in self.y_preds],
        )


def count_cells(views: Sequence[View], layout: Layout) -> Cells:
    columns = [views[0]["y_true"], *(view["y_pred"] for view in views)]
    classes, slices = len(views[0]["classes"]), len(layout.rows)
    if not layout.plain:
        return Cells(layout, columns[0], columns[1:], classes, views[0].binary)
    height = len(columns[0])
    memory.require(height * len(views) * _BYTES_A_ROW, f"Counting the classes of {height:,} rows")
    digits = layout.rows.each(np.arange(slices)), *columns
    key = in_blocks(lambda *each: reduce(lambda a, b: a * classes + b, each), *digits)
    shape = (slices, *[classes] * len(columns))
    if slices * classes ** len(columns) <= 8 * len(key) + 1024:
        count = np.bincount(key)
        seen = np.flatnonzero(count)
        count = count[seen]
    else:
        seen, count = np.unique(key, return_counts=True)
    return _merged(*merging.tally(seen, count, shape), shape, views[0].binary)


class EachClass:
    """The cells of any one class against the rest, in time that grows with that class alone."""

    def __init__(self, cells: Cells) -> None:
        self._cells, self._columns = cells, np.array([cells.y_true, *cells.y_preds])
        self._slice = np.repeat(np.arange(len(cells.layout.rows)), cells.layout.rows.sizes)
        size = self._columns.shape[1]
        mentions = np.sort(self._columns * size + np.arange(size), axis=None)
        named, self._entries = np.divmod(mentions[np.diff(mentions, prepend=-1) > 0], size)
        self._starts = named.searchsorted(np.arange(cells.classes + 1))

    def __getitem__(self, positive: int) -> Cells:
        layout = self._cells.layout
        assert layout.count is not None
        at = self._entries[self._starts[positive] : self._starts[positive + 1]]
        shape = (len(layout.rows), *[2] * len(self._columns))
        key = np.ravel_multi_index((self._slice[at], *(self._columns[:, at] == positive)), shape)
        count = np.bincount(key, layout.count[at], np.prod(shape)).reshape(shape[0], -1)
        count[:, 0] = layout.height - count.sum(axis=1)  # the rows that never mention it
        return _merged(np.flatnonzero(count), count[count > 0], shape, binary=True)


def _merged(keys: Ints, count: Floats, shape: tuple[int, ...], binary: bool) -> Cells:
    owner, y_true, *y_preds = np.unravel_index(keys, shape)
    layout = Layout(Segments(np.bincount(owner), shared=False), count=count.astype(float))
    return Cells(layout, y_true, y_preds, shape[1], binary)
