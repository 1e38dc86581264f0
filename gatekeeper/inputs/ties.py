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
from gatekeeper.inputs.split import Split
from gatekeeper.policy.allow import UNNAMED_DEPENDENCE
from gatekeeper.tables.categories import Categories, categories
from gatekeeper.tables.headers import names_life_event, names_strata, names_time, names_unit
from gatekeeper.tables.pieces import count_all_rows, list_row_numbers
from gatekeeper.tables.table import Table
from gatekeeper.tables.time_order import holds_dates, read_time_order

_FEWEST_UNITS = 5
_SMALL_TABLE = 2_000_000
"""Up to this many cells, every column is looked at for dates. Beyond, only those so named."""


@dataclass(frozen=True)
class Tie:
    """One way in which the rows of a split may depend on each other."""

    column: str | None
    """None for rows that are exact copies of each other."""
    codes: Ints
    """A number for each row. Tied rows share one and, if `ordered`, it rises with time."""
    ordered: bool = False
    named: bool = False
    """Whether the policy gives the column this role."""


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
        if roles.group is None:
            taken = {tie.column for tie in times}
            parts = ids if len(roles.id_names) > 1 else []
            ties += _find_clusters(table, [name for name in parts if name not in taken], free)
        ties += times
    if roles.time is not None:
        table.require(roles.time, "the time", "Add it, since rows near in time may be alike.")
        ties.append(Tie(roles.time, read_time_order(table, roles.time), ordered=True, named=True))
    return ties


def _find_times(table: Table, ids: list[str], free: list[str]) -> Iterator[Tie]:
    """Yield the columns that hold dates, or numbers under a name such as `week`."""
    names = [name for name in (*ids, *free) if names_time(name)]
    if count_all_rows(table) * len(table.headers) <= _SMALL_TABLE:
        with suppress(GatekeeperError):  # a column that no rule reads cannot be at fault
            cells = zip(table.headers, table.all_columns(), strict=True)
            names += [name for name, each in cells if name in (*ids, *free) and _is_dated(each)]
    for name in dict.fromkeys(names):
        if names_life_event(name):
            continue
        with suppress(GatekeeperError, pl.exceptions.PolarsError):
            series = table.stored(name)
            # Fractions under such a name are durations, as in `time: 0.83`.
            if _is_dated(series) or (names_time(name, steps=True) and series.dtype.is_integer()):
                yield Tie(name, read_time_order(table, name, gaps=True), ordered=True)


def _find_clusters(table: Table, parts: list[str], free: list[str]) -> Iterator[Tie]:
    """Yield the parts of a composite id, and the columns such as `user_id`, that repeat."""
    for name in [*(part for part in parts if not names_strata(part)), *filter(names_unit, free)]:
        try:
            found = categories(table, name)
        except GatekeeperError:
            continue
        missing = found.codes < 0  # such rows share nothing, so each stands alone
        count = len(found.values)
        codes = np.where(missing, count + np.cumsum(missing), found.codes)
        if merging.is_partial():
            count, codes = _share_clusters(table, name, found)
        if (2 if name in parts else _FEWEST_UNITS) <= count < count_all_rows(table):
            yield Tie(name, codes)


def _share_clusters(table: Table, name: str, found: Categories) -> tuple[int, Ints]:
    """Return the number of values in all partitions, and each row's cluster among them all."""
    missing, hashes = found.codes < 0, found.values.hash().to_numpy()
    keys = np.where(missing, list_row_numbers(table), np.append(hashes, np.uint64(0))[found.codes])
    codes = merging.number(keys)
    if codes is not None:
        return int(merging.highest(codes.max()) + 1 - merging.total(missing.sum())), codes
    if merging.anywhere(len(found.values) < np.count_nonzero(~missing)):
        merging.refuse(
            f"Column {quote(name)} repeats, and may tie rows together. Name it with `columns: "
            f"{{group: {name}}}`, or add `allow: [{UNNAMED_DEPENDENCE}]`. Testing so many clusters"
        )
    return 0, keys  # no value repeats within a partition, so hardly any can in the whole


def _is_dated(series: pl.Series) -> bool:
    return merging.anywhere(holds_dates(series))


def list_suspects(table: Table, free: list[str]) -> list[str]:
    """Return the columns that `find_ties` may read beyond the ids, given those with no role."""
    if table.height * len(table.headers) <= _SMALL_TABLE:
        return table.headers
    return [name for name in free if names_time(name) or names_unit(name)]
