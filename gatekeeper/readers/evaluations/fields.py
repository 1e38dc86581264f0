"""What the tools' readers share: common kinds of mark, hashes and metadata."""

import hashlib
import json
import math
from collections.abc import Mapping
from typing import Any

from gatekeeper.api import Mark

SHARE = Mark("higher", (0, 1))
"""A pass or a fail, or a share of full marks."""
EXPENSE = Mark("lower", (0, math.inf), expense=True)
"""Money, time or tokens."""

_LONGEST_DETAIL = 1000
_LONGEST_NAME = 80


def hash_question(*parts: object) -> str:
    """Return a hash of JSON values that does not depend on the order of their keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def name_question(text: str) -> str:
    """Return the start of a question on one line, as an id for one that has none."""
    return " ".join(text[: 10 * _LONGEST_NAME].split())[:_LONGEST_NAME].strip() or "(empty)"


def read_number(value: object) -> float | None:
    """Return a number or a truth value as a float, and anything else as None."""
    return float(value) if isinstance(value, int | float) else None


def list_details(prefix: str, fields: object, *, bare: bool = True) -> dict[str, Any]:
    """Return an object's fields as columns named `prefix.key` and, with `bare`, also `key`.

    Long values are left out: nobody slices by them, and they would fill memory.
    """
    details: dict[str, Any] = {}
    for key, value in fields.items() if isinstance(fields, Mapping) else ():
        if isinstance(value, Mapping):
            details |= list_details(f"{prefix}.{key}", value, bare=False)
        elif len(value if isinstance(value, str) else str(value)) <= _LONGEST_DETAIL:
            details |= dict.fromkeys([f"{prefix}.{key}", *([key] if bare else [])], value)
    return details
