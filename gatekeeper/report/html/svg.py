"""Writes the SVG of a chart, with only shapes, text and class names, which `page.css` paints.

A server's Content-Security-Policy forbids inline styles, and the dark style needs other colours.
"""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from markupsafe import Markup

from gatekeeper.report.html.shapes import Point


class Drawing:
    """An SVG element. Its points are measured from its top left corner."""

    def __init__(self, width: float, height: float, title: str) -> None:
        """Start an empty drawing. `title` is what a screen reader says."""
        box = f"0 0 {width:g} {height:g}"
        self._root = Element("svg", {"viewBox": box, "role": "img", "aria-label": title})

    def add_group(self, classes: str) -> Element:
        """Return a new group, which is painted over the earlier ones."""
        return SubElement(self._root, "g", {"class": classes})

    def write(self) -> Markup:
        return Markup(tostring(self._root, encoding="unicode"))


def add_lines(group: Element, runs: Iterable[Sequence[Point]]) -> None:
    """Join the points of each run with straight lines."""
    parts = (" L ".join(f"{x:.2f} {y:.2f}" for x, y in run) for run in runs if run)
    SubElement(group, "path", d=" ".join(f"M {part}" for part in parts))


def add_dots(group: Element, points: Iterable[Point]) -> None:
    for x, y in points:
        SubElement(group, "circle", cx=f"{x:.2f}", cy=f"{y:.2f}", r="3.5")


def add_text(group: Element, text: str, x: float, y: float, anchor: str = "start") -> None:
    """Write a line of text, whose start, middle or end is at this point of its baseline."""
    if text:
        place = {"x": f"{x:.2f}", "y": f"{y:.2f}", "text-anchor": anchor}
        SubElement(group, "text", place).text = text
