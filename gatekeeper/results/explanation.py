"""What `explain` gives."""

from typing import Any, Literal

import polars as pl
from pydantic import ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from gatekeeper.results.verdict import Identity, Measure, Receipt, ResultModel, Segment


class Explanation(ResultModel):
    """Where a candidate is worse than its baseline or, with no baseline, where it is worst."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    schema_version: Literal[1] = Field(1, alias="schema")
    candidate: Identity
    baseline: Identity | None
    split: str
    total_rows: int
    metric: str
    value: float | None
    baseline_value: float | None
    by: Measure | None = Field(description="What makes one row worse than another.")
    regressed: int | None = Field(description="Rows that got worse. Null with no baseline.")
    improved: int | None
    rows: list[dict[str, Any]] = Field(description="The worst rows, each with its `id`.")
    segments: list[Segment] = Field(description="The worst first.")
    columns: list[str] = Field(description="The columns that were searched.")
    notes: list[str]
    ledger: Receipt | None = None
    table: SkipJsonSchema[pl.DataFrame | None] = Field(None, exclude=True, repr=False)
    """Every row that changed, the worst first. This is what `--out` writes."""
