"""Chooses the columns that segments are made of, bins them, and writes conditions as SQL."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import polars as pl
from sqlglot import exp

from gatekeeper.common import memory
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.common.threads import map_in_threads
from gatekeeper.inputs.split import Split
from gatekeeper.policy.derive import list_stored_columns, parse_sql
from gatekeeper.policy.roles import find_unassigned
from gatekeeper.stats.segments.bins import FEWEST_ROWS, Binned, Condition, Nominal, Ordered
from gatekeeper.tables.operands import parse_date
from gatekeeper.tables.table import Table, name_series

_ID = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|index))$|[a-z]I[dD]$")
_LONGEST_VALUE = 200
_BYTES_A_CELL = 12


def list_columns(split: Split, marks: Iterable[str | None] = ()) -> list[str]:
    """Name the columns that describe the rows: not ids, labels, or what a model gave.

    `marks` are the columns that rules read as a model's marks.
    """
    truth, (candidate, *others) = split.truth, split.truth.models
    settings = truth.settings
    names = [name for name in truth.unassigned_columns() if name not in marks]
    if others and (settings.traits.marks or not truth.owned):
        own = find_unassigned(candidate.table, settings, candidate.model.manifest.columns)
        shared = [name for name in own if name not in marks and others[0].table.has(name)]
        # Beside a baseline's table that describes the rows too, any other column is the model's.
        names = [*names, *shared] if truth.owned else [n for n in names if n in shared] or names
    if settings.columns.time and truth.table.has(settings.columns.time):
        names.append(truth.table.header_of(settings.columns.time) or settings.columns.time)
    for name in settings.derive or ():
        stored = list_stored_columns(settings.derive, [name])
        if all(truth.table.header_of(each) in names for each in stored):
            names.append(name)
    return list(dict.fromkeys(names))


def bin_columns(split: Split, names: Sequence[str], *, named: bool = False) -> list[Binned]:
    """Bin those of `names` that can divide the rows.

    They are read as `where` reads them. Unless the user `named` them, a column is left out if
    `where` would refuse it, or if it is another id or a copy of the labels.
    """
    memory.require(split.height * len(names) * _BYTES_A_CELL, "The search for segments")
    table, read = split.truth.table, split.truth.calculator.read
    if table.separator:  # a text file is parsed once for all the columns that are asked for
        with suppress(GatekeeperError):
            table.columns([name for name in names if table.has(name)], stored=True)
    cells, waiting = [], list(names)
    for name in waiting:
        with suppress(*([] if named else [GatekeeperError])):
            series = name_series(read(name, "any"), name)
            if isinstance(series.dtype, pl.Struct):
                waiting += [f"{name}.{field}" for field in series.struct.fields]
            elif named or not _is_id(series, table):
                cells.append(series)
    binned = filter(None, map_in_threads(_bin, cells, split.height))
    return list(filter(partial(_is_usable, split, named), binned))


def _is_id(series: pl.Series, table: Table) -> bool:
    return bool(_ID.search(series.name)) and 2 * series.n_unique() > table.height


def _bin(series: pl.Series) -> Binned | None:
    if series.null_count() == len(series):
        return None
    if series.dtype == pl.Datetime:
        return Ordered(series.name, series.to_physical().cast(pl.Float64).to_numpy(), times=True)
    if series.dtype.is_numeric():
        return Ordered(series.name, series.cast(pl.Float64).to_numpy())
    if series.dtype == pl.Boolean:
        return Nominal(series.name, series.cast(pl.Int8).fill_null(-1).to_numpy(), [False, True])
    if series.dtype != pl.String:
        return None
    counts = series.drop_nulls().alias("value").value_counts().sort("value")
    nameable = (pl.col("count") >= FEWEST_ROWS) & (pl.col("value").str.len_chars() < _LONGEST_VALUE)
    common = counts.filter(nameable)["value"]
    codes = series.cast(pl.Enum(common), strict=False).to_physical().cast(pl.Int32)
    codes = codes.fill_null(len(common)).set(series.is_null(), -1)
    return Nominal(series.name, codes.to_numpy(), common.to_list())


def _is_usable(split: Split, named: bool, column: Binned) -> bool:
    """Say whether a column divides the rows, keeps queries whole, and is no copy of the label."""
    if not len(column.members) or column.coarse.min() == column.coarse.max():
        return False
    if split.task.unit == "group" and (group := split.truth.group) is not None:
        bins, of_group = column.fine, np.zeros(group.max() + 1, np.uint8)
        of_group[group] = bins
        return bool((of_group[group] == bins).all())
    labelled = split.truth.table.has(split.truth.settings.columns.label_name)
    if named or not (split.task.has_classes and labelled):
        return True
    if column.size > len(split.classes.names) + 2:
        return True
    of_class = np.zeros(len(split.classes.names), np.uint8)
    of_class[split.y_true] = column.coarse
    return not (of_class[split.y_true] == column.coarse).all()


def write_condition(condition: Condition) -> str:
    """Write a condition as SQL that selects the same rows."""
    column, bins = condition.column, condition.bins
    name = _write_name(column.name.strip())
    if bins == (column.size - 1,):
        return f"{name} is null"
    if isinstance(column, Ordered):
        return _write_range(name, column, bins[0], bins[-1])
    assert isinstance(column, Nominal)
    unequal = column.size - 2 in bins  # only `!=` takes in the rare values
    values = [value for at, value in enumerate(column.levels) if (at in bins) != unequal]
    if any(isinstance(each, str) and parse_date(each) for each in values):
        name += " || ''"  # or the whole column would be read as dates
    texts = ", ".join(map(_write_value, values))
    return f"{name} in ({texts})" if values[1:] else f"{name} {'!=' if unequal else '='} {texts}"


def _write_range(name: str, column: Ordered, first: int, last: int) -> str:
    write = _write_time if column.times else _write_number
    starts = [column.lowest, *column.edges.tolist()]
    if column.discrete and first == last:
        return f"{name} = {write(starts[first])}"
    ends = [f"{name} >= {write(starts[first])}"] if first else []
    ends += [f"{name} < {write(starts[last + 1])}"] if last + 1 < len(starts) else []
    return " and ".join(ends) or f"{name} is not null"


def _write_name(name: str) -> str:
    if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        with suppress(ValueError):  # it is a keyword
            tried = f"{name} < 1 and {name} is null and {name} in (1) and {name} || '' = 'a'"
            if len(list(parse_sql(tried).tree.find_all(exp.Column))) == 4:
                return name
    return '"' + name.replace('"', '""') + '"'


def _write_value(value: object) -> str:
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value).lower()


def _write_number(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")


def _write_time(microseconds: float) -> str:
    moment = datetime(1970, 1, 1) + timedelta(microseconds=microseconds)
    return f"'{moment.isoformat(' ').removesuffix(' 00:00:00')}'"
