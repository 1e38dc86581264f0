"""The versioned result. Every report is a function of it."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.passwords import mask_passwords

Status = Literal["pass", "fail", "inconclusive", "waived", "error"]
Severity = Literal["block", "warn"]
Interval = tuple[float, float]
Measure = Literal["correctness", "error", "mark", "metric"]


class ResultModel(BaseModel):
    """A part of the verdict. It cannot hold NaN, so its JSON is always strict."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        serialize_by_alias=True,
        validate_by_name=True,
        defer_build=True,
    )


class Figures(ResultModel):
    """What was measured, for a whole rule or for one of its slices."""

    rows: int | None = None
    value: float | None = None
    interval: Interval | None = None
    baseline_value: float | None = None
    difference: float | None = None
    difference_interval: Interval | None = None
    margin: float | None = Field(None, description="The difference that the rule asks for.")
    test: str | None = None
    p_value: float | None = None
    rows_needed: int | None = None


class _Part(ResultModel):
    name: str
    status: Status


class Detail(Figures, _Part):
    """One slice, split or column of a rule."""

    message: str = ""
    class_rows: int | None = Field(
        None, description="For `per: class`, how many of the slice's `rows` have that label."
    )
    headroom: float | None = Field(
        None, description="How far it is from missing its nearest limit. Negative if it misses."
    )
    distance: str | None = Field(None, description="For drift, which distance `value` is.")
    psi: float | None = Field(None, description="For drift, the population stability index.")
    examples: list[str] = Field([], description="For leakage, where some leaked rows are.")
    exempt: SkipJsonSchema[bool] = Field(False, exclude=True, repr=False)
    """The slice is under `min_rows`. This is for `select`, and is not serialized."""


class Changes(ResultModel):
    """On how many rows of a split the candidate is worse than the baseline, and better."""

    split: str
    by: Measure = Field(description="What makes one row worse than another.")
    rows: int
    regressed: int
    improved: int


class Segment(ResultModel):
    """Rows that a search found to be worse. Its intervals are corrected for the search."""

    where: str = Field(description="The condition that selects them, for a rule's `where`.")
    rows: int
    metric: str
    value: float
    interval: Interval | None = None
    baseline_value: float | None = None
    difference: float | None = None
    difference_interval: Interval | None = None


class Waiver(ResultModel):
    reason: str
    approved_by: str
    expires: str
    covers: Status = Field(description="The status that the rule has without it.")


class _Rule(ResultModel):
    id: str
    kind: str | None = Field(None, description="The kind of rule. Null in older stored verdicts.")
    status: Status
    severity: Severity = "block"
    metric: str | None = None
    split: str | list[str] | None = None


class RuleResult(Figures, _Rule):
    unit: str | None = None
    requirement: str = Field("", description="What the rule asks, in a few words.")
    compared_with: str | None = Field(
        None, description="What `baseline_value` was measured on, if it is not the baseline model."
    )
    min: float | None = None
    max: float | None = None
    message: str = Field("", description="Why the rule has its status.")
    advice: str | None = Field(None, description="What to do next.")
    could_pass: dict[str, float] | None = Field(
        None, description="The strictest limit or margin that an inconclusive rule would pass."
    )
    cautions: list[str] = Field([], description="Names of the cautions that `message` spells out.")
    split_rows: dict[str, int] | None = Field(None, description="The rows of each split compared.")
    holdout_share: float | None = Field(None, description="The second split's share of those rows.")
    best_step: float | None = Field(None, description="Where a learning curve was at its best.")
    waiver: Waiver | None = Field(None, description="The policy's waiver, if it was applied.")
    details: list[Detail] = []
    changes: Changes | None = Field(None, description="For a comparison, the rows that changed.")
    segments: list[Segment] = Field([], description="Where the model is worse, the worst first.")
    # These two are for counting tries. They last only as long as the run, and are not serialized.
    tried: SkipJsonSchema[tuple[str, ...]] = Field((), exclude=True, repr=False)
    rejudge: SkipJsonSchema[Callable[[float], "RuleResult"] | None] = Field(
        None, exclude=True, repr=False
    )

    def amend(self, change: Callable[["RuleResult"], "RuleResult"]) -> "RuleResult":
        """Return `change(self)`, and make the same change if it is judged at another confidence."""
        before = self.rejudge
        rejudge = before and (lambda level: change(before(level)))
        return change(self).model_copy(update={"rejudge": rejudge})

    def detach(self) -> "RuleResult":
        """Return the result as it is serialized, without what only its run needed."""
        details = [d.model_copy(update={"exempt": False}) if d.exempt else d for d in self.details]
        return self.model_copy(update={"rejudge": None, "tried": (), "details": details})

    @property
    def compares_splits(self) -> bool:
        """Whether the figures are about the tables of two splits, and not about a model."""
        return self.split_rows is not None

    @property
    def blocks(self) -> bool:
        if self.status == "error":
            return True
        return self.severity == "block" and self.status in ("fail", "inconclusive")


class Identity(ResultModel):
    name: str
    version: str | None = None
    params: dict[str, Any] = {}

    def __str__(self) -> str:
        return self.name if self.version is None else f"{self.name} {self.version}"


class Input(ResultModel):
    path: str
    sha256: str
    version: str | None = Field(None, description="The version read, if the table keeps versions.")

    @property
    def label(self) -> str:
        """The path, with the version if there is one."""
        return self.path if self.version is None else f"{self.path} (version {self.version})"


class Error(ResultModel):
    code: str | None = Field(None, description="The kind of error. Null in older stored verdicts.")
    message: str
    file: str | None = None
    line: int | None = None


class Use(ResultModel):
    """How often a test set has been used, by the ledger's count."""

    split: str
    test_set: str = Field(description="A digest of its rows, in any order.")
    candidate: str = Field(description="A digest of the candidate's predictions for them.")
    position: int = Field(description="Where this candidate came among the distinct ones.")
    count: int
    risk: float = Field(description="The chance of a lucky pass in the tries so far.")
    try_number: int | None = Field(
        None, description="Which try this is since the last promotion. It sets the confidence."
    )


class Receipt(ResultModel):
    """Where the ledger has the verdict."""

    id: int
    hash: str = Field(description="The end of the chain once this run was recorded.")
    promotion: int | None = Field(None, description="The record that made it the champion.")
    promoted: bool = False
    already_champion: bool = Field(False, description="An earlier run promoted these same bytes.")
    approvals_needed: int = Field(
        0, description="How many more must approve before it is promoted."
    )


class Weakening(ResultModel):
    """A change to a parent policy that is not known to be at least as strict."""

    parent: str = Field(description="The policy that was extended, relative to the one used.")
    rule: str | None = Field(None, description="The rule's id. Null for a setting.")
    key: str = Field(description="What changed, such as `min` or `datasets.test`.")
    was: str | None = Field(None, description="The parent's value. Null if it had none.")
    now: str | None = Field(None, description="The value that was used. Null if it was removed.")


class Verdict(ResultModel):
    schema_version: Literal[1] = Field(1, alias="schema")
    verdict: Literal["pass", "fail", "error"]
    candidate: Identity | None = None
    baseline: Identity | None = None
    confidence: float | None = Field(None, description="The level used. Later tries raise it.")
    machine: dict[str, str | int] | None = Field(None, description="Where the probes ran.")
    predictions: Literal["reproduced", "claimed"] | None = Field(
        None,
        description="Whether the candidate's model was run and gave its predictions. Null unless "
        "the verdict promotes or is signed, or a rule reads the model.",
    )
    rules: list[RuleResult] = []
    allowed: list[str] = Field([], description="The error codes that the policy allows.")
    weakened: list[Weakening] = Field([], description="What the policy eased in its parents.")
    rehearsed_on: str | None = Field(None, description="The split that stood in for test, if any.")
    notes: list[str] = []
    inputs: list[Input] = []
    errors: list[Error] = []
    test_uses: list[Use] = []
    ledger: Receipt | None = None
    # Records of `gatekeeper.results.charts`, gathered only for an HTML report and never serialized.
    pictures: SkipJsonSchema[tuple[object, ...]] = Field((), exclude=True, repr=False)

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    @property
    def word(self) -> str:
        """The result in one word, with which a report begins."""
        return self.verdict

    def as_error(self) -> Self:
        """Return the same result, as one that could not be judged."""
        return self.model_copy(update={"verdict": "error"})

    def __bool__(self) -> bool:
        # Otherwise `if gatekeeper.check(...)` would promote every model.
        return self.passed


def outcome(rules: Sequence[RuleResult]) -> Literal["pass", "fail", "error"]:
    """Return the verdict that these rules add up to. Nothing checked is not a pass."""
    if not rules or any(rule.status == "error" for rule in rules):
        return "error"
    return "fail" if any(rule.blocks for rule in rules) else "pass"


def describe_errors(error: GatekeeperError) -> list[Error]:
    return [
        Error(
            code=fault.code,
            message=mask_passwords(str(fault)),
            file=fault.file and mask_passwords(fault.file),
            line=fault.line,
        )
        for fault in dict.fromkeys(error.faults)
    ]


V = TypeVar("V", bound=Verdict)


def add_error(verdict: V, error: GatekeeperError) -> V:
    """Return the verdict as an error, with `error` added to its errors."""
    errors = [*verdict.errors, *describe_errors(error)]
    return verdict.as_error().model_copy(update={"errors": errors})


def raise_errors(verdict: V) -> V:
    if verdict.verdict == "error":
        faults = (Fault(error.message, code=error.code or Fault.code) for error in verdict.errors)
        raise GatekeeperError(*faults)
    return verdict
