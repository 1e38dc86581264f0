"""The roles of a server's tokens."""

from typing import Literal

from gatekeeper.common.errors import quote

Role = Literal["reader", "submitter", "approver"]
ROLES: tuple[Role, ...] = ("reader", "submitter", "approver")
"""Each may do all that those before it may."""


def wrong_role(name: str, role: Role, needed: Role) -> str:
    return f"The token of {quote(name)} has the role {role}, and this needs the role {needed}."
