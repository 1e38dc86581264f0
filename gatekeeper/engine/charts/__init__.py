"""Reduces rows to the aggregates in `gatekeeper.results.charts`, for the runs that will draw them."""

from dataclasses import dataclass, field

from gatekeeper.engine.context import Context
from gatekeeper.results.verdict import Verdict


@dataclass
class IllustratedRun(Context):
    """A run whose verdict carries pictures. No other run imports the modules that make them."""

    pictures: list[object] = field(default_factory=list)
    """Those that rules made while they had their data at hand."""

    def concluded(self, verdict: Verdict) -> Verdict:
        from gatekeeper.engine.charts.gather import pictures_of

        return verdict.model_copy(update={"pictures": pictures_of(self)})
