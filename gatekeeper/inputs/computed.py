"""Computes a rule's `where` and `weight`, and a policy's derived columns, on a table."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import polars as pl

from gatekeeper.api import Bools, Floats
from gatekeeper.common import merging
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.policy.derive import Derivations, Derived, parse_sql
from gatekeeper.stats.quantile import find_ranked
from gatekeeper.tables.categories import Categories, code_categories
from gatekeeper.tables.operands import Reading, convert_operand, read_operand
from gatekeeper.tables.table import Table, name_series

_PERIODS = {
    "day": "%Y-%m-%d",
    "week": "%G-W%V",
    "month": "%Y-%m",
    "quarter": "%Y-Q%q",
    "year": "%Y",
}


@dataclass(frozen=True)
class Calculator:
    """Computes expressions on one table, which may be any part of a larger one.

    Each row's result depends on that row alone, except in bands by `quantiles`. Those are
    merged over the parts.
    """

    table: Table
    derive: Derivations | None = None
    read_stored: Callable[[str, Reading], pl.Series] | None = None
    """Reads a column that is not derived. By default it comes straight from `table`."""
    edges: dict[str, list[float]] = field(default_factory=dict)
    """Where the bands of each column by `quantiles` start. Filled in when first needed."""
    _made: dict[str, pl.Series] = field(default_factory=dict)

    def mask(self, where: str) -> Bools:
        """Mark the rows on which a condition is true. As in SQL, an unknown result is not true."""
        values = self.evaluate(where)
        if values.dtype.is_numeric() and values.drop_nulls().is_in([0, 1]).all():
            values = values.cast(pl.Boolean)
        if values.dtype != pl.Boolean:
            cause = f"{quote(where)} is not true or false in each row. Compare it with a value."
            self.table.refuse(cause, "invalid_expression")
        return values.fill_null(False).to_numpy()

    def numbers(self, expression: str, rows: Bools | None = None) -> Floats:
        """Compute an expression as floats, which must be finite in `rows` (by default, in all)."""
        series = self._convert(self.evaluate(expression).alias(expression), "number")
        if series.dtype.is_nested():
            self.table.refuse(f"{quote(expression)} holds lists or records, not numbers.")
        values: Floats = series.cast(pl.Float64).to_numpy()
        bad = ~np.isfinite(values) & (True if rows is None else rows)
        fix = "Fill these in, or leave them out with 'where'."
        self.table.refuse_rows(bad, series, "is missing or not finite", fix)
        return values

    def categories(self, name: str) -> Categories:
        """Return a derived column as slices. Bands keep their order."""
        series = self._derive(name)
        if not isinstance(series.dtype, pl.Enum):
            return code_categories(self.table, series)
        codes = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        return Categories(codes, series.dtype.categories, ordered=True)

    def evaluate(self, expression: str) -> pl.Series:
        """Return an expression's value in each row."""
        try:
            return parse_sql(expression).evaluate(self.read, self.table.height)
        except GatekeeperError as error:
            placed = (replace(f, file=f.file or self.table.name) for f in error.faults)
            raise GatekeeperError(*placed) from None

    def read(self, name: str, reading: Reading) -> pl.Series:
        """Return a column, derived or stored, as `reading` asks."""
        if name in (self.derive or ()):
            series = self._derive(name)
            banded = isinstance(series.dtype, pl.Enum) and reading != "number"
            return series.cast(pl.String) if banded else self._convert(series, reading)
        if self.read_stored:
            return self.read_stored(name, reading)
        self.table.require(name, "an expression")
        return read_operand(self.table, name, reading)

    def _convert(self, series: pl.Series, reading: Reading) -> pl.Series:
        return convert_operand(self.table, series, reading)

    def _derive(self, name: str) -> pl.Series:
        assert self.derive is not None
        if self.table.has(name):
            cause = f"'derive' makes {quote(name)}, but the table has such a column. Rename one."
            self.table.refuse(cause, "derived_column_exists")
        if name not in self._made:
            keys = self.derive[name]
            made = self.evaluate(keys.sql) if keys.sql else self._band(name, keys)
            self._made[name] = name_series(made, name)
        return self._made[name]

    def _band(self, name: str, keys: Derived) -> pl.Series:
        column = str(keys.column)
        cells = self.read(column, "date" if keys.period else "number")
        if not (cells.dtype == pl.Datetime if keys.period else cells.dtype.is_numeric()):
            needs = "dates, such as 2024-01-31" if keys.period else "numbers"
            cause = f"{quote(name)} puts column {quote(column)} in bands, so it must hold {needs}."
            self.table.refuse(cause, "invalid_expression")
        if keys.period:
            return cells.dt.to_string(_PERIODS[keys.period])
        values = cells.cast(pl.Float64).to_numpy()
        if keys.quantiles and name not in self.edges:
            self.edges[name] = find_quantile_edges(values, keys.quantiles)
        edges = list(keys.bins or self.edges[name])
        codes = pl.Series(np.searchsorted(edges, values, side="right")).set(cells.is_null(), None)
        bands = _name_bands(edges)
        return pl.Series(bands, dtype=pl.Enum(bands)).gather(codes)


def find_quantile_edges(values: Floats, bands: int) -> list[float]:
    """Return the values at which each band but the first starts. Equal values share a band."""
    known = values[np.isfinite(values)]
    count = int(merging.total(len(known)))
    if not count:
        return []
    least, *edges = find_ranked(known, -(-np.arange(bands) * count // bands) % count).tolist()
    return sorted({edge for edge in edges if edge > least})


def _name_bands(edges: list[float]) -> list[str]:
    """Name the bands around `edges`, with no more digits than it takes to tell them apart."""
    if not edges:
        return ["all"]
    for digits in (6, 12, 17):
        texts = [
            np.format_float_positional(e, None if e.is_integer() else digits, True, False, trim="-")
            for e in map(float, edges)
        ]
        if len(set(texts)) == len(texts):
            break
    between = [f"{low} to under {high}" for low, high in pairwise(texts)]
    return [f"under {texts[0]}", *between, f"{texts[-1]} and over"]
