"""Formats numbers, units and intervals for people to read."""

import math

SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0}
BYTES = {"B": 1.0, "KiB": 2.0**10, "MiB": 2.0**20, "GiB": 2.0**30, "TiB": 2.0**40}
_SCALES = {"seconds": SECONDS, "bytes": BYTES}
_LARGEST_IN_FULL = 1e15
_MOST_IN_SPAN = 9  # ends that agree in so many digits differ only by rounding


def figure(value: float, unit: str | None = None, *, digits: int = 4, signed: bool = False) -> str:
    """Format `value` to `digits` significant digits, in the largest unit that keeps it above 1.

    The digits before the point are all written, so that an ordinary amount has no exponent.
    """
    suffix = ""
    if unit in _SCALES and value != 0:
        scales = _SCALES[unit]
        fitting = [name for name, size in scales.items() if size <= abs(value)]
        suffix = fitting[-1] if fitting else next(iter(scales))
        value /= scales[suffix]
    if 1 <= abs(value) < _LARGEST_IN_FULL:
        digits = max(digits, len(f"{abs(value):.0f}"))
    sign = "+" if signed and value != 0 else ""
    commas = "," if abs(value) >= 9999.5 else ""
    return f"{value + 0.0:{sign}{commas}.{digits}g}{suffix}"


def write_limit(value: float, unit: str | None = None) -> str:
    """Format `value` so that it can be pasted into a policy."""
    return figure(value, unit).replace(",", "")


def span(
    interval: tuple[float, float], unit: str | None = None, *, digits: int = 4, signed: bool = False
) -> str:
    """Format an interval, with more than `digits` digits if its ends would otherwise look equal."""

    def ends(digits: int) -> list[str]:
        return [figure(end, unit, digits=digits, signed=signed) for end in interval]

    tried = map(ends, range(digits, _MOST_IN_SPAN + 1))
    low, high = next((pair for pair in tried if pair[0] != pair[1]), ends(digits))
    return f"[{low}, {high}]"


def digits_apart(value: float, *others: float | None, least: int = 4) -> int:
    """Return how many significant digits it takes to show that `value` differs from `others`."""
    rivals = [x for x in others if x is not None and not math.isclose(x, value, rel_tol=1e-12)]
    for digits in range(least, 14):
        if all(f"{value:.{digits}g}" != f"{rival:.{digits}g}" for rival in rivals):
            return digits
    return 14


def count_noun(number: int, noun: str) -> str:
    """Format a count with its noun, such as "1 row" or "1,200 rows"."""
    return f"{number:,} {noun if number == 1 else noun + 's'}"
