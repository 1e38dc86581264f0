"""Reads a column as floats, however its numbers were typed or spelt."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from gatekeeper.api import Floats
from gatekeeper.common import memory
from gatekeeper.common.errors import quote
from gatekeeper.tables.table import Table

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-")
NEVER_DROPPED = "Rows are never dropped, so fill these in."

PLAIN_INTEGER = re.compile("0|-?[1-9][0-9]{0,17}")
"""A whole number that has no other spelling. 007 and +7 are names, and 64 bits hold 18 digits."""
NUMERIC = re.compile(r"\s*[-+]?[\d.,]*\d([eE][-+]?\d+)?\s*%?\s*")
"""A cell that is meant as a number, in any style of separators."""
_EXPONENT = r"([eE][-+]?\d+)?$"
_POINT_STYLE = r"^[-+]?([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d*)?" + _EXPONENT
_COMMA_STYLE = r"^[-+]?([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d*)?" + _EXPONENT
_BLOCK = 64


def read_finite(table: Table, name: str) -> Floats:
    """Read a column as floats, and refuse it if any value is missing or infinite."""

    def make() -> Floats:
        series = table.stored(name)
        table.derived(("type", name), lambda: series.dtype)
        return all_finite(table, series)

    return table.derived(("finite", name), make)


def all_finite(table: Table, series: pl.Series) -> Floats:
    values = numbers(table, series)
    if not np.isfinite([values.min(), values.max()]).all():
        table.refuse_rows(~np.isfinite(values), series, "is missing or not finite", NEVER_DROPPED)
    return values


def find_stored_type(table: Table, name: str) -> pl.DataType:
    """Return a column's type, without reading the column again if `finite` has read it."""
    return table.derived(("type", name), lambda: table.stored(name).dtype)


def numbers(table: Table, series: pl.Series) -> Floats:
    """Convert cells to read-only floats, with NaN for what is missing. Other text is an error."""
    if series.dtype.is_nested():
        rows = number_lists(table, series)
        if rows.shape[1] != 1:
            table.refuse(
                f"column {quote(series.name)} holds a list in each row, but one number "
                "is needed. If the lists are scores for each class, name the column as "
                "'class_scores' under 'columns'."
            )
        return rows[:, 0]
    if series.dtype.is_temporal() or series.dtype in (pl.Binary, pl.Object):
        table.refuse(f"column {quote(series.name)} holds {series.dtype}, not numbers.")
    if series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Null):
        parsed = series.cast(pl.Float64)
    else:
        text = series.cast(pl.String)
        parsed = text.cast(pl.Float64, strict=False)
        if parsed.null_count() > text.null_count() or table.separator == ";":
            parsed = _spelt(table, text)
    values = parsed.to_numpy()
    values.flags.writeable = False
    return values


def number_columns(table: Table, names: Sequence[str]) -> Floats:
    """Read finite columns into one matrix, a few at a time to keep the peak of memory low."""
    memory.require(8 * table.height * len(names), "reading its scores", table.name)
    matrix = np.empty((table.height, len(names)), order="F")
    for start in range(0, len(names), _BLOCK):
        fetched = table.columns(names[start : start + _BLOCK], stored=True)
        for at, series in enumerate(fetched, start):
            matrix[:, at] = all_finite(table, series)
    return matrix


def number_lists(table: Table, series: pl.Series) -> Floats:
    """Convert a column of equally long lists of finite numbers to a matrix."""
    given = series
    try:
        if series.dtype == pl.String:  # "[0.1, 0.9]", or NumPy's "[0.1 0.9]"
            series = series.str.extract_all(r"[^\s,;\[\]()]+")
        if isinstance(series.dtype, pl.List):
            lengths = series.list.len().fill_null(0).to_numpy()
            usual = int(np.bincount(lengths).argmax())
            table.refuse_rows(lengths != usual, given, f"lacks {usual} numbers", NEVER_DROPPED)
            series = series.list.to_array(usual)
        matrix = series.cast(pl.Array(pl.Float64, series.dtype.size)).to_numpy()  # type: ignore[attr-defined]
    except (pl.exceptions.PolarsError, AttributeError):
        table.refuse(f"column {quote(given.name)} must hold a list of numbers in each row.")
    missing = ~np.isfinite(matrix).all(axis=1) | given.is_null().to_numpy()
    table.refuse_rows(missing, given, "is missing or not finite", NEVER_DROPPED)
    return matrix


def _spelt(table: Table, given: pl.Series) -> pl.Series:
    """Parse numbers written as percentages, truth values, or with separators or decimal commas."""
    text = given.str.strip_chars().str.to_lowercase().str.replace("\N{MINUS SIGN}", "-")
    text = text.set(text.is_in(MISSING).fill_null(False), None)
    text = text.replace({"true": "1", "false": "0"})
    percent = text.str.ends_with("%").fill_null(False)
    text = text.str.strip_suffix("%").str.strip_chars()
    text = text.str.replace_all(r"(\d)[\s'\u2019](\d{3})", "${1}${2}")
    as_point, as_comma = (text.str.contains(style) for style in (_POINT_STYLE, _COMMA_STYLE))
    only_point, only_comma = as_point & ~as_comma, as_comma & ~as_point
    if only_point.any() and only_comma.any():
        rarer = min(only_point, only_comma, key=pl.Series.sum).fill_null(False).to_numpy()
        table.refuse_rows(
            rarer,
            given,
            "has a different decimal mark from the other rows",
            "Use either points or commas throughout.",
        )
    if not only_point.any() and not only_comma.any():
        # 1,234 is a thousand or nearly one. A semicolon file's commas are decimal marks, so there
        # the doubt falls on 1.234.
        mark = "." if table.separator == ";" else ","
        doubtful = (as_point & text.str.contains(mark, literal=True)).fill_null(False).to_numpy()
        fix = f"The {mark!r} could mark decimals or thousands. Save it with no thousands separator."
        table.refuse_rows(doubtful, given, "is ambiguous", fix)
    if only_comma.any() or (table.separator == ";" and not only_point.any()):
        comma = text.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
        text = comma.zip_with(as_comma.fill_null(False), text)
    else:
        text = text.str.replace_all(",", "", literal=True).zip_with(as_point.fill_null(False), text)
    parsed = text.cast(pl.Float64, strict=False)
    unread = (parsed.is_null() & text.is_not_null()).to_numpy()
    table.refuse_rows(unread, given, "is not a number", "Check the policy's task and columns.")
    if percent.any():
        # Shifting the exponent keeps 42% equal to 0.42, which dividing by 100 does not always.
        shifted = (text + "e-2").cast(pl.Float64, strict=False).fill_null(parsed / 100)
        parsed = shifted.zip_with(percent, parsed)
    return parsed
