"""The data for charts of the columns that drifted."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from gatekeeper.api import Floats
from gatekeeper.common.formatting import digits_apart, figure
from gatekeeper.engine.charts.bins import histogram, take_sample
from gatekeeper.measure.data.columns import Column
from gatekeeper.results.charts import Drifted, Histogram, Numbers, Shares
from gatekeeper.results.verdict import Detail

_MOST_DRIFTED = 8
_FEWEST_SHOWN = 2
_MOST_LEVELS = 10
_FULLEST_BIN = 0.3
"""A histogram with more of a split in one bin shows too little of the rest."""
_MISSING_GAP = 0.01
_CUTS = [0.1, 0.25, 0.5, 0.75, 0.9, 0.99]


def overlays(
    rule: str,
    splits: Sequence[str],
    details: Sequence[Detail],
    columns: Mapping[str, Column | None],
) -> Iterator[Drifted]:
    """Yield the columns that drifted most, or those that came nearest to it. `details` is worst
    first.
    """
    drawable = [
        (detail, column)
        for detail in details
        if (column := columns.get(detail.name)) and column.kind != "vectors"
    ]
    failed = sum(detail.status == "fail" for detail, _ in drawable)
    for detail, column in drawable[: min(failed, _MOST_DRIFTED) or _FEWEST_SHOWN]:
        values = dict(zip(splits, column.values, strict=True))
        overlay: Histogram | Shares
        if column.levels is None:
            overlay = _overlay_numbers(detail.name, rule, values, dates=column.kind == "dates")
        else:
            overlay = Shares(detail.name, rule, *_shares(column, splits))
        yield Drifted(overlay, f"{detail.status}: {detail.message}")


def _overlay_numbers(
    name: str, rule: str, values: Mapping[str, Floats], *, dates: bool
) -> Histogram | Shares:
    """Return a histogram, or bars if it would hide few values, a long tail or what went missing."""
    binned = histogram(name, rule, values)._replace(dates=dates)
    pooled = np.concatenate([take_sample(each) for each in values.values()])
    pooled = pooled[np.isfinite(pooled)]
    distinct = np.unique(pooled)
    missing = {split: float(np.isnan(each).mean()) for split, each in values.items()}
    few = len(distinct) <= _MOST_LEVELS and all(
        (np.isin(each, distinct) | np.isnan(each)).all() for each in values.values()
    )
    skewed = not dates and max(map(max, binned.shares.values())) > _FULLEST_BIN
    if not len(distinct) or not (few or skewed or np.ptp([*missing.values()]) > _MISSING_GAP):
        return binned
    if few:
        cuts, levels = distinct[:-1], _spell(distinct.tolist(), dates=dates)
        levels = ["0 (false)", "1 (true)"] if levels == ["0", "1"] else levels
    else:
        cuts = np.unique(np.quantile(pooled, _CUTS, method="lower"))
        ends = _spell(cuts.tolist(), dates=dates)
        between = (f"over {low}, to {high}" for low, high in pairwise(ends))
        levels = [f"up to {ends[0]}", *between, f"over {ends[-1]}"]
    shares: dict[str, Numbers] = {}
    gaps = any(missing.values())
    for split, each in values.items():
        counts = np.bincount(np.searchsorted(cuts, each[~np.isnan(each)]), minlength=len(levels))
        shares[split] = [*(counts / len(each)).tolist(), *[missing[split]] * gaps]
    return Shares(name, rule, [*levels, *["(missing)"] * gaps], shares)


def _spell(ordered: Sequence[float], *, dates: bool) -> list[str]:
    """Write numbers, or seconds as dates, precisely enough to tell them apart."""
    if dates:
        moments = np.array(ordered).astype("datetime64[s]")
        days = [str(each) for each in moments.astype("datetime64[D]")]
        return days if len(set(days)) == len(days) else [str(each) for each in moments]
    digits = max((digits_apart(a, b) for a, b in pairwise(ordered)), default=4)
    return [figure(each, digits=digits) for each in ordered]


def _shares(column: Column, splits: Sequence[str]) -> tuple[list[str], dict[str, Numbers]]:
    """Return the categories whose shares moved most, and the rest as one."""
    assert column.levels is not None
    size = len(column.levels) + 1
    table = np.array([np.bincount(each + 1, minlength=size) / len(each) for each in column.values])
    seen = np.flatnonzero(table.any(axis=0))
    order = seen[np.argsort(-np.abs(table[0] - table[1])[seen], kind="stable")]
    shown, rest = np.split(order, [_MOST_LEVELS - (len(order) > _MOST_LEVELS)])
    names = [str(column.levels[at - 1]) if at else "(missing)" for at in shown.tolist()]
    kept = table[:, shown]
    if len(rest):
        names.append(f"({len(rest):,} others)")
        kept = np.c_[kept, table[:, rest].sum(axis=1)]
    return names, dict(zip(splits, kept.tolist(), strict=True))
