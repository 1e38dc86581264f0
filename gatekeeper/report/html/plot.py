"""Charts, drawn by pygal as bare SVG. They hold no script, and `page.css` paints them."""

import math
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pygal
from markupsafe import Markup
from pygal.style import Style

from gatekeeper.common.formatting import BYTES, figure
from gatekeeper.report.summary import clip_text, visible

# pygal adds an import hook for its maps, of an obsolete kind that breaks other importers.
sys.meta_path[:] = [hook for hook in sys.meta_path if type(hook).__module__ != "pygal"]

Point = tuple[float, float]
WIDTH = 440
LONGEST_LABEL = 22
_STYLE = Style(label_font_size=11, title_font_size=12, value_font_size=7)


@dataclass(frozen=True)
class Axis:
    title: str = ""
    unit: str | None = None
    include: Sequence[float] = ()
    """Values that it spans, besides the data's."""
    names: Sequence[str] | None = None
    """For categories, which stand at 0, 1, 2 and so on."""
    spell: Callable[[float], str] | None = None


@dataclass(frozen=True)
class _Series:
    look: str
    runs: list[list[Point]]
    dots: bool = False
    labels: Sequence[str] = ()


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    svg: Markup
    legend: dict[str, str]
    """Each name, and its look."""
    wide: bool


@dataclass
class Plot:
    """`look` is a class of the style sheet, and `name` puts it in the legend."""

    x: Axis
    y: Axis
    height: int = 300
    width: int = WIDTH
    _series: list[_Series] = field(default_factory=list)
    _legend: dict[str, str] = field(default_factory=dict)

    def line(self, points: Iterable[Point], look: str, name: str = "") -> None:
        self.lines([points], look, name)

    def lines(self, runs: Iterable[Iterable[Point]], look: str, name: str = "") -> None:
        self._add(_Series(look, [_finite(run) for run in runs]), name)

    def dots(self, points: Iterable[Point], look: str, name: str = "") -> None:
        self._add(_Series(f"{look} dotted", [_finite(points)], dots=True), name)

    def labels(self, texts: Sequence[tuple[Point, str]]) -> None:
        points = [point for point, _ in texts]
        self._add(_Series("marks", [points], True, [_label(text) for _, text in texts]), "")

    def figure(self, title: str, caption: str = "") -> Figure:
        points = [point for series in self._series for run in series.runs for point in run]
        across = _Scale(self.x, [x for x, _ in points], most_ticks=6)
        up = _Scale(self.y, [y for _, y in points], most_ticks=7)
        chart = pygal.XY(
            width=self.width,
            height=self.height,
            style=_STYLE,
            no_data_text="",
            css=[],
            js=[],
            margin=8,
            margin_right=30,
            show_legend=False,
            show_x_guides=True,
            show_y_labels=bool(up.ticks),
            truncate_label=-1,
            print_labels=True,
            disable_xml_declaration=True,
            xrange=(1, 2),
            range=(1, 2),
            x_title=clip_text(visible(self.x.title), 50) or None,
            y_title=clip_text(visible(self.y.title), 32) or None,
            x_labels=across.ticks,
            y_labels=up.ticks,
        )
        for series in self._series:
            values: list[Any] = []
            for run in series.runs:
                values += [*((across(x), up(y)) for x, y in run), (None, None)]
            if series.labels:
                values = [
                    {"value": v, "label": t} for v, t in zip(values, series.labels, strict=False)
                ]
            options = {"show_dots": series.dots, "stroke": not series.dots}
            chart.add("", values, allow_interruptions=True, dots_size=3.5, **options)
        if not self._series:
            chart.add("", [])  # pygal cannot lay out its axes without one
        chart.add_xml_filter(lambda root: self._bare(root, title))
        return Figure(title, caption, Markup(chart.render()), self._legend, self.width > WIDTH)

    def _add(self, series: _Series, name: str) -> None:
        if any(series.runs):
            self._series.append(series)
            if name:
                self._legend.setdefault(name, series.look)

    def _bare(self, root: Any, title: str) -> Any:
        """Remove from the SVG what serves pygal's scripts, and the date and random id
        that it adds.
        """
        for parent in list(root.iter()):
            for child in list(parent):
                unwanted = not isinstance(child.tag, str) or child.tag in ("defs", "desc", "title")
                if unwanted or "tooltip-overlay" in child.get("class", ""):
                    parent.remove(child)
        for node in root.iter():
            if series := re.match(r"series serie-(\d+)", node.get("class", "")):
                node.set("class", f"series {self._series[int(series[1])].look}")
            for key in {"d", "x", "y", "cx", "cy"} & set(node.keys()):
                node.set(key, re.sub(r"(\.\d\d)\d+(?![\de])", r"\1", node.get(key)))
        del root.attrib["id"]
        root.set("class", "strip" if self.y.names == [] else "chart")
        root.attrib.update({"role": "img", "aria-label": visible(title)})
        return root


class _Scale:
    """Maps an axis onto [1, 2]: pygal rounds very small ranges away, and draws 0 as an axis."""

    def __init__(self, axis: Axis, values: Sequence[float], most_ticks: int) -> None:
        known = [*values, *axis.include] or [0]
        self._low, self._high = min(known), max(known)
        marks: Iterable[tuple[float, str]]
        if axis.names is not None:
            self._low, self._high = -0.5, max(len(axis.names), 1) - 0.5
            marks = enumerate(map(_label, axis.names))
        else:
            if self._high - self._low <= max(abs(self._low) * 1e-12, 1e-300):
                pad = max(abs(self._low) / 10, 1e-300) if self._low else 1
                self._low, self._high = self._low - pad, self._high + pad
            marks = self._round_marks(axis, most_ticks)
        self.ticks = [{"value": self(value), "label": text} for value, text in marks]

    def __call__(self, value: float) -> float:
        return 1 + (value - self._low) / (self._high - self._low)

    def _round_marks(self, axis: Axis, most: int) -> list[tuple[float, str]]:
        """Choose round tick values, and fewer of them where they take many digits to tell apart."""
        reach = max(abs(self._low), abs(self._high))
        sizes = [size for size in BYTES.values() if axis.unit == "bytes" and size <= reach]
        unit = max(sizes, default=1)
        least = (self._high - self._low) / unit / most
        power = 10.0 ** math.floor(math.log10(least))
        step = unit * power * next(each for each in (1, 2, 5, 10) if each * power >= least)
        first, last = math.ceil(self._low / step - 1e-9), math.floor(self._high / step + 1e-9)
        digits = max(3, math.ceil(math.log10(reach / step)) + 1)
        spell = axis.spell or (lambda value: figure(value, axis.unit, digits=digits))
        marks = [(at * step, spell(at * step)) for at in range(first, last + 1)]
        return marks[:: 2 if sum(len(text) + 2 for _, text in marks) > 9 * most else 1]


def _finite(points: Iterable[Point]) -> list[Point]:
    """Drop points so large that the range between two of them could not be computed."""
    return [(x, y) for x, y in points if abs(x) < 1e305 and abs(y) < 1e305]


def _label(text: str) -> str:
    return clip_text(visible(text), LONGEST_LABEL)
