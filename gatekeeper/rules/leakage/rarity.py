"""Decides which equal rows of two tables chance cannot explain.

Arrays have a value for each row of a part. The earliest of some equal rows counts for them all
where distinct rows are counted.
"""

import math
from functools import partial

import numpy as np
import polars as pl

from gatekeeper.api import Bools, Floats, Ints
from gatekeeper.common import merging
from gatekeeper.measure.data.hashing import hash_cells
from gatekeeper.measure.data.parts import Changes, Part, Parts
from gatekeeper.rules.leakage.matches import View, has_matches, read_comparable
from gatekeeper.rules.leakage.richness import estimate_chances, find_isolated

# A match is a leak if honest splits would show one as unlikely less often than this.
_CHANCE = 0.01
# The same where some rows repeat within a split, which calls for stronger evidence.
_CHANCE_AMONG_REPEATS = 0.001
_EXCESS_Z = 4.0
_FINE_VALUES = 100
_MEASURED_VALUES = 20
_FILLER_ROWS = 3
_DEFAULTS = 3
_LOW_BITS = np.uint64(2**40 - 1)
"""Chances that differ only in these bits, by under 1 in 4,000, count as equal."""
_PATTERN_BYTES = 16
_EVIDENCE = "chance", "marked", "prints", "missing", "precise"
_CELL, _LEAK = "cell", "{} leak"


def find_leaks(parts: Parts, view: View) -> tuple[int, int]:
    """Find the equal rows that chance does not explain one by one, for `get_leaks`.

    Returns their number, and how many of the others chance does not explain together.
    """
    if not parts.run(partial(has_matches, view.key)):
        return 0, 0
    parts.keep(_start)
    for name in view.used:
        if parts.keep(partial(_weigh, view, _count_cells(parts, name))):
            break
    rich = np.empty(0, np.uint64)
    if parts.run(partial(_has_doubts, view.key)):
        rich = _find_rich_rows(parts, view)
    return parts.keep(partial(_conclude, view.key, rich))


def get_leaks(key: str, part: Part) -> Bools:
    """Return the leaked rows of the second table, in the view `key`."""
    leaks = part.kept.get(_LEAK.format(key))
    return (
        np.zeros(part.tables[1].height, bool) if leaks is None else part.split(leaks.to_numpy())[1]
    )


def _start(part: Part) -> tuple[None, Changes]:
    rows = sum(table.height for table in part.tables)
    empty = {
        "chance": np.ones(rows),
        "marked": np.zeros(rows, bool),
        "prints": np.zeros(rows, "u1"),
    }
    return None, pl.DataFrame(empty).to_dict()


def _count_cells(parts: Parts, name: str) -> str:
    """Count the rows that share each value of a column, and return the column's kind."""
    kind = parts.keep(partial(_keep_cells, name))
    parts.count(_CELL)
    return kind


def _keep_cells(name: str, part: Part) -> tuple[str, Changes]:
    column = read_comparable(name, part)
    missing = np.concatenate(column.missing)
    precise = np.zeros_like(missing)
    if column.kind == "numbers":
        values = np.concatenate(column.values)
        precise = np.abs(values - values.round(2)) > 1e-6
    made = {_CELL: hash_cells(column), "missing": missing, "precise": precise}
    return column.kind, pl.DataFrame(made).to_dict()


def _weigh(view: View, kind: str, part: Part) -> tuple[bool, Changes]:
    """Multiply each row's chance by that of its value in one more column, as if independent.

    A row is marked if it holds a value that is rare in a finely divided column. The answer says
    whether every match is a leak already.
    """
    counts, own = part.get_counts(view.key), np.add(*part.get_counts(_CELL))
    totals, least, rows = np.add(*counts), np.minimum(*counts), sum(part.heights)
    matched, kept = least > 0, {n: part.kept[n].to_numpy() for n in _EVIDENCE}
    tallies = part.mark_earliest(_CELL), own == 1, (own == 2) & ~matched
    values, once, twice = merging.total(np.array([np.count_nonzero(each) for each in tallies]))
    # A value that fills many rows, as few others do, is a default and not a row's own.
    usual = kept["missing"] | ((least >= _FILLER_ROWS) & _is_commonest(own, part))
    mark = (values >= min(_FINE_VALUES, rows / 2)) & ~usual & (own == totals)
    # Good-Turing: a value seen once comes again as often as other values have come twice.
    copied = mark & (len(view.used) > 1 and 2 * once > values)
    again = np.where((own > 2) & ~copied, own - 1, min(1, twice / max(once, 1)))
    if kind in ("text", "vectors"):
        again = np.where(usual | ((own > 2) & (own > rows / _FINE_VALUES)), again, 0)
    # Two precise values that only ever occur together are one row, however often repeated.
    prints = kept["prints"] + (kept["precise"] & (own == totals) & (values >= _MEASURED_VALUES))
    chance = np.where(prints > 1, 0, kept["chance"] * (again / rows))
    marked = kept["marked"] | mark | (prints > 1)
    certain = marked & (chance * math.prod(part.heights) < _CHANCE)
    made = {"chance": chance, "marked": marked, "prints": np.minimum(prints, 2)}
    return merging.everywhere(certain[matched].all()), pl.DataFrame(made).to_dict() | {_CELL: None}


def _is_commonest(own: Ints, part: Part) -> Bools:
    """Say whether few of a column's values fill even half as many rows as `own`, a row's own."""

    def keep_highest(*counts: Ints) -> Ints:
        return np.sort(np.concatenate(counts))[-_DEFAULTS - 1 :]

    repeats = own[part.mark_earliest(_CELL)]
    highest = merging.merge(keep_highest(repeats), keep_highest)
    return own / 2 > (highest[0] if len(highest) > _DEFAULTS else 0)


def _sort_matches(key: str, part: Part) -> tuple[Bools, Bools]:
    """Return the matches that independent columns would hardly give, and the sure leaks of them."""
    first, second = part.get_counts(key)
    marked, filler = part.kept["marked"].to_numpy(), np.minimum(first, second) >= _FILLER_ROWS
    weights = (part.list_positions() >= part.heights[0]) * float(part.heights[0])
    unlikely = _is_unlikely(part.kept["chance"].to_numpy(), weights, _CHANCE)
    # Columns that depend on each other make a row look rarer than it is. If that is so here, such
    # rows repeat within a split too, and then a copy needs a value of its own, or must be rare
    # even when the dependence is allowed for.
    repeats = (np.maximum(first, second) > 1) & ~filler
    dependent = merging.anywhere((unlikely & ~marked & repeats).any())
    suspects = (np.minimum(first, second) > 0) & unlikely
    return suspects, suspects & (marked | ~(filler | dependent))


def _has_doubts(key: str, part: Part) -> bool:
    suspects, leaks = _sort_matches(key, part)
    return merging.anywhere((suspects & ~leaks).any())


def _conclude(key: str, rich: Ints, part: Part) -> tuple[tuple[int, int], Changes]:
    suspects, leaks = _sort_matches(key, part)
    leaks |= suspects & np.isin(part.kept[key].to_numpy(), rich)
    rest = np.array(part.get_counts(key))[:, part.mark_earliest(key) & ~leaks]
    count = int(merging.total(np.count_nonzero(part.split(leaks)[1])))
    return (count, _excess(rest)), {_LEAK.format(key): pl.Series(leaks)} | dict.fromkeys(
        [*_EVIDENCE, _CELL]
    )


def _find_rich_rows(parts: Parts, view: View) -> Ints:
    """Return the hashes of the rows that repeat more than even dependent columns would explain.

    This brings a code for each column of every distinct row into memory.
    """
    keys, *counts = parts.run(partial(_list_patterns, view))
    order, coded = np.argsort(keys), []
    for name in view.used:
        _count_cells(parts, name)
        cells, default = (each[order] for each in parts.run(partial(_list_cells, view.key)))
        coded.append((np.unique(cells, return_inverse=True)[1].astype(np.int32), default))
    first, second = (each[order] for each in counts)
    rare = _is_unlikely(estimate_chances(coded), second * float(first.sum()), _CHANCE_AMONG_REPEATS)
    return keys[order][find_isolated([codes for codes, _ in coded], rare & (first + second > 1))]


def _list_patterns(view: View, part: Part) -> list[Ints]:
    earliest = part.mark_earliest(view.key)
    size = merging.total(np.count_nonzero(earliest)) * (_PATTERN_BYTES + len(view.used))
    merging.expect_merged()
    merging.reserve(size / 2, "Telling copies from chance, among so many coarse rows,")
    own = part.kept[view.key].to_numpy(), *part.get_counts(view.key)
    return merging.append([each[earliest] for each in own])


def _list_cells(key: str, part: Part) -> list[Ints]:
    counts, own = part.get_counts(key), np.add(*part.get_counts(_CELL))
    # In a row that fills both splits, a value that no other row has is a marker, such as -999.
    marker = _is_commonest(own, part) | (own == np.add(*counts))
    made = part.kept[_CELL].to_numpy(), (np.minimum(*counts) >= _FILLER_ROWS) & marker
    return merging.append([each[part.mark_earliest(key)] for each in made])


def _is_unlikely(chance: Floats, weights: Floats, limit: float) -> Bools:
    """Say, for each row, whether rows as rare would have under `limit` matches in honest splits.

    `weights` is the number of pairs of rows, one from each table, that each row stands for.
    """
    rounded = (chance.view(np.uint64) & ~_LOW_BITS).view(float)
    own, places = np.unique(rounded, return_inverse=True)
    every, expected = merging.tally(own, np.bincount(places, weights * chance, len(own)))
    return rounded < float(every[np.cumsum(expected) >= limit].min(initial=np.inf))


def _excess(counts: Ints) -> int:
    """Count the matches beyond those that a random split would give, from distinct rows' counts.

    In a random split, equal rows fall on either side by chance. Copies always straddle it.
    """
    totals, heights = counts.sum(axis=0), merging.total(counts.sum(axis=1))
    share = heights[0] / max(heights.sum(), 1)
    counts, totals = counts[:, totals > 1], totals[totals > 1]
    straddles = 1 - share**totals - (1 - share) ** totals
    sums = (counts.min(axis=0) > 0).sum() - straddles.sum(), (straddles * (1 - straddles)).sum()
    beyond, variance = merging.total(np.array(sums)).tolist()
    return round(beyond) if beyond > _EXCESS_Z * (math.sqrt(max(variance, 0)) + 1) else 0
