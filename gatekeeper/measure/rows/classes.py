"""Measures many classes of a `per: class` rule in one pass, as if they were further slices."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from gatekeeper.inputs.view import View
from gatekeeper.measure.rows.cells import Cells
from gatekeeper.measure.rows.evaluate import Evaluator
from gatekeeper.stats.layout import Layout, Segments


@dataclass(frozen=True)
class Part:
    """Rows to measure: the task as it is, or some classes, each against the rest."""

    names: list[str]
    """The classes of a `per: class` rule. `layout` and `cells` repeat the slices for each one."""
    views: list[View]
    """Each model's rows, sorted by slice. With several classes they are those of the first."""
    layout: Layout
    cells: Callable[[], Cells]
    needed: bool = True
    """False for a class that is only predicted, and so may have no value."""


def stack_classes(parts: Iterable[Part], evaluator: Evaluator) -> Iterator[Part]:
    """Join each run of needed classes into one part.

    The result can be measured only from its cells. So the metric must take the confusion table, and
    the rows must be independent and unweighted.
    """
    for needed, same in groupby(parts, lambda part: part.needed):
        run = list(same)
        stacked = _stack(run)
        # A metric that raises `Undefined` for one class would give no value for any.
        if needed and np.isfinite(evaluator.values_of(stacked.cells(), run[0].views[0], 0)).any():
            yield stacked
        else:
            yield from run


def _stack(parts: list[Part]) -> Part:
    each = [part.cells() for part in parts]
    sizes = np.concatenate([cells.layout.rows.sizes for cells in each])
    count = np.concatenate([np.asarray(cells.layout.count) for cells in each])
    y_true, *y_preds = np.hstack([[cells.y_true, *cells.y_preds] for cells in each])
    cells = Cells(Layout(Segments(sizes), count=count), y_true, y_preds, 2, binary=True)
    layout = Layout(Segments(np.tile(parts[0].layout.rows.sizes, len(parts))))
    names = [part.names[0] for part in parts]
    return replace(parts[0], names=names, layout=layout, cells=lambda: cells)
