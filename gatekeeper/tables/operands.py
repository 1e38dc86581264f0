"""Reads a column for an expression, as the numbers, dates or text that it holds."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

import polars as pl

from gatekeeper.common.errors import quote
from gatekeeper.tables.categories import as_text
from gatekeeper.tables.numbers import MISSING, numbers
from gatekeeper.tables.table import Table
from gatekeeper.tables.times import parse_datetimes
from gatekeeper.tables.types import blank_out, infer_type

Reading = Literal["number", "date", "text", "any"]
"""What a column is used as. With "any", its cells decide."""


def read_operand(table: Table, name: str, reading: Reading) -> pl.Series:
    """Return a column as numbers, datetimes, truth values or text, with null where it is empty."""
    return convert_operand(table, table.stored(name), reading)


def convert_operand(table: Table, series: pl.Series, reading: Reading) -> pl.Series:
    """Do as `read_operand` does, for cells that are in hand. Errors point into `table`."""
    dtype = series.dtype
    if reading == "text":
        text = as_text(table, series)
        # Spreadsheets and Python write TRUE and True where a typed file has true.
        return text.str.to_lowercase() if _holds_truths(text) else text
    if dtype.is_nested() or dtype in (pl.Boolean, pl.Duration, pl.Time):
        return series
    if dtype.is_integer():  # a narrow or unsigned type would overflow in arithmetic
        return series.cast(pl.Int128 if dtype in (pl.UInt64, pl.Int128, pl.UInt128) else pl.Int64)
    if dtype == pl.Float32:  # so that 0.1 in the file equals 0.1 in the policy
        return series.cast(pl.String).cast(pl.Float64).fill_nan(None)
    if dtype.is_numeric() or dtype == pl.Null:
        return series.cast(pl.Float64).fill_nan(None)
    if dtype.is_temporal():
        if reading == "number":
            table.refuse(
                f"column {quote(series.name)} holds dates, not numbers. Write a date in quotes, "
                "as '2024-01-31'.",
                "invalid_expression",
            )
        return series.cast(pl.Datetime("us"))
    return _convert_text(table, as_text(table, series), reading)


def _convert_text(table: Table, text: pl.Series, reading: Reading) -> pl.Series:
    short = text.filter(text.str.len_bytes() <= max(map(len, MISSING))).unique()
    known = blank_out(text, short.filter(short.str.to_lowercase().is_in(MISSING)))
    if reading == "date":
        moments = parse_datetimes(table, known)
        return text if moments is None else moments
    if _holds_truths(known):
        return known.str.to_lowercase() == "true"
    whole = known.cast(pl.Int64, strict=False)
    if whole.null_count() == known.null_count():
        return whole
    typed = infer_type(table, known)
    if typed.kind not in ("numbers", "dates") or (typed.kind, reading) == ("dates", "number"):
        return pl.Series(numbers(table, known)).fill_nan(None) if reading == "number" else text
    values = pl.Series(text.name, typed.values).fill_nan(None)
    # A marker such as "?" is a gap, but a mistyped value must not drop its row unseen.
    if values.null_count() > known.null_count():
        mistyped = (values.is_null() & known.str.contains(r"\d")).fill_null(False).to_numpy()
        what = f"cannot be read like the column's other {typed.kind}"
        table.refuse_rows(mistyped, text, what, "Correct these.")
    if typed.kind == "dates":
        return (values * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    return values


def _holds_truths(text: pl.Series) -> bool:
    known = text.drop_nulls()
    parts = (known.head(16), known)
    return len(known) > 0 and all(
        p.str.to_lowercase().is_in(["true", "false"]).all() for p in parts
    )


def parse_date(text: str) -> datetime | None:
    """Return the UTC time that ISO text such as 2024-01-31 or 2024-01 names, or else None."""
    if re.match(r"\d{4}-\d\d(-\d\d|$)", text):
        with suppress(ValueError):
            moment = datetime.fromisoformat(text + "-01" * (len(text) == len("2024-01")))
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return None
