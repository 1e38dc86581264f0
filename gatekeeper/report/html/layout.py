"""Draws a plot with Matplotlib, which chooses the ticks and places the text."""

import math
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

import matplotlib.dates
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from gatekeeper.common.formatting import BYTES, digits_apart, figure
from gatekeeper.report.html.labels import measure_text, shorten, wrap_names
from gatekeeper.report.html.shapes import Axis, Point, Series
from gatekeeper.report.html.svg import CLASS, use_own_settings, write_svg
from gatekeeper.report.summary import visible

# Lengths are in the SVG's units, which are about a pixel on a phone.
_WIDTH, _EDGE, _BELOW = 400, 8, 40
_ROW, _LINE = 20, 15
_WIDEST_BESIDE = 130
"""Wider names stand above their rows, where they have the whole width."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CALENDAR = (-3e10, 1e11)
"""In seconds, with room to spare within the years 1 to 9999."""


def draw_svg(x_axis: Axis, y_axis: Axis, drawn: Sequence[Series], title: str) -> Markup:
    """Return the chart as an SVG element. `title` is what a screen reader says."""
    points = [point for series in drawn for run in series.runs for point in run]
    with use_own_settings():
        drawing = Figure(dpi=72, frameon=False)
        axes = drawing.add_axes((0, 0, 1, 1))
        axes.patch.set_visible(False)
        axes.spines["bottom"].set_gid(f"{CLASS}axis")
        if y_axis.names is None:
            left, above, height, place = _lay_out_numbers(axes, y_axis, [y for _, y in points])
        else:
            left, above, height, place = _lay_out_rows(axes, y_axis.names)
        width, whole = _WIDTH - _EDGE - left, above + height + _BELOW
        drawing.set_size_inches(_WIDTH / 72, whole / 72)
        axes.set_position((left / _WIDTH, _BELOW / whole, width / _WIDTH, height / whole))
        across = _lay_out_across(axes, x_axis, [x for x, _ in points], width)
        _write(axes, shorten(x_axis.title, width), left + width / 2, 5, "center")
        for series in drawn:
            _draw_series(axes, series, across, place)
        return write_svg(drawing, visible(title))


_Place = Callable[[float], float]
# The room to the left of the plot and above it, its height, and where a value stands on it.
_Layout = tuple[float, float, float, _Place]


def _draw_series(axes: Axes, series: Series, across: _Place, up: _Place) -> None:
    gap = (math.nan, math.nan)
    points = [each for run in series.runs for each in (*((across(x), up(y)) for x, y in run), gap)]
    style: dict[str, Any] = {"marker": "o", "linestyle": ""} if series.dots else {}
    xs, ys = zip(*points, strict=True)
    axes.add_artist(Line2D(xs, ys, gid=f"{CLASS}series {series.look}", clip_on=False, **style))


def _lay_out_across(axes: Axes, axis: Axis, values: Sequence[float], width: float) -> _Place:
    """Put as many ticks on the horizontal axis as their labels have room for."""
    scale = _Scale(axis, values)
    for most in (6, 4, 3, 2, 1):
        marks = [(scale.place(value), text) for value, text in scale.choose_ticks(most)]
        marks = [(at, text) for at, text in marks if _is_inside(at * width, text, width)]
        spans = [(at * width, measure_text(text) / 2) for at, text in marks]
        if all(b - b_half - a - a_half > 8 for (a, a_half), (b, b_half) in pairwise(spans)):
            break
    else:
        marks = marks[:1]
    axes.set_xlim(0, 1)
    _set_ticks(axes.xaxis, marks, "x")
    return scale.place


def _is_inside(at: float, label: str, width: float) -> bool:
    """Say whether a label that is centred so far along the axis stays in the picture."""
    return measure_text(label) / 2 <= min(_EDGE + width - at, _WIDTH - _EDGE - width + at)


def _lay_out_numbers(axes: Axes, axis: Axis, values: Sequence[float]) -> _Layout:
    scale, height = _Scale(axis, values), 200
    marks = [(scale.place(value), text) for value, text in scale.choose_ticks(6)]
    axes.set_ylim(0, 1)
    _set_ticks(axes.yaxis, marks, "y")
    _write(axes, shorten(axis.title, _WIDTH - _EDGE), 1, _BELOW + height + 12)
    return (
        _EDGE + max((measure_text(text) for _, text in marks), default=0),
        26,
        height,
        scale.place,
    )


def _lay_out_rows(axes: Axes, names: Sequence[str]) -> _Layout:
    """Give each name a row. Short names stand beside their rows, and long ones above them."""
    labels = wrap_names(names, _WIDTH - 3 * _EDGE) or [[""]]
    widest = max(measure_text(line) for lines in labels for line in lines)
    beside = widest <= _WIDEST_BESIDE
    middles, height = [], 0.0
    dividers: list[list[Point]] = []
    for lines in labels:
        dividers += [[(0, height), (1, height)]] if height and not beside else []
        middles.append(height + _ROW / 2)
        if beside:
            _write(axes, lines[0], widest + 3, _BELOW + height + 6, "right")
        height += _ROW
        for line in [] if beside else reversed(lines):
            _write(axes, line, _EDGE, _BELOW + height + 1)
            height += _LINE
    if dividers:
        _draw_series(axes, Series("divider", dividers), float, float)
    axes.set_ylim(0, height)
    axes.yaxis.set_visible(False)

    def place(y: float) -> float:
        row = min(max(round(y), 0), len(middles) - 1)
        return middles[row] + (y - row) * _ROW

    return _EDGE + widest * beside, 4, height, place


def _write(axes: Axes, text: str, x: float, y: float, align: str = "left") -> None:
    """Write a line of text, so far from the picture's lower left corner."""
    if text:
        inches = axes.figure.dpi_scale_trans
        axes.text(x / 72, y / 72, text, transform=inches, ha=align, gid=f"{CLASS}name")


def _set_ticks(axis: Any, marks: Sequence[tuple[float, str]], name: str) -> None:
    axis.set_ticks([at for at, _ in marks], [text for _, text in marks])
    axis.set_minor_locator(NullLocator())
    axis.set_gid(f"{CLASS}axis {name}")
    axis.grid(visible=True, gid=f"{CLASS}guide")


class _Scale:
    """Maps values onto [0, 1], since Matplotlib's transforms lose very small and large ranges."""

    def __init__(self, axis: Axis, values: Sequence[float]) -> None:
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
        return (self._bend(value) - self._low) / (self._high - self._low)

    def choose_ticks(self, most: int) -> list[tuple[float, str]]:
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
    start, end = (_EPOCH + timedelta(seconds=each) for each in (low, high))
    dates: Any = matplotlib.dates  # it has no type annotations
    moments = dates.num2date(dates.AutoDateLocator(UTC, minticks=3).tick_values(start, end), UTC)
    moments = [each for each in moments if start <= each <= end]
    form = "%Y-%m-%d"
    if any(each.hour or each.minute or each.second for each in moments):
        form = "%H:%M:%S" if any(each.second for each in moments) else "%m-%d %H:%M"
    marks = [((each - _EPOCH).total_seconds(), each.strftime(form)) for each in moments]
    return marks[:: len(marks) // (most + 1) + 1]
