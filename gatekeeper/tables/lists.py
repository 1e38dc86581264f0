"""Reads cells that hold lists, whether the format has lists or saved them as text."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

import numpy as np

from gatekeeper.api.arrays import Array

# NumPy prints an array with no commas: ['a' 'b'] or [0 1 0].
_ITEM = r"""'[^'\\]*'|"[^"\\]*"|[-+\d.eE]+|True|False"""
_PRINTED = re.compile(rf"\[\s*(?:(?:{_ITEM})\s+)+(?:{_ITEM})\s*\]")
# NumPy 2 prints its scalars in a list with their types: [np.int64(0), np.str_('a')].
_SCALAR = re.compile(rf"np\.\w+\(({_ITEM})\)|np\.(True|False)_")


def to_objects(cells: list[Any]) -> Array:
    """Return an array with one Python object for each cell, even if all are lists of one length."""
    return np.fromiter(cells, dtype=object, count=len(cells))


def parse_list(text: str) -> list[Any] | None:
    """Return the list that `text` spells in JSON or as Python prints it, or None if it is none."""
    text = text.strip()
    if text == "set()":
        return []
    if text[:1] + text[-1:] not in ("[]", "()", "{}"):
        return None
    if text.startswith("np.", 1):
        text = _SCALAR.sub(lambda found: found[1] or found[2], text)
    if _PRINTED.fullmatch(text):
        text = f"[{','.join(re.findall(_ITEM, text))}]"
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            found = parse(text)
            if isinstance(found, set):
                return sorted(found, key=str)
            return list(found) if isinstance(found, list | tuple) else None
    return None


def spell_lists(cells: Array) -> Array:
    """Spell each list in one way, whether it came as a list or as text, for comparing."""
    parsed = (parse_list(cell) if isinstance(cell, str) else cell for cell in cells)
    return to_objects([repr(a if b is None else b) for a, b in zip(cells, parsed, strict=True)])
