"""Routes that give a verdict."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import APIRouter, Path, Request
from starlette.concurrency import run_in_threadpool

from gatekeeper.governance.workflow import Decision
from gatekeeper.ledger.tokens import Holder
from gatekeeper.results.verdict import Verdict
from gatekeeper.server.auth import require_action
from gatekeeper.server.jobs import Job
from gatekeeper.server.limits import FILES
from gatekeeper.server.refusals import Refusal
from gatekeeper.server.routes import Document, Key, describe_body, read_body, refusals
from gatekeeper.server.service import Served, Service, get_service
from gatekeeper.server.uploads import Approval, Submission, make_job

T = TypeVar("T")
router = APIRouter(prefix="/v1", tags=["judging"])

# Described here and read by hand, since FastAPI reads a declared body before it checks the token.
_FORM = {
    "requestBody": {
        "required": True,
        "content": {"multipart/form-data": {"schema": Submission.model_json_schema()}},
    }
}
_REFUSALS = refusals(400, 403, 404, 408, 409, 413, 422, 429)


@router.post("/submissions", responses=_REFUSALS, openapi_extra=_FORM)
async def submit(
    request: Request, holder: Annotated[Holder, require_action("submit")], key: Key = None
) -> Verdict:
    """Judge a candidate and record the verdict. One that passes is kept, and awaits approval."""
    return await _run_upload(request, holder, key, Service.judge, promote=False)


@router.post("/promotions", responses=_REFUSALS, openapi_extra=_FORM)
async def promote(
    request: Request, holder: Annotated[Holder, require_action("promote")], key: Key = None
) -> Verdict:
    """Judge a candidate that someone else has submitted, and on a pass make it the champion."""
    return await _run_upload(request, holder, key, Service.judge, promote=True)


@router.post(
    "/submissions/{id}/approval",
    responses=refusals(403, 404, 409, 413, 422, 429),
    openapi_extra=describe_body(Approval),
)
async def approve(
    request: Request,
    holder: Annotated[Holder, require_action("promote")],
    service: Served,
    number: Annotated[int, Path(alias="id")],
    key: Key = None,
) -> Verdict:
    """Judge a kept submission again, against the present champion, and on a pass promote it."""
    decision = Decision(**dict(await read_body(request, Approval)))
    return await run_in_threadpool(service.approve, holder, number, key, decision)


@router.post("/rescores", responses=_REFUSALS, openapi_extra=_FORM)
async def rescore(
    request: Request, holder: Annotated[Holder, require_action("rescore")], key: Key = None
) -> Document:
    """Record the champion's predictions for the policy's present rows. Gives the new record."""
    return Document(
        await _run_upload(request, holder, key, Service.rescore, promote=False, rescore=True)
    )


async def _run_upload(
    request: Request,
    holder: Holder,
    key: str | None,
    act: Callable[[Service, Holder, Job], T],
    **kind: bool,
) -> T:
    service = get_service(request)
    request.state.body_limit = service.limits.upload_bytes
    with service.slot(holder.id) as folder:
        if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            await anext(request.stream())  # an upload that is too large is told that first
            raise Refusal(400, "Send the submission as multipart/form-data.")
        try:
            async with request.form(max_files=FILES + 1, max_fields=FILES) as form:
                with service.slots.taking(None):
                    return await run_in_threadpool(
                        lambda: act(service, holder, make_job(form, folder, holder, key, **kind))
                    )
        except UnicodeError as error:
            raise Refusal(400, "The form's text cannot be decoded. Send it as UTF-8.") from error
