"""What a chart is made of, before it is drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    title: str = ""
    unit: str | None = None
    include: Sequence[float] = ()
    """Values that it spans, besides the data's."""
    names: Sequence[str] | None = None
    """For the vertical axis, the names of rows that stand at 0, 1, 2 and so on from the bottom."""
    spell: Callable[[float], str] | None = None
    logarithmic: bool = False
    dates: bool = False
    """Its values are seconds since 1970."""


@dataclass(frozen=True)
class Series:
    look: str
    runs: list[list[Point]]
    dots: bool = False
