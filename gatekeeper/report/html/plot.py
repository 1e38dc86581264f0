"""Charts of lines and dots. They hold no script, and `page.css` paints them."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from markupsafe import Markup

from gatekeeper.report.html.shapes import Axis, Point, Series

__all__ = ["LONGEST_LABEL", "Axis", "Figure", "Plot"]

LONGEST_LABEL = 55
"""About how many characters of a row's name fit on one line."""

# With no handler, Python would print Matplotlib's advice about its settings and their folder.
logging.getLogger("matplotlib").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    svg: Markup
    legend: dict[str, str]
    """Each name, and its look."""


@dataclass
class Plot:
    """`look` is a class of the style sheet, and `name` puts it in the legend."""

    x: Axis
    y: Axis
    _series: list[Series] = field(default_factory=list)
    _legend: dict[str, str] = field(default_factory=dict)

    def line(self, points: Iterable[Point], look: str, name: str = "") -> None:
        self.lines([points], look, name)

    def lines(self, runs: Iterable[Iterable[Point]], look: str, name: str = "") -> None:
        self._add(Series(look, [_finite(run) for run in runs]), name)

    def steps(self, points: Sequence[Point], look: str, name: str = "") -> None:
        """Draw a step function, in which each height holds from the point before up to its own."""
        corners = [each for (x, _), point in pairwise(points) for each in ((x, point[1]), point)]
        self.line([*points[:1], *corners], look, name)

    def dots(self, points: Iterable[Point], look: str, name: str = "") -> None:
        self._add(Series(f"{look} dotted", [_finite(points)], dots=True), name)

    def figure(self, title: str, caption: str = "") -> Figure:
        """Draw the chart, and return it with the words that go around it."""
        # Imported here, so that a page with no chart does not wait for Matplotlib.
        from gatekeeper.report.html.layout import draw_svg

        return Figure(title, caption, draw_svg(self.x, self.y, self._series, title), self._legend)

    def _add(self, series: Series, name: str) -> None:
        if any(series.runs):
            self._series.append(series)
            if name:
                self._legend.setdefault(name, series.look)


def _finite(points: Iterable[Point]) -> list[Point]:
    """Drop points so large that the range between two of them could not be computed."""
    return [(x, y) for x, y in points if abs(x) < 1e305 and abs(y) < 1e305]
