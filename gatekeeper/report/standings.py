"""The candidates of a selection side by side, as plain text for every format."""

import json
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from gatekeeper.common.formatting import count_noun, digits_apart, figure
from gatekeeper.report.summary import clip_name, left_out, visible
from gatekeeper.results.selection import Omnibus, Ranking, Selection, Standing
from gatekeeper.results.verdict import Verdict

_WIDEST_PARAMETER = 30
_TIED, _UNPROVEN = "tied", "not proven worse"
_CLOSENESS = {
    _TIED: "it has the same score as the leader.",
    _UNPROVEN: "it scored worse than the leader, but on this much data that could be chance.",
}


def cells(selection: Ranking) -> list[list[str]]:
    """Return a row of headings, then a row for each candidate. Empty columns are left out."""
    candidates = selection.candidates
    columns = [
        ["#", *(str(each.rank or "-") for each in candidates)],
        ["candidate", *(each.name for each in candidates)],
    ]
    for at, criterion in enumerate(selection.criteria):
        values = [each.metrics.get(criterion.id) for each in candidates]
        heading = criterion.id if at else criterion.metric
        columns.append([heading, *_figures(values, criterion.unit)])
        if at == 0:
            deviations = [each.standard_deviation for each in candidates]
            p_values = [each.lead.holm_p_value if each.lead else None for each in candidates]
            columns.append(["sd", *(_short(each, criterion.unit) for each in deviations)])
            columns.append(["p-value", *map(_short, p_values)])
            columns.append(["standing", *(_marks(each, candidates[0]) for each in candidates)])
    for test in selection.omnibus:
        for name, by_name in test.candidates.items():
            columns.append(
                [_spaced(name), *(_short(by_name.get(c.name), digits=4) for c in candidates)]
            )
    columns += _parameter_columns([each.params for each in candidates])
    kept = [column for at, column in enumerate(columns) if at < 3 or any(column[1:])]
    return [list(map(visible, row)) for row in zip(*kept, strict=True)]


def _parameter_columns(params: Sequence[dict[str, Any]]) -> list[list[str]]:
    return [[name, *_shorten_apart(shown)] for name, shown in find_varied(params).items()]


def _shorten_apart(values: list[str]) -> list[str]:
    """Shorten long values, unless that would make two different ones look the same."""
    short = [clip_name(each, _WIDEST_PARAMETER) for each in values]
    return short if len(set(short)) == len(set(values)) else list(map(clip_name, values))


def find_varied(params: Sequence[dict[str, Any]]) -> dict[str, list[str]]:
    """Return each model's value, spelt out, of the parameters that are not the same throughout."""
    columns = {
        name: [spelt(each[name]) if name in each else "-" for each in params]
        for name in dict.fromkeys(name for each in params for name in each)
    }
    return {name: shown for name, shown in columns.items() if len(set(shown)) > 1}


def changed_parameters(verdict: Verdict) -> list[list[str]]:
    """Return headings, then each parameter that differs from the baseline's. Empty if none does."""
    if verdict.candidate is None:
        return []
    changed = find_varied(
        [verdict.candidate.params, verdict.baseline.params if verdict.baseline else {}]
    )
    rows = [["parameter", "candidate", "baseline"], *([k, *v] for k, v in changed.items())]
    width = 3 if verdict.baseline else 2
    return [[clip_name(visible(c)) for c in row[:width]] for row in rows] if changed else []


def words(selection: Ranking, most_dropped: int | None = None) -> list[str]:
    """Return how to read the table, who was dropped and why, and what the omnibus tests found."""
    ranking, candidates = selection.criteria[0], selection.candidates
    where = f" on {ranking.split}" if ranking.split else ""
    said = [f"Ranked by {ranking.metric}{where}; {ranking.better} is better."]
    closeness = {_describe_closeness(each, candidates[0]) for each in candidates}
    said += [f"{mark}: {meaning}" for mark, meaning in _CLOSENESS.items() if mark in closeness]
    if any(each.pareto for each in candidates):
        said.append(
            "pareto: no other eligible candidate is as good on every metric, and better on one."
        )
    dropped = [
        f"Dropped {each.name}, by {miss.rule}: {miss.message}"
        for each in candidates
        for miss in each.missed
    ]
    said += dropped[:most_dropped]
    if most_dropped is not None and len(dropped) > most_dropped:
        said.append(left_out(len(dropped), most_dropped, "reason"))
    return said + [_omnibus(test, len(candidates)) for test in selection.omnibus]


def confirmation(selection: Selection) -> str:
    if not selection.rules or selection.candidate is None:
        return ""
    return f"Only the leader, {selection.candidate}, was checked against the whole policy:"


def _omnibus(test: Omnibus, among: int) -> str:
    title = f"Omnibus test {test.test}, of {test.metric} among {count_noun(among, 'candidate')}"
    if test.p_value is None:
        return f"{title}: undefined, as {test.message}."
    figures = {"statistic": test.statistic, "p": test.p_value, **test.figures}
    shown = (f"{_spaced(name)} {figure(x)}" for name, x in figures.items() if x is not None)
    return f"{title}: {', '.join(shown)}. {test.message}".rstrip()


def _marks(standing: Standing, leader: Standing) -> str:
    marks = [
        "dropped" if not standing.eligible else "leader" if standing.rank == 1 else "",
        _describe_closeness(standing, leader),
        "pareto" if standing.pareto else "",
    ]
    return ", ".join(filter(None, marks))


def _describe_closeness(standing: Standing, leader: Standing) -> str:
    """Tell a score that equals the leader's from a worse one that the test could not separate."""
    if standing.rank == 1 or not standing.tied_with_leader:
        return ""
    return _TIED if has_same_score(standing, leader) else _UNPROVEN


def has_same_score(standing: Standing, leader: Standing) -> bool:
    return math.isclose(standing.value or 0, leader.value or 0, rel_tol=1e-14)


def _figures(values: list[float | None], unit: str | None) -> list[str]:
    """Format values with the digits that it takes to tell the two best, or the two worst, apart."""
    known = sorted({value for value in values if value is not None})
    neighbours = list(pairwise(known))
    digits = max((digits_apart(*pair) for pair in neighbours[:1] + neighbours[-1:]), default=4)
    return [_short(value, unit, digits) for value in values]


def _short(value: float | None, unit: str | None = None, digits: int = 2) -> str:
    return "" if value is None else figure(value, unit, digits=digits)


def _spaced(name: str) -> str:
    return name.replace("_", " ")


def spelt(value: Any) -> str:
    return (
        value if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False)
    )
