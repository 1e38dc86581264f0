"""The keys of a policy, as they are written."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    PrivateAttr,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
)

from gatekeeper.api import Task
from gatekeeper.common.errors import quote
from gatekeeper.common.source import TableSource, as_source, is_source_mapping, is_store_address
from gatekeeper.documents.fields import (
    SOURCE_SCHEMA,
    File,
    Files,
    Name,
    Names,
    Number,
    Section,
    TableKey,
    Whole,
    find_scheme,
    is_frame,
    parse_address,
    parse_table,
    quantity,
)
from gatekeeper.policy.derive import Derivations
from gatekeeper.policy.endpoints import Endpoints
from gatekeeper.policy.waivers import WaiverKeys

Evidence = Literal["observed", "proven", "unrefuted"]


def parse_champion_name(baseline: object) -> str | None:
    """Return NAME for `ledger:NAME`, "" for `ledger`, and None for any other baseline."""
    if not isinstance(baseline, str):
        return None
    word, _, name = baseline.partition(":")
    return name if word == "ledger" else None


def is_trivial(baseline: object) -> bool:
    return isinstance(baseline, str) and baseline == "trivial"


def is_model(baseline: object) -> bool:
    """Say whether a baseline must be loaded: it is a manifest, a table or a store's address."""
    return (
        baseline is not None and not is_trivial(baseline) and parse_champion_name(baseline) is None
    )


def _class_scores(raw: object) -> str | dict[str, str]:
    if isinstance(raw, Mapping) and len(raw) > 1:
        return {str(name): str(column) for name, column in raw.items()}
    if isinstance(raw, list | tuple) and len(raw) > 1:
        return {str(name): str(name) for name in raw}
    if isinstance(raw, str):
        return raw
    raise ValueError("must map every class to its column, or name one list column.")


def _baseline(raw: object, info: ValidationInfo) -> object:
    """Validate `baseline`: a keyword, a path, or a manifest or table passed from Python."""
    if is_source_mapping(raw):
        return as_source(parse_table(raw, (info.context or {}).get("folder", Path())))
    if is_store_address(raw):
        return parse_address(str(raw))
    if isinstance(raw, Mapping | TableSource) or is_frame(raw):
        return raw
    if is_trivial(raw) or parse_champion_name(raw) is not None or find_scheme(raw):
        return raw
    if not hasattr(raw, "__fspath__") and not (isinstance(raw, str) and raw.strip()):
        raise ValueError("must be a manifest, a table, 'ledger' or 'trivial'.")
    return info.context["folder"] / raw if info.context else raw


ClassScores = Annotated[
    str | dict[str, str],
    PlainValidator(_class_scores),
    WithJsonSchema({"type": ["string", "object", "array"]}),
]
Baseline = Annotated[Any, PlainValidator(_baseline), WithJsonSchema(SOURCE_SCHEMA)]


class OutputColumns(Section):
    """The columns that hold a model's outputs."""

    prediction: Name | None = None
    score: Name | None = None
    class_scores: ClassScores | None = None
    lower: Name | None = Field(None, description="The column of a forecast interval's lower end.")
    upper: Name | None = Field(None, description="The column of a forecast interval's upper end.")


class Columns(OutputColumns):
    id: Names | None = None
    label: Name | None = None
    weight: Name | None = None
    group: Name | None = None
    item: Name | None = Field(None, description="For retrieval, the column of the document.")
    time: Name | None = None
    features: Names | None = None
    arm: Name | None = Field(None, description="For a canary, the column of each row's model.")

    @property
    def id_names(self) -> tuple[str, ...]:
        return self.id or ("id",)

    @property
    def label_name(self) -> str:
        return self.label or "label"


def _positive(unit: str, example: str) -> BeforeValidator:
    def parsed(raw: object) -> float:
        amount = quantity(raw)
        if amount.unit not in (None, unit) or amount.value <= 0:
            raise ValueError(f"must be {unit} above 0, such as {example}, not {quote(raw)}.")
        return amount.value

    return BeforeValidator(parsed, json_schema_input_type=float | str)


def _not_the_gates(names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        if name.upper().startswith("GATEKEEPER_"):
            raise ValueError(
                f"names {name}, but variables that start with GATEKEEPER_ may hold secrets, and "
                "are never passed to a model. Remove it."
            )
    return names


def _stage(name: str) -> str:
    """Return a stage's name in lower case, so that Staging and staging are one stage."""
    if not re.fullmatch(r"\w[\w.-]{0,39}", name := name.strip().lower(), re.ASCII):
        raise ValueError("must be one word of up to 40 letters, digits, '_', '.' and '-'.")
    return name


def _manifest_keys(names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        if name not in ABOUT and not re.fullmatch(r"tags\..+", name):
            raise ValueError(f"can list {', '.join(ABOUT)} and tags.NAME, but not {quote(name)}.")
    return names


ABOUT = ("owner", "description", "intended_use", "tags")
"""The keys in which a manifest describes its model, and which a policy can require."""
Stage = Annotated[Name, AfterValidator(_stage)]
Seconds = Annotated[float, _positive("seconds", "30s")]
Bytes = Annotated[float, _positive("bytes", "4GiB")]
Count = Annotated[Whole, Field(ge=1)]
_DEFAULT_BUDGET = 30.0


class Probes(Section):
    """How a model is run."""

    batch_size: Count = 1
    warmup: Annotated[Whole, Field(ge=0)] | None = None
    runs: Count | None = None
    threads: Count | None = None
    split: Name = "test"
    timeout: Seconds = 60.0
    budget: Seconds | None = None
    memory: Bytes | None = None
    env: Annotated[Names, AfterValidator(_not_the_gates)] = ()
    rate: Annotated[Number, Field(ge=0.01)] | None = Field(
        None, description="Requests a second, sent whether or not earlier ones are back."
    )
    concurrency: Annotated[Whole, Field(ge=1, le=256)] | None = Field(
        None, description="How many batches a served model is sent at once when predicting."
    )

    @property
    def seconds(self) -> float:
        """How long one model may be timed for."""
        return self.budget or min(_DEFAULT_BUDGET, self.timeout)


def _share(raw: object) -> float:
    amount = quantity(raw)
    if amount.unit not in (None, "percent") or not 0 < amount.value < 1:
        raise ValueError(f"must be above 0 and below 1, such as 0.1 or 10%, not {quote(raw)}.")
    return amount.value


class Arms(Section):
    """How a canary's traffic is split."""

    candidate: Name = Field(description="The value of columns.arm in the candidate's rows.")
    baseline: Name = Field(description="The value of columns.arm in the baseline's rows.")
    share: Annotated[float, BeforeValidator(_share, json_schema_input_type=float | str)] | None = (
        Field(None, description="The candidate's share of the traffic. The default is half.")
    )

    @field_validator("baseline")
    @classmethod
    def _names_another_arm(cls, baseline: str, info: ValidationInfo) -> str:
        if baseline == info.data.get("candidate"):
            raise ValueError("is the same as the candidate's value. Give each arm its own value.")
        return baseline

    @property
    def candidate_share(self) -> float:
        return self.share or 0.5


_NO_TASK = Task("none", lambda table: table.numbers("label"))


class Settings(Section):
    """The keys of a policy that are not rules."""

    task: Name | None = None
    positive: Name | None = None
    classes: Names | None = None
    threshold: Number | None = None
    columns: Columns = Field(default_factory=Columns)
    datasets: dict[Name, TableKey] = Field(default_factory=dict)
    connections: Names | None = Field(
        None, description="The only environment variables that a manifest's queries may connect by."
    )
    baseline: Baseline = None
    confidence: Annotated[Number, Field(ge=0.5, lt=1)] = 0.95
    seed: Annotated[Whole, Field(ge=0)] = 0
    probes: Probes = Field(default_factory=Probes)
    endpoints: Endpoints | None = Field(
        None, description="The only addresses at which a served model may be called."
    )
    extends: File | None = None
    plugins: Files = ()
    waivers: tuple[WaiverKeys, ...] = ()
    max_test_uses: Count | None = None
    retries: Literal["corrected", "uncorrected"] | None = None
    disclosure: Literal["verdict", "figures"] | None = None
    open: Names | None = None
    allow: Names | None = None
    missing: Literal["error", "worst"] | None = Field(
        None, description="With worst, an errored or absent mark is the worst on its scale."
    )
    derive: Derivations | None = Field(
        None, description="New columns for per, where and weight: SQL expressions, or bands."
    )
    stage: Stage | None = Field(None, description="The stage that a promotion fills.")
    after: Stage | None = Field(None, description="A stage that the same files must reach first.")
    after_canary: bool | None = Field(
        None, description="Whether a canary must have passed the same files in the stage `after`."
    )
    arms: Arms | None = Field(None, description="For a canary, the two values of columns.arm.")
    approvers: Count | None = Field(None, description="How many people must approve a promotion.")
    require: Annotated[Names, AfterValidator(_manifest_keys)] | None = Field(
        None, description="What a manifest must state: owner, description, intended_use or tags."
    )
    _task: Task = PrivateAttr(_NO_TASK)

    @field_validator("after")
    @classmethod
    def _names_another_stage(cls, after: str | None, info: ValidationInfo) -> str | None:
        if after is not None and after == info.data.get("stage"):
            raise ValueError(
                "names the policy's own stage, so nothing could be promoted. Name the stage that "
                "comes before this one."
            )
        return after

    @property
    def traits(self) -> Task:
        """The task that `task` names. Without one, it has none of the traits of any task."""
        return self._task

    def with_task(self, task: Task) -> "Settings":
        """Return these settings with `task` as their task."""
        settings = self.model_copy(update={"task": task.name})
        if task.has_items:  # once the tables are collected, a row is a query
            group, item = self.columns.group or "query", self.columns.item or "doc"
            roles = {"group": group, "item": item, "id": (group,)}
            settings = settings.model_copy(
                update={"columns": self.columns.model_copy(update=roles)}
            )
        settings._task = task
        return settings
