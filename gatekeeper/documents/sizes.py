"""Reads the memory that a user gives a run."""

import math
from contextlib import suppress

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.documents.fields import quantity

_LEAST_BARE = 2**20
"""A smaller number with no unit was probably meant as megabytes or gigabytes."""


def parse_memory(size: object) -> float:
    """Return the bytes in a size such as `2GiB`, or in a plain number of bytes."""
    with suppress(ValueError):
        amount = quantity(size)
        if amount.value >= {"bytes": 1, None: _LEAST_BARE}.get(amount.unit, math.inf):
            return amount.value
    raise GatekeeperError(f"{quote(size)} is not a size such as 2GiB or 500MB.", code="usage")
