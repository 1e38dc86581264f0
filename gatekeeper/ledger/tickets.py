"""Idempotency keys. One is stored with its request's records, so a retry finds both or neither."""

import json
from dataclasses import dataclass
from typing import Any

from sqlalchemy import insert, select

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.common.names import fold_name
from gatekeeper.ledger.records import canonical, hash_json
from gatekeeper.ledger.store import LedgerReader, LedgerWriter
from gatekeeper.ledger.tables import tickets


class KeyReused(GatekeeperError):
    """An idempotency key came again with another request."""


@dataclass(frozen=True)
class Ticket:
    key: str
    content: str

    @classmethod
    def of(cls, name: str, key: str | None, request: object) -> "Ticket | None":
        """Make the ticket for an idempotency key.

        A key is its sender's own, so nobody can fetch or block another's answer with it.
        """
        return cls(hash_json([fold_name(name), key]), hash_json(request)) if key else None

    def receipt(self, reader: LedgerReader) -> dict[str, Any] | None:
        """Return what was stored when this request was answered, if it has been."""
        row = reader.connection.execute(select(tickets).where(tickets.c.key == self.key)).first()
        if row is not None and row.content != self.content:
            raise KeyReused("This Idempotency-Key was used for another request. Send a new one.")
        return None if row is None else dict(json.loads(row.receipt))

    def store(self, writer: LedgerWriter, receipt: dict[str, Any]) -> None:
        writer.connection.execute(insert(tickets).values(**vars(self), receipt=canonical(receipt)))
