"""Dependencies that admit a request by its bearer token. Pages may find the token elsewhere."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from gatekeeper.governance.workflow import TRANSITIONS, Action
from gatekeeper.ledger.roles import Role
from gatekeeper.ledger.tokens import Holder
from gatekeeper.server.answers import permit
from gatekeeper.server.service import get_service

_bearer = HTTPBearer(auto_error=False, description="From `gatekeeper token create`.")
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


def admit(request: Request, token: str | None, role: Role) -> Holder:
    """Return the token's holder, who is also named in the request's log line. Raises `Refusal`."""
    holder = get_service(request).holder_of(token)
    request.state.actor = holder.name
    return permit(holder, role)


def _needing(role: Role) -> Callable[..., Holder]:
    def holder(request: Request, bearer: _Bearer) -> Holder:
        return admit(request, bearer.credentials if bearer else None, role)

    return holder


Reader = Annotated[Holder, Depends(_needing("reader"))]


def require_action(action: Action) -> Any:
    """Return a route's dependency that admits only a token whose role may take `action`."""
    return Depends(_needing(TRANSITIONS[action].role))
