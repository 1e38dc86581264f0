"""Puts the rows of a table in time order, however its times are written."""

import re
from contextlib import suppress

import numpy as np
import polars as pl

from gatekeeper.api import Ints, ranking
from gatekeeper.api.arrays import Array
from gatekeeper.common import merging
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.tables.categories import categories
from gatekeeper.tables.numbers import NEVER_DROPPED
from gatekeeper.tables.table import Table
from gatekeeper.tables.times import parse_datetimes, read_instants

_ISO_DAY = r"\d{4}-\d\d-\d\d"
_ISO_LAYOUTS = {
    f"^{_ISO_DAY}$": "%Y-%m-%d",
    rf"^{_ISO_DAY} \d\d:\d\d:\d\d$": "%Y-%m-%d %H:%M:%S",
    rf"^{_ISO_DAY}T\d\d:\d\d:\d\d$": "%Y-%m-%dT%H:%M:%S",
    f"^{_ISO_DAY}": None,
}
_PERIOD = r"\d{4}[- ]?[WQM]\d\d?|[A-Za-z]{1,6}[-_ ]?\d+"
"""A numbered period, such as 2024-W05, 2024Q1 or d_1913."""
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})$"
_DATE = re.compile(
    r"\d{4}-\d\d$|\d{4}[- ]?[WQM]\d\d?$|"
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{2,4}"
    r"|[A-Za-z]{3,9} \d\d?,? \d{4})($|[ T]\d)"
)


def holds_dates(series: pl.Series) -> bool:
    """Say whether a column looks like dates, by its type or its first value."""
    if series.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return series.dtype in (pl.Date, pl.Datetime)
    first = series.head(100).drop_nulls().head(1).to_list()
    return bool(first and _DATE.match(first[0].strip()))


def parse_floats(series: pl.Series) -> pl.Series:
    """Return text as floats if it all holds numbers, as in a CSV file. Leave any other column."""
    if series.dtype == pl.String and series.null_count() < len(series):
        with suppress(pl.exceptions.InvalidOperationError):
            series.drop_nulls().head(1).cast(pl.Float64)  # so that dates cost no pass
            return series.cast(pl.Float64)
    return series


def read_time_order(table: Table, name: str, *, gaps: bool = False) -> Ints:
    """Return a number from 0 for each row, which rises with time and is equal for equal times.

    A missing time is an error, unless `gaps` is set. It then comes first.
    """

    def read() -> Array:
        series = table.stored(name)
        if not gaps and series.has_nulls():
            table.refuse_rows(series.is_null().to_numpy(), series, "is missing", NEVER_DROPPED)
        return _read_sortable(table, series, gaps)

    if merging.is_partial():
        return _number_shared(table.derived(("times", name, gaps), read), table.stored(name))
    return table.derived(("time order", name, gaps), lambda: _number_in_order(read()))


def _number_shared(times: Array, cells: pl.Series) -> Ints:
    """Number times alike in all partitions. If very many differ, the nearest share a number."""
    missing = (cells.fill_nan(None) if cells.dtype.is_float() else cells).is_null().to_numpy()
    first, last = merging.extremes(times[~missing])
    if missing.any() and np.isfinite(first):
        times = np.where(missing, times.dtype.type(first), times)
    numbers: Ints | None = merging.number(times)
    if numbers is None:
        return ((times - first) / (last - first) * (merging.MOST_KEYS // 2)).astype(np.intp)
    return numbers


def _read_sortable(table: Table, series: pl.Series, gaps: bool) -> Array:
    # The usual spellings need only one pass, which is much faster if the layout is stated.
    for pattern, layout in _ISO_LAYOUTS.items():
        if series.dtype == pl.String and series.head(1).str.contains(pattern).any():
            with suppress(pl.exceptions.PolarsError):
                series = series.str.to_datetime(layout, time_unit="us")
    if series.dtype.is_integer() or series.dtype in (pl.Date, pl.Datetime):
        return series.to_physical().cast(pl.Int64).fill_null(strategy="min").fill_null(0).to_numpy()
    if gaps and (numbers := parse_floats(series)).dtype.is_float():
        return numbers.fill_nan(None).fill_null(strategy="min").fill_null(0).to_numpy()
    if series.dtype.is_numeric():
        return read_instants(table, series.name)
    found = categories(table, series.name)
    if gaps or found.compact.min() >= 0:
        with suppress(GatekeeperError):  # reading every row, below, says which is at fault
            if (places := _place_values(table, found.values)) is not None:
                return np.append(places, places.min())[found.compact]
    return read_instants(table, series.name)


def _place_values(table: Table, values: pl.Series) -> Array | None:
    """Return a sortable number for each distinct text, or None if they are not times."""
    if values.is_empty():
        return None
    if values.str.contains(f"^({_PERIOD})$").all():
        parts = values.str.extract_groups(r"^(\d{4})?\D*(\d+)$").struct.unnest()
        year, number = (each.cast(pl.Float64).fill_null(0).to_numpy() for each in parts)
        # Jan-24 has this form too, but its letters are not one prefix.
        return year * 100 + number if values.str.replace_all(r"\d", "").n_unique() == 1 else None
    if values.str.contains(_YEAR_LAST).all():
        parts = values.str.extract_groups(_YEAR_LAST).struct.unnest()
        first, second, year = (each.cast(pl.Int64).to_numpy() for each in parts)
        if min(np.ptp(first), np.ptp(second)) == 0:  # monthly dates sort alike, day first or not
            return np.asarray((year * 100 + first) * 100 + second)
    moments = parse_datetimes(table, values)
    return None if moments is None else moments.dt.epoch("us").to_numpy()


def _number_in_order(values: Array) -> Ints:
    if values.dtype.kind == "i" and int(values.max()) - int(values.min()) <= len(values):
        offsets: Ints = values - values.min()
        return offsets
    ranked, numbers = ranking(values), np.empty(len(values), dtype=np.intp)
    falling = np.cumsum(ranked.ends) - ranked.ends
    numbers[ranked.order] = falling[-1] - falling
    return numbers
