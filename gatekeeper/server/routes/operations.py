"""Routes about the server itself. Only health and readiness need no token."""

from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from gatekeeper.governance.disclosure import SUBMITTER_METRICS
from gatekeeper.ledger.roles import Role
from gatekeeper.ledger.tokens import Holder
from gatekeeper.server.auth import Reader, require_action
from gatekeeper.server.limits import Limits
from gatekeeper.server.refusals import Refusal
from gatekeeper.server.routes import Document, Key, refusals
from gatekeeper.server.service import Served

router = APIRouter(tags=["server"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Welcome(BaseModel):
    name: str
    role: Role
    policies: list[str]
    limits: Limits


@router.get("/healthz")
async def health() -> Health:
    """The process is up."""
    return Health()


@router.get("/readyz", responses={503: refusals()[503]})
def readiness(service: Served) -> Health:
    """The ledger can be read, and a worker is up."""
    with service.ledger.reading() as reader:
        reader.end()
    if not service.pool.up:
        raise Refusal(503, "No worker is up yet.")
    return Health()


@router.get("/v1/me", responses=refusals())
def me(holder: Reader, service: Served) -> Welcome:
    """Whose the token is, and this server's policies and limits."""
    service.reloader.follow()
    policies = sorted(service.pool.policies)
    return Welcome(name=holder.name, role=holder.role, policies=policies, limits=service.limits)


@router.post("/v1/reloads", responses=refusals(403, 409, 422))
def reload(
    holder: Annotated[Holder, require_action("reload")], service: Served, key: Key = None
) -> Document:
    """Read the policies again and put them in force. Gives the record. A fault changes nothing."""
    return Document(service.reload(holder, key))


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}, **refusals()},
)
def metrics(holder: Reader, service: Served) -> Response:
    """This process's metrics, for Prometheus. A token that can submit gets only the verdicts."""
    registry = service.metrics.registry
    shown = registry.restricted_registry(SUBMITTER_METRICS) if holder.may("submitter") else registry
    return Response(generate_latest(shown), media_type=CONTENT_TYPE_LATEST)


@router.get("/openapi.json", responses=refusals())
def openapi(_: Reader, request: Request) -> Document:
    """This document."""
    return Document(request.app.openapi())
