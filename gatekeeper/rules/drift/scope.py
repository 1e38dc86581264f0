"""Which columns a drift rule compares, and in which tables they are."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from gatekeeper.common.errors import GatekeeperError, quote, suggest_name
from gatekeeper.engine.context import Context
from gatekeeper.measure.data import columns
from gatekeeper.measure.data.columns import Column
from gatekeeper.measure.data.pair import Pair, output_names, shared_codes
from gatekeeper.measure.data.precision import at_shared_precision
from gatekeeper.policy.roles import INDEX_HEADERS
from gatekeeper.rules.drift.keys import DriftRule
from gatekeeper.rules.drift.shifts import Groups
from gatekeeper.tables.table import Table

IGNORED = "ignored"
THE_ID = "the id"

_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|idx|index|key|uid))$|[a-z](Id|ID)$")
_MOST_CLASSES = 50


@dataclass
class Scope:
    """The columns of one pair of tables: the splits' own, or the candidate's outputs."""

    tables: Sequence[Table]
    groups: Groups
    cells: list[tuple[pl.Series, pl.Series]] = field(default_factory=list)
    absent: dict[str, int] = field(default_factory=dict)
    """For a column that only one table has, the side that lacks it."""
    skipped: dict[str, str] = field(default_factory=dict)

    def has(self, name: str) -> bool:
        return any(table.has(name) for table in self.tables)


def find_scopes(rule: DriftRule, pair: Pair, context: Context) -> list[Scope]:
    keys, (first, second) = rule.keys, pair.names
    groups = [truth.groups for truth in pair.truths if truth.groups]
    own = Scope(pair.tables, shared_codes(*groups)[0] if groups else None)
    headers = [h for table in own.tables for h in table.headers if h not in INDEX_HEADERS]
    scored, outputs = _candidates(pair, context, own.groups), output_names(context)
    scopes = [own, scored] if scored else [own]
    for key in ("columns", "ignore", "categorical"):
        for name in getattr(keys, key):
            if not own.has(name) and not (scored and scored.has(name) and name in outputs):
                hint = suggest_name(name, headers, "The columns are")
                raise GatekeeperError(
                    f"Rule {quote(rule.id)}: '{key}' names {quote(name)}, which is in neither "
                    f"{first} nor {second}. {hint}"
                )
    roles = context.policy.settings.columns
    skips: dict[str, Sequence[str | None]] = {IGNORED: keys.ignore}
    if not keys.columns:
        skips |= {
            THE_ID: roles.id_names,
            "the group": [roles.group],
            "the time": [roles.time],
        }
    _gather(own, keys.columns or headers, skips)
    if scored:
        wanted = [n for n in outputs if not keys.columns or _among(n, keys.columns, scored)]
        _gather(scored, wanted, skips)
    # Where only one table is the candidate's, only that one is meant to hold its outputs.
    if pair.truths[0].owned != pair.truths[1].owned:
        for name in [name for name in own.absent if _among(name, outputs, own)]:
            del own.absent[name]
            if not scored:
                own.skipped[name] = "only one split has the model's outputs"
    return scopes


def _gather(scope: Scope, names: Sequence[str], skips: Mapping[str, Sequence[str | None]]) -> None:
    def kept(offered: Sequence[str]) -> list[str]:
        distinct = list(_distinct(offered, scope.tables))
        for why, unwanted in skips.items():
            scope.skipped |= {name: why for name in distinct if _among(name, unwanted, scope)}
        return [name for name in distinct if name not in scope.skipped]

    names = kept([name for name in names if scope.has(name)])
    sides = [columns.leaves(table, list(filter(table.has, names))) for table in scope.tables]
    for name in kept([*sides[0], *sides[1]]):
        if all(name in side for side in sides):
            scope.cells.append((sides[0][name], sides[1][name]))
        else:
            scope.absent[name] = int(name in sides[0])


def read(scope: Scope, both: Sequence[pl.Series], rule: DriftRule, context: Context) -> Column:
    """Return a column as drift sees it: classes are categories, and identifiers are text."""
    settings, name = context.policy.settings, both[0].name
    is_class = _among(name, [settings.columns.label_name, output_names(context)[0]], scope)
    told = _among(name, rule.keys.categorical, scope)
    if told or (is_class and settings.traits.has_categories):
        return replace(columns.read(scope.tables, both, coded=True), kind="categories")
    column = columns.read(scope.tables, both)
    if column.single or len({table.separator is None for table in scope.tables}) > 1:
        # Otherwise a third saved as 0.333333 in one table would be a shift of every such row.
        column = at_shared_precision(column, fewest_decimals=4)
    if column.kind != "numbers":
        return column
    typed = [s.dtype for t, s in zip(scope.tables, both, strict=True) if t.separator is None]
    if pl.String in typed and any(dtype.is_numeric() for dtype in typed):
        first, second = ("text" if dtype == pl.String else "numbers" for dtype in typed)
        if not any(gaps.all() for gaps in column.missing):
            return replace(column, changed=(first, second))
    if (is_class and settings.task is None) or _IDENTIFIER.search(name):
        known = [each[~np.isnan(each)] for each in column.values]
        if all((each == each.round()).all() for each in known):
            distinct = [len(np.unique(each)) for each in known]
            if is_class and max(distinct) <= _MOST_CLASSES:
                return columns.read(scope.tables, both, coded=True)
            unique = distinct == [len(each) for each in known]
            if not is_class and unique and not rule.keys.columns:
                return replace(column, kind="text")
    return column


def _candidates(pair: Pair, context: Context, groups: Groups) -> Scope | None:
    """Return the candidate's own tables, where the splits' tables are the policy's."""
    candidate, sources = context.candidate, context.sources
    if candidate is None:
        return None
    unpredicted = [name for name in pair.names if not sources.predicts(candidate, name)]
    if unpredicted:
        sources.notes[
            f"The candidate's scores on {' and '.join(pair.names)} were not compared, since it has "
            f"none for {unpredicted[0]}."
        ] = None
        return None
    tables = [sources.predictions(candidate, name) for name in pair.names]
    if tuple(tables) == pair.tables:
        return None
    if groups:
        orders = [sources.split(name, candidate).truth.models[0].order for name in pair.names]
        groups = [
            each if order is None else each[np.argsort(order)]
            for each, order in zip(groups, orders, strict=True)
        ]
    return Scope(tables, groups)


def _distinct(names: Sequence[str], tables: Sequence[Table]) -> Iterator[str]:
    """Yield each column once, though the two tables may spell its header differently."""
    seen = set()
    for name in names:
        spellings = tuple(table.header_of(name) for table in tables)
        if (key := spellings if any(spellings) else name) not in seen:
            seen.add(key)
            yield name


def _among(name: str, given: Sequence[str | None], scope: Scope) -> bool:
    """Say whether a column is one of those `given`, or a field of one."""
    for each in filter(None, given):
        for table in scope.tables:
            header, own = table.header_of(each) or each, table.header_of(name)
            if header == (own or name) or (
                own is None and table.has(name) and name.startswith(f"{header}.")
            ):
                return True
    return False
