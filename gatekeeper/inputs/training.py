"""The training labels in time order, for metrics that are scaled by a naive forecast."""

import numpy as np
import polars as pl

from gatekeeper.api import Bools, Floats, Ints, Training
from gatekeeper.common.errors import Fault, GatekeeperError, quote
from gatekeeper.inputs.truth import Truth
from gatekeeper.tables.times import parse_datetimes, read_instants

_MONTH = 30.436875 * 86_400
_MONTH_ERROR = 3.5 * 86_400
"""How far a run of calendar months, in seconds, can be from as many average months."""
_RARE = 0.05
"""Gaps that are shorter than all but this share of the others do not set the length of a step."""
_DRIFT = 0.1
"""How far a gap may be from a whole number of steps, as when the clocks change."""


def training(train: Truth, judged: Truth) -> Training:
    """Return the labels of `train` that come before the rows of `judged`, with their times."""
    name = train.settings.columns.time
    assert name is not None
    train.table.require(name, "the time")
    time = read_instants(train.table, name)
    names: list[str] = []
    absent: list[str] = []
    if train.groups is None or judged.groups is None:
        series, of_row = np.zeros(len(time), np.intp), np.zeros(judged.table.height, np.intp)
    else:
        series, names = train.groups.codes, train.groups.values.to_list()
        known = pl.Enum(train.groups.values)
        match = judged.groups.values.cast(known, strict=False).to_physical().cast(pl.Int64)
        of_row = match.fill_null(-1).to_numpy()[judged.groups.codes]
        absent = judged.groups.values.filter(match.is_null()).to_list()
    order = np.lexsort((time, series))
    repeated = np.zeros(len(time), dtype=bool)
    repeated[order[1:]] = (np.diff(series[order]) == 0) & (np.diff(time[order]) == 0)
    fix = "A series has one row for each time. Name the series with `columns: {group: NAME}`."
    train.table.refuse_rows(repeated, train.table.column(name), "repeats a time", fix)
    if judged.table is not train.table:
        starts = np.full(len(names) + 2, np.inf)  # the last is for series that are not in training
        np.minimum.at(starts, of_row, _read_judged_times(train, judged, name))
        order = order[time[order] < starts[series[order]]]
    step = _count_steps(train, name, time[order], series[order], order)
    return Training(train.label_numbers[order], series[order], of_row, step, names, absent)


def _read_judged_times(train: Truth, judged: Truth, name: str) -> Floats:
    judged.table.require(
        name, "the time", "Add it, so that the gate can check that the training rows come first."
    )
    if _has_dates(train, name) != _has_dates(judged, name):
        cause = (
            f"column {quote(name)} cannot be compared with that of {train.table.name}: one holds "
            "dates and the other numbers. Write both in the same way."
        )
        raise GatekeeperError(Fault(cause, judged.table.name, code="times_differ"))
    return read_instants(judged.table, name)


def _has_dates(truth: Truth, name: str) -> bool:
    return parse_datetimes(truth.table, truth.table.column(name)) is not None


def _count_steps(train: Truth, name: str, time: Floats, series: Ints, rows: Ints) -> Ints:
    """Return each sorted time as a number of steps since its series began.

    A step is the shortest usual gap between two times of a series, in calendar months for dates
    that are a month or more apart. `rows` gives each time's row in the table.
    """
    within: Bools = np.diff(series) == 0
    if not within.any():
        return np.zeros(len(time), np.int64)
    gaps = np.diff(time)[within]
    if gaps.min() > _MONTH - _MONTH_ERROR and _has_dates(train, name):
        months = np.round(gaps / _MONTH)
        # Dates may instead be a fixed number of weeks apart.
        gaps = months if (np.abs(gaps - months * _MONTH) < _MONTH_ERROR).all() else gaps
    lengths = gaps / np.quantile(gaps, _RARE, method="lower")
    steps = np.maximum(np.round(lengths), 1)
    if (uneven := np.abs(lengths - steps) > _DRIFT).any():
        place = train.table.place(int(rows[1:][within][uneven.argmax()]))
        cause = (
            f"the times in column {quote(name)} are not a whole number of equal steps apart, as "
            f"on {place}, so a lag has no meaning. Resample the series, or number its steps in a "
            "column and name that with `columns: {time: NAME}`."
        )
        raise GatekeeperError(Fault(cause, train.table.name, code="uneven_times"))
    running = np.zeros(len(time), np.int64)
    running[1:][within] = steps
    running = np.cumsum(running)
    since_start: Ints = running - running[np.searchsorted(series, series)]
    return since_start
