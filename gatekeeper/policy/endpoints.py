"""The addresses that a policy lets the gate call, and which addresses lie under each."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated
from urllib.parse import unquote, urlsplit

from pydantic import BeforeValidator, Field

from gatekeeper.documents.fields import Section

# Narrow on purpose: wherever two parsers could read an address differently, it is refused.
_URL = re.compile(r"https?://([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?(/[\w.~%:@+=,-]*)*", re.I | re.A)
_PORTS = {"http": 80, "https": 443}


def split_url(url: str) -> tuple[str | int | None, ...]:
    """Return an address's scheme, host and port, followed by the segments of its path.

    Raises `ValueError` unless it is a plain address. The message does not repeat it, since it may
    hold a password.
    """
    if not _URL.fullmatch(url):
        raise ValueError(
            "must be an address such as https://models.example.com/churn, with no user, password, "
            "query or space. For a secret, give the policy's endpoint a 'token'."
        )
    parts = urlsplit(url)
    segments = [unquote(each) for each in parts.path.rstrip("/").split("/")[1:]]
    if any(not each.strip(". ") or set(each) & set("/\\%;") for each in segments):
        raise ValueError("must have a plain path, with no '..', '//' or encoded slash.")
    port = _PORTS[parts.scheme] if parts.port is None else parts.port
    return parts.scheme, parts.hostname, port, *segments


def _url(raw: object) -> str:
    split_url(str(raw))
    return str(raw).rstrip("/")


def _variable(raw: object) -> str:
    if not (isinstance(raw, str) and raw.isascii() and raw.isidentifier()):
        raise ValueError("must be the name of an environment variable, and not the token itself.")
    return raw


Url = Annotated[str, BeforeValidator(_url)]


class Endpoint(Section):
    """An address that may be called, with everything under it."""

    url: Url = Field(description="The address. Paths under it may be called too.")
    token: Annotated[str, BeforeValidator(_variable)] | None = Field(
        None, description="The environment variable that holds its bearer token."
    )


def _endpoints(raw: object) -> object:
    listed = raw if isinstance(raw, list | tuple) else [raw]
    return [each if isinstance(each, Mapping) else {"url": each} for each in listed]


Endpoints = Annotated[
    tuple[Endpoint, ...],
    BeforeValidator(_endpoints, json_schema_input_type=list[Endpoint | str] | Endpoint | str),
]


def find_endpoint(url: str, endpoints: Iterable[Endpoint] | None) -> Endpoint | None:
    """Return the most specific of `endpoints` that `url` lies under, or None."""
    try:
        wanted = split_url(url)
    except ValueError:
        return None
    listed = {split_url(each.url): each for each in endpoints or ()}
    above = [parts for parts in listed if wanted[: len(parts)] == parts]
    return listed[max(above, key=len)] if above else None
