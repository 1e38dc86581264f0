"""The context: all that rules are judged on. It is frozen, and has no subclasses."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from typing import Any, TypeVar

from gatekeeper.api.rules import Rule
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.engine.declared import DeclaredRows, expect_declared
from gatekeeper.inputs.sanity import expect_baseline_rows, find_mistakes
from gatekeeper.inputs.sources import Sources
from gatekeeper.inputs.split import Split
from gatekeeper.inputs.truth import Truth
from gatekeeper.ledger.address import DEFAULT, Address
from gatekeeper.models.manifest import Model
from gatekeeper.policy.load import Policy
from gatekeeper.results.verdict import Identity, RuleResult

T = TypeVar("T")


@dataclass(frozen=True)
class Context:
    """A policy, the models to compare, and the tables. Plugins see it as a `RuleContext`."""

    policy: Policy
    sources: Sources
    candidate: Model | None
    baseline: Model | None
    trivial: bool
    """The baseline is the best constant prediction, and `baseline` is None."""
    draws: bool = False
    """A report will have charts, so judges should return the data for them."""
    ships: bool = False
    """The verdict will promote the candidate, or be signed."""
    ledger: Address = field(default=Address(DEFAULT, named=False))
    champion_of: str | None = None
    """Set if the baseline is in the ledger: whose champion, or empty for the candidate's own."""
    served: bool = False
    """The run is on a server, where the datasets are sealed and no model is run."""
    rehearsal: str | None = None
    """The split that the test rules were moved onto, if they were. Nothing is then recorded."""
    rule: Rule[Any] | None = field(default=None, init=False)
    """The rule that is being judged."""
    earlier: tuple[tuple[Rule[Any], RuleResult], ...] = field(default=(), init=False)
    """The results so far, each with its rule."""
    _level: float | None = field(default=None, init=False)
    _shared: dict[object, Any] = field(default_factory=dict, init=False)

    @property
    def confidence(self) -> float:
        return self._level or self.policy.settings.confidence

    @property
    def needs_ledger(self) -> bool:
        settings = self.policy.settings
        counts = settings.max_test_uses is not None or settings.retries == "corrected"
        return self.ledger.named or self.champion_of is not None or counts

    @property
    def baseline_identity(self) -> Identity | None:
        if self.trivial:
            return Identity(name="trivial")
        return self.baseline.identity if self.baseline else None

    def for_rule(
        self,
        rule: Rule[Any],
        earlier: tuple[tuple[Rule[Any], RuleResult], ...] = (),
        confidence: float | None = None,
    ) -> "Context":
        """Return the context for judging `rule`. Unlike `replace`, this keeps what is `shared`."""
        focused = copy(self)
        vars(focused).update(rule=rule, earlier=earlier, _level=confidence)
        return focused

    def shared(self, make: Callable[[Sources], T]) -> T:
        """Return `make(sources)`, made once for all the rules, so that they can share work."""
        if make not in self._shared:
            self._shared[make] = make(self.sources)
        made: T = self._shared[make]
        return made

    def require_candidate(self) -> Model:
        if self.candidate is None:
            cause = "The policy measures a model, so give a candidate to check."
            raise GatekeeperError(cause, code="no_candidate")
        return self.candidate

    def require_baseline(self) -> None:
        """Raise an error unless there is a baseline, or `trivial`, to compare with."""
        if self.baseline is None and not self.trivial:
            raise GatekeeperError(
                "The policy compares with a baseline, but there is none. Set "
                "'baseline' in the policy, or pass --baseline. For a first model, use "
                "`--baseline trivial`.",
                code="no_baseline",
            )

    def read_truth(self, split: str) -> Truth:
        """Return a split's labels and features, from its dataset or else the candidate's table."""
        if self.candidate is not None:
            return self.sources.truth(split, self.candidate)
        table = self.sources.dataset(split)
        if table is None:
            raise GatekeeperError(
                f"There is no table for the split {quote(split)}. Add it to the policy's "
                "'datasets', or give a candidate that has it.",
                code="missing_split",
            )
        return Truth(table, self.sources.settings, True, (), self.sources.notes)

    def rows(self, split: str) -> DeclaredRows:
        """Return a split with the outputs that the rule declares, after the sanity checks."""
        assert self.rule is not None
        reads = self.rule.reads
        expect_declared(self.rule, split, "`judged` or `tables`", declared=split in reads.splits)
        if split not in reads.judged:
            return DeclaredRows(Split(split, self.read_truth(split)), self.rule)
        models = [self.require_candidate()]
        if split in reads.compared:
            self.require_baseline()
            models += [self.baseline] if self.baseline else []
        elif self.baseline:
            expect_baseline_rows(self.sources, split, models[0], self.baseline, reads.slices)
        found = self.sources.split(split, *models)
        if faults := find_mistakes(found, self.policy.registry, labelled=reads.labels):
            raise GatekeeperError(*faults)
        return DeclaredRows(found, self.rule)
