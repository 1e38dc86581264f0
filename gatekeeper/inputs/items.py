"""Collects a table with a row for each query and item into one with a row for each query.

Two models retrieve different items, so only their queries can be paired. Once a row is a query,
slices, tries and sealing work as they do for any other task.
"""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from gatekeeper.common import memory
from gatekeeper.common.errors import quote, quote_list
from gatekeeper.models.manifest import Model
from gatekeeper.policy.schema import Settings
from gatekeeper.tables.categories import as_text
from gatekeeper.tables.numbers import read_finite
from gatekeeper.tables.table import Table

_BYTES_A_ROW = 64
_BLOCK = 500_000


class QueryTable(Table):
    """A row for each query. The column `listed` holds its items, each with a grade or a score."""

    def __init__(
        self,
        name: str,
        queries: pl.Series,
        listed: str,
        items: pl.DataFrame,
        others: dict[str, Callable[[], pl.Series]] | None = None,
    ) -> None:
        self.queries, self.listed = queries, listed
        self.items = items
        """A row for each item: `row` is its query's row in this table, then `item` and `value`."""
        makers = {queries.name: lambda: queries, listed: self._list_items, **(others or {})}
        made = list(makers.values())

        def fetch(indexes: Sequence[int]) -> list[pl.Series]:
            return [self.derived(("column", index), made[index]) for index in indexes]

        super().__init__(name, list(makers), len(queries), fetch)

    def _list_items(self) -> pl.Series:
        """Spell each query's items in one order, so that equal content has equal fingerprints."""
        spelt = pl.format("{}\t{}", "item", "value").sort().str.join("\n")
        lists = self.items.group_by("row").agg(spelt.alias("text"))
        empty = pl.repeat("", self.height, eager=True)
        return empty.scatter(lists["row"], lists["text"]).alias(self.listed)

    def select_queries(self, wanted: pl.Series) -> "QueryTable":
        """Return the table of exactly these queries. One that is absent here has no items."""
        if wanted.equals(self.queries):
            return self
        places = pl.int_range(len(wanted), dtype=pl.UInt32, eager=True)
        moved = self.queries.replace_strict(wanted, places, default=None, return_dtype=pl.UInt32)
        items = self.items.with_columns(row=moved.gather(self.items["row"])).drop_nulls("row")
        return QueryTable(self.name, wanted, self.listed, items)


def collect_judgements(table: Table, settings: Settings) -> QueryTable:
    """Return a policy's judgements by query, with the further columns that describe a query."""
    label = settings.columns.label_name
    names = _find_columns(table, settings, label, "label")

    def collect() -> QueryTable:
        queries, items = _collect(table, names, settings)
        rows = items["row"]
        first = pl.Series(np.unique(rows.to_numpy(), return_index=True)[1])

        def describe(header: str) -> Callable[[], pl.Series]:
            def read() -> pl.Series:
                cells = table.stored(header)
                own = cells.gather(first)
                varies = cells.ne_missing(own.gather(rows)).to_numpy()
                fix = (
                    "A query is scored as a whole, so use a column that has one value for each "
                    "query."
                )
                table.refuse_rows(varies, cells, "changes within a query", fix)
                return own

            return read

        used = {*map(table.header_of, names), queries.name, label}
        others = {header: describe(header) for header in table.headers if header not in used}
        found = QueryTable(table.name, queries, label, items, others)
        found.separator = table.separator
        return found

    return table.derived(("judgements", *names, settings.columns.group, label), collect)


def collect_run(table: Table, model: Model, settings: Settings) -> QueryTable:
    """Return the items that a model retrieved, by query."""
    score = model.manifest.columns.score or settings.columns.score or "score"
    names = _find_columns(table, settings, score, "score")

    def collect() -> QueryTable:
        queries, items = _collect(table, names, settings)
        return QueryTable(table.name, queries, score, items)

    return table.derived(("run", *names, settings.columns.group, score), collect)


def match_queries(run: QueryTable, truth: Table, model: Model, settings: Settings) -> QueryTable:
    """Return a run for the queries of `truth`. Queries that have no judgements are left out.

    A query with no items scores 0. That can only count against a candidate, but it would let one
    beat a baseline whose file was cut short, so there it takes `missing: worst`.
    """
    wanted = truth.column(run.queries.name)
    absent = wanted.filter(~wanted.is_in(run.queries.implode()))
    if len(absent) == len(wanted):
        run.refuse(
            f"none of its queries ({quote_list(run.queries.head(3))}) is in {truth.name}. Spell "
            "them as the judgements do.",
            "queries_absent",
        )
    trusted = model.role == "candidate" or model.is_champion or settings.missing == "worst"
    if len(absent) and not trusted:
        run.refuse(
            f"the baseline has no items for {len(absent):,} of the {len(wanted):,} queries in "
            f"{truth.name} ({quote_list(absent.head(3))}), which would flatter the candidate. Run "
            "it on them or, if it found nothing, add `missing: worst` to the policy.",
            "queries_absent",
        )
    if not trusted and isinstance(truth, QueryTable) and not _shares_items(run, truth):
        run.refuse(
            f"none of the baseline's items ({quote_list(run.items['item'].head(3))}) is in "
            f"{truth.name}, so any candidate would beat it. Spell them as the judgements do or, if "
            "it found none of them, add `missing: worst` to the policy.",
            "items_unjudged",
        )
    return run.select_queries(wanted)


def _shares_items(run: QueryTable, judgements: QueryTable) -> bool:
    """Say whether a run names any item that is judged, for whichever query."""
    judged = judgements.items["item"].implode()
    blocks = run.items.select("item").iter_slices(_BLOCK)
    return any(block["item"].is_in(judged).any() for block in blocks)


def describe_absent(run: Table, role: str) -> str | None:
    """Return a note on the queries for which a model has no items, if there are any."""
    absent = run.height - run.items["row"].n_unique() if isinstance(run, QueryTable) else 0
    said = f"The {role} has no items for {absent:,} of the {run.height:,} queries. Each scores 0."
    return said if absent else None


def _find_columns(table: Table, settings: Settings, value: str, role: str) -> list[str]:
    """Return the columns of the query, the item and its value."""
    usual = ["query", "doc", role]
    named = [str(settings.columns.group), str(settings.columns.item), value]
    # A TREC file has no header, so its columns keep their roles whatever the policy calls them.
    if table.headers == usual and table.separator is None and not all(map(table.has, named)):
        return usual
    for name, key in zip(named, ("group", "item", role), strict=True):
        what = "the query" if key == "group" else f"the {key}"
        table.require(name, what, f"Name it with `columns: {{{key}: NAME}}`.")
    return named


def _collect(table: Table, names: list[str], settings: Settings) -> tuple[pl.Series, pl.DataFrame]:
    """Return the sorted queries, and the items as `QueryTable.items` has them."""
    memory.require(_BYTES_A_ROW * table.height, "collecting its items", table.name)
    query, item = (_read_names(table, name) for name in names[:2])
    runs = query.rle().struct.unnest()  # a query's rows usually stand together
    queries = runs["value"].unique().sort()
    codes = runs["value"].cast(pl.Enum(queries)).to_physical().to_numpy().astype(np.uint32)
    rows = np.repeat(codes, runs["len"].to_numpy())
    items = pl.DataFrame({"row": rows, "item": item, "value": read_finite(table, names[2]) + 0.0})
    keys = item.hash().to_numpy() + rows
    keys.sort()
    if (keys[1:] == keys[:-1]).any():
        repeated = items.select("row", "item").is_duplicated().to_numpy()
        fix = f"List an item once for each {quote(names[0])}."
        table.refuse_rows(repeated, item, "repeats an item of its query", fix)
    return queries.alias(str(settings.columns.group)), items


def _read_names(table: Table, name: str) -> pl.Series:
    stored = table.stored(name)
    names = as_text(table, stored)
    if names.has_nulls():
        table.refuse_rows(names.is_null().to_numpy(), stored, "is missing", "Fill it in.")
    return names
