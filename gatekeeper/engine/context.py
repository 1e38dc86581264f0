"""What every kind of rule needs while it is judged."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from gatekeeper.inputs.sources import Sources
from gatekeeper.ledger.address import DEFAULT, Address
from gatekeeper.measure.rows.measurer import RowMeasurer
from gatekeeper.models.manifest import Model
from gatekeeper.policy.load import Policy
from gatekeeper.results.verdict import Identity, RuleResult, Verdict

if TYPE_CHECKING:
    from gatekeeper.ledger.provenance import Provenance
    from gatekeeper.measure.probes.measurer import ProbeMeasurer

Judge = Callable[[Any, "Context"], list[RuleResult]]

SEARCHABLE_ROWS = 100
"""A server names a test set with fewer rows than this without its labels."""


@dataclass
class Custody:
    """What the ledger needs to count the tries of a run on a server."""

    splits: tuple[str, ...]
    """Those of the policy's datasets on which a rule measures the candidate."""
    limit_is_stated: bool
    """False if `max_test_uses` is the default, which shows only once it is passed."""
    measured: set[str] = field(default_factory=set)
    """The splits whose rows have had a say in this run's results."""


@dataclass
class Context:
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
    who: "Provenance | None" = None
    """Whom the ledger records, if not this machine's user."""
    custody: Custody | None = None
    """Set in a sealed run."""
    ships: bool = False
    """The verdict will promote the candidate, or be signed."""
    rehearsal: str | None = None
    """The split that the test rules were moved onto, if they were. Nothing is then recorded."""
    rejudges: dict[tuple[str, str], Callable[[float], RuleResult]] = field(default_factory=dict)
    """For each result that a later try must earn on more evidence: how to judge it at a level."""

    def __post_init__(self) -> None:
        self.sources.registry = self.policy.registry

    @property
    def needs_ledger(self) -> bool:
        settings = self.policy.settings
        counts = settings.max_test_uses is not None or settings.retries == "corrected"
        return self.ledger.named or self.champion_of is not None or counts

    @staticmethod
    def key_of(result: RuleResult) -> tuple[str, str]:
        """Return a result's key in `rejudges`. One rule may be judged on several splits."""
        return result.id, str(result.split)

    def judge_at_level(self, judge: Callable[[float], RuleResult]) -> RuleResult:
        """Return `judge`'s result at the policy's confidence, and keep `judge` for a later try.

        Wider intervals refute less, so an `unrefuted` rule stays at the policy's level.
        """
        result = judge(self.policy.settings.confidence)
        if "unrefuted" in result.cautions:
            self.rejudges.pop(self.key_of(result), None)
        else:
            self.rejudges[self.key_of(result)] = judge
        return result

    def amend(self, result: RuleResult, change: Callable[[RuleResult], RuleResult]) -> RuleResult:
        """Return `change(result)`, and make the same change whenever it is judged again."""
        if judge := self.rejudges.get(self.key_of(result)):
            self.rejudges[self.key_of(result)] = lambda level: change(judge(level))
        return change(result)

    @property
    def baseline_identity(self) -> Identity | None:
        if self.trivial:
            return Identity(name="trivial")
        return self.baseline.identity if self.baseline else None

    def concluded(self, verdict: Verdict) -> Verdict:
        """The verdict as it may leave the engine."""
        return verdict

    @cached_property
    def probes(self) -> "ProbeMeasurer":
        # Imported here, so that a run with no probe does not pay for it.
        from gatekeeper.measure.probes.measurer import ProbeMeasurer

        return ProbeMeasurer(self.sources)

    @cached_property
    def rows(self) -> RowMeasurer:
        return RowMeasurer(self.sources)
