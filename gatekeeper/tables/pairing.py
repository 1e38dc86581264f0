"""Pairs the rows of two tables by their ids."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gatekeeper.api import Ints, blocks, ranking
from gatekeeper.common import memory
from gatekeeper.common.errors import quote, quote_list
from gatekeeper.common.formatting import count_noun
from gatekeeper.common.threads import map_in_threads
from gatekeeper.tables.categories import as_text
from gatekeeper.tables.table import Table

_SORTING_BYTES = 16  # a row
_BEYOND_INT64 = (pl.UInt64, pl.Int128, pl.UInt128)


def read_ids(table: Table, names: Sequence[str]) -> pl.DataFrame | None:
    """Return the table's ids, checked to be unique, or None if it has no id column."""
    if not has_ids(table, names):
        return None
    return table.derived("ids", lambda: _unique_ids(table, names))


def has_ids(table: Table, names: Sequence[str]) -> bool:
    return any(table.has(name) for name in names)


def pair_by_id(truth: Table, table: Table, names: Sequence[str]) -> Ints | None:
    """Return, for each row of `truth`, its row in `table`, or None if they are in the same order.

    Both must have ids. One that is repeated, or that only one of them has, is an error.
    """
    wanted, given = read_ids(truth, names), _list_ids(table, names)
    assert wanted is not None
    order = _match(wanted, truth, given, table, names)
    # Ids that match unique ones are unique, which saves sorting them again.
    table.derived("ids", lambda: given)
    table.id_names = names
    return order


def _match(
    wanted: pl.DataFrame, truth: Table, given: pl.DataFrame, table: Table, names: Sequence[str]
) -> Ints | None:
    if wanted.schema != given.schema:
        kinds = {name: _shared_type(wanted[name].dtype, given[name].dtype) for name in given.schema}
        wanted, given = wanted.cast(kinds), given.cast(kinds)  # type: ignore[arg-type]
    if wanted.head().equals(given.head()) and wanted.equals(given):
        return None
    size = _SORTING_BYTES * (wanted.height + given.height) + given.estimated_size()
    memory.require(size, f"pairing its rows with those of {truth.name}", table.name)
    if wanted.height == given.height:
        # Sorting hashes is several times as fast as a join on text; the result is then verified.
        ours, theirs = map_in_threads(
            lambda ids: ranking(_keys(ids)).order, [wanted, given], wanted.height
        )
        order = np.empty_like(theirs)
        for block in blocks(len(order)):
            order[ours[block]] = theirs[block]
        if wanted.equals(given.rechunk()[order]):
            return order
    read_ids(table, names)
    plain = _without_points(wanted), _without_points(given)
    if not (plain[0].equals(wanted) and plain[1].equals(given)):
        return _match(plain[0], truth, plain[1], table, names)
    memory.require(4 * size, f"finding the ids that differ from those of {truth.name}", table.name)
    keys = wanted.columns
    absent = wanted.join(given, on=keys, how="anti", maintain_order="left")
    extra = given.join(wanted, on=keys, how="anti", maintain_order="left")
    causes = []
    if absent.height:
        causes.append(
            f"has no prediction for {absent.height:,} of the {count_noun(truth.height, 'row')} of "
            f"{truth.name} ({_examples(absent)})"
        )
    if extra.height:
        causes.append(
            f"has {count_noun(extra.height, 'row')} not in {truth.name} ({_examples(extra)})"
        )
    if causes:
        table.refuse(f"it {', and '.join(causes)}. Both must cover exactly the same ids.")
    numbered = given.with_row_index("\0row")
    return wanted.join(numbered, on=keys, maintain_order="left")["\0row"].to_numpy()


def drop_zeros(ids: pl.DataFrame) -> pl.DataFrame:
    """Return ids without the zeros that a type adds to their text.

    `1000.0` was `1000` before pandas made it a float, and it saves a time of midnight as a date.
    """
    text = pl.col(pl.String).str.replace(r"^(-?(?:0|[1-9]\d*))\.0+$", "${1}")
    text = text.str.replace(r"^(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(?:\.0+)?$", "${1} ${2}")
    return ids.with_columns(text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}"))


def _without_points(ids: pl.DataFrame) -> pl.DataFrame:
    """Do as `drop_zeros` does, unless that merges ids."""
    plain = drop_zeros(ids)
    return ids if plain.equals(ids) or plain.is_duplicated().any() else plain


def _list_ids(table: Table, names: Sequence[str]) -> pl.DataFrame:
    columns = []
    for name in names:
        table.require(name, "the id")
        series = table.stored(name)
        if not series.dtype.is_integer():
            memory.require(
                series.estimated_size() + 32 * table.height, "checking its ids", table.name
            )
        cleaned = series if series.dtype.is_integer() else as_text(table, series)
        if cleaned.has_nulls():
            table.refuse_rows(
                cleaned.is_null().to_numpy(), series, "is missing", "Give each an id."
            )
        columns.append(cleaned)
    return pl.DataFrame(columns)


def _unique_ids(table: Table, names: Sequence[str]) -> pl.DataFrame:
    ids = _list_ids(table, names)
    keys = _keys(ids)
    if not (keys[1:] > keys[:-1]).all() and _has_repeats(keys):
        whole = ids.select(pl.concat_str(pl.all(), separator=", ").alias(", ".join(names)))
        fix = (
            "An id must be unique. If these rows are repeats of one example, or steps of one "
            f"series, add the column that tells them apart and name the group: `columns: "
            f"{{id: [{', '.join(names)}, COLUMN], group: {names[0]}}}`."
        )
        table.refuse_rows(ids.is_duplicated().to_numpy(), whole.to_series(), "repeats an id", fix)
    table.id_names = names
    return ids


def _has_repeats(keys: Ints) -> bool:
    if int(keys.max()) - int(keys.min()) < 2**32:
        keys = keys.astype(np.uint32)  # these bits tell them apart, and sort twice as fast
    ordered = np.sort(keys)
    return bool((ordered[1:] == ordered[:-1]).any())


def _shared_type(first: pl.DataType, second: pl.DataType) -> pl.DataType:
    if first == second:
        return first
    fit = all(each.is_integer() and each not in _BEYOND_INT64 for each in (first, second))
    return pl.Int64() if fit else pl.String()


def _keys(ids: pl.DataFrame) -> Ints:
    """Hash ids to integers. Equal ids get equal keys, and different ids almost never do."""
    if ids.width > 1:
        return ids.hash_rows().to_numpy()
    only = ids.to_series()
    plain = only.dtype.is_integer() and only.dtype not in _BEYOND_INT64
    return (only if plain else only.hash()).to_numpy()


def _examples(ids: pl.DataFrame) -> str:
    shown = [", ".join(map(str, row)) for row in ids.head(5).rows()]
    if ids.height == 1:
        return f"id {quote(shown[0])}"
    return f"ids {quote_list(shown)}{', ...' if ids.height > 5 else ''}"
