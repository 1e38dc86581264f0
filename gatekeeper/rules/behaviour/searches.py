"""Looks for rows on which a model breaks a rule, trying one value of the input at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from gatekeeper.api import Floats, Ints
from gatekeeper.api.arrays import Array

OWN = -1
"""Stands for a row's own value among the positions of the values tried."""


@dataclass(frozen=True)
class Answers:
    """What a model said about each row."""

    numbers: Floats | None
    """A row for each row, and a column for each number that is watched."""
    classes: Array | None = None


@dataclass(frozen=True)
class Experiment:
    """A model, some rows, and the values to give one of its inputs."""

    ask: Callable[[int], Answers]
    """Takes the position of a value to give every row, or `OWN`, and runs the model."""
    own: pl.Series
    values: pl.Series
    """Sorted."""
    side: int
    tolerance: float | None


class Breaches:
    """For each row, the worst breach found: its size, the two values, and the two outputs."""

    def __init__(self, first: Answers, tolerance: float | None) -> None:
        height = len(first.classes if first.numbers is None else first.numbers)  # type: ignore[arg-type]
        self.size = np.zeros(height)
        self.positions = np.full((2, height), OWN)
        self.outputs = np.zeros((2, height), dtype=object)
        self.tolerance: Floats | float = tolerance or 0.0
        if tolerance is None and first.numbers is not None:  # single precision keeps 7 digits
            magnitude = np.abs(first.numbers).max(axis=1)
            self.tolerance = 1e-6 * (magnitude + np.median(magnitude))

    def add(self, size: Floats, *ends: tuple[Ints | int, Array]) -> None:
        """Keep each breach that is the row's worst so far. An end is a position and an output."""
        worse = (size > self.tolerance) & (size > self.size)
        self.size[worse] = size[worse]
        for end, (position, output) in enumerate(ends):
            np.copyto(self.positions[end], position, where=worse)
            self.outputs[end, worse] = output[worse]


def find_changes(experiment: Experiment) -> Breaches:
    """Find the rows whose output differs from their own under some other value."""
    first = experiment.ask(OWN)
    found, rows = Breaches(first, experiment.tolerance), np.arange(len(experiment.own))
    for at in range(len(experiment.values)):
        then = experiment.ask(at)
        if first.numbers is not None and then.numbers is not None:
            column = np.abs(then.numbers - first.numbers).argmax(axis=1)
            before, after = first.numbers[rows, column], then.numbers[rows, column]
            found.add(np.abs(after - before), (OWN, before), (at, after))
        if first.classes is not None and then.classes is not None:
            flipped = np.where(first.classes != then.classes, np.inf, 0)
            found.add(flipped, (OWN, first.classes), (at, then.classes))
    return found


def find_reversals(experiment: Experiment) -> Breaches:
    """Find the rows whose output moves the wrong way between any two values, their own included."""
    first, side = experiment.ask(OWN), experiment.side
    assert first.numbers is not None
    found, own = Breaches(first, experiment.tolerance), first.numbers[:, 0]
    peak, peak_at = np.full(len(own), -side * np.inf), np.full(len(own), OWN)
    # A row whose own value is missing has no place in the order.
    start = experiment.own.fill_nan(None) if experiment.own.dtype.is_float() else experiment.own
    for at in range(len(experiment.values)):
        numbers = experiment.ask(at).numbers
        assert numbers is not None
        output, value = numbers[:, 0], experiment.values.slice(at, 1)
        below, above = (each.fill_null(False).to_numpy() for each in (start < value, start > value))
        found.add(side * (peak - output), (peak_at, peak), (at, output))
        found.add(side * (own - output) * below, (OWN, own), (at, output))
        found.add(side * (output - own) * above, (at, output), (OWN, own))
        higher = side * output >= side * peak
        peak, peak_at = np.where(higher, output, peak), np.where(higher, at, peak_at)
    return found
