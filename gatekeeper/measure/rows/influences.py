"""Gives the influence of each row, or each block of rows, for metrics that do not keep them."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from gatekeeper.api import Floats, Ints, in_blocks
from gatekeeper.common import merging
from gatekeeper.inputs.view import View
from gatekeeper.measure.rows.cells import Cells
from gatekeeper.measure.rows.evaluate import Evaluator, slice_view
from gatekeeper.stats.dependence import Blocks
from gatekeeper.stats.layout import Layout, renumber


def find_cell_of_row(cells: Cells, views: Sequence[View], layout: Layout) -> Ints:
    """Return the place of each row among `cells`, in which equal rows were merged."""

    def combine(*digits: Ints) -> Ints:
        return reduce(lambda key, digit: key * cells.classes + digit, digits)

    slices = np.arange(len(layout.rows))
    keys = combine(cells.layout.rows.each(slices), cells.y_true, *cells.y_preds)
    size = int(keys[-1]) + 1
    place = np.cumsum(np.bincount(keys)) - 1 if size <= 2**20 else None
    find = keys.searchsorted if place is None else place.take
    columns = layout.rows.each(slices), views[0]["y_true"], *(view["y_pred"] for view in views)
    return in_blocks(lambda *digits: find(combine(*digits)), *columns)


def leave_out_blocks(evaluator: Evaluator, view: View, value: Floats, blocks: Blocks) -> Floats:
    """Return each block's influence on a plain function, by computing it without that block."""
    merging.expect_whole(f"Leaving rows out of the {evaluator.provided.title}")
    layout, change = blocks.layout, np.zeros(len(blocks.sizes))
    for s in np.flatnonzero(np.isfinite(value) & (blocks.per_slice.sizes > 1)).tolist():
        rows, index = slice_view(view, layout, s), blocks.index[layout.rows[s]]
        for block in range(blocks.per_slice[s].start, blocks.per_slice[s].stop):
            kept, group = np.flatnonzero(index != block), rows["group"]
            group = None if group is None else renumber(group[kept], int(group.max()) + 1)[1]
            change[block] = value[s] - evaluator.value(rows.take(kept, group))
    influence: Floats = np.nan_to_num(change) * (1 - blocks.share)
    return influence
