"""Reads a column of dates, times or step numbers as values that sort in time order."""

import numpy as np
import polars as pl

from gatekeeper.api import Floats
from gatekeeper.common.errors import quote
from gatekeeper.tables.categories import as_text
from gatekeeper.tables.numbers import NEVER_DROPPED, read_finite
from gatekeeper.tables.table import Table

_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y"),
    *(
        f"{order}{year}"
        for order in ("%d/%m/", "%m/%d/", "%d-%m-", "%m-%d-")
        for year in ("%y", "%Y")
    ),
    *("%d %B %Y", "%d-%B-%y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"),
)
_CLOCKS = ("", " %H:%M:%S%.f", " %H:%M", " %H:%M:%S%.f%#z", " %I:%M:%S %p", " %I:%M %p")
_ISO = "Write dates as 2024-01-31, and times as 2024-01-31 13:45:00."


def read_instants(table: Table, name: str) -> Floats:
    """Read dates and times as seconds since 1970, and numbers as they are. None may be missing."""
    return to_instants(table, name, parse_datetimes(table, table.column(name)))


def to_instants(table: Table, name: str, moments: pl.Series | None) -> Floats:
    """Do as `read_instants` does, given what `parse_datetimes` made of the column.

    Any `moments` past the table's last row are left out.
    """
    if moments is None:
        return read_finite(table, name)
    moments = moments.head(table.height)
    table.refuse_rows(moments.is_null().to_numpy(), table.column(name), "is missing", NEVER_DROPPED)
    seconds: Floats = moments.dt.epoch("us").to_numpy() / 1e6
    return seconds


def parse_datetimes(table: Table, series: pl.Series) -> pl.Series | None:
    """Parse a column as UTC datetimes, or return None if it does not hold dates."""
    if series.dtype in (pl.Date, pl.Datetime):
        return series.cast(pl.Datetime("us"))
    if series.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return None
    text = as_text(table, series)
    first = text.drop_nulls().head(1)
    if not first.str.contains(r"^\w{1,9}[-/. ]\w{1,9}([-/., ]+\d{1,4}|$)").any():
        return None
    if first.str.contains(r"^\d{4}-\d\d$").any():
        text += "-01"
    if text.str.contains("[TZ]").any():
        text = text.str.replace(r"(\d)T(\d)", "${1} ${2}").str.replace(r"( UTC|Z)$", "+00:00")
    first = text.drop_nulls().head(1)
    # %Y would take 24 for the year 24.
    days = [day for day in _DAYS if ("%Y" in day) == first.str.contains(r"^[^:]*\d{4}").any()]
    days = [d for d in days if any(_parsed(first, d + c).is_not_null().any() for c in _CLOCKS)]
    readings = [_read(text, day) for day in days]
    if not readings:
        return None
    whole = [each for each in readings if each.null_count() == text.null_count()]
    if not whole:
        unread = min(readings, key=pl.Series.null_count).is_null() & text.is_not_null()
        table.refuse_rows(unread.to_numpy(), series, "is not a date like the others", _ISO)
    if not all(each.equals(whole[0]) for each in whole):
        differing = int(np.argmax((whole[0] != whole[-1]).fill_null(False).to_numpy()))
        table.refuse(
            f"the dates in column {quote(series.name)} could be day first or month first, such as "
            f"{quote(series[differing])} on {table.place(differing)}. {_ISO}"
        )
    return whole[0]


def _read(text: pl.Series, day: str) -> pl.Series:
    moments = _parsed(text, day)
    for clock in _CLOCKS[1:]:
        if moments.null_count() > text.null_count():
            moments = moments.fill_null(_parsed(text, day + clock))
    return moments


def _parsed(text: pl.Series, layout: str) -> pl.Series:
    moments = text.str.to_datetime(layout, time_unit="us", strict=False)
    return moments.dt.replace_time_zone(None)
