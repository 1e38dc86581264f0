"""The operator's file of settings: the server's public address, sign-on and webhooks."""

import base64
import ipaddress
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.documents.fields import Name, Names, Section
from gatekeeper.documents.validate import open_document, validate
from gatekeeper.governance.notices import EventName
from gatekeeper.ledger.roles import Role

_OUR_PATHS = (
    "healthz metrics model openapi.json readyz records rollback sign-in sign-out v1 waiting"
)
_SHORTEST_SECRET = 24


def _check_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_whole = parts.hostname and parts.port != 0 and "@" not in parts.netloc
    except ValueError:
        is_whole = False
    if not (is_whole and re.fullmatch(r"https?://[!-~]+", url)) or "#" in url:
        raise ValueError("must be an http:// or https:// address, with no user or password in it.")
    return url


def check_secure_url(url: str) -> str:
    """Return `url` if nobody on the network can answer in its place, or raise `ValueError`."""
    host = urlsplit(_check_url(url)).hostname or ""
    try:
        is_local = host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        is_local = False
    if not (is_local or url.startswith("https://")):
        raise ValueError("must start with https://, since its keys decide who may sign on.")
    return url


def _check_public_url(url: str) -> str:
    path = urlsplit(url := _check_url(url).rstrip("/")).path
    if "?" in url or not re.fullmatch(r"(/[\w~-][\w.~-]*)*", path):
        raise ValueError("must end in a plain path, as https://tools.example.com/gate does.")
    if path and (first := path.split("/")[1]) in _OUR_PATHS.split():
        raise ValueError(f"has the prefix /{first}, which the server uses itself. Choose another.")
    return url


def _check_claims(claims: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    # Public issuers, such as GitHub's, give a token for any audience to anyone who asks.
    if not any(all(each.strip("*") for each in wanted) for wanted in claims.values()):
        raise ValueError("would admit everyone whom the issuer knows. Name a group or repository.")
    return claims


def read_secrets(variable: str) -> list[bytes]:
    """Return the signing keys in an environment variable, or raise `ValueError`."""
    if variable.startswith("whsec_") or not re.fullmatch(r"[A-Za-z_]\w*", variable):
        raise ValueError("must be the name of an environment variable, and not the secret itself.")
    try:
        texts = [each.removeprefix("whsec_") for each in os.environ.get(variable, "").split()]
        keys = [base64.b64decode(each + "=" * (-len(each) % 4), validate=True) for each in texts]
    except ValueError:
        keys = []
    if not keys or min(map(len, keys)) < _SHORTEST_SECRET:
        raise ValueError(
            f"names {variable}, which must hold at least {_SHORTEST_SECRET} random bytes in "
            f"base64. Set it with `export {variable}=whsec_$(openssl rand -base64 32)`."
        )
    return keys


def _check_secret(variable: str) -> str:
    read_secrets(variable)
    return variable


def _list_events(given: object) -> object:
    if not given:
        raise ValueError("must name an event. Leave it out to get them all.")
    return [given] if isinstance(given, str) else given


def _check_distinct(webhooks: tuple["Webhook", ...]) -> tuple["Webhook", ...]:
    if len({each.url for each in webhooks}) < len(webhooks):
        raise ValueError("has one address twice. List all of its events in one entry.")
    return webhooks


class Grant(Section):
    """A role, for every token that has all of these claims."""

    role: Role
    claims: Annotated[dict[str, Names], AfterValidator(_check_claims)]


class Issuer(Section):
    """An OpenID provider whose tokens the server accepts."""

    issuer: Annotated[str, AfterValidator(check_secure_url)]
    audience: Names
    roles: Annotated[list[Grant], Field(min_length=1)]
    name: Name = "sub"
    """The claim that names the holder in the ledger."""
    keys: Annotated[str, AfterValidator(check_secure_url)] | None = None
    """The address of its JWK set, if it has no discovery document."""
    header: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")] | None = None
    """Where a sign-in proxy puts the token, if not in `Authorization`."""


class Webhook(Section):
    url: Annotated[str, AfterValidator(_check_url)]
    secret: Annotated[str, AfterValidator(_check_secret)]
    events: Annotated[tuple[EventName, ...], BeforeValidator(_list_events)] = get_args(EventName)


class Config(Section):
    url: Annotated[str, AfterValidator(_check_public_url)] | None = None
    """Where people reach the server. Its path is the prefix of every link."""
    issuers: tuple[Issuer, ...] = ()
    webhooks: Annotated[tuple[Webhook, ...], AfterValidator(_check_distinct)] = ()

    @property
    def prefix(self) -> str:
        return urlsplit(self.url or "").path


def load_config(path: Path | None) -> Config:
    """Read the file, or raise all of its faults with their lines. No file gives the defaults."""
    if path is None:
        return Config()
    document, faults = open_document(path, "server configuration"), list[Fault]()
    config = validate(Config, document.content, document, (), faults)
    if faults or config is None:
        raise GatekeeperError(*(replace(each, code="bad_config") for each in faults))
    return config
