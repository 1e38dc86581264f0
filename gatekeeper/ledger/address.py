"""Where a ledger is. Loads no database library, so that a run with no ledger pays nothing."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from gatekeeper.common.errors import GatekeeperError

VARIABLE = "GATEKEEPER_LEDGER"
DEFAULT = Path(".gatekeeper/ledger.db")

_POSTGRES = re.compile(r"postgres(?:ql)?(?:\+\w+)?://(.*)", re.IGNORECASE | re.DOTALL)
_SQLITE = "sqlite:///"
# A mistyped URL must not become the name of a new, empty ledger.
_NOT_A_PATH = re.compile(r"^[a-z][\w+.-]+:/|://|:.*@|password=|\0", re.IGNORECASE)
_FORMS = "a file's path, or a URL such as postgresql://USER@HOST:PORT/DATABASE"


@dataclass(frozen=True)
class Address:
    path: Path | None = None
    url: str | None = field(default=None, repr=False)
    named: bool = True
    """False for the default, which nobody asked for by name."""


def parse_address(given: object = None) -> Address:
    """Return the ledger that was given, or else the one in the environment, or else the default."""
    if given is None:
        given = os.environ.get(VARIABLE) or None
    if given is None:
        return Address(DEFAULT, named=False)
    text = str(given).strip() if isinstance(given, str | os.PathLike) else ""
    if server := _POSTGRES.fullmatch(text):
        # Otherwise the end of the password would be read as the host, which errors show.
        if text.count("@") > 1 or re.search(r"[?&]\w+=.*@", text):
            raise GatekeeperError("The ledger's URL has a stray '@'. Write it as %40.")
        return Address(url=f"postgresql+psycopg://{server[1]}")
    text = text.removeprefix(_SQLITE)
    if text in ("", ":memory:") or _NOT_A_PATH.search(text):
        raise GatekeeperError(f"The ledger must be {_FORMS}.")
    return Address(Path(text).expanduser())
