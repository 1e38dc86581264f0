"""Judges a leakage rule: rows of the second split must not be in the first."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from gatekeeper.api.rules import Judgement, Rule
from gatekeeper.common.errors import GatekeeperError, quote_list
from gatekeeper.common.formatting import count_noun
from gatekeeper.engine.context import Context
from gatekeeper.measure.data.pair import Pair, open_parts, output_names, percent, read_pair
from gatekeeper.policy.roles import INDEX_HEADERS
from gatekeeper.results.verdict import Detail, Status
from gatekeeper.rules.leakage import ways
from gatekeeper.rules.leakage.keys import LeakageKeys
from gatekeeper.rules.leakage.matches import View, hash_rows, is_identifier
from gatekeeper.rules.leakage.rarity import find_leaks
from gatekeeper.rules.leakage.ways import Leaks

_ROW_BYTES = 160
"""What the search keeps for each row: its keys, their counts and its chance."""
_UNIDENTIFIED = "without identifiers"
_ADVICE = {
    "id": "Remove these rows from {first}, and train again.",
    "rows": "Remove duplicates before splitting, and oversample only after it.",
    "group": "Split by group, so that all of a group's rows fall on one side.",
    "time": "Split at one moment, with everything in {second} after it.",
}


@dataclass(frozen=True)
class _Way:
    """What one way of comparing found."""

    said: str
    leaked: Leaks | None = None
    """The leaked rows of the second split. None if this way can tell nothing."""
    examples: list[str] = field(default_factory=list)
    excess: int = 0
    """Leaks that can be counted but not pointed to."""
    caution: str | None = None

    @property
    def count(self) -> int:
        return 0 if self.leaked is None else self.leaked.count + self.excess


def judge(rule: Rule[LeakageKeys], context: Context) -> Judgement:
    pair = read_pair(rule.keys.between, context)
    (first, second), height = pair.names, pair.heights[1]
    search = _Search(pair, context, rule.keys.by)
    found: dict[str, _Way] = {by: getattr(search, f"by_{by}")() for by in search.ways}
    written = rule.keys.max
    limit = written.value * (height if written.unit else 1) if written else 0.0
    limit = float(np.floor(limit + 1e-9))
    unions = [way.leaked.union for way in found.values() if way.leaked]
    count = max(0, *unions, *(way.count for way in found.values()))
    status: Status = "fail" if count > limit else "pass" if unions else "inconclusive"
    lead, advice = f"No row of {second} has leaked from {first}.", None
    if count:
        lead = f"Leaked from {first}: {count:,} of the {count_noun(height, 'row')} of {second}"
        lead += f" ({percent(count / height)})."
    if status == "fail":
        remedies = " ".join(_ADVICE[by] for by, way in found.items() if way.count)
        advice = remedies.format(first=first, second=second)
    elif status == "inconclusive":
        lead = f"Nothing shows whether rows of {second} are in {first}."
        advice = "Give both tables an id that stays with each row, or their features."
    told = [w for w in found.values() if w.count or w.caution or w.leaked is None]
    return pair.conclude(
        rule,
        search.notes,
        status=status,
        value=count if unions else None,
        max=limit,
        requirement=f"<= {count_noun(int(limit), 'row')}",
        message=" ".join([lead, *(way.said + for_example(way.examples) for way in told)]),
        advice=advice,
        cautions=[way.caution for way in found.values() if way.caution],
        details=[_detail(by, way, limit, height, status) for by, way in found.items()],
    )


def for_example(examples: Sequence[str]) -> str:
    """Return the part of a message that gives examples."""
    return f" For example: {'; '.join(examples[:3])}." if examples else ""


def _detail(by: str, way: _Way, limit: float, height: int, overall: Status) -> Detail:
    if way.leaked is None:
        return Detail(
            name=by, status=overall if overall == "inconclusive" else "waived", message=way.said
        )
    return Detail(
        name=by,
        status="fail" if way.count > limit else "pass",
        rows=height,
        value=way.count,
        message=way.said,
        examples=way.examples,
    )


class _Search:
    """The ways of looking for leaks. Ids and rows each help to interpret the other."""

    def __init__(self, pair: Pair, context: Context, asked: Sequence[str]) -> None:
        self.pair, self.context, self.asked = pair, context, asked
        self.notes: list[str] = []
        self.ways = asked or ("id", "rows")
        self.roles = context.policy.settings.columns
        self.first, self.second = pair.names
        names = [*self.roles.id_names, self.roles.group, self.roles.time]
        if {"id", "rows"} & {*self.ways}:
            names += [*(self.roles.features or ()), *self._others]
        self.parts = open_parts(pair.tables, list(filter(None, names)), context, _ROW_BYTES)

    def by_id(self) -> _Way:
        if not self._has_ids:
            return _Way("The tables do not both have an id.")
        if self._has_row_numbers and not self._numbers_name_equal_rows():
            said = "The ids are row numbers that restart in each file, so equal ids are not leaks."
            return _Way(said, caution="row_numbers")
        leaked = self.parts.keep(partial(ways.find_shared, ways.ID))
        said = f"{count_noun(leaked.count, 'id')} of {self.second} also in {self.first}."
        return _Way(said, leaked, self._examples(leaked))

    def by_rows(self) -> _Way:
        if not self._views:
            return _Way("The tables have no feature in common.")
        if left_out := self._views[0].left_out:
            self.notes.append(
                f"Rows of {self.first} and {self.second} were compared without "
                f"{quote_list(left_out)}, which would hide any copy."
            )
        keys, most = [view.key for view in self._views], 0
        for view in self._views:
            count, excess = find_leaks(self.parts, view)
            most = max(most, count + excess * (view.key != _UNIDENTIFIED))
        count, others = self.parts.run(partial(ways.count_matches, keys))
        excess = max(most - count, 0)
        said = f"{count_noun(count, 'row')} with the same features as a row of {self.first}."
        if excess:
            also = f"{others:,} rows match one of {self.first}, at least {excess:,} more"
            said = f"{said} Another " * bool(count) + f"{also} than chance explains."
        elif others:
            also = (
                f"Chance explains the match of {count_noun(others, 'row')} with {self.first}: the "
                "values are too common to tell rows apart, so these are not leaks."
            )
            said = f"{said} {also}" if count else also
            # Row numbers are something to compare: a copied table keeps each row at its number.
            numbered = "id" in self.ways and self._has_row_numbers
            if 2 * others > self.pair.heights[1] and not count and not numbered:
                return _Way(said, caution="chance_matches")
        leaked = self.parts.keep(partial(ways.find_copies, keys, excess))
        return _Way(
            said, leaked, self._examples(leaked), excess, "chance_matches" if others else None
        )

    def by_group(self) -> _Way:
        self.parts.keep(partial(ways.keep_groups, self._require(self.roles.group, "the group")))
        self.parts.count(ways.GROUP)
        groups = count_noun(self.parts.run(ways.count_shared_groups), "group")
        leaked = self.parts.keep(partial(ways.find_shared, ways.GROUP))
        said = f"{groups} in both splits, with {count_noun(leaked.count, 'row')} of {self.second}."
        return _Way(said, leaked, self._examples(leaked))

    def by_time(self) -> _Way:
        name = self._require(self.roles.time, "the time")
        leaked, end, start = self.parts.keep(partial(ways.find_early, name))
        said = (
            f"{self.first} ends at {end}, and {self.second} starts at {start}, with "
            f"{count_noun(leaked.count, 'row')} up to that end."
        )
        return _Way(said, leaked, self._examples(leaked))

    def _require(self, name: str | None, what: str) -> str:
        for table in self.parts.heads:
            table.require(str(name), what)
        return str(name)

    def _examples(self, leaked: Leaks) -> list[str]:
        (first, second), examples = self.pair.tables, []
        for row, about in leaked.examples:
            said = (
                about if isinstance(about, str) else f"equals {first.place(about)} of {self.first}"
            )
            examples.append(f"{second.place(row)} of {self.second} ({said})")
        return examples

    @cached_property
    def _has_ids(self) -> bool:
        """Whether both tables have ids. If so, they are kept and counted."""
        names = self.roles.id_names
        for table in self.parts.heads if self.roles.id or "id" in self.asked else ():
            table.require(names[0], "the id", "Name it with `columns: {id: NAME}`.")
        if not all(any(map(table.has, names)) for table in self.parts.heads):
            return False
        self.parts.keep(partial(ways.keep_ids, names))
        self.parts.count(ways.ID)
        if not self.parts.whole:
            self.parts.run(partial(ways.expect_unique_ids, ", ".join(names)))
        return True

    @cached_property
    def _has_row_numbers(self) -> bool:
        """Whether the ids, or else a saved index, count up from 0 or 1 in both tables."""
        if self._has_ids:
            return self.parts.keep(partial(ways.keep_numbers, None))
        saved = ([h for h in table.headers if h in INDEX_HEADERS] for table in self.pair.tables)
        indexes = [each[0] for each in saved if each]
        return len(indexes) == 2 and self.parts.keep(partial(ways.keep_numbers, indexes))

    def _numbers_name_equal_rows(self) -> bool:
        if not self._views:
            return False
        self.parts.keep(partial(ways.keep_numbered_rows, self._views[0].key))
        self.parts.count(ways.NUMBERED)
        return self.parts.run(partial(ways.numbers_name_equal_rows, self._views[0].key))

    @cached_property
    def _others(self) -> list[str]:
        """The columns of both tables that have no role."""
        tables, named = self.pair.tables, self.roles.features or ()
        taken = {tables[0].header_of(name) for name in (*output_names(self.context), *named)}
        free = self.pair.truths[0].unassigned_columns()
        return [header for header in free if header not in taken and tables[1].has(header)]

    @cached_property
    def _views(self) -> list[View]:
        """The rows in the policy's `columns.features`, and then in every shared column.

        Both are needed. A few coarse features cannot tell a copy from chance, and a column that is
        not a feature, such as the time of export, can differ between a row and its copy. So can an
        identifier that the policy does not name, so a last view leaves those out.
        """
        tables = self.pair.tables
        features = self._list_shared(
            [self._require(n, "a feature") for n in self.roles.features or ()]
        )
        every = sorted({*self._list_shared(self._others), *features})
        if not every and "rows" in self.asked:
            raise GatekeeperError(
                f"`by: rows` compares features, but {tables[0].name} and {tables[1].name} have "
                f"none in common. The first has only {quote_list(tables[0].headers)}."
            )
        views = {"features": features} if 0 < len(features) < len(every) else {}
        views["all columns"] = every
        rest = [name for name in every if not is_identifier(self.parts, name)]
        if 1 < len(rest) < len(every):
            views[_UNIDENTIFIED] = rest
        return hash_rows(self.parts, views)

    def _list_shared(self, names: Sequence[str]) -> list[str]:
        """Return those of these columns, or of the fields in them, that both tables have."""
        ours, theirs = (self.parts.list_leaves(side, names) for side in (0, 1))
        return sorted({*ours} & {*theirs})
