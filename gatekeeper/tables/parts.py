"""A folder of parts as one table: their order, their partition columns, and joining text parts."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.files import table_files
from gatekeeper.tables.numbers import PLAIN_INTEGER
from gatekeeper.tables.saved import unify
from gatekeeper.tables.scans import stack_table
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
    textual = _find_textual(keys for keys, _ in parts)
    return pl.concat(
        (_add_keys(keys, textual, scan) for keys, scan in parts), how="diagonal_relaxed"
    )


def _find_textual(partitions: Iterable[Partition]) -> set[str]:
    values = (pair for keys in partitions for pair in keys.items())
    return {key for key, value in values if value and not PLAIN_INTEGER.fullmatch(value)}


def _add_keys(keys: Partition, textual: set[str], scan: pl.LazyFrame) -> pl.LazyFrame:
    return scan.with_columns(
        pl.lit(value or None).cast(pl.String if key in textual else pl.Int64).alias(key)
        for key, value in keys.items()
    )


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
    keys = {table: read_partition(part, folder, table.headers) for part, table in tables.items()}
    known = {"separator": first.separator, "header_doubt": first.header_doubt}
    if first.saved:
        schema = join_parts([(keys[t], t.saved[0].scan()) for t in keys]).collect_schema()
        textual = _find_textual(keys.values())
        batches = [b.change(partial(_add_keys, keys[t], textual)) for t in keys for b in t.saved]
        return stack_table(str(folder), unify(batches, schema), **known)
    whole = join_parts([(keys[table], as_frame(table).lazy()) for table in keys]).collect()
    headers = [name.partition("\0")[0] for name in whole.columns]
    return Table.of(str(folder), whole, headers=headers, **known)


def as_frame(table: Table) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(name_apart(table.headers), table.all_columns(), strict=True)))


def name_apart(headers: Iterable[str]) -> list[str]:
    """Return names for a frame, where a repeated header gets its count after a null character."""
    seen: Counter[str] = Counter()
    names = []
    for header in map(str.strip, headers):
        names.append(f"{header}\0{seen[header]}" if seen[header] else header)
        seen[header] += 1
    return names
