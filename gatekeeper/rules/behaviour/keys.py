"""The keys of a behaviour rule."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from gatekeeper.api.rules import CheckKeys, Draft, Rule
from gatekeeper.common.errors import quote
from gatekeeper.documents.fields import Name, Names, Number, Whole
from gatekeeper.policy.derive import Sql, list_stored_columns
from gatekeeper.policy.schema import Settings
from gatekeeper.registry import Registry

MOST_VALUES = 1000


class BehaviourKeys(CheckKeys):
    column: Name = Field(description="The input that is changed.")
    max: Annotated[Number, Field(ge=0, lt=1)] = Field(
        0, description="The share of the rows that may break the rule."
    )
    split: Name = "test"
    where: Sql | None = Field(None, description="A SQL condition that chooses the rows.")
    values: Names | None = Field(
        None, max_length=MOST_VALUES, description="The values to try. By default, the column's own."
    )
    output: Literal["score", "prediction"] | None = Field(
        None, description="What to watch. By default the score, where the model gives one."
    )
    tolerance: Annotated[Number, Field(ge=0)] | None = Field(
        None, description="How far the output may move. By default, only by rounding."
    )
    sample: Annotated[Whole, Field(ge=1)] | None = Field(
        None, description="How many rows to try, chosen at random. By default, all."
    )


class InvariantKeys(BehaviourKeys):
    pass


class MonotonicKeys(BehaviourKeys):
    direction: Literal["increasing", "decreasing"] = Field(
        description="Which way the output may move as the column rises."
    )
    of_class: Name | None = Field(None, description="In a multiclass task, whose score to watch.")


@dataclass(frozen=True)
class BehaviourRule(Rule[BehaviourKeys]):
    chosen_by: tuple[str, ...]
    """The table's own columns behind `where`."""
    side: int
    """1 if the output may only rise, -1 if it may only fall, and 0 if it must stay."""
    of_class: str | None


def bind_behaviour(
    draft: Draft[BehaviourKeys], settings: Settings, registry: Registry
) -> BehaviourRule:
    keys, task = draft.keys, settings.traits
    side, of_class = 0, None
    if isinstance(keys, MonotonicKeys):
        side, of_class = 1 if keys.direction == "increasing" else -1, keys.of_class
    if settings.task is None:
        draft.fault("'task' is needed to read the model's output. Add it to the policy.", "check")
    elif of_class is not None and not task.has_classes:
        draft.fault(f"'of_class' does not apply to {settings.task}. Remove it.", "of_class")
    elif side and task.has_categories and not task.binary and of_class is None and draft.whole:
        fix = "Add `of_class: NAME`." if task.has_classes else "Use `check: invariant`."
        draft.fault(
            f"the outputs of a {settings.task} model are categories, which cannot be said to rise "
            f"or fall. {fix}",
            "check",
        )
    if keys.column in (settings.derive or ()):
        cause = f"{quote(keys.column)} is derived, so no model takes it. Name one of its inputs."
        draft.fault(cause, "column")
    chosen_by = list_stored_columns(settings.derive, (), keys.where)
    return BehaviourRule(draft.id, keys.severity, keys, chosen_by, side, of_class, kind=draft.kind)
