"""Finds the columns by which rows may depend on each other: times, and what rows have in common.

The policy's `time` is one. The others are only suspects, which count if the losses bear them out.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from gatekeeper.api import Ints
from gatekeeper.common import merging
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.inputs.copies import find_copies
from gatekeeper.inputs.sequence import find_sequence
from gatekeeper.inputs.split import Split
from gatekeeper.policy.allow import UNNAMED_DEPENDENCE
from gatekeeper.tables.categories import Categories, categories, code_categories
from gatekeeper.tables.headers import (
    may_name_unit,
    names_life_event,
    names_strata,
    names_time,
    names_unit,
)
from gatekeeper.tables.pieces import count_all_rows, list_row_numbers
from gatekeeper.tables.table import Table
from gatekeeper.tables.time_order import holds_dates, parse_floats, read_time_order

_FEWEST_UNITS = 5
_SMALL_TABLE = 2_000_000
"""Up to this many cells, the search is wide. Beyond, only plainly named columns are read."""
_FEWEST_LIKELY, _SURELY_MANY = 15, 100
_REPEAT_NUMBER = r"[-_#:/| ][A-Za-z]*\d{1,3}$"
"""The end of an id such as q12_r3."""
_EARLIEST_EPOCH = 1e8
_CALENDAR = ("year", "quarter", "month", "week", "day", "hour")
_MOST_MOMENTS = 10**9


@dataclass(frozen=True)
class Tie:
    """One way in which the rows of a split may depend on each other."""

    column: str | None
    """None for rows that are copies of each other or, if `ordered`, for the rows' own order."""
    codes: Ints
    """A number for each row. Tied rows share one and, if `ordered`, it rises with time."""
    ordered: bool = False
    named: bool = False
    """Whether the policy gives the column this role."""
    stem: bool = False
    """Whether tied rows share only what comes before the column's last number."""
    rest: tuple[str, ...] = ()
    """The further columns of a time that is written as year, month and so on."""

    @property
    def copies(self) -> bool:
        """Whether the tied rows are copies of each other."""
        return self.column is None and not self.ordered


def find_ties(split: Split) -> list[Tie]:
    """Return the ties to allow for in a split, with clusters before times."""
    truth, ties = split.truth, []
    table, roles = truth.table, truth.settings.columns
    if UNNAMED_DEPENDENCE not in (truth.settings.allow or ()):
        ids = [name for name in roles.id_names if table.has(name) and name != roles.time]
        free = [name for name in truth.unassigned_columns() if name not in (roles.features or ())]
        times = list(_find_times(table, ids, free)) if roles.time is None else []
        # In partitions, copies are looked for once, by `expect_no_copies`.
        whole = not merging.is_partial()
        if whole and split.task.unit == "row" and (copies := find_copies(split)) is not None:
            ties.append(Tie(None, copies))
        taken = {name for tie in times for name in (tie.column, *tie.rest)}
        # Beside a group, the rest of an id only tells its rows apart.
        ids = [name for name in ids if name not in taken and roles.group is None]
        composite = len(roles.id_names) > 1
        if roles.group is not None and split.task.unit != "row":
            free = []  # a query is measured whole, so nothing can tie only some of its rows
        ties += _find_clusters(table, ids if composite else [], free)
        if _is_small(table):
            others = [name for name in free if name not in taken and not names_unit(name)]
            ties += _find_likely_clusters(table, [] if composite else ids, others)
        unordered = not (times or roles.time or roles.group or composite)
        if unordered and split.task.unit == "row" and (sequence := find_sequence(split)):
            times.append(Tie(*sequence, ordered=True))
        ties += times
    if roles.time is not None:
        table.require(roles.time, "the time", "Add it, since rows near in time may be alike.")
        ties.append(Tie(roles.time, read_time_order(table, roles.time), ordered=True, named=True))
    return ties


def _find_times(table: Table, ids: list[str], free: list[str]) -> Iterator[Tie]:
    """Yield the columns that hold dates, or numbers under a name such as `week`."""
    names = [name for name in (*ids, *free) if names_time(name)]
    if _is_small(table):
        with suppress(GatekeeperError):  # a column that no rule reads cannot be at fault
            cells = zip(table.headers, table.all_columns(), strict=True)
            names += [name for name, each in cells if name in (*ids, *free) and _is_dated(each)]
        if calendar := _read_calendar(table, [*ids, *free]):
            names = [name for name in names if name not in calendar.rest]
            yield calendar
    for name in dict.fromkeys(names):
        if names_life_event(name):
            continue
        with suppress(GatekeeperError, pl.exceptions.PolarsError):
            series = table.stored(name)
            if _is_dated(series) or (names_time(name, steps=True) and _holds_steps(series)):
                yield Tie(name, read_time_order(table, name, gaps=True), ordered=True)


def _read_calendar(table: Table, names: list[str]) -> Tie | None:
    """Return the time that a column `year` and others such as `month` give together, if any."""
    parts = [name for part in _CALENDAR for name in names if name.lower() == part]
    if len(parts) < 2 or parts[0].lower() != "year":
        return None
    codes = np.zeros(table.height, dtype=np.intp)
    for name in parts:
        try:
            if not _holds_steps(table.stored(name)):
                return None
            order = read_time_order(table, name, gaps=True)
        except GatekeeperError:
            return None
        codes = codes * (int(merging.highest(order.max())) + 1) + order
        if merging.highest(codes.max()) > _MOST_MOMENTS:
            return None
    return Tie(parts[0], codes, ordered=True, rest=tuple(parts[1:]))


def _find_clusters(table: Table, parts: list[str], free: list[str]) -> Iterator[Tie]:
    """Yield the parts of a composite id, and the columns such as `user_id`, that repeat."""
    for name in [*(part for part in parts if not names_strata(part)), *filter(names_unit, free)]:
        try:
            found = categories(table, name)
        except GatekeeperError:
            continue
        count, codes = _number_clusters(table, name, found)
        if (2 if name in parts else _FEWEST_UNITS) <= count < count_all_rows(table):
            yield Tie(name, codes)


def _find_likely_clusters(table: Table, ids: list[str], free: list[str]) -> Iterator[Tie]:
    """Yield columns such as `doc_id` or `input`, and the q12 of ids such as q12_r3, that repeat.

    These may also be strata, such as regions or tasks. So they count only if they have many values.
    """
    height = count_all_rows(table)
    for name in [*ids, *filter(may_name_unit, free)]:
        try:
            found = _read_stems(table, name) if name in ids else categories(table, name)
        except GatekeeperError:
            continue
        if found is not None:
            count, codes = _number_clusters(table, name, found)
            if max(_FEWEST_LIKELY, min(height**0.5, _SURELY_MANY)) <= count < height:
                yield Tie(name, codes, stem=name in ids)


def _read_stems(table: Table, name: str) -> Categories | None:
    """Return the ids without their last number, or None unless they all end in one."""
    ids = table.stored(name)
    if ids.dtype != pl.String or not merging.everywhere(ids.str.contains(_REPEAT_NUMBER).all()):
        return None
    return code_categories(table, ids.str.replace(_REPEAT_NUMBER, ""))


def _number_clusters(table: Table, name: str, found: Categories) -> tuple[int, Ints]:
    """Return the number of values, and each row's cluster. A row with no value stands alone."""
    if merging.is_partial():
        return _share_clusters(table, name, found)
    missing, count = found.codes < 0, len(found.values)
    return count, np.where(missing, count + np.cumsum(missing), found.codes)


def _share_clusters(table: Table, name: str, found: Categories) -> tuple[int, Ints]:
    """Return the number of values in all partitions, and each row's cluster among them all."""
    missing, hashes = found.codes < 0, found.values.hash().to_numpy()
    keys = np.where(missing, list_row_numbers(table), np.append(hashes, np.uint64(0))[found.codes])
    codes = merging.number(keys)
    if codes is not None:
        return int(merging.highest(codes.max()) + 1 - merging.total(missing.sum())), codes
    if merging.anywhere(len(found.values) < np.count_nonzero(~missing)):
        merging.refuse(
            f"Column {quote(name)} has repeated values, so its rows may not be independent. Name "
            f"it with `columns: {{group: {name}}}`, or add `allow: [{UNNAMED_DEPENDENCE}]`. "
            "Testing so many clusters"
        )
    return 0, keys  # no value repeats within a partition, so hardly any can in the whole


def _holds_steps(series: pl.Series) -> bool:
    """Say whether numbers are steps or seconds since 1970, and not durations such as 0.83."""
    numbers = parse_floats(series)
    if not numbers.dtype.is_float():
        return merging.everywhere(numbers.dtype.is_integer())
    numbers = numbers.drop_nans()
    return merging.everywhere(((numbers % 1 == 0) | (numbers > _EARLIEST_EPOCH)).all())


def _is_small(table: Table) -> bool:
    return count_all_rows(table) * len(table.headers) <= _SMALL_TABLE


def _is_dated(series: pl.Series) -> bool:
    return merging.anywhere(holds_dates(series))


def list_suspects(table: Table, free: list[str]) -> list[str]:
    """Return the columns that `find_ties` may read beyond the ids, given those with no role."""
    if _is_small(table):
        return table.headers
    return [name for name in free if names_time(name) or names_unit(name)]
