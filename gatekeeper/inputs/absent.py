"""Adds the rows that a model's table of marks lacks, so that `missing: worst` can count them."""

import numpy as np
import polars as pl

from gatekeeper.policy.schema import Settings
from gatekeeper.tables.evaluation import EvaluationTable
from gatekeeper.tables.pairing import read_ids
from gatekeeper.tables.table import Table

ABSENT = "\0absent"
"""The column that is true in the added rows. No file's header can have this name."""


def add_absent_rows(table: Table, whole: Table, settings: Settings) -> Table:
    """Return `table` with a row for each id that only `whole` has, under `missing: worst`.

    Such a row is described as `whole` describes it, so that it falls in the same slice and group.
    """
    if settings.missing != "worst" or not settings.traits.marks or table is whole:
        return table
    ours, theirs = (read_ids(each, settings.columns.id_names) for each in (table, whole))
    if ours is None or theirs is None:
        return table
    ours, theirs = ours.cast(pl.String), theirs.cast(pl.String)
    absent = theirs.with_row_index(ABSENT).join(ours, on=ours.columns, how="anti")[ABSENT].sort()
    if absent.is_empty():
        return table
    if isinstance(table, EvaluationTable):
        return table.add_questions(whole, absent.to_list()) if whole.has("id") else table
    names = [name for name in table.headers if name and table.headers.count(name) == 1]
    copied = [
        name for name in names if whole.has(name) and name != (settings.columns.score or "score")
    ]
    parts = [pl.DataFrame(table.columns(names)), pl.DataFrame(whole.columns(copied))[absent]]
    frame = pl.concat(parts, how="diagonal_relaxed")
    added = pl.Series(ABSENT, np.arange(frame.height) >= table.height)
    return Table.of(table.name, frame.with_columns(added), separator=table.separator)
