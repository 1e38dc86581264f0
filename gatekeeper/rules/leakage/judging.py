"""Judges a leakage rule: rows of the second split must not be in the first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from gatekeeper.api import Bools, Ints
from gatekeeper.api.rules import Judgement, Rule
from gatekeeper.common.errors import GatekeeperError, quote, quote_list
from gatekeeper.common.formatting import count_noun
from gatekeeper.engine.context import Context
from gatekeeper.measure.data import columns
from gatekeeper.measure.data.pair import (
    Pair,
    moment,
    output_names,
    percent,
    read_pair,
    shared_codes,
)
from gatekeeper.policy.roles import INDEX_HEADERS
from gatekeeper.results.verdict import Detail, Status
from gatekeeper.rules.leakage.keys import LeakageKeys
from gatekeeper.rules.leakage.matches import Matches, counts_rows, find_matches
from gatekeeper.tables.pairing import read_ids
from gatekeeper.tables.times import parse_datetimes, read_instants

_EXAMPLES = 5
_COINCIDENCE = 1e-6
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
    leaked: Bools | None = None
    """The leaked rows of the second split. None if this way can tell nothing."""
    examples: list[str] = field(default_factory=list)
    excess: int = 0
    """Leaks that can be counted but not pointed to."""
    caution: str | None = None

    @property
    def count(self) -> int:
        return 0 if self.leaked is None else int(self.leaked.sum()) + self.excess


def judge(rule: Rule[LeakageKeys], context: Context) -> Judgement:
    pair = read_pair(rule.keys.between, context)
    (first, second), height = pair.names, pair.heights[1]
    search = _Search(pair, context, rule.keys.by)
    ways: dict[str, _Way] = {by: getattr(search, f"by_{by}")() for by in search.ways}
    written = rule.keys.max
    limit = written.value * (height if written.unit else 1) if written else 0.0
    limit = float(np.floor(limit + 1e-9))
    masks = [way.leaked for way in ways.values() if way.leaked is not None]
    union = int(np.logical_or.reduce(masks).sum()) if masks else 0
    count = max(union, *(way.count for way in ways.values()))
    status: Status = "fail" if count > limit else "pass" if masks else "inconclusive"
    lead, advice = f"No row of {second} has leaked from {first}.", None
    if count:
        lead = f"Leaked from {first}: {count:,} of the {count_noun(height, 'row')} of {second}"
        lead += f" ({percent(count / height)})."
    if status == "fail":
        remedies = " ".join(_ADVICE[by] for by, way in ways.items() if way.count)
        advice = remedies.format(first=first, second=second)
    elif status == "inconclusive":
        lead = f"Nothing shows whether rows of {second} are in {first}."
        advice = "Give both tables an id that stays with each row, or their features."
    told = [w for w in ways.values() if w.count or w.caution or w.leaked is None]
    return pair.conclude(
        rule,
        search.notes,
        status=status,
        value=count if masks else None,
        max=limit,
        requirement=f"<= {count_noun(int(limit), 'row')}",
        message=" ".join([lead, *(way.said + for_example(way.examples) for way in told)]),
        advice=advice,
        cautions=[way.caution for way in ways.values() if way.caution],
        details=[_detail(by, way, limit, height, status) for by, way in ways.items()],
    )


def for_example(examples: Sequence[str]) -> str:
    """Return the part of a message that gives examples."""
    return f" For example: {'; '.join(examples[:3])}." if examples else ""


def _is_identifier(both: Sequence[pl.Series]) -> bool:
    """Say whether a column holds whole numbers or codes that tell the second table's rows apart.

    None of them may be in the first table, whose own may repeat, as they do after oversampling.
    """
    if not all(each.dtype.is_integer() or each.dtype == pl.String for each in both):
        return False
    if (start := both[1].head(1000)).n_unique() < len(start) / 2:  # this settles most columns
        return False
    first, second = (each.cast(pl.String) for each in both)
    codes = second.str.contains(r"^[\w-]+$").all() and not second.is_in(first.implode()).any()
    return codes and second.n_unique() >= 0.9 * len(second)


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

    def by_id(self) -> _Way:
        if self._ids is None:
            return _Way("The tables do not both have an id.")
        ids = self._ids[1]
        if self._row_numbers and not self._numbers_name_equal_rows():
            said = "The ids are row numbers that restart in each file, so equal ids are not leaks."
            return _Way(said, caution="row_numbers")
        leaked = ids.is_in(self._ids[0].implode()).to_numpy()
        said = f"{count_noun(int(leaked.sum()), 'id')} of {self.second} also in {self.first}."
        return _Way(said, leaked, self._examples(leaked, lambda row: f"id {quote(ids[row])}"))

    def by_rows(self) -> _Way:
        found = self._matches
        if found is None:
            return _Way("The tables have no feature in common.")
        if found.left_out:
            self.notes.append(
                f"Rows of {self.first} and {self.second} were compared without "
                f"{quote_list(found.left_out)}, which would hide any copy."
            )
        leaked = found.leaked
        others = int((found.equal & ~leaked).sum())
        rows = count_noun(int(leaked.sum()), "row")
        said = f"{rows} with the same features as a row of {self.first}."
        if found.excess:
            also = f"{others:,} rows match one of {self.first}, at least {found.excess:,} more"
            said = f"{said} Another " * bool(leaked.any()) + f"{also} than chance explains."
        elif others:
            also = (
                f"Chance explains the match of {count_noun(others, 'row')} with {self.first}: the "
                "values are too common to tell rows apart, so these are not leaks."
            )
            said = f"{said} {also}" if leaked.any() else also
            # Row numbers are something to compare: a copied table keeps each row at its number.
            numbered = "id" in self.ways and self._row_numbers
            if 2 * others > len(leaked) and not leaked.any() and not numbered:
                return _Way(said, caution="chance_matches")

        def twin(row: int) -> str:
            ours, theirs = next(view.keys for view in self._views[::-1] if view.equal[row])
            place = self.pair.tables[0].place(int(np.argmax(ours == theirs[row])))
            return f"equals {place} of {self.first}"

        examples = self._examples(found.equal if found.excess else leaked, twin)
        return _Way(said, leaked, examples, found.excess, "chance_matches" if others else None)

    def by_group(self) -> _Way:
        (ours, theirs), names = shared_codes(*(t.groups for t in self.pair.truths if t.groups))
        leaked = np.isin(theirs, ours)
        groups = count_noun(len(np.unique(theirs[leaked])), "group")
        rows = count_noun(int(leaked.sum()), "row")
        said = f"{groups} in both splits, with {rows} of {self.second}."
        examples = self._examples(leaked, lambda row: f"group {quote(names[int(theirs[row])])}")
        return _Way(said, leaked, examples)

    def by_time(self) -> _Way:
        name, tables = str(self.roles.time), self.pair.tables
        for table in tables:
            table.require(name, "the time")
        dated = {parse_datetimes(table, table.column(name)) is not None for table in tables}
        if len(dated) > 1:
            raise GatekeeperError(
                f"Column {quote(name)} holds dates in one of {tables[0].name} and "
                f"{tables[1].name}, and numbers in the other. Write the times one way in both."
            )
        show: Callable[[float], str] = moment if all(dated) else "{:.15g}".format
        end, times = float(read_instants(tables[0], name).max()), read_instants(tables[1], name)
        leaked = times <= end
        said = (
            f"{self.first} ends at {show(end)}, and {self.second} starts at "
            f"{show(float(times.min()))}, with {count_noun(int(leaked.sum()), 'row')} up to that "
            "end."
        )
        return _Way(said, leaked, self._examples(leaked, lambda row: f"at {show(times[row])}"))

    def _examples(self, leaked: Bools, describe: Callable[[int], str]) -> list[str]:
        rows, table = np.flatnonzero(leaked)[:_EXAMPLES].tolist(), self.pair.tables[1]
        return [f"{table.place(row)} of {self.second} ({describe(row)})" for row in rows]

    @cached_property
    def _ids(self) -> list[pl.Series] | None:
        """As text, since one file may hold 7 where the other holds "7" or 7.0."""
        names = self.roles.id_names
        ids = []
        for table in self.pair.tables:
            if self.roles.id or "id" in self.asked:
                table.require(names[0], "the id", "Name it with `columns: {id: NAME}`.")
            if (found := read_ids(table, names)) is not None:
                parts = pl.all().cast(pl.String).str.replace(r"^(-?\d+)\.0+$", "${1}")
                ids.append(found.select(pl.concat_str(parts, separator=", ")).to_series())
        return ids if len(ids) == 2 else None

    @cached_property
    def _row_numbers(self) -> list[Ints] | None:
        """The ids, or else a saved index, if in both tables they count up from 0 or 1."""
        ids = self._ids or [
            table.column(header)
            for table in self.pair.tables
            for header in [h for h in table.headers if h in INDEX_HEADERS][:1]
        ]
        numbers = [each.cast(pl.Int64, strict=False).fill_null(-1).to_numpy() for each in ids]
        return numbers if len(numbers) == 2 and all(map(counts_rows, numbers)) else None

    def _numbers_name_equal_rows(self) -> bool:
        """Say whether each shared number is the same row in both, so that it is an id after all."""
        if self._matches is None or self._row_numbers is None:
            return False
        first, second = self._row_numbers
        _, *rows = np.intersect1d(first, second, assume_unique=True, return_indices=True)
        ours, theirs = (keys[at] for keys, at in zip(self._matches.keys, rows, strict=True))
        if not len(ours) or not np.array_equal(ours, theirs):
            return False
        shares = np.unique(self._matches.keys[0], return_counts=True)[1] / self.pair.heights[0]
        return bool((shares**2).sum() ** len(ours) < _COINCIDENCE)

    @cached_property
    def _matches(self) -> Matches | None:
        """The matches in the first view, with the leaks that any view finds."""
        if not self._views:
            return None
        leaked = np.logical_or.reduce([view.leaked for view in self._views])
        most = max(int(view.leaked.sum()) + view.excess for view in self._views)
        return replace(self._views[0], leaked=leaked, excess=max(most - int(leaked.sum()), 0))

    @cached_property
    def _views(self) -> list[Matches]:
        """The matches in the policy's `columns.features`, and then in every shared column.

        Both are needed. A few coarse features cannot tell a copy from chance, and a column that is
        not a feature, such as the time of export, can differ between a row and its copy. So can an
        identifier that the policy does not name, so a last view leaves those out.
        """
        tables, named = self.pair.tables, self.roles.features or ()
        for table in tables:
            for name in named:
                table.require(name, "a feature")
        taken = {tables[0].header_of(name) for name in (*output_names(self.context), *named)}
        others = [
            header
            for header in self.pair.truths[0].unassigned_columns()
            if header not in taken and tables[1].has(header)
        ]
        features = self._read_shared(named)
        every = dict(sorted((self._read_shared(others) | features).items()))
        if not every and "rows" in self.asked:
            raise GatekeeperError(
                f"`by: rows` compares features, but {tables[0].name} and {tables[1].name} have "
                f"none in common. The first has only {quote_list(tables[0].headers)}."
            )
        views = [features, every] if 0 < len(features) < len(every) else [every]
        matches = [found for cells in views if (found := find_matches(tables, cells))]
        rest = {name: both for name, both in every.items() if not _is_identifier(both)}
        if matches and 1 < len(rest) < len(every) and (found := find_matches(tables, rest)):
            matches.append(replace(found, excess=0))
        return matches

    def _read_shared(self, names: Sequence[str]) -> dict[str, tuple[pl.Series, pl.Series]]:
        """Return these columns, or the fields in them, as each table holds them."""
        ours, theirs = (columns.leaves(table, names) for table in self.pair.tables)
        return {name: (ours[name], theirs[name]) for name in sorted(ours.keys() & theirs.keys())}
