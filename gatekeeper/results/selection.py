"""The result of `select`: the leader's verdict, and how every candidate stood."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field

from gatekeeper.results.verdict import Identity, Interval, ResultModel, Verdict


class Criterion(ResultModel):
    """A rule by which every candidate was measured."""

    id: str
    metric: str
    split: str | None = None
    unit: str | None = None
    better: Literal["higher", "lower"] | None = None


class Miss(ResultModel):
    rule: str
    message: str


class Lead(ResultModel):
    """The leader's value minus this candidate's, tested against zero."""

    difference: float | None = None
    difference_interval: Interval | None = None
    test: str | None = None
    statistic: float | None = None
    p_value: float | None = None
    holm_p_value: float | None = None


class Standing(Identity):
    eligible: bool
    value: float | None = Field(None, description="The optimizing metric, where it was ranked.")
    rank: int | None = Field(None, description="Among the eligible.")
    standard_deviation: float | None = Field(None, description="Of the fold scores.")
    metrics: dict[str, float | None] = Field({}, description="By the id of the criterion.")
    missed: list[Miss] = Field([], description="Why it is not eligible.")
    tied_with_leader: bool | None = Field(None, description="Null where no test applies.")
    pareto: bool | None = Field(None, description="Null with fewer than two metrics to trade.")
    lead: Lead | None = None


class Omnibus(ResultModel):
    """Whether any of the candidates differ. It informs, and decides nothing."""

    test: str
    metric: str
    statistic: float | None = None
    p_value: float | None = None
    figures: dict[str, float | None] = Field({}, description="Further figures, by name.")
    candidates: dict[str, dict[str, float | None]] = Field({}, description="By figure, then name.")
    message: str = ""


class Ranking(ResultModel):
    """The candidates side by side, before any is judged."""

    criteria: list[Criterion] = Field([], description="The first one ranks.")
    candidates: list[Standing] = Field([], description="Best first, with the ineligible last.")
    omnibus: list[Omnibus] = Field([], description="Each test that fits the evidence.")


class _Winner(Verdict):
    winner: str | None = None


class Selection(Ranking, _Winner):
    """`candidate` is the leader, and `rules` are those of its confirmation."""

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        # A script may read only `winner`, so a verdict that stops being a pass takes it along.
        if update and update.get("verdict", "pass") != "pass":
            update = {**update, "winner": None}
        return super().model_copy(update=update, deep=deep)
