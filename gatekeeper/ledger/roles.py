"""The roles of a server's tokens, and what makes two tokens one person's."""

import unicodedata
from typing import Literal

from gatekeeper.errors import quoted

Role = Literal["reader", "submitter", "approver"]
ROLES: tuple[Role, ...] = ("reader", "submitter", "approver")
"""Each may do all that those before it may."""


def wrong_role(name: str, role: Role, needed: Role) -> str:
    return f"The token of {quoted(name)} has the role {role}, and this needs the role {needed}."


def person_of(name: str) -> str:
    """Case and spacing do not make a second person."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())
