"""A folder of parts as one table: their order, their partition columns, and joining text parts."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.files import table_files
from gatekeeper.tables.numbers import PLAIN_INTEGER
from gatekeeper.tables.table import Table

Partition = dict[str, str | None]

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def list_parts(folder: Path) -> list[Path]:
    """Return the parts with part.10 after part.2, which matters when rows pair by position."""
    parts = table_files(folder)
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), str(part)))


def read_partition(part: Path, folder: Path, columns: list[str]) -> Partition:
    """Return the values that `key=value` folders give a part, except for its own `columns`."""
    names = part.relative_to(folder).parts[:-1]
    pairs = (map(unquote, name.split("=", 1)) for name in names if "=" in name)
    return {k: None if v == _NO_VALUE else v for k, v in pairs if k not in columns}


def join_parts(parts: list[tuple[Partition, pl.LazyFrame]]) -> pl.LazyFrame:
    """Stack the parts, with their partition columns. A column that a part lacks is null there."""
    values = [pair for keys, _ in parts for pair in keys.items()]
    textual = {key for key, value in values if value and not PLAIN_INTEGER.fullmatch(value)}
    scans = (
        scan.with_columns(
            pl.lit(value or None).cast(pl.String if key in textual else pl.Int64).alias(key)
            for key, value in keys.items()
        )
        for keys, scan in parts
    )
    return pl.concat(scans, how="diagonal_relaxed")


def read_text_parts(folder: Path, parts: list[Path], read: Callable[[Path], Table]) -> Table:
    """Read each part with `read`, and return them as one table. Spark leaves some parts empty."""
    tables: dict[Path, Table] = {}
    for part in parts:
        try:
            tables[part] = read(part)
        except GatekeeperError as error:
            if error.faults[0].code != "empty_table":
                raise
    if not tables:
        raise GatekeeperError(Fault("the table has no rows.", str(folder), code="empty_table"))
    first = next(iter(tables.values()))
    for table in tables.values():
        if table.separator != first.separator:
            table.refuse(f"its separator is not that of {first.name}. Write all parts one way.")
        if table.header_doubt and table.headers != first.headers:
            table.refuse(f"Its columns are not those of {first.name}.")
    whole = join_parts(
        [(read_partition(part, folder, t.headers), _as_frame(t)) for part, t in tables.items()]
    ).collect()
    headers = [name.partition("\0")[0] for name in whole.columns]
    return Table.of(
        str(folder),
        whole,
        headers=headers,
        separator=first.separator,
        header_doubt=first.header_doubt,
    )


def _as_frame(table: Table) -> pl.LazyFrame:
    """Convert a table to a frame.

    A frame's names must differ, so a repeated header gets its count after a null character.
    """
    seen: Counter[str] = Counter()
    columns = {}
    for header, series in zip(table.headers, table.all_columns(), strict=True):
        columns[f"{header}\0{seen[header]}" if seen[header] else header] = series
        seen[header] += 1
    return pl.LazyFrame(columns)
