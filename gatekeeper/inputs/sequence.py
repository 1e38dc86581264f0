"""Finds a series whose only sign of time is the order of its ids, or of its rows.

Honest tables are often sorted by label, by score or by region, which also puts like losses side by
side. So an order counts as time only if a model's errors wander along it: up and down, and less far
in one step than in several. Sorting leaves the noise between neighbours as large as any other.
"""

from contextlib import suppress

import numpy as np
import polars as pl

from gatekeeper.api import Floats, Ints
from gatekeeper.common import merging
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.inputs.split import Split
from gatekeeper.tables.pieces import list_row_numbers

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


def find_sequence(split: Split) -> tuple[str | None, Ints] | None:
    """Return the id that orders a series (None for the rows' own order), and each row's step.

    Returns None if the errors wander along no such order.
    """
    if len(columns := _list_numbers(split)) < 2:
        return None
    rows, (name, ids) = list_row_numbers(split.truth.table), _read_whole_ids(split)
    orders = [(None, rows)] if ids is None else [(name, ids), (None, rows)]
    # All that partitions must merge is asked for at once, so that it costs no further pass.
    firsts = [_gather_first(places, rows, columns) for _, places in orders]
    spans = [merging.extremes(places) for _, places in orders]
    for (name, places), first, (low, high) in zip(orders, firsts, spans, strict=True):
        if len(first) < _FEWEST_ROWS:
            return None
        gaps = np.diff(first[:, 0])
        gap = np.median(gaps)
        # Rows that were drawn at random keep ids with uneven gaps, and are independent draws.
        if gap and np.mean(gaps == gap) >= _EVEN_GAPS and _is_series(*first[:, 2:].T):
            return name, ((places - low) / max(gap, (high - low) / _MOST_STEPS)).astype(np.intp)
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


def _read_whole_ids(split: Split) -> tuple[str | None, Ints | None]:
    """Return the id's name and its values, if they are whole numbers."""
    table, name = split.truth.table, split.truth.settings.columns.id_names[0]
    with suppress(GatekeeperError, pl.exceptions.PolarsError):
        if table.has(name):
            ids = table.stored(name).cast(pl.Int64, strict=False)
            if not merging.anywhere(ids.has_nulls()):
                return name, ids.to_numpy()
    return None, None


def _gather_first(places: Ints, rows: Ints, columns: list[Floats]) -> Floats:
    """Return the first rows by `places`, each as its place, row, label and models' outputs."""
    at = np.arange(min(len(places), _FIRST_ROWS))
    if len(at) < len(places) and places[len(at) :].min() < places[at].max():
        at = np.argpartition(places, _FIRST_ROWS)[:_FIRST_ROWS]

    def keep_first(*parts: Floats) -> Floats:
        joined = np.concatenate(parts)
        return joined[np.lexsort((joined[:, 1], joined[:, 0]))[:_FIRST_ROWS]]

    own = keep_first(np.column_stack([each[at] * 1.0 for each in (places, rows, *columns)]))
    return merging.merge(own, keep_first, len(columns))


def _is_series(labels: Floats, *outputs: Floats) -> bool:
    """Say whether any model's errors wander, other than by following labels that were sorted."""
    steps = np.diff(labels)
    fewer, more = sorted([np.sum(steps > 0), np.sum(steps < 0)])
    is_sorted = fewer < _FEWEST_TURNS * more
    if is_sorted and fewer:
        return False  # they are sorted within each region or the like
    return any(_wanders(each - labels) and (not is_sorted or _wanders(each)) for each in outputs)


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
