"""Finds how a confusion metric changes when each of the table's totals is raised in turn.

Calling the metric on one table for each total takes time in the square of the classes. So with many
classes it is called on `_Tables`, which stands for all of those tables at once.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from gatekeeper.api import Confusion, Floats, Ints, Share

Function = Callable[[Confusion], object]
MANY_CLASSES = 64
_BLOCK = 2**20
_TOLERANCE = 1e-3


def evaluate_tables(function: Function, totals: Floats, binary: bool) -> Floats:
    """Return a value for each table. For a share, the first axis holds its part and its whole."""
    result = function(Confusion(totals[0], totals[1], totals[2], binary))
    array = np.asarray(_list_parts(result), dtype=float)
    if array.shape[1:] != totals.shape[1:-1]:
        raise ValueError("a confusion metric must reduce only the last axis, the classes")
    return array


def nudge_totals(function: Function, totals: Floats, steps: Floats, binary: bool) -> Floats:
    """Return the result after adding its step to each total in turn, shaped (-1, *totals.shape)."""
    _, slices, classes = totals.shape
    if classes >= MANY_CLASSES:
        with suppress(Exception):  # a real fault in the metric is raised again below
            return _nudge_together(function, totals, steps)
    every = np.broadcast_to(np.arange(classes), (slices, classes))
    return _nudge_each(function, totals, steps, binary, every)


def _list_parts(result: object) -> list[Any]:
    return [result.part, result.whole] if isinstance(result, Share) else [result]


def _nudge_each(
    function: Function, totals: Floats, steps: Floats, binary: bool, chosen: Ints
) -> Floats:
    """Make a table for each total of the `chosen` classes, which has a row for each slice."""
    slices, count = chosen.shape
    blocks, per_block, owner = [], max(1, _BLOCK // totals.size), np.arange(slices)
    for start in range(0, 3 * count, per_block):
        kind, at = np.divmod(np.arange(start, min(start + per_block, 3 * count))[:, None], count)
        tables, which = np.repeat(totals[:, None], len(kind), axis=1), chosen[owner, at]
        tables[kind, np.arange(len(kind))[:, None], owner, which] += steps[kind, owner, which]
        blocks.append(evaluate_tables(function, tables, binary))
    return np.concatenate(blocks, axis=1).reshape(-1, 3, count, slices).swapaxes(2, 3)


def _nudge_together(function: Function, totals: Floats, steps: Floats) -> Floats:
    """Do what `_nudge_each` does for all classes, in three calls. Raises an error if it cannot.

    `_Tables` leaves out what a step does through a total that all classes share, such as the number
    of rows. That must be the same for every class, so it is measured on the largest class. Classes
    of other sizes, each in its own table, must then confirm the result.
    """
    _, slices, classes = totals.shape
    before, kinds = evaluate_tables(function, totals, False)[:, None, :, None], []
    for kind in range(3):
        raised = totals + steps * (np.arange(3) == kind)[:, None, None]
        arrays: list[Any] = [_Tables(totals[at], raised[at], steps[kind]) for at in range(3)]
        parts = _list_parts(function(Confusion(arrays[0], arrays[1], arrays[2], binary=False)))
        kinds.append([np.broadcast_to(each, (classes, slices)).T for each in parts])
    after = np.array(kinds, dtype=float).swapaxes(0, 1)
    by_size = np.argsort(-totals.sum(axis=0), axis=1)
    chosen = by_size[:, np.linspace(0, classes - 1, 5).astype(int)]
    exact = _nudge_each(function, totals, steps, False, chosen)
    at = (..., np.arange(slices)[:, None], chosen)
    after += ((exact - after[at]) / steps[at])[..., :1] * steps
    change = np.fmax.reduce(np.abs(exact - before), axis=1, keepdims=True)
    allowed = _TOLERANCE * change + 1e-14 * np.abs(before)
    if not ((np.abs(after[at] - exact) <= allowed) | np.isnan(before)).all():
        raise ValueError("the classes do not act on the metric separately")
    return after


class _Tables(NDArrayOperatorsMixin):
    """An array of slices by classes, in as many tables as there are classes.

    Table k is `base`, but with class k taken from `own`, where one total was raised by its entry in
    `steps`. It supports arithmetic within each class, and sums over the classes. Anything else
    raises an error, since it is not a NumPy array.
    """

    def __init__(self, base: Floats, own: Floats, steps: Floats) -> None:
        self._base, self._own, self._steps, self.shape = base, own, steps, base.shape

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keys: Any) -> Any:
        if method != "__call__" or ufunc.signature:
            return NotImplemented
        out = keys.pop("out", (0.0,))[0]
        if (where := keys.pop("where", None)) is None:
            return self._apply(ufunc, *inputs, **keys)
        return self._apply(np.where, where, self._apply(ufunc, *inputs, **keys), out)

    def __array_function__(self, function: Any, _: object, inputs: Any, keys: Any) -> Any:
        if function in (np.where, np.nan_to_num, np.clip, np.zeros_like, np.ones_like):
            return self._apply(function, *inputs, **keys)
        if function in (np.nansum, np.nanmean):
            total = np.where(np.isnan(inputs[0]), 0, inputs[0]).sum(*inputs[1:], **keys)
            count = (~np.isnan(inputs[0])).sum(*inputs[1:], **keys)
            return total if function is np.nansum else total / count
        if function in (np.sum, np.mean, np.any, np.all):
            return getattr(self, function.__name__)(*inputs[1:], **keys)
        return NotImplemented

    def __bool__(self) -> bool:
        raise TypeError("many tables have no one truth value")

    def _apply(self, function: Callable[..., Any], *inputs: Any, **keys: Any) -> "_Tables":
        if np.broadcast_shapes(*(getattr(each, "shape", ()) for each in inputs)) != self.shape:
            raise ValueError("the operands must hold one entry for each class")
        base = (each._base if isinstance(each, _Tables) else each for each in inputs)
        own = (each._own if isinstance(each, _Tables) else each for each in inputs)
        return _Tables(function(*base, **keys), function(*own, **keys), self._steps)

    def sum(self, axis: int, *, keepdims: bool = False) -> Floats:
        """Return each table's sum, shaped (classes, slices), or with `keepdims` that of `base`."""
        if axis != -1:
            raise ValueError("only the classes can be added up")
        total: Floats = self._base.sum(axis=-1, keepdims=True)
        change = np.subtract(self._own, self._base, dtype=float)
        if not keepdims:
            return (total + change).T
        slopes = change / self._steps
        if not np.allclose(slopes, slopes[..., :1], rtol=_TOLERANCE, atol=0):
            raise ValueError("the classes do not all move this total alike")
        return total

    def mean(self, axis: int, *, keepdims: bool = False) -> Floats:
        mean: Floats = self.sum(axis, keepdims=keepdims) / self.shape[-1]
        return mean

    def any(self, axis: int) -> Any:
        return (self != 0).sum(axis) > 0

    def all(self, axis: int) -> Any:
        return (self == 0).sum(axis) == 0
