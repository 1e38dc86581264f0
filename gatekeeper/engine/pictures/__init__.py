"""Reduces rows to the aggregates in `gatekeeper.pictures`, for the runs that will draw them."""

from dataclasses import dataclass, field

from gatekeeper.engine.run import Run
from gatekeeper.verdict import Verdict


@dataclass
class IllustratedRun(Run):
    """A run whose verdict carries pictures. No other run imports the modules that make them."""

    pictures: list[object] = field(default_factory=list)
    """Those that rules made while they had their data at hand."""

    def concluded(self, verdict: Verdict) -> Verdict:
        from gatekeeper.engine.pictures.gather import pictures_of

        return verdict.model_copy(update={"pictures": pictures_of(self)})
