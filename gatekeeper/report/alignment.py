"""Lines up users' text, in whatever script it is written."""

import unicodedata
from collections.abc import Sequence

_LEFT_TO_RIGHT_MARK = "\u200e"


def end_direction(name: str) -> str:
    """Put a mark after a name that reads from right to left, so that it moves no later number."""
    if name.isascii() or {"R", "AL"}.isdisjoint(map(unicodedata.bidirectional, name)):
        return name
    return name + _LEFT_TO_RIGHT_MARK


def count_columns(text: str) -> int:
    """Return how many of a terminal's columns the text fills."""
    if text.isascii():
        return len(text)
    shown = (each for each in text if unicodedata.category(each) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in shown)


def align_cells(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return a line for each row, with each cell under the one above it."""
    widths = [max(map(count_columns, column)) for column in zip(*rows, strict=True)]

    def pad(cell: str, width: int) -> str:
        return end_direction(cell) + " " * (width - count_columns(cell))

    return ["  ".join(map(pad, row, widths)).rstrip() for row in rows]
