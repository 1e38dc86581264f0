"""Pools rows from all partitions, for the sanity checks that one partition has too few for."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gatekeeper.api import Ints
from gatekeeper.common import merging
from gatekeeper.inputs.view import View

_ENOUGH_ROWS = 10_000
"""The checks look at no more rows than this, or than this of each class."""
_ARRAYS = ("y_true", "y_pred", "y_score", "group")


def pool_rows(view: View, height: int) -> Iterator[View]:
    """Yield samples of all partitions, wherever a partition's own rows could hide a mistake."""
    if not merging.is_partial():
        return
    most = -(-_ENOUGH_ROWS // merging.count_partitions())
    if merging.anywhere(height < _ENOUGH_ROWS or view["group"] is not None):
        groups = view["group"]
        if groups is None or view["classes"] is not None:
            yield _pool(view, _thin(np.arange(height), most))
        else:  # a query is only of use whole
            yield _pool(view, np.flatnonzero(groups <= groups.max() * most // height))
    for name in ("y_true", "y_pred") if view.binary else ():
        sides = [] if view[name] is None else [np.flatnonzero(view[name] == n) for n in (0, 1)]
        if merging.anywhere(sides and min(map(len, sides)) < _ENOUGH_ROWS) and sides:
            pooled = _pool(view, np.concatenate([_thin(side, most) for side in sides]))
            # Rows that were chosen by one of these would mislead a check of the other.
            other = "y_pred" if name == "y_true" else "y_true"
            yield pooled.with_inputs(by_class=True, **{other: None})


def _thin(rows: Ints, most: int) -> Ints:
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]


def _pool(view: View, rows: Ints) -> View:
    own = {name: view[name][rows] for name in _ARRAYS if view[name] is not None}
    like = tuple((name, each.shape[1:]) for name, each in own.items())
    return view.with_inputs(**merging.merge(own, _join, like))


def _join(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    if "group" in first:
        second = second | {"group": second["group"] + first["group"].max(initial=-1) + 1}
    return {name: np.concatenate([each, second[name]]) for name, each in first.items()}
