"""Turns a Matplotlib figure into SVG that `page.css` paints.

A server's Content-Security-Policy forbids inline styles, and the dark style needs other colours,
so the SVG keeps only shapes, text and class names.
"""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from gatekeeper.report.html.labels import FONT_SIZE

CLASS = "class:"
"""An artist whose gid starts with this gets the rest of it as its classes."""
_SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "text.hinting": "no_hinting",
    "font.size": FONT_SIZE,
    "path.simplify": False,
    "xtick.bottom": False,
    "ytick.left": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
}
_LOCK = threading.Lock()


@contextmanager
def use_own_settings() -> Iterator[None]:
    """Set a user's Matplotlib settings aside. They are global, so one thread draws at a time."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with _LOCK, matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcParams.update(_SETTINGS | _find_changed(defaults))
        # The browser draws the text, so a glyph that Matplotlib's font lacks does no harm.
        warnings.filterwarnings("ignore", "Glyph |Matplotlib currently does not support")
        yield


def write_svg(figure: Figure, title: str) -> Markup:
    """Return the figure as an element for a page. `title` is what a screen reader says."""
    written = io.StringIO()
    figure.savefig(written, format="svg", metadata={"Date": None})
    source = fromstring(written.getvalue())
    root = Element("svg", {"viewBox": source.attrib["viewBox"], "role": "img", "aria-label": title})
    _copy_shapes(source, root)
    return Markup(tostring(root, encoding="unicode"))


def _find_changed(defaults: dict[Any, Any]) -> dict[Any, Any]:
    current = matplotlib.rcParams
    return {k: v for k, v in defaults.items() if k not in _SETTINGS and current[k] != v}


def _copy_shapes(source: Element, target: Element) -> None:
    for node in source:
        tag, name = node.tag.rpartition("}")[2], node.get("id", "")
        if tag == "g" and name.startswith(CLASS):
            _copy_shapes(node, SubElement(target, "g", {"class": name.removeprefix(CLASS)}))
        elif tag == "g":
            _copy_shapes(node, target)
        elif tag == "path" and node.get("d"):
            SubElement(target, "path", d=_round(node.attrib["d"]))
        elif tag == "use":
            x, y = (_round(node.attrib[key]) for key in "xy")
            SubElement(target, "circle", cx=x, cy=y, r="3.5")
        elif tag == "text":
            place = {key: _round(node.attrib[key]) for key in "xy"}
            if anchor := re.search(r"text-anchor: (\w+)", node.get("style", "")):
                place["text-anchor"] = anchor[1]
            SubElement(target, "text", place).text = node.text


def _round(numbers: str) -> str:
    return " ".join(re.sub(r"(\.\d\d)\d+", r"\1", numbers).split())
