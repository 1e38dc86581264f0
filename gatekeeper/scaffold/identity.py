"""Guesses the columns that say which row is which: the id, group, time and weight."""

from contextlib import suppress
from itertools import combinations

import polars as pl

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.scaffold import columns as looks
from gatekeeper.scaffold.columns import Column
from gatekeeper.scaffold.guess import Guess
from gatekeeper.tables.headers import names_life_event, names_strata, names_time, names_unit
from gatekeeper.tables.time_order import holds_dates, read_time_order

_FEWEST_GROUPS = 5
_MOST_PARTS = 8
_REPEATS = frozenset(
    {"epoch", "repeat", "rep", "replicate", "trial", "attempt", "run", "seed", "sample"}
)
_ORIGINS = frozenset({"cutoff", "origin"})


def choose_identity(guess: Guess) -> None:
    """Choose the roles `group`, `time`, `weight` and `id`, unless the user has."""
    free = [c for c in guess.free if not c.series.dtype.is_nested()]
    times = sorted(filter(_holds_times, free), key=_rank_time)
    ids = [c for c in free if c.words and c.words[-1] in looks.ID]
    ids.sort(key=lambda column: column.words != ["id"])
    repeats = [c for c in free if c.classes and not _REPEATS.isdisjoint(c.words)]
    # A bare `id` names a prompt or a series if another column tells its rows apart.
    units = [c for c in free if names_unit(c.name) or (c in ids and c.says(looks.UNIT))]
    units += [c for c in ids if c not in repeats and _is_told_apart(c, [*repeats, *times])]
    units = [c for c in dict.fromkeys(units) if c not in times and not c.series.has_nulls()]
    groups = [c for c in units if not c.unique and len(c.classes) >= _FEWEST_GROUPS]
    if "group" not in guess.choices and (group := guess.given("group") or next(iter(groups), None)):
        guess.choose("group", group.name, "its values repeat, so its rows are not independent")
    if time := guess.given("time") or next(iter(times), None):
        guess.choose("time", time.name, "rows near in time may not be independent")
    weights = [c for c in guess.free if c.words in (["sample", "weight"], ["sampling", "weight"])]
    if weight := guess.given("weight") or next(iter(weights), None):
        guess.choose("weight", weight.name, "by its name")
    chosen = [guess.column(str(c.value), "group") for k, c in guess.choices.items() if k == "group"]
    parts = [c for c in free if c.classes and (c.says(looks.PART) or names_strata(c.name))]
    if guess.told.id:
        guess.choose("id", [guess.column(name, "id").name for name in guess.told.id], "")
    elif unique := [c for c in ids if c.unique]:
        guess.choose("id", unique[0].name, "by its name, and it is unique")
    elif key := _find_key([*chosen, *ids, *units], [*times, *repeats, *parts]):
        guess.choose("id", key, "unique together")
    elif time and time.unique:
        guess.choose("id", time.name, "each row has its own time")
    elif time and (key := _find_key([time], [*times, *parts])):
        guess.choose("id", key, "unique together")
    else:
        guess.notes.append(
            "No column looks like an id, so a baseline's rows must come in the same order."
        )


def _holds_times(column: Column) -> bool:
    """Say whether a column holds each row's date, or its step under a name such as `week`."""
    table, name = column.table, column.name
    if names_life_event(name) or column.series.has_nulls():
        return False
    with suppress(GatekeeperError):
        series = table.stored(name)
        if holds_dates(series) or (names_time(name, steps=True) and series.dtype.is_integer()):
            return bool(read_time_order(table, name).any())
    return False


def _rank_time(column: Column) -> tuple[bool, bool, bool]:
    """Put the time that is forecast before a forecast's origin, and dates before step numbers."""
    plain = names_time(column.name, steps=True)
    return column.says(_ORIGINS), not holds_dates(column.series), not plain


def _is_told_apart(column: Column, others: list[Column]) -> bool:
    """Say whether a column's values repeat, and some of `others` make them unique."""
    return not column.unique and bool(_find_key([column], others))


def _find_key(leading: list[Column], others: list[Column]) -> list[str]:
    """Return the first two or three columns that are unique together and start in `leading`."""
    known = [c for c in dict.fromkeys([*leading, *others]) if not c.series.has_nulls()]
    for size in (2, 3):
        for key in combinations(known[:_MOST_PARTS], size):
            if key[0] in leading and pl.DataFrame([c.series for c in key]).is_unique().all():
                return [column.name for column in key]
    return []
