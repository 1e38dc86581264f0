"""What each way of looking for leaks does to a part of two tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gatekeeper.api import Bools
from gatekeeper.common import merging
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.measure.data.columns import add_witnesses
from gatekeeper.measure.data.hashing import row_hashes
from gatekeeper.measure.data.levels import respell
from gatekeeper.measure.data.pair import moment
from gatekeeper.measure.data.parts import Changes, Part
from gatekeeper.rules.leakage.matches import counts_rows
from gatekeeper.rules.leakage.rarity import get_leaks
from gatekeeper.tables.categories import read_complete
from gatekeeper.tables.pairing import read_ids
from gatekeeper.tables.times import parse_datetimes, to_instants

ID, GROUP, NUMBER, NUMBERED = "id", "group", "number", "numbered row"
_LEAKED = "leaked"
_EXAMPLES = 5
_COINCIDENCE = 1e-6


@dataclass(frozen=True)
class Leaks:
    """The rows of the second table that one way found."""

    count: int
    examples: list[tuple[int, str | int]]
    """The first few, each with what to say of it or with the row of the first table it equals."""
    union: int
    """How many rows this way and those before it have found."""


def _record(
    leaked: Bools, describe: Callable[[int], str | int], part: Part, shown: Bools | None = None
) -> tuple[Leaks, Changes]:
    rows = np.flatnonzero(leaked if shown is None else shown)[:_EXAMPLES].tolist()
    own = [(part.starts[1] + row, describe(row)) for row in rows]
    examples = merging.merge(own, lambda first, second: sorted(first + second)[:_EXAMPLES])
    union = np.concatenate([np.zeros(part.tables[0].height, bool), leaked])
    if _LEAKED in part.kept:
        union |= part.kept[_LEAKED].to_numpy()
    count, every = merging.total(np.array([leaked.sum(), union.sum()])).tolist()
    return Leaks(count, examples, every), {_LEAKED: pl.Series(union)}


def keep_ids(names: Sequence[str], part: Part) -> tuple[None, Changes]:
    """Keep the ids as text, since one file may hold 7 where the other holds "7" or 7.0."""
    both = [ids for table in part.tables if (ids := read_ids(table, names)) is not None]
    if len(names) == 1 and both[0].schema == both[1].schema and both[0].dtypes[0].is_integer():
        return None, {ID: pl.concat(both).to_series()}
    text = pl.all().cast(pl.String).str.replace(r"^(-?\d+)\.0+$", "${1}")
    whole = pl.concat_str(text, separator=", ").alias(ID)
    return None, {ID: pl.concat([ids.select(whole) for ids in both]).to_series()}


def expect_unique_ids(name: str, part: Part) -> None:
    """Refuse an id that two partitions have. `read_ids` has searched within each."""
    ids, at = part.kept[ID].alias(name), 0
    for side, (table, counts) in enumerate(zip(part.tables, part.get_counts(ID), strict=True)):
        cells = ids.slice(at, table.height)
        table.refuse_rows(part.split(counts)[side] > 1, cells, "repeats an id", "Make it unique.")
        at += table.height


def find_shared(key: str, part: Part) -> tuple[Leaks, Changes]:
    """Find the rows of the second table whose id or group, which is `key`, is in the first."""
    names = part.kept[key].slice(part.tables[0].height)
    leaked = part.split(part.get_counts(key)[0])[1] > 0
    leaks, kept = _record(leaked, lambda row: f"{key} {quote(str(names[row]))}", part)
    return leaks, {**kept, key: None}


def keep_groups(name: str, part: Part) -> tuple[None, Changes]:
    sides = (read_complete(table, name) for table in part.tables)
    return None, {GROUP: pl.concat([respell(each.values).gather(each.codes) for each in sides])}


def count_shared_groups(part: Part) -> int:
    shared = part.mark_earliest(GROUP) & (np.minimum(*part.get_counts(GROUP)) > 0)
    return int(merging.total(np.count_nonzero(shared)))


def keep_numbers(indexes: Sequence[str] | None, part: Part) -> tuple[bool, Changes]:
    """Say whether the ids, or else the tables' `indexes`, count up from 0 or 1 in both tables."""
    cells = [part.kept[ID]]
    if indexes:
        cells = [table.column(name) for table, name in zip(part.tables, indexes, strict=True)]
    numbers = pl.concat([each.cast(pl.Int64, strict=False).fill_null(-1) for each in cells])
    counted = counts_rows(part.split(numbers.to_numpy()), part)
    return counted, {NUMBER: numbers} if counted else {}


def keep_numbered_rows(key: str, part: Part) -> tuple[None, Changes]:
    hashes = row_hashes(part.kept[each].to_numpy() for each in (NUMBER, key))
    return None, {NUMBERED: pl.Series(hashes)}


def numbers_name_equal_rows(key: str, part: Part) -> bool:
    """Say whether each shared number is the same row in both, so that it is an id after all."""
    (first, second), numbers = part.get_counts(NUMBERED), part.kept[NUMBER].to_numpy()
    starts, ends = zip(*map(merging.extremes, part.split(numbers)), strict=True)
    same = merging.total(np.count_nonzero(np.minimum(first, second))) // 2
    # This is the chance that two rows of the first table are equal.
    alike = (
        merging.total(float(part.split(part.get_counts(key)[0])[0].sum())) / part.heights[0] ** 2
    )
    return bool(0 < same == min(ends) - max(starts) + 1 and alike**same < _COINCIDENCE)


def count_matches(keys: Sequence[str], part: Part) -> tuple[int, int]:
    """Count the rows that leaked in any view, and the others that match in the first."""
    leaked = np.logical_or.reduce([get_leaks(key, part) for key in keys])
    others = (part.split(part.get_counts(keys[0])[0])[1] > 0) & ~leaked
    first, second = merging.total(np.array([leaked.sum(), others.sum()])).tolist()
    return first, second


def find_copies(keys: Sequence[str], excess: int, part: Part) -> tuple[Leaks, Changes]:
    """Find the rows that leaked in any view. With an `excess`, any match is an example."""
    twins = [part.split(part.get_earliest(key))[1] for key in keys]
    leaked = np.logical_or.reduce([get_leaks(key, part) for key in keys])

    def find_twin(row: int) -> int:
        return next(int(each[row]) for each in twins[::-1] if each[row] < part.heights[0])

    return _record(leaked, find_twin, part, twins[0] < part.heights[0] if excess else None)


def find_early(name: str, part: Part) -> tuple[tuple[Leaks, str, str], Changes]:
    """Find the rows that are no later than the first table's end. Give it, and their start."""
    tables = part.tables
    parsed = list(map(parse_datetimes, tables, add_witnesses([t.column(name) for t in tables])))
    dated = merging.highest(np.array([each is not None for each in parsed]))
    if dated[0] != dated[1]:
        raise GatekeeperError(
            f"Column {quote(name)} holds dates in one of {tables[0].name} and "
            f"{tables[1].name}, and numbers in the other. Write the times one way in both."
        )
    show: Callable[[float], str] = moment if dated[0] else "{:.15g}".format
    before, times = (
        to_instants(table, name, moments) if table.height else np.empty(0)
        for table, moments in zip(tables, parsed, strict=True)
    )
    end, start = merging.extremes(before)[1], merging.extremes(times)[0]
    leaks, kept = _record(times <= end, lambda row: f"at {show(times[row])}", part)
    return (leaks, show(end), show(start)), kept
