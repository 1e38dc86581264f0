"""Fits users' names into a chart, in whatever script they are written."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import matplotlib
from matplotlib.ft2font import FT2Font

from gatekeeper.report.summary import visible

_FONT_SIZE = 11
_FONT = Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"
_MOST_LINES = 3
_UNKNOWN_WIDTH = 1.25 * _FONT_SIZE
"""The room for a character that the browser will take from another font."""


def measure_text(text: str) -> float:
    """Return the width of `text` in the chart's font, which is among the widest in common use."""
    return sum(map(_measure_character, text))


def shorten(text: str, room: float) -> str:
    """Cut the middle out of a text that is too wide, since names tend to differ at an end."""
    text = visible(text)
    if measure_text(text[:1000]) <= room and len(text) <= 1000:
        return text
    half = (room - measure_text("…")) / 2
    return f"{text[: _count_fitting(text, half)]}…{text[-_count_fitting(text[::-1], half) :]}"


def wrap_names(names: Sequence[str], room: float) -> list[list[str]]:
    """Return the lines of each name. Names that would be shortened to the same text get numbers."""
    short = [shorten(name, (_MOST_LINES - 0.7) * room) for name in names]
    meanings = Counter(text for text, _ in set(zip(short, names, strict=True)))
    return [
        _wrap(f"{text} [{at}]" if meanings[text] > 1 else text, room)
        for at, text in enumerate(short, 1)
    ]


def _wrap(text: str, room: float) -> list[str]:
    lines = []
    while (end := _count_fitting(text, room)) < len(text):
        end = text.rfind(" ", int(0.7 * end), end) + 1 or end
        lines.append(text[:end])
        text = text[end:]
    return [*lines, text]


def _count_fitting(text: str, room: float) -> int:
    for at, character in enumerate(text):
        room -= _measure_character(character)
        if room < 0:
            return max(at, 1)
    return len(text)


@lru_cache(maxsize=4096)
def _measure_character(character: str) -> float:
    if unicodedata.combining(character):
        return 0.0
    font = FT2Font(str(_FONT))  # one for each call, since threads cannot share it
    if not font.get_char_index(ord(character)):
        return _UNKNOWN_WIDTH
    font.set_size(_FONT_SIZE, 72)
    return float(font.load_char(ord(character)).linearHoriAdvance) / 65536
