"""Sign-on: verifies an OpenID Connect token, and maps its claims to a name and a role."""

import json
import logging
import time
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from glob import escape
from typing import Any

import jwt

from gatekeeper.common.errors import Fault, quote
from gatekeeper.common.names import fold_name
from gatekeeper.ledger.records import hash_json
from gatekeeper.ledger.roles import ROLES
from gatekeeper.ledger.tokens import Holder
from gatekeeper.server.config import Grant, Issuer
from gatekeeper.server.logs import log
from gatekeeper.server.refusals import Refusal
from gatekeeper.server.signing_keys import SigningKeys

Claims = Mapping[str, Any]
# Public-key algorithms only: with a shared-secret one, the published key would sign tokens.
_ALGORITHMS = [
    "EdDSA",
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
]
_EARLY_SECONDS = 60
"""How far an issuer's clock may be ahead of this one. Expiry gets no such allowance."""
_LONGEST_NAME = 300
_ACCOUNT_CLAIMS = ("iss", "sub", "actor_id", "user_id")
"""In a CI job's token, `sub` is the branch. GitHub and GitLab name the person by the last two."""


def is_signed_token(token: str) -> bool:
    """Say whether a token has the form of a provider's, and not that of the ledger's own."""
    return token.count(".") == 2


class SignOn:
    def __init__(self, issuers: Sequence[Issuer]) -> None:
        self._issuers = [(each, SigningKeys(each)) for each in issuers]
        self.headers = [each.header for each in issuers if each.header]
        """The headers in which a sign-in proxy may send a token."""

    def find_holder(self, token: str) -> Holder:
        """Return who a token's issuer says that it belongs to, or raise `Refusal`."""
        try:
            key_id = jwt.get_unverified_header(token).get("kid")
            stated = jwt.decode(token, options={"verify_signature": False})
        except (jwt.PyJWTError, ValueError, RecursionError):
            raise _refuse(
                "token_invalid",
                "The token is not a valid ID token. Check that all of it was copied.",
            ) from None
        # What the token states only chooses among the operator's entries, and is verified below.
        known = [pair for pair in self._issuers if pair[0].issuer == stated.get("iss")]
        if not known:
            cause = "The token's issuer is not one of this server's `issuers`."
            raise _refuse("wrong_issuer", cause)
        audiences = _list_values(stated, "aud")
        for issuer, keys in known:
            if set(audiences) & set(issuer.audience):
                return _map_claims(issuer, _verify(token, issuer, keys.find(key_id)))
        wanted = quote(known[0][0].audience[0])
        raise _refuse("wrong_audience", f"The token is for another audience. Ask for {wanted}.")


def _verify(token: str, issuer: Issuer, keys: list[jwt.PyJWK]) -> Claims:
    for key in keys:
        try:
            claims: Claims = jwt.decode(
                token,
                key.key,
                _ALGORITHMS,
                options={"require": ["exp", "iss", "aud", "sub"], "verify_exp": False},
                audience=issuer.audience,
                issuer=issuer.issuer,
                leeway=_EARLY_SECONDS,
            )
            if not time.time() < claims["exp"]:
                raise _refuse("token_expired", "The token has expired. Get a new one.")
        except (jwt.InvalidSignatureError, jwt.InvalidKeyError, TypeError, ValueError):
            continue
        except jwt.PyJWTError as error:
            raise _refuse("token_invalid", f"The token is not valid: {error}.") from None
        return claims
    raise _refuse("token_invalid", "The token was not signed by its issuer.")


def _map_claims(issuer: Issuer, claims: Claims) -> Holder:
    names = _list_values(claims, issuer.name)
    name = " ".join(names[0].split()) if len(names) == 1 else ""
    if not (name.isprintable() and fold_name(name)) or len(name) > _LONGEST_NAME:
        cause = f"The token has no name in its claim {quote(issuer.name)}. Ask for that scope."
        raise _refuse("token_invalid", cause)
    roles = [grant.role for grant in issuer.roles if _is_granted(grant, claims)]
    if not roles:
        log("no role", logging.WARNING, actor=name, issuer=issuer.issuer, claims=sorted(claims))
        cause = f"{quote(name)} is signed on, but has no role here. Ask whoever runs this server."
        raise Refusal(403, Fault(cause, code="no_role"))
    account = hash_json([_list_values(claims, each) for each in _ACCOUNT_CLAIMS])
    return Holder(name, name, max(roles, key=ROLES.index), account)


def _is_granted(grant: Grant, claims: Claims) -> bool:
    # Only * is special, so that a name such as dependabot[bot] means itself.
    return all(
        any(
            fnmatchcase(value, "*".join(map(escape, pattern.split("*"))))
            for value in _list_values(claims, claim)
            for pattern in patterns
        )
        for claim, patterns in grant.claims.items()
    )


def _list_values(claims: Claims, name: str) -> list[str]:
    """Return a claim's values as text. `a.b` is also the claim `b` inside the claim `a`."""
    if name == "email" and claims.get("email_verified") in (False, "false"):
        return []  # its holder may have typed anyone's address
    found = claims.get(name)
    if found is None:
        for outer, inner in claims.items():
            if isinstance(inner, dict) and name.startswith(f"{outer}."):
                return _list_values(inner, name.removeprefix(f"{outer}."))
    values = found if isinstance(found, list) else [found]
    plain = (each for each in values if isinstance(each, str | int))
    return [each if isinstance(each, str) else json.dumps(each) for each in plain]


def _refuse(code: str, cause: str) -> Refusal:
    return Refusal(401, Fault(cause, code=code))
