"""The result of judging live rows."""

from typing import Literal, Self

from pydantic import Field

from gatekeeper.results.verdict import ResultModel, Verdict


class ArmCount(ResultModel):
    """How many rows one model has, and how many of them still lack an outcome."""

    rows: int
    pending: int


class Canary(Verdict):
    """A verdict on live rows. While it waits, `verdict` is "fail", since nothing may go ahead."""

    decision: Literal["pass", "fail", "wait"] | None = Field(None, description="Null on an error.")
    pending: int = Field(0, description="The rows whose outcome has not arrived.")
    arms: dict[str, ArmCount] = Field({}, description="Those of `candidate` and `baseline`.")

    @property
    def word(self) -> str:
        return self.decision or self.verdict

    def as_error(self) -> Self:
        return super().as_error().model_copy(update={"decision": None})
