"""The pictures of a selection."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from gatekeeper.common.formatting import digits_apart, figure
from gatekeeper.report import standings
from gatekeeper.report.html.intervals import Estimate, forest
from gatekeeper.report.html.plot import WIDTH, Axis, Figure, Plot
from gatekeeper.report.summary import clip_text
from gatekeeper.results.selection import Criterion, Selection, Standing

_MOST_LINES = 200
_MOST_ROWS = 25
_MOST_AXES = 4
"""Of parameters, and of metrics."""
_MOST_MARKS = 8
_ABSENT = "-"

# The title, each candidate's height on it in [0, 1], and the text to print at some heights.
_Coordinate = tuple[str, list[float], dict[float, str]]


def draw_selection(selection: Selection) -> Iterator[Figure]:
    if len(selection.candidates) > 1:
        yield from _parallel(selection)
        yield from _critical_difference(selection)
        yield from _leads(selection)


def _parallel(selection: Selection) -> Iterator[Figure]:
    candidates = selection.candidates[:_MOST_LINES]
    varied = standings.find_varied([each.params for each in candidates])
    axes = [
        _coordinate(name, [each.params.get(name, _ABSENT) for each in candidates])
        for name in list(varied)[:_MOST_AXES]
    ]
    # Two rules on one metric would give one axis twice.
    measured: dict[tuple[float | None, ...], Criterion] = {}
    for criterion in selection.criteria:
        measured.setdefault(tuple(c.metrics.get(criterion.id) for c in candidates), criterion)
    for values, criterion in reversed(list(measured.items())[:_MOST_AXES]):
        title = criterion.metric if criterion is selection.criteria[0] else criterion.id
        known = [_ABSENT if value is None else value for value in values]
        axes.append(_coordinate(title, known, criterion.unit))
    if len(axes) < 2:
        return
    width, room = 2 * WIDTH + 40, 120 // len(axes)
    across = Axis(names=[clip_text(title, room) for title, _, _ in axes])
    plot = Plot(across, Axis(names=[]), height=360, width=width)
    for look in ("dropped", "eligible", "leader"):
        rows = [at for at, each in enumerate(candidates) if _look(each) == look]
        runs = [[(x, axis[1][at] * 0.94 - 0.47) for x, axis in enumerate(axes)] for at in rows]
        plot.lines(runs, look, f"leader: {candidates[0].name}" if look == "leader" else look)
    plot.labels(
        [
            ((x, height * 0.94 - 0.47), clip_text(text, room - 2))
            for x, (_, _, marks) in enumerate(axes)
            for height, text in marks.items()
        ]
    )
    caption = "A line for each candidate, from its parameters to the metric that ranks it."
    if max(len(varied), len(measured)) > _MOST_AXES:
        caption += f" Only the first {_MOST_AXES} parameters and metrics are drawn."
    yield plot.figure("Parallel coordinates", caption)


def _coordinate(title: str, values: Sequence[Any], unit: str | None = None) -> _Coordinate:
    """Lay out one axis of the parallel chart.

    Numbers stand to scale, a logarithmic one if they span decades. Other values go below.
    """
    numbers = sorted({value for value in values if _is_number(value)})
    words = sorted({standings.spelt(value) for value in values if not _is_number(value)})
    top = 1.0 if not numbers else 0.5 if len(words) > 2 else 0.1 * (len(words) - 1)
    of_word = dict(zip(words, _spread(range(len(words)), 0, top), strict=True))
    decades = len(numbers) > 2 and numbers[0] > 0 and numbers[-1] >= 100 * numbers[0]
    places = [math.log(each) for each in numbers] if decades else numbers
    of_number = dict(zip(numbers, _spread(places, top + 0.12 if words else 0, 1), strict=True))
    digits = digits_apart(numbers[0], numbers[-1], least=3) if numbers else 3
    texts = {height: word for word, height in of_word.items()}
    texts |= {height: figure(n, unit, digits=digits) for n, height in of_number.items()}
    marks: dict[float, str] = {}
    for height in [max(texts), *sorted(texts)]:
        if all(abs(height - other) >= 0.75 / _MOST_MARKS for other in marks):
            marks[height] = texts[height]
    heights = [of_number[v] if _is_number(v) else of_word[standings.spelt(v)] for v in values]
    return title, heights, marks


def _spread(ordered: Sequence[float], low: float, high: float) -> list[float]:
    if not ordered or ordered[0] == ordered[-1]:
        return [(low + high) / 2] * len(ordered)
    return [low + (high - low) * (x - ordered[0]) / (ordered[-1] - ordered[0]) for x in ordered]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300


def _look(standing: Standing) -> str:
    return "leader" if standing.rank == 1 else "eligible" if standing.eligible else "dropped"


def _critical_difference(selection: Selection) -> Iterator[Figure]:
    looks = {each.name: _look(each) for each in selection.candidates}
    for test in selection.omnibus:
        critical = test.figures.get("critical_difference")
        ranks = test.candidates.get("mean_rank", {})
        best = sorted((rank, name) for name, rank in ranks.items() if rank is not None)
        if critical is None or not best:
            continue
        estimates = [
            Estimate(name, looks[name], rank, (rank - critical / 2, rank + critical / 2))
            for rank, name in best[:_MOST_ROWS]
        ]
        caption = (
            f"Lower is better. Each bar is one critical difference long, "
            f"{figure(critical, digits=3)}. Two candidates differ where their bars do not overlap."
            f"{_only_best(len(best))}"
        )
        plot = forest(estimates, Axis(f"mean rank by {test.metric}"), "")
        yield plot.figure("Critical difference", caption)


def _leads(selection: Selection) -> Iterator[Figure]:
    estimates = [
        Estimate(each.name, _look(each), each.lead.difference, each.lead.difference_interval, [0])
        for each in selection.candidates
        if each.lead and each.lead.difference is not None
    ]
    if estimates:
        ranking = selection.criteria[0]
        axis = Axis(f"leader - candidate, in {ranking.metric}", ranking.unit)
        caption = f"The intervals are not adjusted for their number.{_only_best(len(estimates))}"
        yield forest(estimates[:_MOST_ROWS], axis, "no lead").figure("The leader's lead", caption)


def _only_best(count: int) -> str:
    return f" The best {_MOST_ROWS} of {count:,} are drawn." if count > _MOST_ROWS else ""
