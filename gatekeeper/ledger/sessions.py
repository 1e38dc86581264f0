"""Browsers that are signed in. A session's key is random, and only its SHA-256 is stored."""

import secrets
import time

from sqlalchemy import delete, insert, select

from gatekeeper.ledger.records import hash_text
from gatekeeper.ledger.store import Ledger
from gatekeeper.ledger.tables import sessions
from gatekeeper.ledger.tokens import Holder, read_holder

SECONDS = 12 * 3600


def start(ledger: Ledger, token: str) -> str:
    """Start a session that stands for `token`, and return its key."""
    key, now = secrets.token_hex(32), int(time.time())
    row = {"sha256": hash_text(key), "token": hash_text(token), "expires": now + SECONDS}
    with ledger.database.writing() as connection:
        connection.execute(delete(sessions).where(sessions.c.expires <= now))
        connection.execute(insert(sessions), row)
    return key


def find_holder(ledger: Ledger, key: str) -> Holder | None:
    """Return whose a session is, or None if it has ended or its token was revoked."""
    live = (sessions.c.sha256 == hash_text(key), sessions.c.expires > int(time.time()))
    with ledger.reading() as reader:
        token = reader.connection.scalar(select(sessions.c.token).where(*live))
        return None if token is None else read_holder(reader, token)


def end(ledger: Ledger, key: str) -> None:
    with ledger.database.writing() as connection:
        connection.execute(delete(sessions).where(sessions.c.sha256 == hash_text(key)))
