"""Turns templates into responses."""

import base64
import hashlib
import re
import secrets
from collections.abc import Mapping
from functools import cache
from importlib import resources
from typing import Any
from urllib.parse import quote

from fastapi import Request, Response
from jinja2 import ChoiceLoader, Environment, PackageLoader
from markupsafe import Markup

from gatekeeper.ledger.records import Answer
from gatekeeper.ledger.tokens import PREFIX
from gatekeeper.report import html
from gatekeeper.report.ledger import what
from gatekeeper.report.summary import clip_name, clip_text
from gatekeeper.server.service import get_service

_OUR_PAGE = re.compile(r"/(model|waiting|records(/\d+)?)?(\?[\w%&=.~*+-]*)?", re.ASCII)
_LONGEST_LINK = 400
UNDONE = {
    "promote": "Nothing was promoted",
    "reject": "Nothing was rejected",
    "rollback": "Nothing was rolled back",
}
"""What to tell someone who sent a form after their sign-in had ended, by the form's action."""


def page(request: Request, template: str, status: int = 200, **content: Any) -> Response:
    visitor = getattr(request.state, "visitor", None)
    found = _environment(get_service(request).prefix).get_template(template)
    undone = UNDONE.get(request.query_params.get("undone", ""))
    text = found.render(content, visitor=visitor, undone=undone, style=_style())
    return Response(text.encode(errors="backslashreplace"), status, _headers(), "text/html")


def redirect(request: Request, path: str) -> Response:
    return Response(status_code=303, headers={"Location": get_service(request).prefix + path})


def our_page(path: str) -> str:
    """Return where to go after signing in.

    It is never another site, or an address with a token in it.
    """
    fits = len(path) <= 2 * _LONGEST_LINK and PREFIX not in path and _OUR_PAGE.fullmatch(path)
    return path if fits else "/"


def model_link(record: Mapping[str, Any]) -> str:
    """Link to a model's page by one of its records, since its name may not suit an address."""
    name = record["name"]
    link = f"/model?name={quote(name, safe='')}" if name.isprintable() else None
    return link if link and len(link) <= _LONGEST_LINK else f"/model?record={record['id']}"


@cache
def _environment(prefix: str) -> Environment:
    """Return the templates, in which every link starts with `root`: the path prefix."""
    report = html.environment()
    assert report.loader is not None
    pages = report.overlay(loader=ChoiceLoader([PackageLoader(__package__), report.loader]))
    pages.filters = {
        **report.filters,
        "link": model_link,
        "what": _what,
        "clipped": clip_name,
        "zip": zip,
    }
    # A form's key makes a second click of its button harmless.
    pages.globals = {**report.globals, "root": prefix, "new_key": lambda: secrets.token_hex(16)}
    return pages


def _what(record: Answer) -> str:
    return clip_text(what(record), 300)


@cache
def _style() -> Markup:
    return html.style() + Markup((resources.files(__package__) / "pages.css").read_text("utf-8"))


@cache
def _headers() -> dict[str, str]:
    digest = base64.b64encode(hashlib.sha256(f"\n{_style()}".encode()).digest()).decode()
    return {
        "Content-Security-Policy": (
            f"default-src 'none'; style-src 'sha256-{digest}'; form-action 'self'; "
            "base-uri 'none'; frame-ancestors 'none'"
        ),
        "Referrer-Policy": "same-origin",
        "X-Frame-Options": "DENY",
    }
