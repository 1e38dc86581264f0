"""The keys of an `optimize` or `satisfice` rule, as they are written."""

from typing import Annotated, Any

from pydantic import Field

from gatekeeper.api.rules import RuleKeys
from gatekeeper.common import limits
from gatekeeper.documents.fields import Amount, Name, Names, Number, Whole
from gatekeeper.policy.derive import Sql
from gatekeeper.policy.schema import Evidence

ROW_KEYS = {"per", "where", "weight", "resamples"}
"""The keys that apply only to a metric that is computed from rows."""


class MetricRuleKeys(RuleKeys):
    metric: Name
    options: dict[str, Any] = Field(default_factory=dict)
    min: Amount | None = None
    max: Amount | None = None
    min_improvement: Amount | None = None
    max_regression: Amount | None = None
    where: Sql | None = Field(None, description="A SQL condition that chooses the rows.")
    weight: Sql | None = Field(
        None, description="A column or SQL expression, in place of the policy's columns.weight."
    )
    per: Names = ()
    max_gap: Amount | None = None
    min_ratio: Amount | None = Field(
        None, description="The least that the lowest slice may be, as a share of the highest."
    )
    reference: Names | None = None
    min_rows: Annotated[Whole, Field(ge=0)] | None = None
    min_share: Annotated[Number, Field(gt=0, le=1)] | None = None
    split: Names | None = None
    average_over: Names | None = None
    evidence: Evidence | None = None
    test: Name = "auto"
    resamples: Annotated[Whole, Field(ge=19, le=limits.RESAMPLES)] | None = None
