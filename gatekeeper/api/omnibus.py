"""An omnibus test: whether any of several candidates differ. It informs, and decides nothing."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal, get_args

from gatekeeper.api.metric import Declared

INPUTS = ("scores", "better", "confidence")
Design = Literal["rows", "folds", "runs"]


@dataclass(frozen=True)
class OmnibusTest(Declared):
    """A test of whether any of several candidates differ, which `select` reports.

    The function can take `scores` (a list with one array for each candidate), `better` ("higher" or
    "lower") and `confidence`. It returns a dict with `statistic`, `p_value` and any further
    figures: numbers, or sequences with an entry for each candidate. Raise `Undefined` where the
    scores allow no answer.
    """

    _: KW_ONLY
    design: Design
    """The scores that it takes: 0 or 1 on shared rows, matched folds, or independent runs."""

    def __post_init__(self) -> None:
        self._expect_inputs(INPUTS)
        if self.design not in get_args(Design):
            raise TypeError(f"{self.name} has design={self.design!r}. Use rows, folds or runs")
