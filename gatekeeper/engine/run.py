"""What every kind of rule needs while it is judged."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from gatekeeper.engine.rows.measure import RowMeasurer
from gatekeeper.inputs.manifest import Model
from gatekeeper.inputs.sources import Sources
from gatekeeper.ledger.address import DEFAULT, Address
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.policy.load import Policy
from gatekeeper.verdict import RuleResult

if TYPE_CHECKING:
    from gatekeeper.engine.probes.measure import ProbeMeasurer


@dataclass
class Run:
    policy: Policy
    sources: Sources
    candidate: Model | None
    baseline: Model | None
    trivial: bool
    """The baseline is the best constant prediction, and `baseline` is None."""
    results: list[RuleResult] = field(default_factory=list)
    """The rules judged so far."""
    machine: dict[str, str | int] | None = None
    ledger: Address = field(default=Address(DEFAULT, named=False))
    champion_of: str | None = None
    """Set if the baseline is in the ledger: whose champion, or empty for the candidate's own."""
    who: Provenance | None = None
    """Whom the ledger records, if not this machine's user."""

    def __post_init__(self) -> None:
        self.sources.registry = self.policy.registry

    @property
    def needs_ledger(self) -> bool:
        limited = self.policy.settings.max_test_uses is not None
        return self.ledger.named or self.champion_of is not None or limited

    @cached_property
    def probes(self) -> "ProbeMeasurer":
        # Imported here, so that a run with no probe does not pay for it.
        from gatekeeper.engine.probes.measure import ProbeMeasurer

        return ProbeMeasurer(self.sources)

    @cached_property
    def rows(self) -> RowMeasurer:
        return RowMeasurer(self.sources)
