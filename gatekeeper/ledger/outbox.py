"""The notices that webhooks send, and each receiver's queue of those that it has yet to accept.

A notice is stored with its record, whoever writes that. It leaves a queue only once the receiver
has accepted it, so a crash can repeat a delivery but cannot lose one.
"""

import json
import secrets
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, and_, delete, func, insert, literal, select, update

from gatekeeper.ledger.database import Database
from gatekeeper.ledger.records import LedgerRecord, canonical
from gatekeeper.ledger.tables import deliveries, notices, receivers

LEASE_SECONDS = 30
"""How long other processes leave a delivery to the one that took it."""


@dataclass(frozen=True)
class Delivery:
    record: int
    message_id: str
    body: dict[str, Any]
    attempt: int


def add(connection: Connection, record: LedgerRecord, event: str, data: dict[str, Any]) -> None:
    """Store a notice of `record`. Call this in the transaction that appends the record."""
    body = canonical({"type": f"model.{event}", "timestamp": record["time"], "data": data})
    # Random, since the record's hash would let a receiver test guesses at its sealed figures.
    message_id = f"msg_{secrets.token_hex(16)}"
    row = {"record": record.id, "event": event, "message_id": message_id, "body": body}
    connection.execute(insert(notices), row)


class Outbox:
    """One receiver's queue. Any number of processes may work on it at once."""

    def __init__(self, database: Database, key: str, events: Collection[str]) -> None:
        self._database, self._key, self._events = database, key, events
        self._queued = deliveries.c.receiver == key

    def open(self) -> None:
        """Start a new receiver at the present, or make all that a known one missed due now."""
        with self._database.writing() as connection:
            if self._read_seen(connection) is None:
                connection.execute(
                    insert(receivers).values(key=self._key, seen=_read_last(connection))
                )
            connection.execute(update(deliveries).where(self._queued).values(due=0))

    def take(self) -> Delivery | None:
        """Return the oldest delivery that is due, and keep other processes from it for a while."""
        # Most calls find nothing, and should not take the writer's lock to learn that.
        with self._database.reading() as connection:
            is_current = self._read_seen(connection) == _read_last(connection)
            if is_current and self._find_due(connection) is None:
                return None
        with self._database.writing() as connection:
            self._queue_new(connection)
            if (delivery := self._find_due(connection)) is not None:
                self._set_due(connection, delivery, LEASE_SECONDS)
            return delivery

    def finish(self, delivery: Delivery) -> None:
        with self._database.writing() as connection:
            this = deliveries.c.record == delivery.record
            connection.execute(delete(deliveries).where(self._queued, this))

    def postpone(self, delivery: Delivery, seconds: float) -> None:
        with self._database.writing() as connection:
            self._set_due(connection, delivery, seconds)

    def _read_seen(self, connection: Connection) -> int | None:
        query = select(receivers.c.seen).where(receivers.c.key == self._key)
        seen: int | None = connection.scalar(query)
        return seen

    def _queue_new(self, connection: Connection) -> None:
        seen = select(receivers.c.seen).where(receivers.c.key == self._key).scalar_subquery()
        new = select(literal(self._key), notices.c.record, literal(0), literal(0)).where(
            notices.c.record > seen, notices.c.event.in_(self._events)
        )
        connection.execute(insert(deliveries).from_select(list(deliveries.c), new))
        this = receivers.c.key == self._key
        connection.execute(update(receivers).where(this).values(seen=_read_last(connection)))

    def _find_due(self, connection: Connection) -> Delivery | None:
        query = (
            select(notices, deliveries.c.attempts)
            .join(deliveries, and_(self._queued, deliveries.c.record == notices.c.record))
            .where(deliveries.c.due <= int(time.time()))
            .order_by(deliveries.c.record)
        )
        if (row := connection.execute(query.limit(1)).first()) is None:
            return None
        return Delivery(row.record, row.message_id, json.loads(row.body), row.attempts + 1)

    def _set_due(self, connection: Connection, delivery: Delivery, seconds: float) -> None:
        this = update(deliveries).where(self._queued, deliveries.c.record == delivery.record)
        connection.execute(this.values(attempts=delivery.attempt, due=round(time.time() + seconds)))


def _read_last(connection: Connection) -> int:
    return connection.scalar(select(func.max(notices.c.record))) or 0
