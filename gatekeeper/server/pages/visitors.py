"""Who is looking at a page, and whether a form really came from one of ours."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Response

from gatekeeper.ledger import sessions
from gatekeeper.ledger.tokens import Holder
from gatekeeper.server.auth import admit, find_token, is_from_another_site
from gatekeeper.server.refusals import Refusal
from gatekeeper.server.service import get_service
from gatekeeper.server.sign_on import is_signed_token

COOKIE = "gatekeeper_session"
_MOST_FIELDS = 10
_FORGED = (
    "Nothing was done. This form is from an earlier sign-in, or from another site. Open the page "
    "again, and retry."
)

Fields = dict[str, str]


@dataclass(frozen=True)
class Visitor:
    holder: Holder
    proof: str
    """In each form. Another site can make a browser send the cookie, but cannot work this out."""
    has_session: bool
    """They signed in with the form, and so can sign out here."""


def _visitor(request: Request) -> Visitor:
    """Identify the visitor by a token in the request, or else by the session in their cookie."""
    token, key = find_token(request), request.cookies.get(COOKIE)
    if token:
        holder, secret = admit(request, token, "reader"), token
        if is_signed_token(token):
            # A proxy renews the token every few minutes, and an open form must outlast that.
            secret = key or secrets.token_hex(32)
            request.state.new_cookie = None if key else secret
    elif not key:
        raise Refusal(401)
    elif signed_in := sessions.find_holder(get_service(request).ledger, key):
        holder, secret, request.state.actor = signed_in, key, signed_in.name
    else:
        raise Refusal(401, "The session has ended, or its token was revoked. Sign in again.")
    proof = hmac.new(secret.encode(), f"a form of {holder.id}".encode(), hashlib.sha256).hexdigest()
    request.state.visitor = found = Visitor(holder, proof, has_session=not token)
    return found


Visiting = Annotated[Visitor, Depends(_visitor)]


async def read_fields(request: Request) -> Fields:
    """Return the fields of a form, unless another site sent it."""
    if is_from_another_site(request):
        raise Refusal(403, _FORGED)
    try:
        async with request.form(max_files=0, max_fields=_MOST_FIELDS) as form:
            return {key: value for key, value in form.items() if isinstance(value, str)}
    except (UnicodeError, ValueError) as error:
        raise Refusal(400, "The form cannot be read. Open the page again, and retry.") from error


async def _proved(request: Request, visitor: Visiting) -> Fields:
    fields = await read_fields(request)
    if not hmac.compare_digest(
        fields.get("csrf", "").encode(errors="replace"), visitor.proof.encode()
    ):
        raise Refusal(403, _FORGED)
    return fields


AnonymousForm = Annotated[Fields, Depends(read_fields)]
ProvedForm = Annotated[Fields, Depends(_proved)]


def remember(request: Request, response: Response, key: str | None) -> None:
    """Set the cookie until the browser closes, or clear it.

    It is Lax, so that a link from CI opens.
    """
    headers = request.headers
    told = (headers.get("x-forwarded-proto", ""), headers.get("origin", ""), request.url.scheme)
    response.set_cookie(
        COOKIE,
        key or "",
        max_age=None if key else 0,
        path=get_service(request).prefix or "/",
        secure=any(each.lower().startswith("https") for each in told),
        httponly=True,
        samesite="lax",
    )
