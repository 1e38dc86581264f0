"""A two-sample test, which gives a p-value for whether a column differs between two splits."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from gatekeeper.api.metric import Declared

INPUTS = ("first", "second", "sizes", "distance", "rng")


@dataclass(frozen=True)
class TwoSampleTest(Declared):
    """A drift test: a function that returns a p-value. The gate measures the distance itself.

    `first` and `second` are each split's sorted numbers, or its count of every category. `sizes` is
    the effective number of independent rows in each. A test must take `sizes` to be used on grouped
    rows.
    """

    _: KW_ONLY
    compares: Literal["numbers", "categories"] = "numbers"

    def __post_init__(self) -> None:
        self._expect_inputs(INPUTS)
        if self.compares not in ("numbers", "categories"):
            raise TypeError(
                f"{self.name} has compares={self.compares!r}. Use 'numbers' or 'categories'"
            )
