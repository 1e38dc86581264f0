"""The types for writing a kind of rule.

They are apart from `gatekeeper.api` because they need pydantic, which a model's process should not
have to load.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Protocol, TypeVar

from gatekeeper.api.arrays import Array
from gatekeeper.api.rule_kind import RuleKind
from gatekeeper.common.errors import Fault
from gatekeeper.documents.fields import Name, Names, Number, Section
from gatekeeper.documents.parse import Document, Key
from gatekeeper.results.verdict import Detail, RuleResult, Severity, Status

__all__ = [
    "CheckKeys",
    "Detail",
    "Draft",
    "Judgement",
    "ModelOutputs",
    "Name",
    "Names",
    "Number",
    "Reads",
    "Rows",
    "Rule",
    "RuleContext",
    "RuleKeys",
    "RuleKind",
    "RuleResult",
]


class RuleKeys(Section):
    """The keys that every rule takes. Subclass this pydantic model to add a kind's own.

    Annotate a column or a split as `Name`, one or several as `Names`, and a number as `Number`,
    which also accepts `5%`. Give a key that is added in a later version the default None, so that
    the digests of existing policies do not change.
    """

    id: Name | None = None
    severity: Severity = "block"


class CheckKeys(RuleKeys):
    """The keys of a rule in a section whose entries name their kind under `check`."""

    check: Name


K = TypeVar("K", bound=RuleKeys, covariant=True)


@dataclass(frozen=True, kw_only=True)
class Reads:
    """A declaration of every split, column and model output that a rule reads.

    The gate uses it to count tries, and a server to decide what to keep secret, so it must be
    complete.
    """

    judged: tuple[str, ...] = ()
    """The splits on which it judges the candidate's outputs. Each held-out one uses a try."""
    compared: tuple[str, ...] = ()
    """Those of `judged` for which it also needs the baseline's outputs."""
    tables: tuple[str, ...] = ()
    """Further splits whose rows it reads, without judging the candidate on them."""
    together: tuple[str, ...] = ()
    """Splits that are combined into one result, such as the splits of an average."""
    outputs: tuple[str, ...] = ()
    """Which of `y_pred`, `y_score` and `y_prob` it reads. A server checks them in an upload."""
    marks: str | None = None
    """A column of each model's table that it reads in place of `y_score`."""
    model_columns: tuple[str, ...] = ()
    """Further columns of each model's table that it reads as numbers."""
    model_text: tuple[str, ...] = ()
    """Further columns of each model's table that it reads as text."""
    labels: bool = True
    """Whether it reads the labels of the `judged` splits."""
    slices: tuple[str, ...] = ()
    """The columns that slice, filter or weight the rows. They may not come from the candidate."""
    columns: tuple[str, ...] = ()
    """Any other columns that it names."""
    features: bool = False
    """Whether it may read every column that has no role."""
    model: bool = False
    """Whether it runs the model or reads its files, which a server never does."""
    manifest: bool = False
    """Whether it reads a manifest's reported numbers, fold scores or history."""

    @property
    def splits(self) -> set[str]:
        """Every split whose rows the rule reads."""
        return {*self.judged, *self.tables}

    @property
    def only_data(self) -> bool:
        """Whether the rule checks the data, and says nothing about how good the candidate is."""
        return not (self.judged or self.model or self.manifest)


@dataclass(frozen=True)
class Rule(Generic[K]):
    """One rule of a policy, after validation. `keys` holds what was written."""

    id: str
    severity: Severity
    keys: K
    kind: RuleKind = field(kw_only=True, repr=False, compare=False)

    @property
    def reads(self) -> Reads:
        """What the rule's kind declares that it reads."""
        declared: Reads = self.kind.reads(self)
        return declared

    @property
    def result_ids(self) -> list[str]:
        """The ids of the rule's results, which are what a waiver can name."""
        return [self.id]

    def result(self, status: Status, **fields: Any) -> RuleResult:
        """Return this rule's result. `fields` are further keys of a rule in the verdict's JSON.

        Give at least a `message`. The reports also show `split`, `rows`, `value`, `interval`,
        `min`, `max`, `requirement` and `advice`, and `details`, which is a list of `Detail`.
        """
        named = {"metric": getattr(self.keys, "metric", self.kind.name)}
        return RuleResult(
            id=self.id, kind=self.kind.name, status=status, severity=self.severity, **named | fields
        )

    def move_to(self, split: str) -> "Rule[K] | None":
        """Return the rule on `split` in place of test, or None if it cannot be moved there."""
        if getattr(self.keys, "split", None) != "test":
            return None
        return replace(self, keys=self.keys.model_copy(update={"split": split}))


@dataclass
class Draft(Generic[K]):
    """A rule as it was written, while the policy is being validated."""

    kind: RuleKind
    keys: K
    document: Document
    at: Key
    """Where the rule is in `document`, such as ("satisfice", 2)."""
    faults: list[Fault]
    """The faults of the whole policy, which are all reported together."""
    whole: bool
    """False if an invalid key was dropped from `keys`.

    Do not report a missing key then, since it may only have been misspelt.
    """
    id: str = ""

    def spell(self, key: str) -> str:
        """Return a key as the user wrote it, which differs if this rule is made from another."""
        return key

    def fault(self, cause: str, *key: str, code: str = "invalid_rule") -> None:
        """Record a fault, at the line of `key` within the rule."""
        self.faults.append(self.document.fault((*self.at, *map(self.spell, key)), cause, code))

    def to_rule(self) -> Rule[K]:
        """Return a `Rule` with this draft's keys."""
        return Rule(self.id, self.keys.severity, self.keys, kind=self.kind)


@dataclass(frozen=True)
class Judgement:
    """The results, notes and charts from judging one rule."""

    results: Sequence[RuleResult]
    notes: Sequence[str] = ()
    """Sentences for the verdict as a whole. One that is given twice is shown once."""
    charts: Mapping[Hashable, object] = field(default_factory=dict)
    """Records of `gatekeeper.results.charts`. Each replaces an earlier one with the same key."""
    machine: dict[str, str | int] | None = None
    """A description of the machine, if the results depend on it."""


class ModelOutputs(Protocol):
    """One model's outputs for the rows of a split, as a metric would be given them."""

    @property
    def y_pred(self) -> Array:
        """The predictions."""

    @property
    def y_score(self) -> Array:
        """The scores."""

    @property
    def y_prob(self) -> Array:
        """The scores, after a check that they are probabilities."""

    def text(self, name: str) -> Array:
        """Return a column of the model's table that is in `Reads.model_text`, as strings."""

    def numbers(self, name: str) -> Array:
        """Return a column of the model's table that is in `Reads.model_columns`, as floats."""


class Rows(Protocol):
    """The rows of one split. Every array has them in the same order.

    It is an error to read the labels or a column unless the rule's `Reads` declares them.
    """

    @property
    def y_true(self) -> Array:
        """The labels, as a metric would be given them."""

    @property
    def outputs(self) -> Sequence[ModelOutputs]:
        """The candidate's outputs if the split is `judged`, then the baseline's if `compared`."""

    def text(self, name: str) -> Array:
        """Return a column of the table that holds the labels, as strings."""

    def numbers(self, name: str) -> Array:
        """Return a column of the table that holds the labels, as finite floats."""


class RuleContext(Protocol):
    """What a rule is judged on."""

    @property
    def confidence(self) -> float:
        """The level for intervals. On a later try the rule is judged again at a higher one."""

    @property
    def earlier(self) -> Sequence[tuple[Rule[Any], RuleResult]]:
        """The results so far, each with its rule."""

    def rows(self, split: str) -> Rows:
        """Return the rows of a split. It is an error unless the rule's `Reads` lists it."""
