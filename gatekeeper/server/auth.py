"""Dependencies that admit a request by its bearer token. Pages may find the token elsewhere."""

from collections.abc import Callable
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from gatekeeper.governance.workflow import TRANSITIONS, Action
from gatekeeper.ledger.roles import Role
from gatekeeper.ledger.tokens import PREFIX, Holder
from gatekeeper.server.answers import permit
from gatekeeper.server.refusals import Refusal
from gatekeeper.server.service import get_service

_bearer = HTTPBearer(
    auto_error=False, description="From `gatekeeper token create`, or an OpenID provider."
)
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


def find_token(request: Request) -> str | None:
    """Return the request's bearer token, or else the one that a sign-in proxy added."""
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    own = bearer.strip() if scheme.lower() == "bearer" else ""
    if own.startswith(PREFIX):
        return own
    # A proxy with a header of its own may leave a token that was meant for itself.
    added = (request.headers.get(name) for name in get_service(request).sign_on.headers)
    return next(filter(None, added), own) or None


def admit(request: Request, token: str | None, role: Role) -> Holder:
    """Return the token's holder, who is also named in the request's log line. Raises `Refusal`."""
    holder = get_service(request).holder_of(token)
    request.state.actor = holder.name
    return permit(holder, role)


def _needing(role: Role) -> Callable[..., Holder]:
    def holder(request: Request, _described: _Bearer) -> Holder:
        # A sign-in proxy adds the token to whatever a browser sends, even for another site.
        if request.method == "POST" and is_from_another_site(request):
            raise Refusal(
                403,
                "This request came from a web page on another site, which the API does not accept.",
            )
        return admit(request, find_token(request), role)

    return holder


Reader = Annotated[Holder, Depends(_needing("reader"))]


def require_action(action: Action) -> Any:
    """Return a route's dependency that admits only a token whose role may take `action`."""
    return Depends(_needing(TRANSITIONS[action].role))


def is_from_another_site(request: Request) -> bool:
    """Say whether a request came from another site, by headers that only a browser can set."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    if (origin := headers.get("origin")) is None:
        return False
    try:
        return urlsplit(origin).netloc not in (headers.get("host"), headers.get("x-forwarded-host"))
    except ValueError:
        return True
