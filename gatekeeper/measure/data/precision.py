"""Makes numbers equal that differ only by how many digits each table was saved with."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gatekeeper.api import Floats, in_blocks
from gatekeeper.measure.data.columns import Column

# Spreadsheets and R save 15 digits, and some parsers get the last ones wrong.
_DIGITS = 12
_FEWEST_DIGITS = 4
_SAMPLE = 256
_POWERS = np.array([float(10**power) for power in range(309)])

Rounding = Callable[[Floats, int], Floats]


def at_shared_precision(column: Column, fewest_decimals: int) -> Column:
    """Round a column of two tables to the precision that both were saved with.

    A table with under `fewest_decimals` is taken to hold other numbers, not rounded ones.
    """
    if column.kind not in ("numbers", "vectors"):
        return column
    with np.errstate(all="ignore"):
        sides = _as_the_coarser([each.ravel() for each in column.values], fewest_decimals)
        if column.single:
            sides = [each.astype(np.float32).astype(float) for each in sides]
        else:
            sides = [
                np.where(each == each.round(), each, _to_digits(each, _DIGITS)) for each in sides
            ]
    first, second = (s.reshape(v.shape) for s, v in zip(sides, column.values, strict=True))
    return replace(column, values=(first, second))


def _as_the_coarser(sides: list[Floats], fewest_decimals: int) -> list[Floats]:
    decimals = _saved_with(sides, np.round, range(fewest_decimals, _DIGITS + 1))
    digits = _saved_with(sides, _to_digits, range(_FEWEST_DIGITS, _DIGITS))
    if digits is None:
        return sides if decimals is None else [side.round(decimals) for side in sides]
    if decimals is None:
        return [_to_digits(side, digits) for side in sides]
    # Either could be how the file was written, so each number takes the coarser of the two.
    large = 10.0 ** (digits - decimals)
    return [np.where(abs(s) >= large, _to_digits(s, digits), s.round(decimals)) for s in sides]


def _saved_with(sides: list[Floats], rounded: Rounding, precisions: range) -> int | None:
    """Return the precision that one side keeps to, if the other goes beyond it."""
    for precision in precisions:
        fitting = [side for side in sides if _fits(side, rounded, precision)]
        if fitting:
            # A side with no use for the last digit, such as whole numbers, was not rounded to it.
            alone = len(fitting) == 1 and not _fits(fitting[0], rounded, precision - 1)
            return precision if alone else None
    return None


def _fits(values: Floats, rounded: Rounding, precision: int) -> bool:
    return all(
        np.array_equal(rounded(part, precision), part, equal_nan=True)
        for part in (values[:_SAMPLE], values)
    )


def _to_digits(values: Floats, digits: int) -> Floats:
    def rounded(part: Floats) -> Floats:
        magnitude = np.nan_to_num(np.floor(np.log10(np.abs(part))), posinf=0, neginf=0)
        places = (digits - 1 - magnitude).astype(np.intp)
        # Only whole powers of ten are exact, so a large number is divided and not multiplied.
        up, down = (_POWERS.take(each, mode="clip") for each in (places, -places))
        scaled = part * up / down  # halves go away from zero, as in polars and spreadsheets
        return np.asarray(np.trunc(scaled + np.copysign(0.5, scaled)) / up * down)

    return in_blocks(rounded, values)
