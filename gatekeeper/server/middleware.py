"""Around every request: a bound on its body, a log line and metrics."""

import asyncio
import time

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gatekeeper.common.formatting import figure
from gatekeeper.server.limits import FORM_BYTES, STALL_SECONDS
from gatekeeper.server.logs import log
from gatekeeper.server.service import Service

_METHODS = ("GET", "HEAD", "POST")
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Watched:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 500
        state = scope.setdefault("state", {})
        if scope["path"] == self._service.prefix:  # the public address, as people type it
            scope["path"] += "/"

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            await self._app(scope, _bounded(scope, receive, self._service.limits.seconds), sending)
        finally:
            # The route and not the path, which is a client's text and might hold a token.
            route = getattr(scope.get("route"), "path", "unknown")
            method = scope["method"] if scope["method"] in _METHODS else "other"
            seconds, metrics = time.perf_counter() - start, self._service.metrics
            metrics.requests.labels(method, route, status).inc()
            metrics.seconds.labels(route).observe(seconds)
            actor, seconds = state.get("actor"), round(seconds, 4)
            log("request", method=method, route=route, status=status, actor=actor, seconds=seconds)


def _bounded(scope: Scope, receive: Receive, seconds: float) -> Receive:
    """Limit the size of a request's body, and the time that it may take.

    Acts only once a route reads the body, so a route may first check the token.

    A route that takes uploads sets `request.state.body_limit`.
    """
    declared = Headers(scope=scope).get("content-length", "")
    deadline, read, whole = time.monotonic() + seconds, 0, False

    def expect_within(size: int) -> None:
        if size > (most := scope["state"].get("body_limit", FORM_BYTES)):
            cause = f"The upload is larger than the server's limit of {figure(most, 'bytes')}."
            raise HTTPException(413, f"{cause} Send fewer columns, or compress the tables.")

    async def receiving() -> Message:
        nonlocal read, whole
        if whole:
            return await receive()
        expect_within(int(declared) if declared.isdecimal() else 0)
        try:
            async with asyncio.timeout(min(STALL_SECONDS, deadline - time.monotonic())):
                message = await receive()
        except TimeoutError:
            cause = "The upload stalled or took too long. Try again."
            raise HTTPException(408, cause, {"Connection": "close"}) from None
        read, whole = read + len(message.get("body", b"")), not message.get("more_body")
        expect_within(read)
        return message

    return receiving
