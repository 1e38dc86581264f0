"""Finds a series whose only sign of time is the order of its ids, or of its rows.

Honest tables are often sorted by label, by score or by region, which also puts like losses side by
side. So an order counts as time only if a model's errors wander along it: up and down, and less far
in one step than in several. Sorting leaves the noise between neighbours as large as any other.
"""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from gatekeeper.api import Floats, Ints
from gatekeeper.common import merging
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.inputs.split import Split
from gatekeeper.tables.pieces import Piece, list_row_numbers
from gatekeeper.tables.table import Table

_FIRST_ROWS = 4096
"""Only this many rows are tested, so that a large table costs little more than a small one."""
_FEWEST_ROWS = 40
_FAR = range(3, 7)
"""The distances, in rows, that one step is compared with."""
_LONGEST_CYCLE = 64
_STANDARD_ERRORS, _LEAST_GROWTH = 3, 0.12
"""What the logarithm of the far changes' variance over the near ones' must exceed."""
_LARGEST_SQUARE = 3
_FEWEST_TURNS = 0.25
"""Errors must rise on this share of steps, and fall on as many."""
_EVEN_GAPS = 0.8
_MOST_STEPS = 2**16


class _Order(NamedTuple):
    """The start of some rows, when they are sorted by their ids or by their row numbers."""

    name: str | None
    first: Ints
    """The first rows, in any order."""
    places: Ints
    """Their ids or row numbers."""
    ends: Ints
    """The least and the greatest id or row number of all the rows."""


def find_sequence(split: Split) -> tuple[str | None, Ints] | None:
    """Return the id that orders a series (None for the rows' own order), and each row's step.

    Returns None if the errors wander along no such order.
    """
    if len(columns := _list_numbers(split)) < 2:
        return None
    table, name = split.truth.table, split.truth.settings.columns.id_names[0]
    by_id = table.derived(("order", name), partial(_order_by_id, table, name))
    orders = [table.derived(("order", None), partial(_order_by_row, table))]
    if merging.everywhere(by_id is not None) and by_id is not None:
        orders.insert(0, by_id)
    # All that partitions must merge is asked for at once, so that it costs no further pass.
    firsts = [_gather_first(order, table, columns) for order in orders]
    spans = [merging.extremes(order.ends) for order in orders]
    for order, first, (low, high) in zip(orders, firsts, spans, strict=True):
        if len(first) < _FEWEST_ROWS:
            return None
        gaps = np.diff(first[:, 0])
        gap = np.median(gaps)
        # Rows that were drawn at random keep ids with uneven gaps, and are independent draws.
        if gap and np.mean(gaps == gap) >= _EVEN_GAPS and _is_series(*first[:, 2:].T):
            places = _read_places(table, order.name)
            step = max(gap, (high - low) / _MOST_STEPS)
            return order.name, ((places - low) / step).astype(np.intp)
        if (np.diff(first[:, 1]) > 0).all():
            return None  # the rows' own order is that of the ids
    return None


def _list_numbers(split: Split) -> list[Floats]:
    """Return the labels, which are 0 for marks, and then each model's output that is a number."""
    quantity, columns = split.task.label_type == "quantity", []
    if quantity or split.task.binary or split.task.marks:
        with suppress(GatekeeperError):  # the rules report what they read
            columns.append(np.zeros(split.height) if split.task.marks else split.y_true)
            for each in split.outputs:
                with suppress(GatekeeperError):
                    columns.append(each.y_pred if quantity else each.y_score)
    return columns if all(c.ndim == 1 and c.dtype.kind in "fiub" for c in columns) else []


def _read_places(table: Table, name: str | None) -> Ints:
    """Return the ids in the column `name`, or with None the rows' own numbers."""
    if name is None:
        return list_row_numbers(table)
    return table.stored(name).cast(pl.Int64, strict=False).to_numpy()


def _order_by_row(table: Table) -> _Order:
    if isinstance(table, Piece):
        return _find_order(None, table.rows.to_numpy())
    first = np.arange(min(table.height, _FIRST_ROWS))
    return _Order(None, first, first, np.array([0, table.height - 1]))


def _order_by_id(table: Table, name: str) -> _Order | None:
    """Return the order of the ids, if they are whole numbers."""
    with suppress(GatekeeperError, pl.exceptions.PolarsError):
        if table.has(name) and (ids := _read_places(table, name)).dtype.kind == "i":
            return _find_order(name, ids)
    return None


def _find_order(name: str | None, places: Ints) -> _Order:
    at = np.arange(min(len(places), _FIRST_ROWS))
    if len(at) < len(places) and places[len(at) :].min() < places[at].max():
        # Some of the rows give a bound first, so that only a few have to be compared.
        some = places[:: max(len(places) // (32 * _FIRST_ROWS), 1)]
        near = np.flatnonzero(places <= np.partition(some, _FIRST_ROWS)[_FIRST_ROWS])
        at = near[np.argpartition(places[near], _FIRST_ROWS)[:_FIRST_ROWS]]
    return _Order(name, at, places[at], np.array([places[at].min(), places.max()]))


def _gather_first(order: _Order, table: Table, columns: list[Floats]) -> Floats:
    """Return the first rows in an order, each as its place, row, label and models' outputs."""
    rows = table.rows.to_numpy()[order.first] if isinstance(table, Piece) else order.first

    def keep_first(*parts: Floats) -> Floats:
        joined = np.concatenate(parts)
        return joined[np.lexsort((joined[:, 1], joined[:, 0]))[:_FIRST_ROWS]]

    cells = [order.places, rows, *(each[order.first] for each in columns)]
    own = keep_first(np.column_stack([each * 1.0 for each in cells]))
    return merging.merge(own, keep_first, len(columns))


def _is_series(labels: Floats, *outputs: Floats) -> bool:
    """Say whether any model's errors wander, other than by following labels that were sorted."""
    fewer, more = _count_turns(labels)
    is_sorted = fewer < _FEWEST_TURNS * more
    if is_sorted and fewer:
        return False  # they are sorted within each region or the like
    # A forecast may rise steadily, but a class's score or its error does so only by sorting.
    if len(np.unique(labels)) == 2:
        turns = (_count_turns(each) for score in outputs for each in (score, abs(score - labels)))
        if any(fewer < _FEWEST_TURNS * more for fewer, more in turns):
            return False
    return any(_wanders(each - labels) and (not is_sorted or _wanders(each)) for each in outputs)


def _count_turns(values: Floats) -> list[int]:
    """Return how often the values rise and how often they fall, with the smaller count first."""
    steps = np.diff(values)
    return sorted([int(np.sum(steps > 0)), int(np.sum(steps < 0))])


def _wanders(errors: Floats) -> bool:
    """Say whether neighbouring errors differ less than those further apart, beyond chance."""
    ranks = np.sort(errors).searchsorted(errors)  # so that no outlier decides
    steps = np.diff(ranks)
    if min(np.mean(steps > 0), np.mean(steps < 0)) < _FEWEST_TURNS:
        return False  # they are sorted, or come in runs of equal values
    changes = (ranks[lag:] - ranks[:-lag] for lag in (1, *_FAR))
    squares = [(each - np.median(each)) ** 2 for each in changes]
    # The few jumps from one sorted stretch to the next must not count for much.
    near, *far = (np.minimum(each, _LARGEST_SQUARE * squares[0].mean()) for each in squares)
    # Where the errors' size changes along the order, fewer rows carry the evidence.
    unevenness = max(np.mean(near[3:] * near[:-3]) / near.mean() ** 2, 1)
    needed = max(_STANDARD_ERRORS * np.sqrt(unevenness / len(errors)), _LEAST_GROWTH)
    if not np.log(np.concatenate(far).mean() / near.mean()) > needed:
        return False
    # Strata that take turns are more alike a cycle apart than side by side.
    cycles = range(2, min(_LONGEST_CYCLE, len(errors) // 4))
    return all(np.var(ranks[lag:] - ranks[:-lag]) > steps.var() for lag in cycles)
