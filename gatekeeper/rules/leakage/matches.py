"""Rows of two tables with equal features, and which of those matches chance cannot explain."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gatekeeper.api import Bools, Floats, Ints
from gatekeeper.common.threads import map_in_threads
from gatekeeper.measure.data import columns
from gatekeeper.measure.data.columns import Column
from gatekeeper.measure.data.hashing import row_hashes
from gatekeeper.measure.data.precision import at_shared_precision
from gatekeeper.rules.leakage.richness import estimate_chances, find_isolated
from gatekeeper.tables.table import Table

# A match is a leak if honest splits would show one as unlikely less often than this.
_CHANCE = 0.01
# The same where some rows repeat within a split, which calls for stronger evidence.
_CHANCE_AMONG_REPEATS = 0.001
_EXCESS_Z = 4.0
_FINE_VALUES = 100
_MEASURED_VALUES = 20
_FILLER_ROWS = 3
_DEFAULTS = 3
_AT_ONCE = 8

Cells = Mapping[str, Sequence[pl.Series]]
"""Each feature, as both tables hold it."""


@dataclass(frozen=True)
class Matches:
    keys: tuple[Ints, Ints]
    """For each row of each table, a number that rows with equal features share."""
    equal: Bools
    """The rows of the second table whose features are also in the first."""
    leaked: Bools
    """Those of them that chance does not explain one by one."""
    excess: int
    """How many of the others chance does not explain together."""
    left_out: list[str]
    """Columns that tell the tables apart, and so would hide every copy."""


def find_matches(tables: Sequence[Table], cells: Cells) -> Matches | None:
    """Find the rows that two tables share. Returns None if no column is left to compare."""
    height, used = tables[0].height, []

    def features() -> Iterator[Floats]:
        for column, values in _comparable(tables, cells):
            if not _describes_the_file(column):
                used.append(column.name)
                yield values

    hashes = row_hashes(features())
    if not used:
        return None
    left_out = sorted(cells.keys() - set(used))
    keys = hashes[:height], hashes[height:]
    equal = pl.Series(keys[1]).is_in(pl.Series(keys[0]).implode()).to_numpy()
    if not equal.any():
        return Matches(keys, equal, equal, 0, left_out)
    patterns = np.unique(hashes, return_inverse=True)[1]
    size = int(patterns.max()) + 1
    counts = np.array([np.bincount(p, minlength=size) for p in np.split(patterns, [height])])
    compared = {name: cells[name] for name in used}
    unlikely, marked = _rarity(tables, compared, patterns, counts)
    # Columns that depend on each other make a row look rarer than it is. If that is so here, such
    # rows repeat within a split too, and then a copy needs a value of its own, or must be rare
    # even when the dependence is allowed for.
    filler = counts.min(axis=0) >= _FILLER_ROWS
    repeats = (counts.max(axis=0) > 1) & ~filler
    dependent = (unlikely & ~marked & repeats).any()
    suspects = (counts.min(axis=0) > 0) & unlikely
    leaks = suspects & (marked | ~(filler | dependent))
    if (suspects & ~leaks).any():
        leaks |= suspects & _find_rich_rows(tables, compared, patterns, counts)
    return Matches(keys, equal, leaks[patterns[height:]], _excess(counts[:, ~leaks]), left_out)


def _rarity(
    tables: Sequence[Table], cells: Cells, patterns: Ints, counts: Ints
) -> tuple[Bools, Bools]:
    """Mark the distinct rows that independent columns would hardly repeat.

    A second array marks those that hold a value which is rare in a finely divided column.
    """
    heights, totals, size = counts.sum(axis=1), counts.sum(axis=0), counts.shape[1]
    example = np.empty(size, np.intp)
    example[patterns] = np.arange(len(patterns))
    matched, filler = counts.min(axis=0) > 0, counts.min(axis=0) >= _FILLER_ROWS
    chance, marked, fingerprints = np.ones(size), np.zeros(size, bool), np.zeros(size, int)
    for column, values in _comparable(tables, cells):
        codes, repeats = np.unique(row_hashes([values]), return_inverse=True, return_counts=True)[
            1:
        ]
        own = repeats[codes[example]]
        # A value that fills many rows, as few others do, is a default and not a row's own.
        usual = np.concatenate(column.missing)[example] | (filler & _is_commonest(own, repeats))
        fine = len(repeats) >= min(_FINE_VALUES, len(patterns) / 2)
        mark = fine & ~usual & (own == totals)
        # Good-Turing: a value seen once comes again as often as other values have come twice.
        once, twice = (repeats == 1).sum(), totals[(own == 2) & ~matched].sum()
        copied = mark & (len(cells) > 1 and 2 * once > len(repeats))
        again = np.where((own > 2) & ~copied, own - 1, min(1, twice / max(once, 1)))
        if column.kind in ("text", "vectors"):
            stock = (own > 2) & (own * _FINE_VALUES > len(patterns))
            again = np.where(usual | stock, again, 0)
        chance *= again / len(patterns)
        if column.kind == "numbers" and len(repeats) >= _MEASURED_VALUES:
            # Two precise values that only ever occur together are one row, however often repeated.
            precise = np.abs(values[example] - values[example].round(2)) > 1e-6
            fingerprints += (own == totals) & precise
            chance[fingerprints > 1] = 0
        marked |= mark | (fingerprints > 1)
        if marked[matched].all() and chance[matched].max() * heights.prod() < _CHANCE:
            break
    return _expect_matches(chance, counts) < _CHANCE, marked


def _find_rich_rows(tables: Sequence[Table], cells: Cells, patterns: Ints, counts: Ints) -> Bools:
    """Mark the distinct rows that repeat more than even dependent columns would explain."""
    example = np.unique(patterns, return_index=True)[1]
    totals, filler = counts.sum(axis=0), counts.min(axis=0) >= _FILLER_ROWS
    coded = []
    for _, values in _comparable(tables, cells):
        codes = np.unique(row_hashes([values]), return_inverse=True)[1]
        repeats = np.bincount(codes)
        own = repeats[codes[example]]
        # In a row that fills both splits, a value that no other row has is a marker, such as -999.
        default = filler & (_is_commonest(own, repeats) | (own == totals))
        coded.append((codes[example].astype(np.int32), default))
    rare = _expect_matches(estimate_chances(coded), counts) < _CHANCE_AMONG_REPEATS
    return find_isolated([codes for codes, _ in coded], rare & (totals > 1))


def _is_commonest(own: Ints, repeats: Ints) -> Bools:
    """Say whether few of a column's counts, `repeats`, reach even half of the count `own`."""
    return len(repeats) - np.searchsorted(np.sort(repeats), own / 2) <= _DEFAULTS


def _expect_matches(chance: Floats, counts: Ints) -> Floats:
    """Return, for each distinct row, how many matches honest splits would show among
    rows as rare.
    """
    order = np.argsort(chance)
    expected: Floats = np.cumsum((counts[0].sum() * chance * counts[1])[order])
    return expected[np.searchsorted(chance[order], chance, "right") - 1]


def _excess(counts: Ints) -> int:
    """Count the matches beyond those that a random split would give.

    In a random split, equal rows fall on either side by chance. Copies always straddle it.
    """
    totals = counts.sum(axis=0)
    if not (totals > 1).any():
        return 0
    share = counts[0].sum() / totals.sum()
    counts, totals = counts[:, totals > 1], totals[totals > 1]
    straddles = 1 - share**totals - (1 - share) ** totals
    beyond = float((counts.min(axis=0) > 0).sum() - straddles.sum())
    noise = math.sqrt((straddles * (1 - straddles)).sum())
    return round(beyond) if beyond > _EXCESS_Z * (noise + 1) else 0


def _comparable(tables: Sequence[Table], cells: Cells) -> Iterator[tuple[Column, Floats]]:
    """Yield each column of both tables end to end, at the precision that both have."""

    def comparable(both: Sequence[pl.Series]) -> tuple[Column, Floats]:
        column = columns.read(tables, both)
        huge = column.kind == "numbers" and any((abs(v) >= 2.0**53).any() for v in column.values)
        if huge and all(map(_is_whole, both)):  # as floats, neighbouring integers would be equal
            column = columns.read(tables, both, coded=True)
        column = at_shared_precision(column, fewest_decimals=2)
        values = np.concatenate(column.values)
        return column, values.round(3) if column.kind == "dates" else values

    pairs, rows = list(cells.values()), sum(table.height for table in tables)
    for start in range(0, len(pairs), _AT_ONCE):
        yield from map_in_threads(comparable, pairs[start : start + _AT_ONCE], rows)


def _is_whole(series: pl.Series) -> bool:
    if series.dtype == pl.String:
        return series.str.contains(r"^\s*-?\d+\s*$").all()
    return series.dtype.is_integer()


def _describes_the_file(column: Column) -> bool:
    """Say whether a column is about the file: it says train or test, numbers rows, or is in one
    table.
    """
    if column.changed or any(gaps.all() for gaps in column.missing):
        return True
    first, second = column.values
    if (first == first[0]).all() and (second == second[0]).all():
        return min(len(first), len(second)) > 1 and bool((first[0] != second[0]).any())
    return column.kind == "numbers" and counts_rows(first) and counts_rows(second)


def counts_rows(values: Floats) -> bool:
    """Say whether these are the numbers from 0 or 1 up, each once and in any order."""
    start = values.min()
    if start not in (0, 1) or values.max() != start + len(values) - 1:
        return False
    return np.array_equal(np.sort(values), start + np.arange(len(values)))
