"""Routes that read the ledger, and the decisions that need no judging.

They answer as `--format json` does.
"""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request
from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from gatekeeper.governance.workflow import REASON_CHARACTERS, Decision
from gatekeeper.ledger.tokens import Holder
from gatekeeper.server.auth import Reader, require_action
from gatekeeper.server.routes import Document, Key, describe_body, read_body, refusals
from gatekeeper.server.service import Served
from gatekeeper.server.uploads import EXPECTS

router = APIRouter(prefix="/v1", tags=["ledger"])

MOST_RECORDS = 10_000
_Limit = Annotated[int, Query(ge=1, description=f"Past {MOST_RECORDS:,}, it means that many.")]


class Rejection(BaseModel):
    model_config = ConfigDict(extra="forbid")

    reason: str = Field(min_length=1, max_length=REASON_CHARACTERS)
    expects: int | None = Field(None, ge=0, description=EXPECTS)


class Rollback(Rejection):
    name: str = Field(description="The model's name.")
    to: int | None = Field(None, description="A promotion. By default, the last one replaced.")
    stage: str | None = Field(None, description="Needed if the model has several champions.")


@router.get("/models", responses=refusals())
def models(holder: Reader, service: Served) -> Document:
    """`models`: each `name`, with its `champions` and its `latest` record."""
    return Document({"models": service.models(holder)})


@router.get("/history", responses=refusals(404, 422))
def history(holder: Reader, service: Served, name: str, limit: _Limit = 100) -> Document:
    """One model's `champion` and `records`, newest first, and whether there are `more`."""
    return Document(service.history(holder, name, min(limit, MOST_RECORDS)))


@router.get("/waiting", responses=refusals(422))
def waiting(
    holder: Reader, service: Served, name: str | None = None, limit: _Limit = 100
) -> Document:
    """The `records` of the submissions that await approval, and whether there are `more`."""
    return Document(service.waiting(holder, min(limit, MOST_RECORDS), name))


@router.get("/records", responses=refusals(422))
def trail(
    holder: Reader, service: Served, before: int | None = None, limit: _Limit = 100
) -> Document:
    """The audit trail: all `records`, newest first. For `more`, pass the last id as `before`."""
    return Document(service.trail(holder, min(limit, MOST_RECORDS), before))


@router.get("/records/{id}", responses=refusals(404, 422))
def record(holder: Reader, service: Served, number: Annotated[int, Path(alias="id")]) -> Document:
    """One record, with its `verdict`."""
    return Document(service.record(holder, number))


@router.post(
    "/rollbacks", responses=refusals(403, 408, 409, 413, 422), openapi_extra=describe_body(Rollback)
)
async def roll_back(
    request: Request,
    holder: Annotated[Holder, require_action("roll_back")],
    service: Served,
    key: Key = None,
) -> Document:
    """Make an earlier champion the champion again. Gives the new record."""
    asked = await read_body(request, Rollback)
    decision = Decision(asked.expects, asked.reason)
    arguments = (holder, asked.name, decision, asked.to, asked.stage, key)
    return Document(await run_in_threadpool(lambda: service.roll_back(*arguments)))


@router.post(
    "/submissions/{id}/rejection",
    responses=refusals(403, 408, 409, 413, 422),
    openapi_extra=describe_body(Rejection),
)
async def reject(
    request: Request,
    holder: Annotated[Holder, require_action("reject")],
    service: Served,
    number: Annotated[int, Path(alias="id")],
    key: Key = None,
) -> Document:
    """Take a submission out of the queue, with a reason. Gives the new record."""
    decision = Decision(**dict(await read_body(request, Rejection)))
    return Document(await run_in_threadpool(service.reject, holder, number, decision, key))
