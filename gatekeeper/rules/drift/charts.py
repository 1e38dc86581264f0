"""The data for charts of the columns that drifted."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gatekeeper.engine.charts.bins import histogram
from gatekeeper.measure.data.columns import Column
from gatekeeper.results.charts import Drifted, Histogram, Numbers, Shares
from gatekeeper.results.verdict import Detail

_MOST_DRIFTED = 8
_FEWEST_SHOWN = 2
_MOST_LEVELS = 10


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
            overlay = histogram(detail.name, rule, values)._replace(dates=column.kind == "dates")
        else:
            overlay = Shares(detail.name, rule, *_shares(column, splits))
        yield Drifted(overlay, f"{detail.status}: {detail.message}")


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
