"""Routes about a champion: its files, its audit file, and judging it again."""

import base64
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request
from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from gatekeeper.governance.disclosure import disclose_files, disclose_record
from gatekeeper.governance.dossier import gather_dossier
from gatekeeper.ledger import blobs
from gatekeeper.ledger.tickets import Ticket
from gatekeeper.ledger.tokens import Holder
from gatekeeper.results.verdict import Verdict
from gatekeeper.server.auth import Reader, require_action
from gatekeeper.server.jobs import Job
from gatekeeper.server.refusals import Refusal
from gatekeeper.server.routes import Document, Key, describe_body, read_body, refusals
from gatekeeper.server.service import Served, refused_as

router = APIRouter(prefix="/v1", tags=["champions"])


class Recheck(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(description="The model's name.")
    policy: str = Field(description="The name of one of the server's policies.")
    stage: str | None = Field(None, description="By default the policy's, or else the only one.")


@router.get("/champion", responses=refusals(403, 404, 422))
def champion(holder: Reader, service: Served, name: str, stage: str | None = None) -> Document:
    """The champion's promotion `id`, its `manifest`, and the SHA-256 of each of its `files`."""
    with service.ledger.reading() as reader:
        with refused_as(404):
            promotion = reader.require_champion(name, stage).promotion
        with refused_as(403):
            return Document(disclose_files(holder, reader, promotion))


@router.get("/records/{id}/files/{sha256}", responses=refusals(403, 404, 422))
def stored_file(
    holder: Reader,
    service: Served,
    number: Annotated[int, Path(alias="id")],
    sha256: str,
    part: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> Document:
    """One part of a promotion's file, as base64 in `data`. Past the last part, that is empty."""
    with service.ledger.reading() as reader:
        record = reader.get(number)
        if record is None or record["kind"] != "promotion":
            raise Refusal(404, f"Record {number} is not a promotion.")
        with refused_as(403):
            files = disclose_files(holder, reader, record)["files"]
        if sha256 not in files.values():
            raise Refusal(404, f"Promotion {number} has no such file.")
        data = blobs.read_part(reader.connection, sha256, part) or b""
    return Document({"data": base64.b64encode(data).decode()})


@router.get("/audit", responses=refusals(404, 422, 429))
def audit(holder: Reader, service: Served, name: str) -> Document:
    """One model's audit file: its `champions` and `records`, and the chain's `head`."""
    show, verifies = partial(disclose_record, holder), holder.role != "submitter"
    with service.slot(holder.id), refused_as(404):
        return Document(gather_dossier(service.ledger, name, show, verifies=verifies))


@router.post(
    "/rechecks", responses=refusals(403, 404, 409, 422, 429), openapi_extra=describe_body(Recheck)
)
async def recheck(
    request: Request,
    holder: Annotated[Holder, require_action("recheck")],
    service: Served,
    key: Key = None,
) -> Verdict:
    """Judge the champion again on the policy's present rows, and record the verdict."""
    asked = await read_body(request, Recheck)
    ticket = Ticket.of(holder.name, key, ["recheck", asked.model_dump()])
    with service.slot() as folder:
        job = Job(
            promote=False,
            folder=folder,
            policy=asked.policy,
            source=asked.name,
            stage=asked.stage,
            who=holder.describe(),
            ticket=ticket,
        )
        return await run_in_threadpool(service.judge, holder, job)
