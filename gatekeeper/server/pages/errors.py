"""Turns errors into pages, and a missing sign-in into the form."""

from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.server.exceptions import make_refusal
from gatekeeper.server.pages.drawing import UNDONE, our_page, page
from gatekeeper.server.pages.visitors import Fields, read_fields, remember
from gatekeeper.server.refusals import Refusal
from gatekeeper.server.service import get_service

_OF_THE_ROUTER = {
    404: "There is no page at this address.",
    405: "This address is for a form or a program, and cannot be opened as a page.",
}


class PageRoute(APIRoute):
    """A route whose errors are pages, whoever asks."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        answer = super().get_route_handler()

        async def or_explain(request: Request) -> Response:
            try:
                response = await answer(request)
            except (GatekeeperError, HTTPException, RequestValidationError) as error:
                if isinstance(error, Refusal) and error.status == 401:
                    response = await _ask_to_sign_in(request, str(error))
                else:
                    response = refusal_page(request, error)
            if key := getattr(request.state, "new_cookie", None):
                remember(request, response, key)
            return response

        return or_explain


def refusal_page(request: Request, error: Exception) -> Response:
    """Return the page that explains an error, with the status and headers of its JSON."""
    refusal = make_refusal(error)
    if isinstance(error, HTTPException) and error.status_code in _OF_THE_ROUTER:
        refusal = Refusal(error.status_code, _OF_THE_ROUTER[error.status_code])
    elif isinstance(error, RequestValidationError):
        parts = ", ".join(dict.fromkeys(f"'{each['loc'][-1]}'" for each in error.errors()))
        refusal = Refusal(422, f"This address has a missing or invalid {parts}. Check the link.")
    response = page(request, "refused.html", refusal.status, refusal=refusal)
    response.headers.update(getattr(error, "headers", None) or refusal.headers)
    return response


def sign_in_page(request: Request, then: str, cause: str = "", reason: str = "") -> Response:
    """Return the form, which leads to `then`. `reason` was typed into a form that did nothing."""
    response = page(request, "sign_in.html", 401, then=our_page(then), cause=cause, reason=reason)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


async def _ask_to_sign_in(request: Request, cause: str) -> Response:
    """Return the form that leads back to the page asked for, or to the page of a form.

    A form is not sent again for its user, since they must see how things stand by then.
    """
    path, prefix = request.scope["path"], get_service(request).prefix
    path = path.removeprefix(prefix) if path.startswith(f"{prefix}/") else path
    subject, _, action = path.rpartition("/")
    if request.method != "POST" or action not in UNDONE:
        query = request.scope["query_string"].decode("latin-1")
        return sign_in_page(request, path + f"?{query}" * bool(query), cause)
    form: Fields = {}
    with suppress(Refusal, HTTPException, ClientDisconnect):
        form = await read_fields(request)
    champion = form.get("expects", "")
    back = f"{subject}?" if subject else f"/model?record={champion}&" if champion else "/?"
    cause = f"{UNDONE[action]}, because your sign-in had ended. Sign in, and then try again."
    return sign_in_page(request, f"{back}undone={action}", cause, form.get("reason", ""))
