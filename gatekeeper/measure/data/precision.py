"""Makes numbers equal that differ only by how many digits each table was saved with."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gatekeeper.api import Floats, in_blocks
from gatekeeper.common import merging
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
            sides = [_round_fractions(each) for each in sides]
    first, second = (s.reshape(v.shape) for s, v in zip(sides, column.values, strict=True))
    return replace(column, values=(first, second))


def _round_fractions(values: Floats) -> Floats:
    whole = values == values.round()
    return values if whole.all() else np.where(whole, values, _to_digits(values, _DIGITS))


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
    tried = range(precisions.start - 1, precisions.stop)
    least = merging.highest(np.array([_find_precision(side, rounded, tried) for side in sides]))
    precision = int(least.min())
    # A side with no use for the last digit, such as whole numbers, was not rounded to it.
    return precision if precision in precisions and least[0] != least[1] else None


def _find_precision(values: Floats, rounded: Rounding, precisions: range) -> int:
    """Return the least of `precisions` that changes no value, or else the one after them."""
    for precision in precisions:
        # Only the values that a precision changes need to be tried at the next.
        if not len(_list_changed(values[:_SAMPLE], rounded, precision)):
            values = _list_changed(values, rounded, precision)
            if not len(values):
                return precision
    return precisions.stop


def _list_changed(values: Floats, rounded: Rounding, precision: int) -> Floats:
    if rounded is _to_digits:  # which is slow, and changes no whole number that is short enough
        values = values[(values != values.round()) | (np.abs(values) >= 10.0**precision)]
    changed: Floats = values[(rounded(values, precision) != values) & ~np.isnan(values)]
    return changed


def _to_digits(values: Floats, digits: int) -> Floats:
    def rounded(part: Floats) -> Floats:
        magnitude = np.floor(np.log10(np.abs(part)))
        magnitude[~np.isfinite(magnitude)] = 0
        places = (digits - 1 - magnitude).astype(np.intp)
        # Only whole powers of ten are exact, so a large number is divided and not multiplied.
        up, down = (_POWERS.take(each, mode="clip") for each in (places, -places))
        scaled = part * up / down  # halves go away from zero, as in polars and spreadsheets
        return np.asarray(np.trunc(scaled + np.copysign(0.5, scaled)) / up * down)

    return in_blocks(rounded, values) if len(values) else values
