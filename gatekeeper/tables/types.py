"""Decides what a column of text holds: numbers, dates, lists of numbers or categories."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from gatekeeper.api import Floats
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.tables.numbers import MISSING, NUMERIC, number_lists, numbers
from gatekeeper.tables.table import Table
from gatekeeper.tables.times import parse_datetimes

ColumnKind = Literal["numbers", "dates", "categories", "text", "vectors", "empty"]
_NUMBER = (
    r"(?i)^([-+\u2212]?((\d{1,3}([\s,.'\u2019]\d{3})+|\d+)([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?\s*%?"
    r"|[-+]?inf(inity)?|true|false)$"
)
_CURRENCY = r"\s?\p{Sc}\s?"
_MONEY = rf"^-?({_CURRENCY}-?[\d.,\s]+|[\d.,\s]+{_CURRENCY})$"
_CLOCK = r"^([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?$"
_DATE = r"^(\d{1,4}[-/. ]\w{1,9}[-/. ,]+\d|\d{4}-\d\d$|[A-Za-z]{3,9} \d\d?,? \d{4})"
_VECTOR = r"^\[\s*[-+]?[\d.][-+\d.eE,;\s]*\]$"
_MARKERS = 3
FEW_VALUES = 20
_GLIMPSE = 200


@dataclass(frozen=True)
class Typed:
    """One table's column."""

    table: Table
    series: pl.Series
    kind: ColumnKind
    values: Floats

    @property
    def holds(self) -> str:
        if self.kind == "vectors":
            return f"lists of {self.values.shape[1]} numbers"
        if self.kind == "categories":
            return "uneven lists" if self.series.dtype.is_nested() else "text"
        return self.kind


def infer_type(table: Table, series: pl.Series) -> Typed:
    """Decide what a column holds, and convert it.

    A few stray markers such as "?" count as missing.
    """
    dtype, nothing = series.dtype, np.empty(0)
    kind: ColumnKind = "categories"
    values: Floats | None = None
    if series.null_count() == len(series):
        return Typed(table, series, "empty", nothing)
    if dtype.is_numeric() or dtype == pl.Boolean:
        kind, values = "numbers", numbers(table, series)
    elif dtype == pl.Duration:
        kind, values = "numbers", series.dt.total_microseconds().to_numpy() / 1e6
    elif dtype == pl.Time:
        kind, values = "numbers", _hours(series)
    elif dtype.is_nested():
        if innermost_type(dtype).is_numeric():
            kind, values = "vectors", _vectors(table, series)
    elif dtype.is_temporal():
        kind, values = "dates", to_seconds(table, series)
    elif dtype in (pl.String, pl.Categorical, pl.Enum):
        kind, values = _from_text(table, series.cast(pl.String))
    if values is None:
        return Typed(table, series, "categories", nothing)
    return Typed(
        table,
        series,
        "empty" if np.isnan(values[0]).all() and np.isnan(values).all() else kind,
        values,
    )


def _from_text(table: Table, text: pl.Series) -> tuple[ColumnKind, Floats | None]:
    for part in (text.head(100), text):
        plain = part.cast(pl.Float64, strict=False)
        if plain.null_count() > part.null_count() or table.separator == ";":
            break
    else:
        return "numbers", plain.to_numpy()
    # What the cells are is decided on the distinct ones, which are often few.
    distinct = text.drop_nulls().unique()
    cleaned = distinct.str.strip_chars().str.to_lowercase()
    known = ~cleaned.is_in(MISSING)
    if not known.any():
        return "numbers", np.full(len(text), np.nan)
    if cleaned.filter(known).is_in(["true", "false"]).all():
        flags = (cleaned == "true").cast(pl.Float64).set(~known, None)
        return "numbers", text.replace_strict(distinct, flags).to_numpy()

    def only(pattern: str) -> pl.Series | None:
        """Return the cells that fit, if nearly all do.

        Among many numbers, a marker such as ? is a gap. Beside 1 and 2, 3+ is a category.
        """
        fits = cleaned.str.contains(pattern)
        fitting, strays = int(fits.sum()), int((known & ~fits).sum())
        if strays and (fitting <= FEW_VALUES or strays > max(_MARKERS, fitting // 20)):
            return None
        return blank_out(text, distinct.filter(~fits))

    if (cells := only(_NUMBER)) is not None:
        return "numbers", numbers(table, cells)
    if (cells := only(_MONEY)) is not None:
        with suppress(GatekeeperError):  # such as $1,000, which is ambiguous
            return "numbers", numbers(table, cells.str.replace(_CURRENCY, ""))
    if (cells := only(_VECTOR)) is not None:
        return "vectors", _vectors(table, cells)
    if (cells := only(_CLOCK)) is not None:
        padded = cells.str.strip_chars().str.replace(r"^(\d+:\d+)$", "${1}:00")
        return "numbers", _hours(padded.str.to_time("%H:%M:%S%.f", strict=False))
    if (cells := only(_DATE)) is not None:
        with suppress(GatekeeperError):  # version numbers and part codes can look like dates
            return "dates", to_seconds(table, cells)
    return "categories", None


def blank_out(text: pl.Series, gaps: pl.Series) -> pl.Series:
    return text.set(text.is_in(gaps.implode()).fill_null(False), None) if len(gaps) else text


def _hours(times: pl.Series) -> Floats:
    hours: Floats = times.to_physical().cast(pl.Float64).to_numpy() / 3.6e12
    return hours


def to_seconds(table: Table, series: pl.Series) -> Floats | None:
    moments = parse_datetimes(table, series)
    return None if moments is None else moments.dt.epoch("us").to_numpy() / 1e6


def _vectors(table: Table, series: pl.Series) -> Floats | None:
    """Read equally long lists as a matrix, or return None.

    An empty list, or one with NaN, is a missing value.
    """
    whole = series.is_not_null()
    try:
        if series.dtype.is_nested():
            lists = series.cast(pl.List(pl.Float64))
            sums = lists.list.sum().is_finite() & (lists.list.len() > 0)
            whole = (sums & (lists.list.drop_nulls().list.len() == lists.list.len())).fill_null(
                False
            )
        if not whole.any():
            return None
        known = number_lists(table, series.filter(whole))
    except (GatekeeperError, pl.exceptions.PolarsError):
        return None
    if whole.all():
        return known
    matrix = np.full((len(series), known.shape[1]), np.nan)
    matrix[whole.to_numpy()] = known
    return matrix


def innermost_type(dtype: pl.DataType) -> pl.DataType:
    return innermost_type(dtype.inner) if isinstance(dtype, pl.List | pl.Array) else dtype  # type: ignore[arg-type]


def parse_exactly(table: Table, text: pl.Series, *, must: bool) -> pl.Series:
    """Convert text to whole numbers, truth values or numbers, if every cell is one.

    This is how a model's features are read.
    """
    glimpse = text.drop_nulls().head(_GLIMPSE).str.strip_chars().str.to_lowercase()
    if len(glimpse) and glimpse.str.contains(r"^\[[-+\d\s.,e]+\]$").all():
        return pl.Series(text.name, number_lists(table, text))
    known = glimpse.filter(~glimpse.is_in(MISSING))
    truths = len(known) > 0 and known.is_in(["true", "false"]).all()
    if not must and not truths and not known.str.contains(r"\d|inf").all():
        return text
    try:
        values = pl.Series(text.name, numbers(table, text))
    except GatekeeperError:
        if must:
            raise
        return text
    if truths and values.is_in([0.0, 1.0]).all():
        return values.cast(pl.Boolean)
    if not known.str.contains(r"^[-+]?\d+$").all():
        return values
    # 007 and 02134 are names. A model that takes them as numbers says so, or its manifest does.
    if not must and text.str.contains(r"^\s*0\d+\s*$").any():
        return text
    whole = text.str.strip_chars().cast(pl.Int64, strict=False)
    return values if whole.has_nulls() else whole


def is_mostly_numbers(series: pl.Series) -> bool:
    """Say whether most of a column's known cells are numbers, so that any others are faults."""
    if series.dtype != pl.String:
        return series.dtype.is_numeric()
    known = series.filter(~series.str.strip_chars().str.to_lowercase().is_in(MISSING))
    return known.str.contains(f"^{NUMERIC.pattern}$").sum() * 2 > len(known)
