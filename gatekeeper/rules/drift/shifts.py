"""How one column differs between two splits: a distance, a p-value, and words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from gatekeeper.api import Floats, Ints, Undefined
from gatekeeper.common import merging
from gatekeeper.common.errors import quote, quote_list
from gatekeeper.common.formatting import digits_apart, figure
from gatekeeper.measure.data.columns import Column, count_levels
from gatekeeper.measure.data.pair import moment, percent
from gatekeeper.rules.drift.keys import DriftRule
from gatekeeper.stats import distances

Groups = Sequence[Ints] | None

_MARKED_LEVELS = 32
_CUTS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_QUARTILES = np.array([0, 0.25, 0.5, 0.75, 1])


@dataclass(frozen=True)
class Shift:
    """One test of one column."""

    distance: float
    measure: str
    test: str
    p_value: float
    """Before adjustment. NaN if the test had no answer, and `words` then says why."""
    psi: float
    sizes: tuple[float, float]
    rows: int
    words: str


def measure_shifts(column: Column, groups: Groups, rule: DriftRule, seed: int) -> list[Shift]:
    """Return the shift of the values that are there, and that of the share which is missing."""
    missing, shifts = column.missing, []
    values, kept = column.values, groups
    counts = column.count_missing()
    if counts[:, 0].any():
        codes = [each.astype(np.intp) for each in missing]
        shares = " to ".join(percent(gaps / (gaps + known)) for gaps, known in counts.tolist())
        words = f"missing values went from {shares}"
        shifts.append(_of_codes(codes, 2, groups, rule, seed, lambda *counts: words))
        values = values[0][~missing[0]], values[1][~missing[1]]
        kept = groups and [each[~gaps] for each, gaps in zip(groups, missing, strict=True)]
    if column.kind not in ("numbers", "dates", "categories") or not counts[:, 1].all():
        return shifts
    if not column.shared:
        merging.refuse(f"Drift in {quote(column.name)}, with so many categories,")
    levels = column.levels
    if levels is None:
        levels, values = _as_two_levels(column, values)
    if levels is None:
        shift = compare_numbers(values, kept, rule, seed, dates=column.kind == "dates")
    else:
        shift = _of_codes(values, len(levels), kept, rule, seed, partial(_moved_shares, levels))
    return [shift, *shifts]


def compare_numbers(
    values: Sequence[Floats],
    groups: Groups,
    rule: DriftRule,
    seed: int,
    *,
    dates: bool = False,
    use: str = "numbers",
) -> Shift:
    chosen = rule.tests[use].test.item
    offers = {}
    if {"first", "second"} & {*chosen.inputs}:
        merging.expect_whole(f"The two-sample test {quote(chosen.name)}")
        offers = {"first": np.sort(values[0]), "second": np.sort(values[1])}
    ranks = distances.rank_samples(*values)
    sizes = float(ranks.sizes[0]), float(ranks.sizes[1])
    if groups:
        pooled, cuts = np.concatenate(values), ranks.find_quantiles(None, _CUTS)
        # Where the lowest cuts all fall on one tied value, rows at it and above it still differ.
        marks = (
            compare(pooled, cut) for cut in np.unique(cuts) for compare in (np.less, np.greater)
        )
        sizes = distances.effective_sizes(marks, groups)
    distance, rows = ranks.gap, int(ranks.sizes.sum())
    test, p_value, why = _tested(rule, use, offers, sizes, distance, seed)
    psi = distances.stability_index(*ranks.count_deciles())
    words = why or _moved_numbers(ranks, dates)
    return Shift(distance, "Kolmogorov-Smirnov", test, p_value, psi, sizes, rows, words)


def _of_codes(
    codes: Sequence[Ints],
    levels: int,
    groups: Groups,
    rule: DriftRule,
    seed: int,
    describe: Callable[[Floats, Floats], str],
) -> Shift:
    first, second = count_levels(codes, levels).astype(float)
    sizes = float(first.sum()), float(second.sum())
    if groups:
        pooled = np.concatenate(codes)
        commonest = np.argsort(-(first + second), kind="stable")[:_MARKED_LEVELS]
        sizes = distances.effective_sizes((pooled == level for level in commonest), groups)
    distance, seen = distances.jensen_shannon(first, second), first + second > 0
    offers = {"first": first[seen], "second": second[seen]}
    test, p_value, why = _tested(rule, "categories", offers, sizes, distance, seed)
    psi, rows = distances.stability_index(first, second), int((first + second).sum())
    words = why or describe(first, second)
    return Shift(distance, "Jensen-Shannon", test, p_value, psi, sizes, rows, words)


def _as_two_levels(
    column: Column, values: tuple[Floats, Floats]
) -> tuple[pl.Series | None, tuple[Floats, Floats]]:
    """Treat numbers that take at most two values as categories."""
    if column.kind == "dates" or merging.anywhere(len(set(values[0][:64].tolist())) > 2):
        return None, values
    low, high = merging.extremes(np.concatenate(values))
    if merging.anywhere(any(((each > low) & (each < high)).any() for each in values)):
        return None, values
    digits = digits_apart(low, high)
    levels = pl.Series([f"{end:.{digits}g}" for end in (low, high)])
    return levels, ((values[0] > low).astype(np.intp), (values[1] > low).astype(np.intp))


def _tested(
    rule: DriftRule,
    use: str,
    samples: dict[str, Floats],
    sizes: tuple[float, float],
    distance: float,
    seed: int,
) -> tuple[str, float, str | None]:
    """Return the test's name, its p-value, and the reason if it has none."""
    chosen = rule.tests[use]
    test = chosen.test.item
    offers: dict[str, Any] = {**samples, "sizes": sizes, "distance": distance}
    for each in samples.values():
        each.flags.writeable = False
    if "rng" in test.inputs:
        offers["rng"] = np.random.default_rng(seed)
    try:
        with chosen.test.running():
            p_value = float(test.call(offers.__getitem__, chosen.options))
            if p_value < 0 or p_value > 1 + 1e-9:
                raise ValueError(f"it returned {p_value}, which is not a p-value")
    except Undefined as why:
        return test.name, np.nan, f"{test.name} has no answer: {why}"
    return test.name, p_value, f"{test.name} returned NaN" if np.isnan(p_value) else None


def _moved_numbers(ranks: distances.Ranks, dates: bool) -> str:
    def change(before: float, after: float) -> str:
        if before == after:
            return f"stayed at {show(before, 4)}"
        digits = digits_apart(before, after, least=3)
        verb = "rose" if after > before else "fell"
        return f"{verb} from {show(before, digits)} to {show(after, digits)}"

    def show(value: float, digits: int) -> str:
        return (
            moment(value)
            if dates
            else f"{value:g}"
            if np.isinf(value)
            else figure(value, digits=digits)
        )

    a, b = (ranks.find_quantiles(side, _QUARTILES).tolist() for side in (0, 1))
    said = f"the median {change(a[2], b[2])}"
    spreads = a[3] - a[1], b[3] - b[1]
    if 0 < min(spreads) < max(spreads) / 1.2 < np.inf:
        wider = "wider" if spreads[1] > spreads[0] else "narrower"
        return f"{said}, and the middle half is {max(spreads) / min(spreads):.3g} times {wider}"
    if a[2] == b[2] and not dates and np.isfinite([a, b]).all():
        return f"{said}, and the mean {change(*ranks.means.tolist())}"
    return said


def _moved_shares(levels: pl.Series, first: Floats, second: Floats) -> str:
    before, after = first / first.sum(), second / second.sum()
    said = []
    for word, own, other in (("appeared", after, before), ("disappeared", before, after)):
        only = np.flatnonzero((own > 0) & (other == 0))
        if len(only):
            names = levels.gather(only[np.argsort(-own[only], kind="stable")])
            said.append(f"{quote_list(names, 3)} {word} ({percent(own[only].sum())} of the rows)")
    change = np.where((before > 0) & (after > 0), np.abs(after - before), 0)
    # Of two shares that move as far as each other, the smaller one has changed more.
    at = int(np.lexsort((before, -change.round(12)))[0])
    if change[at] > 0:
        said.append(f"{quote(levels[at])} went from {percent(before[at])} to {percent(after[at])}")
    return "; ".join(said) or "the shares are the same"
