"""Which columns a drift rule compares, and in which tables they are."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from gatekeeper.api import Floats
from gatekeeper.common import merging
from gatekeeper.common.errors import GatekeeperError, quote, suggest_name
from gatekeeper.engine.context import Context
from gatekeeper.measure.data import columns
from gatekeeper.measure.data.columns import Column
from gatekeeper.measure.data.levels import code_everywhere, gather_levels, shared_codes
from gatekeeper.measure.data.pair import Pair, open_parts, output_names
from gatekeeper.measure.data.parts import Part, Parts
from gatekeeper.measure.data.precision import at_shared_precision
from gatekeeper.policy.roles import INDEX_HEADERS
from gatekeeper.policy.schema import Settings
from gatekeeper.rules.drift.keys import DriftRule
from gatekeeper.rules.drift.shifts import Groups
from gatekeeper.tables.categories import read_complete
from gatekeeper.tables.table import Table

IGNORED = "ignored"
THE_ID = "the id"

_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|idx|index|key|uid))$|[a-z](Id|ID)$")
_MOST_CLASSES = 50
_GROUPS = object()


@dataclass(frozen=True)
class Reader:
    """Reads the columns of a part as drift sees them. It holds no table, so it can be sent."""

    rule: DriftRule
    settings: Settings
    prediction: str
    groups: Groups = None
    """The group of every row, for tables that do not hold the groups themselves."""

    @property
    def group(self) -> str | None:
        return self.settings.columns.group

    def read_groups(self, part: Part) -> Groups:
        """Return the number of each row's group, which is the same in both tables."""
        if self.groups:
            sides = zip(self.groups, part.starts, part.tables, strict=True)
            return [each[start : start + table.height] for each, start, table in sides]
        if self.group and _GROUPS not in part.remembered:
            for table in part.tables:
                table.require(self.group, "the group")
            own = [read_complete(table, self.group) for table in part.tables]
            found = code_everywhere(own, "Drift among so many groups")
            part.remembered[_GROUPS] = shared_codes(*found)[0]
        return part.remembered.get(_GROUPS)

    def read(self, name: str, part: Part) -> Column:
        """Return a column in which classes are categories, and identifiers are text."""
        column = part.remembered.get(name) or self._read(part.tables, part.read_cells(name))
        if column.kind != "text":  # the joint test and the charts need the others again
            part.remembered[name] = column
        return column

    def _read(self, tables: Sequence[Table], both: Sequence[pl.Series]) -> Column:
        settings, keys, name = self.settings, self.rule.keys, both[0].name
        is_class = _among(name, [settings.columns.label_name, self.prediction], tables)
        if _among(name, keys.categorical, tables) or (is_class and settings.traits.has_categories):
            return replace(columns.read(tables, both, coded=True), kind="categories")
        column = columns.read(tables, both)
        if column.single or len({table.separator is None for table in tables}) > 1:
            # Otherwise a third saved as 0.333333 in one table would be a shift of every such row.
            column = at_shared_precision(column, fewest_decimals=4)
        if column.kind != "numbers":
            return column
        typed = [s.dtype for t, s in zip(tables, both, strict=True) if t.separator is None]
        if pl.String in typed and any(dtype.is_numeric() for dtype in typed):
            first, second = ("text" if dtype == pl.String else "numbers" for dtype in typed)
            if column.count_missing()[:, 1].all():
                return replace(column, changed=(first, second))
        if (is_class and settings.task is None) or _IDENTIFIER.search(name):
            known = [each[~np.isnan(each)] for each in column.values]
            if merging.everywhere(all((each == each.round()).all() for each in known)):
                distinct = [np.unique(each) for each in known]
                most = max(len(merging.distinct(each, _MOST_CLASSES + 1)) for each in distinct)
                if is_class and most <= _MOST_CLASSES:
                    return columns.read(tables, both, coded=True)
                if not is_class and not keys.columns and all(map(_is_unique, known, distinct)):
                    return replace(column, kind="text")
        return column


def _is_unique(values: Floats, distinct: Floats) -> bool:
    """Say whether no value repeats, within a partition or among those that merged results hold."""
    if merging.anywhere(len(distinct) < len(values)):
        return False
    if not merging.is_partial():
        return True
    text = pl.Series(distinct).cast(pl.String)
    [levels] = gather_levels(lambda: [text], merging.get_room() / 8)
    return merging.total(int(text.is_in(levels.values.implode()).sum())) == len(levels.values)


@dataclass
class Scope:
    """The columns of one pair of tables: the splits' own, or the candidate's outputs."""

    parts: Parts
    reader: Reader
    names: list[str] = field(default_factory=list)
    absent: dict[str, int] = field(default_factory=dict)
    """For a column that only one table has, the side that lacks it."""
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def tables(self) -> Sequence[Table]:
        return self.parts.heads

    def has(self, name: str) -> bool:
        return any(table.has(name) for table in self.tables)


def find_scopes(rule: DriftRule, pair: Pair, context: Context) -> list[Scope]:
    keys, (first, second) = rule.keys, pair.names
    headers = [h for table in pair.tables for h in table.headers if h not in INDEX_HEADERS]
    outputs = output_names(context)
    reader = Reader(rule, context.policy.settings, outputs[0])
    ignored = {table.header_of(name) for table in pair.tables for name in keys.ignore}
    wanted = keys.columns or [
        name for name in dict.fromkeys(headers) if name and name not in ignored
    ]
    own = Scope(open_parts(pair.tables, wanted, context), reader)
    scored = _candidates(pair, context, reader)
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
        wanted = [n for n in outputs if not keys.columns or _among(n, keys.columns, scored.tables)]
        _gather(scored, wanted, skips)
    # Where only one table is the candidate's, only that one is meant to hold its outputs.
    if pair.truths[0].owned != pair.truths[1].owned:
        for name in [name for name in own.absent if _among(name, outputs, own.tables)]:
            del own.absent[name]
            if not scored:
                own.skipped[name] = "only one split has the model's outputs"
    return scopes


def _gather(scope: Scope, names: Sequence[str], skips: Mapping[str, Sequence[str | None]]) -> None:
    def kept(offered: Sequence[str]) -> list[str]:
        distinct = list(_distinct(offered, scope.tables))
        for why, unwanted in skips.items():
            scope.skipped |= {
                name: why for name in distinct if _among(name, unwanted, scope.tables)
            }
        return [name for name in distinct if name not in scope.skipped]

    names = kept([name for name in names if scope.has(name)])
    sides = [
        dict.fromkeys(scope.parts.list_leaves(side, list(filter(table.has, names))))
        for side, table in enumerate(scope.tables)
    ]
    for name in kept([*sides[0], *sides[1]]):
        if all(name in side for side in sides):
            scope.names.append(name)
        else:
            scope.absent[name] = int(name in sides[0])


def _candidates(pair: Pair, context: Context, reader: Reader) -> Scope | None:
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
    if reader.group:
        groups = shared_codes(*(truth.groups for truth in pair.truths if truth.groups))[0]
        orders = [sources.split(name, candidate).truth.models[0].order for name in pair.names]
        groups = [
            each if order is None else each[np.argsort(order)]
            for each, order in zip(groups, orders, strict=True)
        ]
        reader = replace(reader, groups=groups)
    return Scope(open_parts(tables, output_names(context), context), reader)


def _distinct(names: Sequence[str], tables: Sequence[Table]) -> Iterator[str]:
    """Yield each column once, though the two tables may spell its header differently."""
    seen = set()
    for name in names:
        spellings = tuple(table.header_of(name) for table in tables)
        if (key := spellings if any(spellings) else name) not in seen:
            seen.add(key)
            yield name


def _among(name: str, given: Sequence[str | None], tables: Sequence[Table]) -> bool:
    """Say whether a column is one of those `given`, or a field of one."""
    for each in filter(None, given):
        for table in tables:
            header, own = table.header_of(each) or each, table.header_of(name)
            if header == (own or name) or (
                own is None and table.has(name) and name.startswith(f"{header}.")
            ):
                return True
    return False
