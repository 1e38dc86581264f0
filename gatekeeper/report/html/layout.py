"""Lays out a chart. Matplotlib chooses the ticks and measures the text.

Its figures are not used, since loading them and scanning the machine's fonts would take longer
than the rest of a check.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

from markupsafe import Markup
from matplotlib.ticker import LogLocator, MaxNLocator

from gatekeeper.common.formatting import BYTES, digits_apart, figure
from gatekeeper.report.html.labels import measure_text, shorten, wrap_names
from gatekeeper.report.html.shapes import Axis, Series
from gatekeeper.report.html.svg import Drawing, add_dots, add_lines, add_text
from gatekeeper.report.summary import visible

# Lengths are in the SVG's units, which are about a pixel on a phone.
_WIDTH, _EDGE, _BELOW = 400, 8, 40
_RIGHT = _WIDTH - _EDGE
_ROW, _LINE = 20, 15
_WIDEST_BESIDE = 130
"""Wider names stand above their rows, where they have the whole width."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CALENDAR = (-3e10, 1e11)
"""In seconds, with room to spare within the years 1 to 9999."""

_Place = Callable[[float], float]
_Tick = tuple[float, str]
"""Where a tick stands in the picture, and its label."""


@dataclass
class _Frame:
    """The plot's edges and what stands on its vertical axis, measured from the top left corner."""

    left: float
    top: float
    bottom: float
    place: _Place
    """Takes a value on the vertical axis, and returns how far down it is drawn."""
    ticks: list[_Tick] = field(default_factory=list)
    dividers: list[float] = field(default_factory=list)
    names: list[tuple[str, float, float, str]] = field(default_factory=list)
    """The arguments of `add_text` for each line."""


def draw_svg(x_axis: Axis, y_axis: Axis, drawn: Sequence[Series], title: str) -> Markup:
    """Return the chart as an SVG element. `title` is what a screen reader says."""
    points = [point for series in drawn for run in series.runs for point in run]
    if y_axis.names is None:
        frame = _lay_out_numbers(y_axis, [y for _, y in points])
    else:
        frame = _lay_out_rows(y_axis.names)
    across, ticks = _lay_out_across(x_axis, [x for x, _ in points], frame.left)
    drawing = Drawing(_WIDTH, frame.bottom + _BELOW, visible(title))
    _draw_axes(drawing, frame, ticks)
    for series in drawn:
        runs = [[(across(x), frame.place(y)) for x, y in run] for run in series.runs]
        group = drawing.add_group(f"series {series.look}")
        if series.dots:
            add_dots(group, (point for run in runs for point in run))
        else:
            add_lines(group, runs)
    names = drawing.add_group("name")
    for line in frame.names:
        add_text(names, *line)
    below = shorten(x_axis.title, _RIGHT - frame.left)
    add_text(names, below, (frame.left + _RIGHT) / 2, frame.bottom + _BELOW - 5, "middle")
    return drawing.write()


def _draw_axes(drawing: Drawing, frame: _Frame, ticks: Sequence[_Tick]) -> None:
    group = drawing.add_group("axis x")
    for x, text in ticks:
        add_lines(group, [[(x, frame.top), (x, frame.bottom)]])
        add_text(group, text, x, frame.bottom + _LINE, "middle")
    if frame.ticks:
        group = drawing.add_group("axis y")
        for y, text in frame.ticks:
            add_lines(group, [[(frame.left, y), (_RIGHT, y)]])
            add_text(group, text, frame.left - _EDGE + 1, y + 4, "end")
    rules = ([(frame.left, y), (_RIGHT, y)] for y in (*frame.dividers, frame.bottom))
    add_lines(drawing.add_group("rules"), rules)


def _lay_out_across(axis: Axis, values: Sequence[float], left: float) -> tuple[_Place, list[_Tick]]:
    """Put as many ticks on the horizontal axis as their labels have room for."""
    scale = _Scale(axis, values, left, _RIGHT)
    for most in (6, 4, 3, 2, 1):
        ticks = [
            (x, text)
            for x, text in scale.choose_ticks(most)
            if measure_text(text) / 2 <= min(x, _WIDTH - x)
        ]
        spans = [(x, measure_text(text) / 2) for x, text in ticks]
        if all(b - b_half - a - a_half > 8 for (a, a_half), (b, b_half) in pairwise(spans)):
            return scale.place, ticks
    return scale.place, ticks[:1]


def _lay_out_numbers(axis: Axis, values: Sequence[float]) -> _Frame:
    top, bottom = 26, 226
    scale = _Scale(axis, values, bottom, top)
    ticks = scale.choose_ticks(6)
    left = _EDGE + max((measure_text(text) for _, text in ticks), default=0)
    title = shorten(axis.title, _RIGHT), 1, top - 12, "start"
    return _Frame(left, top, bottom, scale.place, ticks, names=[title])


def _lay_out_rows(names: Sequence[str]) -> _Frame:
    """Give each name a row. Short names stand beside their rows, and long ones above them."""
    labels = wrap_names(names, _WIDTH - 3 * _EDGE) or [[""]]
    widest = max(measure_text(line) for lines in labels for line in lines)
    beside = widest <= _WIDEST_BESIDE
    middles: list[float] = []

    def place(y: float) -> float:
        row = min(max(round(y), 0), len(middles) - 1)
        return middles[-1 - row] - (y - row) * _ROW

    frame = _Frame(_EDGE + widest * beside, 4, 4, place)
    for lines in reversed(labels):
        if beside:
            frame.names.append((lines[0], widest + 3, frame.bottom + _ROW - 6, "end"))
        else:
            frame.dividers += [frame.bottom] if middles else []
            for line in lines:
                frame.bottom += _LINE
                frame.names.append((line, _EDGE, frame.bottom - 1, "start"))
        middles.append(frame.bottom + _ROW / 2)
        frame.bottom += _ROW
    return frame


class _Scale:
    """Maps values onto the stretch of the picture from `start` to `end`."""

    def __init__(self, axis: Axis, values: Sequence[float], start: float, end: float) -> None:
        self._start, self._length = start, end - start
        known = [*values, *axis.include] or [0]
        low, high = min(known), max(known)
        self._axis, self._logarithmic = axis, axis.logarithmic and 0 < 10 * low < high
        if high - low <= max(abs(low) * 1e-12, 1e-280):
            pad = max(abs(low) / 10, 1e-280) if low else 1
            low, high = low - pad, high + pad
        self._bend: _Place = math.log10 if self._logarithmic else float
        pad = (self._bend(high) - self._bend(low)) * 0.04
        self._low, self._high = self._bend(low) - pad, self._bend(high) + pad

    def place(self, value: float) -> float:
        share = (self._bend(value) - self._low) / (self._high - self._low)
        return self._start + share * self._length

    def choose_ticks(self, most: int) -> list[_Tick]:
        return [(self.place(value), text) for value, text in self._choose_values(most)]

    def _choose_values(self, most: int) -> list[tuple[float, str]]:
        """Return round values, each with a label that has enough digits to tell it apart."""
        axis, low, high = self._axis, self._low, self._high
        found: Iterable[float]
        if self._logarithmic:
            low, high = 10**low, 10**high
            found = LogLocator(numticks=most + 1).tick_values(low, high)
        elif axis.dates and _CALENDAR[0] < low < high - 10 < _CALENDAR[1]:
            return _choose_dates(low, high, most)
        else:
            reach = max(abs(low), abs(high))
            sizes = [size for size in BYTES.values() if axis.unit == "bytes" and size <= reach]
            unit = max(sizes, default=10.0 ** math.floor(math.log10(reach)))
            locator = MaxNLocator(most, steps=[1, 2, 2.5, 5, 10])
            found = [
                round(each, 14) * unit for each in locator.tick_values(low / unit, high / unit)
            ]
        ticks = [float(each) for each in found if low <= each <= high]
        digits = max((digits_apart(a, b, least=3) for a, b in pairwise(ticks)), default=3) + 2
        spell = axis.spell or (lambda value: figure(value, axis.unit, digits=digits))
        return [(each, spell(each)) for each in ticks]


def _choose_dates(low: float, high: float, most: int) -> list[tuple[float, str]]:
    """Return round moments between two times in seconds, each with its label."""
    import matplotlib.dates  # here, since few charts have dates

    start, end = (_EPOCH + timedelta(seconds=each) for each in (low, high))
    dates: Any = matplotlib.dates  # it has no type annotations
    moments = dates.num2date(dates.AutoDateLocator(UTC, minticks=3).tick_values(start, end), UTC)
    moments = [each for each in moments if start <= each <= end]
    form = "%Y-%m-%d"
    if any(each.hour or each.minute or each.second for each in moments):
        form = "%H:%M:%S" if any(each.second for each in moments) else "%m-%d %H:%M"
    marks = [((each - _EPOCH).total_seconds(), each.strftime(form)) for each in moments]
    return marks[:: len(marks) // (most + 1) + 1]
