"""Routes that read the ledger, and the rollback. They answer as `--format json` does."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.concurrency import run_in_threadpool

from gatekeeper.ledger.tokens import Holder
from gatekeeper.server.auth import Reader, require_action
from gatekeeper.server.limits import REASON_CHARACTERS
from gatekeeper.server.routes import Document, Key, refusals
from gatekeeper.server.service import Served

router = APIRouter(prefix="/v1", tags=["ledger"])

MOST_RECORDS = 10_000
_Limit = Annotated[int, Query(ge=1, description=f"Past {MOST_RECORDS:,}, it means that many.")]


class Rollback(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(description="The model's name.")
    reason: str = Field(min_length=1, max_length=REASON_CHARACTERS)
    to: int | None = Field(None, description="A promotion. By default, the last one replaced.")


_ROLLBACK = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": Rollback.model_json_schema()}},
    }
}


@router.get("/models", responses=refusals())
def models(holder: Reader, service: Served) -> Document:
    """`models`: each `name`, with its `champion` and its `latest` record."""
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


@router.post("/rollbacks", responses=refusals(403, 408, 409, 413, 422), openapi_extra=_ROLLBACK)
async def roll_back(
    request: Request,
    holder: Annotated[Holder, require_action("roll_back")],
    service: Served,
    key: Key = None,
) -> Document:
    """Make an earlier champion the champion again. Gives the new record."""
    try:
        asked = Rollback.model_validate_json(await request.body())
    except ValidationError as error:
        faults = [each | {"loc": ("body", *each["loc"])} for each in error.errors()]
        raise RequestValidationError(faults) from error
    arguments = (holder, asked.name, asked.reason, asked.to, key)
    return Document(await run_in_threadpool(lambda: service.roll_back(*arguments)))
