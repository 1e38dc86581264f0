"""Draws the rows for the joint test. The draw does not depend on the order of a file's rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gatekeeper.api import Floats, Ints
from gatekeeper.common import merging
from gatekeeper.measure.data.columns import Column
from gatekeeper.measure.data.hashing import add_hashes, hash_cells, row_hashes
from gatekeeper.measure.data.parts import Part
from gatekeeper.rules.drift.scope import Reader, Scope
from gatekeeper.rules.drift.shifts import Groups
from gatekeeper.tables.categories import as_text

_MOST_ROWS = 25_000
_MOST_GROUPED_ROWS = 40_000
"""Half of the groups are for learning, and the other half must still fill the test."""
_AT_ONCE = 1_000_000
_FIRST_TRIED = 4
"""The first few columns often tell all rows apart, and then the rest need not be hashed."""
_ROW = "row"

Drawn = tuple[Ints, Ints]
"""Some lots, and the position of the row that drew each."""


def draw_rows(scope: Scope, names: Sequence[str], seed: int) -> tuple[list[Column], Groups]:
    """Return the columns `names` and the groups, for a random draw of each table's rows."""
    parts, reader = scope.parts, scope.reader
    most = _MOST_GROUPED_ROWS if reader.group else _MOST_ROWS
    rows = [np.arange(min(height, most)) for height in parts.heights]
    if max(parts.heights) > most:
        ids = reader.settings.columns.id_names
        # Rows are told apart by their ids, which is quicker, or else by their values.
        if all(head.has(name) for head in parts.heads for name in ids):
            rows = parts.run(partial(_choose_by_id, ids, most, seed))
        else:
            works = [
                partial(_hash_sides, reader),
                *(partial(_hash_values, reader, n) for n in names),
            ]
            for some in (works[:_FIRST_TRIED], works[_FIRST_TRIED:]):
                parts.keep_each(some, add_hashes)
                parts.count(_ROW)
                if len(works) <= _FIRST_TRIED or parts.run(_are_distinct):
                    break
            rows = parts.run(partial(_choose, most, seed))
    columns = parts.run_each([partial(_take_column, reader, name, rows) for name in names])
    return columns, parts.run(partial(_take_groups, reader, rows))


def _choose_by_id(names: Sequence[str], most: int, seed: int, part: Part) -> list[Ints]:
    """Give each row a lot, and return the rows of each table with the lowest, in order."""
    chosen = []
    for side, table in enumerate(part.tables):
        ids = [as_text(table, table.stored(name)).hash().to_numpy() for name in names]
        lots = row_hashes([*ids, np.full(table.height, (2 * seed + side) % 2**63)])
        drawn = _keep_lowest(most, (lots, part.starts[side] + np.arange(table.height)))
        chosen.append(np.sort(merging.merge(drawn, partial(_keep_lowest, most))[1]))
    return chosen


def _hash_values(reader: Reader, name: str, part: Part) -> tuple[None, dict[str, Ints]]:
    return None, {_ROW: hash_cells(reader.read(name, part))}


def _hash_sides(reader: Reader, part: Part) -> tuple[None, dict[str, Ints]]:
    """Hash each row's table and group, so that it stands in only for rows that share those."""
    sides, groups = part.list_positions() >= part.heights[0], reader.read_groups(part)
    return None, {_ROW: row_hashes([sides, np.concatenate(groups)] if groups else [sides])}


def _are_distinct(part: Part) -> bool:
    return merging.everywhere(part.mark_earliest(_ROW).all())


def _choose(most: int, seed: int, part: Part) -> list[Ints]:
    """Do as `_choose_by_id` does. The first of some equal rows draws a lot for each of them."""
    keys, positions = part.kept[_ROW].to_numpy(), part.list_positions()
    firsts = np.flatnonzero(part.mark_earliest(_ROW))
    lowest: Callable[[Drawn, Drawn], Drawn] = partial(_keep_lowest, most)
    chosen = []
    for counts, before in zip(part.get_counts(_ROW), (0, part.heights[0]), strict=True):
        ends = np.cumsum(counts[firsts])
        drawn: Drawn = np.empty(0, np.uint64), np.empty(0, int)
        for start in range(0, total := int(counts[firsts].sum()), _AT_ONCE):
            turns = np.arange(start, min(start + _AT_ONCE, total))
            at = ends.searchsorted(turns, "right")
            salt = np.full(len(at), seed % 2**63)
            lots = row_hashes([keys[firsts[at]], ends[at] - turns, salt])
            drawn = lowest(drawn, (lots, positions[firsts[at]]))
        chosen.append(np.sort(merging.merge(drawn, lowest)[1]) - before)
    return chosen


def _keep_lowest(most: int, *drawn: Drawn) -> Drawn:
    lots, rows = (np.concatenate(each) for each in zip(*drawn, strict=True))
    kept = np.argpartition(lots, most)[:most] if len(lots) > most else np.arange(len(lots))
    return lots[kept], rows[kept]


def _take(values: Sequence[Floats], rows: Sequence[Ints], part: Part) -> tuple[Floats, Floats]:
    """Return the values of some rows of each table, from whichever partitions have them."""
    own = [
        each[at[(at >= start) & (at < start + len(each))] - start]
        for each, at, start in zip(values, rows, part.starts, strict=True)
    ]
    first, second = merging.append(own)
    return first, second


def _take_column(reader: Reader, name: str, rows: Sequence[Ints], part: Part) -> Column:
    column = reader.read(name, part)
    return replace(column, values=_take(column.values, rows, part))


def _take_groups(reader: Reader, rows: Sequence[Ints], part: Part) -> Groups:
    groups = reader.read_groups(part)
    return groups and _take(groups, rows, part)
