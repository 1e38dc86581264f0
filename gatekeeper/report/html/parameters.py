"""Which of the candidates' parameters went with a better score."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gatekeeper.common.formatting import count_noun, digits_apart, figure
from gatekeeper.report import standings
from gatekeeper.report.html.distributions import spell_percent
from gatekeeper.report.html.plot import Axis, Figure, Plot
from gatekeeper.results.selection import Criterion, Selection

_MOST_COMPARED = 12
_MOST_DRAWN = 3
_MOST_VALUES = 8
_MOST_DOTS = 60
_BANDS = 5

Groups = dict[str, list[float]]
"""The candidates' scores, by their value of one parameter."""


def draw_parameters(selection: Selection) -> Iterator[Figure]:
    """Yield how much each varied parameter explains, and the scores by the values of the first."""
    ranking = selection.criteria[0]
    known = [
        (c.params, s) for c in selection.candidates if (s := c.metrics.get(ranking.id)) is not None
    ]
    params, scores = [each for each, _ in known], [score for _, score in known]
    grouped = {
        name: _group_scores([each.get(name, "-") for each in params], scores)
        for name in standings.find_varied(params)
    }
    shares = {name: _explain_variance(groups) for name, groups in grouped.items()}
    order = sorted(grouped, key=lambda name: -(shares[name] or 0))
    compared = {name: share for name in order if (share := shares[name]) is not None}
    if len(compared) > 1:
        yield _draw_shares(list(compared.items())[:_MOST_COMPARED], ranking)
    for name in order[:_MOST_DRAWN]:
        yield _draw_scores(name, grouped[name], ranking)


def _group_scores(values: Sequence[Any], scores: Sequence[float]) -> Groups:
    """Group the scores by value, or by bands of a number that takes many values."""
    numbers = sorted({value for value in values if _is_number(value)})
    names = {value: standings.spelt(value) for value in numbers}
    if len(numbers) > _MOST_VALUES:
        for band in np.array_split(np.arange(len(numbers)), _BANDS):
            low, high = numbers[band[0]], numbers[band[-1]]
            digits = digits_apart(low, high, least=3)
            name = " to ".join(dict.fromkeys(figure(end, digits=digits) for end in (low, high)))
            names |= {numbers[at]: name for at in band}
    groups: Groups = {name: [] for name in names.values()}
    for value, score in zip(values, scores, strict=True):
        name = names[value] if _is_number(value) else standings.spelt(value)
        groups.setdefault(name, []).append(score)
    return groups


def _explain_variance(groups: Groups) -> float | None:
    """Return the adjusted R² of the groups' means, or None if no two candidates share a group.

    The adjustment keeps a parameter from seeming to matter only because it has many values.
    """
    scores = np.concatenate(list(groups.values()))
    with np.errstate(all="ignore"):
        total = float(scores.var()) * len(scores)
        within = sum(float(np.var(each)) * len(each) for each in groups.values())
    if len(scores) == len(groups) or not 0 < total < np.inf:
        return None
    return max(0.0, 1 - within / total * (len(scores) - 1) / (len(scores) - len(groups)))


def _draw_shares(shares: Sequence[tuple[str, float]], ranking: Criterion) -> Figure:
    across = Axis(f"share of the variance in {ranking.metric}", include=[0, 1], spell=spell_percent)
    plot = Plot(across, Axis(names=[name for name, _ in reversed(shares)]))
    bars = [[(0, y), (share, y)] for y, (_, share) in enumerate(reversed(shares))]
    plot.lines(bars, "tone0 thick")
    name, share = shares[0]
    found = f"{name} explains the most, {share:.0%}." if share else "None explains anything alone."
    caption = (
        f"{found} Each bar is for one parameter by itself (adjusted R²), so parameters that were "
        "changed together get credit for the same differences."
    )
    return plot.figure("Which parameter mattered", caption)


def _draw_scores(name: str, groups: Groups, ranking: Criterion) -> Figure:
    rows = list(groups.items())[: 2 * _MOST_VALUES][::-1]
    plot = Plot(Axis(ranking.metric, ranking.unit), Axis(names=[value for value, _ in rows]))
    dots = [(x, y) for y, (_, scores) in enumerate(rows) for x in _thin(scores)]
    plot.dots(dots, "eligible", "a candidate")
    means = [sum(scores) / len(scores) for _, scores in rows]
    plot.lines(([(x, y - 0.4), (x, y + 0.4)] for y, x in enumerate(means)), "leader", "mean")
    caption = f"{ranking.better.capitalize()} is better." if ranking.better else ""
    if len(groups) > len(rows):
        caption += f" Not shown: {count_noun(len(groups) - len(rows), 'more value')}."
    return plot.figure(f"{ranking.metric} by {name}", caption)


def _thin(scores: list[float]) -> list[float]:
    """Return the scores, or evenly spaced ones from the lowest to the highest if there are many."""
    ordered = sorted(scores)
    count = min(len(ordered), _MOST_DOTS)
    return [ordered[round(at)] for at in np.linspace(0, len(ordered) - 1, count)]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300
