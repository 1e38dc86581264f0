"""The categories that an XGBoost model has saved, and the code of each."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any


def read_stored(booster: Any) -> dict[str, list[Any]]:
    """Return each column's categories, with text as bytes. Only XGBoost 3.1 and later saves any."""
    if not hasattr(booster, "get_categories") or booster.get_categories().empty():
        return {}
    columns = booster.get_categories(export_to_arrow=True).to_arrow()
    return {
        name: (values.cast("binary") if "string" in str(values.type) else values).to_pylist()
        for name, values in columns
        if values is not None
    }


def make_code_finder(stored: list[Any]) -> Callable[[Any], int | None]:
    """Return a function from a value to its code, or to None if it is not one of the categories.

    XGBoost 3.2 cuts the UTF-8 of pandas categories at their lengths in characters. So after a
    letter such as ö the cuts are misplaced, and the end of the last ones is lost. Cutting the
    decoded text at the same lengths restores them. One that lost its end is known by its length
    and what is left of it.
    """
    codes = {each: code for code, each in enumerate(stored)}
    if not any(isinstance(each, bytes) for each in stored):
        return codes.get
    text, lengths = b"".join(stored).decode(errors="ignore"), [len(each) for each in stored]
    restored = {
        (text[end - length : end], length): code
        for code, (end, length) in enumerate(zip(accumulate(lengths), lengths, strict=True))
    }
    cut_short = [(start, length) for start, length in restored if 0 < len(start) < length]

    def find_code(value: Any) -> int | None:
        value = str(value)
        starts = [each for each in cut_short if len(value) == each[1] and value.startswith(each[0])]
        found = codes.get(value.encode(), restored.get((value, len(value))))
        return restored[starts[0]] if found is None and starts else found

    return find_code
