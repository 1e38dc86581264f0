"""The application: its routes, and how each kind of trouble is answered."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from importlib import metadata

from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.results.verdict import describe_errors
from gatekeeper.server import pages
from gatekeeper.server.exceptions import make_refusal
from gatekeeper.server.middleware import Watched
from gatekeeper.server.pages.errors import refusal_page
from gatekeeper.server.routes import champions, judging, operations, records
from gatekeeper.server.service import Service

_DESCRIPTION = (
    "Judges predictions against sealed test sets, and keeps the ledger. A verdict comes with "
    "status 200 whether it is `pass`, `fail` or `error`, and only once it is recorded."
)


def create_app(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # Each submission in flight holds a thread, and other requests must still find one.
        current_default_thread_limiter().total_tokens += service.limits.in_flight
        yield

    app = FastAPI(
        title="Gatekeeper",
        version=metadata.version("model-gatekeeper"),
        description=_DESCRIPTION,
        openapi_url=None,  # served behind a token, and with no viewer, which would need a CDN
        redirect_slashes=False,
        lifespan=lifespan,
        root_path=service.prefix,  # a proxy may strip the prefix or pass it on
        servers=[{"url": service.prefix}] if service.prefix else None,
    )
    app.state.service = service
    for router in (
        operations.router,
        champions.router,
        judging.router,
        records.router,
        pages.router,
    ):
        app.include_router(router)
    app.add_middleware(Watched, service=service)
    for kind in (GatekeeperError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _refused)
    return app


async def _refused(request: Request, error: Exception) -> Response:
    """Answer an error with a page if a browser asked, and otherwise with JSON."""
    if "text/html" in request.headers.get("accept", ""):
        return refusal_page(request, error)
    refusal = make_refusal(error)
    headers: Mapping[str, str] = getattr(error, "headers", None) or refusal.headers
    errors = [dict(each) for each in describe_errors(refusal)]
    return Response(json.dumps({"errors": errors}), refusal.status, headers, "application/json")
