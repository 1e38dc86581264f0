"""Recognizes live rows that a canary judged before, so that they cannot pass another promotion.

A record keeps a digest of the table's first rows and, if they have ids, of each of a sample. Ids
may start again with each promotion, and classes often agree by chance. So sampled rows count as
reused only if nearly all whose id is still there are unchanged, and chance cannot explain that.
"""

import json
import math
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
import polars as pl

from gatekeeper.ledger.records import LedgerRecord, hash_text
from gatekeeper.tables.table import Table

_KEPT_ROWS = 1000
_CHANCE = 1e-9
_MOST_CORRECTED = 0.01
"""This share of reused rows may have changed since, as when a label is corrected."""


class LiveRows:
    """A table of live rows, to be recorded and to be compared with earlier records."""

    def __init__(self, table: Table, id_names: Sequence[str]) -> None:
        self._table = table
        self._ids = [header for name in id_names if (header := table.header_of(name))]
        self._names = sorted(set(table.headers) - set(self._ids))
        self._read = cache(self._read_texts)

    def describe(self) -> dict[str, Any]:
        """Return what a record keeps of the rows."""
        count = min(self._table.height, _KEPT_ROWS)
        kept: dict[str, Any] = {"first_rows": {"count": count, "digest": self._digest_first(count)}}
        if self._ids:
            # A row whose label is still to come will change, so the fullest rows are sampled.
            settled = self._read(tuple(self._names)).filter(pl.col("gaps") == pl.col("gaps").min())
            sample = settled.sample(min(settled.height, _KEPT_ROWS), seed=0).select("id", "cells")
            kept["sampled_rows"] = {_digest(key): _digest(cells) for key, cells in sample.rows()}
            kept["sampled_columns"] = self._names
        return kept

    def expect_new(self, canaries: Iterable[LedgerRecord]) -> None:
        """Raise `stale_rows` if the table holds rows that one of `canaries` judged."""
        for each in canaries:
            first, sample = each.body.get("first_rows"), each.body.get("sampled_rows")
            names = each.body.get("sampled_columns")
            if (first and self._starts_with(**first)) or (sample and self._holds(sample, names)):
                self._table.refuse(
                    f"it has rows that were judged as those of promotion {each['judges']} (record "
                    f"{each.id}), so they say nothing of the present one. Start a new table, with "
                    "an id for each request, whenever a model is promoted.",
                    "stale_rows",
                )

    def _starts_with(self, count: int, digest: str) -> bool:
        return count <= self._table.height and self._digest_first(count) == digest

    def _digest_first(self, count: int) -> str:
        columns = self._table.take(np.arange(count)).columns(self._table.headers)
        return hash_text(json.dumps([each.to_list() for each in columns], default=str))

    def _holds(self, sample: dict[str, str], names: list[str] | None) -> bool:
        """Say whether the sampled rows are here, going by the columns that they then had."""
        names = names or self._names
        if not (self._ids and set(names) <= set(self._names)):
            return False
        rows = self._read(tuple(names)).with_columns(self._id_digests)
        rows = rows.select("id", "cells", share=pl.len().over("cells") / pl.len())
        shared = rows.filter(pl.col("id").is_in(list(sample))).rows()
        same = [share for key, cells, share in shared if sample[key] == _digest(cells)]
        changed = len(shared) - len(same)
        if changed > _MOST_CORRECTED * len(shared):
            return False
        log_chance = math.log(math.comb(len(shared), changed)) + sum(map(math.log, same))
        return log_chance < math.log(_CHANCE)

    @cached_property
    def _id_digests(self) -> pl.Series:
        return pl.Series("id", map(_digest, self._read(tuple(self._names))["id"]), pl.String)

    def _read_texts(self, names: Sequence[str]) -> pl.DataFrame:
        """Return each row's id and its cells in `names` as text, and how many are empty."""
        ids, cells = (_make_text(self._table.columns(list(each))) for each in (self._ids, names))
        return pl.DataFrame({"id": ids, "cells": cells, "gaps": cells.str.count_matches("\0")})


def _make_text(columns: list[pl.Series]) -> pl.Series:
    """Join each row's plain cells, with a NUL for an empty one."""
    plain = [
        each.cast(pl.String).replace("", None).fill_null("\0")
        for each in columns
        if not (each.dtype.is_nested() or each.dtype in (pl.Binary, pl.Duration, pl.Object))
    ]
    return pl.select(pl.concat_str(plain, separator="\t")).to_series()


def _digest(text: str) -> str:
    return hash_text(text)[-12:]
