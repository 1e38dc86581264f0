"""Who is looking at a page, and whether a form really came from one of ours."""

import hashlib
import hmac
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, Request, Response

from gatekeeper.ledger.tokens import Holder
from gatekeeper.server.auth import admit
from gatekeeper.server.refusals import Refusal

COOKIE = "gatekeeper_token"
_MOST_FIELDS = 10
_FORGED = "This form did not come from one of this server's pages. Open the page again, and retry."

Fields = dict[str, str]


@dataclass(frozen=True)
class Visitor:
    holder: Holder
    proof: str
    """In each form. Another site can make a browser send the cookie, but cannot work this out."""


def _visitor(request: Request) -> Visitor:
    """Identify the visitor by their cookie.

    The cookie holds the token itself, so every process knows it and a revocation ends it.
    """
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    token = bearer.strip() if scheme.lower() == "bearer" else request.cookies.get(COOKIE)
    if not token:
        raise Refusal(401)
    holder = admit(request, token, "reader")
    proof = hmac.new(token.encode(), b"a form of gatekeeper's", hashlib.sha256).hexdigest()
    request.state.visitor = found = Visitor(holder, proof)
    return found


Visiting = Annotated[Visitor, Depends(_visitor)]


async def _fields(request: Request) -> Fields:
    if _from_another_site(request):
        raise Refusal(403, _FORGED)
    try:
        async with request.form(max_files=0, max_fields=_MOST_FIELDS) as form:
            return {key: value for key, value in form.items() if isinstance(value, str)}
    except (UnicodeError, ValueError) as error:
        raise Refusal(400, "The form cannot be read. Open the page again, and retry.") from error


async def _proved(request: Request, visitor: Visiting) -> Fields:
    fields = await _fields(request)
    if not hmac.compare_digest(
        fields.get("csrf", "").encode(errors="replace"), visitor.proof.encode()
    ):
        raise Refusal(403, _FORGED)
    return fields


AnonymousForm = Annotated[Fields, Depends(_fields)]
ProvedForm = Annotated[Fields, Depends(_proved)]


def remember(request: Request, response: Response, token: str | None) -> None:
    """Set the cookie until the browser closes, or clear it. It is Lax, so that a link from CI
    opens.
    """
    headers = request.headers
    told = (headers.get("x-forwarded-proto", ""), headers.get("origin", ""), request.url.scheme)
    response.set_cookie(
        COOKIE,
        token or "",
        max_age=None if token else 0,
        secure=any(each.lower().startswith("https") for each in told),
        httponly=True,
        samesite="lax",
    )


def _from_another_site(request: Request) -> bool:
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
