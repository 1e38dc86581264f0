"""Finds the rows of two tables that have equal features."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from gatekeeper.api import Floats, Ints
from gatekeeper.common import merging
from gatekeeper.measure.data import columns
from gatekeeper.measure.data.columns import Column
from gatekeeper.measure.data.hashing import add_hashes, hash_cells, row_hashes
from gatekeeper.measure.data.parts import Kept, Part, Parts
from gatekeeper.measure.data.precision import at_shared_precision

_GLIMPSE = 1000
_CODE = "code"
_MOST_PAIRS = 1e-5 * 2**64
"""Among more pairs of rows, two share a hash by chance in over one run of 100,000."""


@dataclass(frozen=True)
class View:
    """Some columns in which rows are compared. Their hash is the kept column `key`."""

    key: str
    used: list[str]
    left_out: list[str]
    """Columns that tell the tables apart, and so would hide every copy."""


def hash_rows(parts: Parts, views: Mapping[str, Sequence[str]]) -> list[View]:
    """Hash and count the rows in the columns of each view. Return those with a column to use."""
    names = list(dict.fromkeys(name for each in views.values() for name in each))
    works = [partial(_hash, name, [key for key in views if name in views[key]]) for name in names]
    usable = dict(zip(names, parts.keep_each(works, add_hashes), strict=True))
    found = []
    for key, own in views.items():
        if used := [name for name in own if usable[name]]:
            parts.count(key)
            if math.prod(parts.heights) > _MOST_PAIRS and parts.run(partial(has_matches, key)):
                parts.keep_each([partial(_hash_matches, name, key) for name in used], add_hashes)
                parts.count(key)
            found.append(View(key, used, sorted({*own} - {*used})))
    return found


def has_matches(key: str, part: Part) -> bool:
    """Say whether any row of one table has the same `key` as a row of the other."""
    return merging.anywhere(np.minimum(*part.get_counts(key)).any())


def _hash_matches(name: str, key: str, part: Part) -> tuple[None, dict[str, Ints]]:
    """Hash the matching rows a second way, which parts those that only shared a hash."""
    matched = np.minimum(*part.get_counts(key)) > 0
    return None, {key: hash_cells(read_comparable(name, part), seed=1) * matched}


def _hash(name: str, keys: Sequence[str], part: Part) -> tuple[bool, dict[str, Ints]]:
    column = read_comparable(name, part)
    hashes = hash_cells(column)
    if _describes_the_file(column, hashes, part):
        return False, {}
    return True, dict.fromkeys(keys, hashes)


def read_comparable(name: str, part: Part) -> Column:
    """Read a column of both tables at the precision that both have."""
    both = part.read_cells(name)
    column = columns.read(part.tables, both)
    huge = column.kind == "numbers" and any((abs(v) >= 2.0**53).any() for v in column.values)
    # As floats, neighbouring integers would be equal.
    if merging.anywhere(huge) and merging.everywhere(all(map(_is_whole, both))):
        column = columns.read(part.tables, both, coded=True)
    if column.kind == "dates":
        first, second = (each.round(3) for each in column.values)
        return Column(name, column.kind, (first, second))
    return at_shared_precision(column, fewest_decimals=2)


def _is_whole(series: pl.Series) -> bool:
    if series.dtype == pl.String:
        return series.str.contains(r"^\s*-?\d+\s*$").all()
    return series.dtype.is_integer()


def _describes_the_file(column: Column, hashes: Ints, part: Part) -> bool:
    """Say whether a column is about the file: it says train or test, numbers rows, or is in one
    table.
    """
    counts = column.count_missing()
    if column.changed or not counts[:, 1].all():
        return True
    first, second = (merging.extremes(each >> np.uint64(11)) for each in part.split(hashes))
    if first[0] == first[1] and second[0] == second[1]:
        return min(part.heights) > 1 and first != second
    return column.kind == "numbers" and counts_rows(column.values, part)


def counts_rows(sides: Sequence[Floats], part: Part) -> bool:
    """Say whether each table has the numbers from 0 or 1 up, each once and in any order."""
    for values, at, height in zip(sides, part.starts, part.heights, strict=True):
        start, end = merging.extremes(values)
        if start not in (0, 1) or end != start + height - 1:
            return False
        due = start + at + np.arange(len(values))
        # Only the same numbers have the same sum of hashes.
        sums = merging.total(np.array([row_hashes([e * 1.0]).sum() for e in (values, due)]))
        if sums[0] != sums[1]:
            return False
    return True


def is_identifier(parts: Parts, name: str) -> bool:
    """Say whether a column holds whole numbers or codes that tell the second table's rows apart.

    None of them may be in the first table, whose own may repeat, as they do after oversampling.
    """
    both = parts.read_head(name)
    if not all(each.dtype.is_integer() or each.dtype == pl.String for each in both):
        return False
    # The first rows settle most columns.
    ours, start = (each.head(_GLIMPSE).cast(pl.String) for each in both)
    if start.n_unique() < len(start) / 2 or start.is_in(ours.implode()).any():
        return False
    if not _are_codes(start):
        return False
    if not parts.keep(partial(_keep_codes, name)):
        return False
    parts.count(_CODE)
    return parts.run(_tells_rows_apart)


def _are_codes(cells: pl.Series) -> bool:
    return cells.dtype.is_integer() or cells.str.contains(r"^[\w-]+$").all()


def _keep_codes(name: str, part: Part) -> tuple[bool, Kept]:
    both = part.read_cells(name)
    cells = pl.concat(
        [each.cast(pl.String) for each in both] if len({e.dtype for e in both}) > 1 else both
    )
    # A missing code is shared with no row of the other table.
    gaps = np.where(part.list_positions() < part.heights[0], 0, 1).astype(np.uint64)
    hashes = np.where(cells.is_null().to_numpy(), gaps, cells.hash().to_numpy())
    return merging.everywhere(_are_codes(both[1])), {_CODE: pl.Series(hashes)}


def _tells_rows_apart(part: Part) -> bool:
    shared = part.split(part.get_counts(_CODE)[0])[1].any()
    distinct = merging.total(np.count_nonzero(part.split(part.mark_earliest(_CODE))[1]))
    return not merging.anywhere(shared) and int(distinct) >= 0.9 * part.heights[1]
