"""Changes the policies in force, on the record, and keeps a ledger's servers in step."""

import logging
import threading
import time

from gatekeeper.common.errors import Fault, GatekeeperError, quote
from gatekeeper.ledger import reloads
from gatekeeper.ledger.provenance import Provenance, provenance
from gatekeeper.ledger.records import LedgerRecord
from gatekeeper.ledger.store import Ledger
from gatekeeper.ledger.tickets import Ticket
from gatekeeper.server.logs import log
from gatekeeper.server.pool import PoliciesFaulty, Pool
from gatekeeper.server.refusals import Refusal

_RETRY_SECONDS = 3.0


class Reloader:
    def __init__(self, ledger: Ledger, pool: Pool) -> None:
        self._ledger, self._pool = ledger, pool
        self._lock = threading.Lock()
        self._next_attempt = (0, 0.0)
        """The reload that this process last failed to follow, and when it may try again."""

    def record_start(self) -> None:
        """Record the policies that the server started with, if they differ from the ledger's."""
        policies = self._pool.policies
        with self._ledger.writing(provenance()) as writer:
            if changed := reloads.find_changed(writer, policies):
                reloads.append(writer, "restarted", policies, changed)

    def reload(self, actor: str, ticket: Ticket | None) -> LedgerRecord:
        """Put the policies on the disk in force, and return the record. A fault changes nothing."""
        with self._lock:
            with self._ledger.reading() as reader:
                if ticket and (receipt := ticket.receipt(reader)):
                    return reader.linked(receipt["id"])
            try:
                with (
                    self._pool.reloading() as policies,
                    self._ledger.writing(Provenance(actor)) as writer,
                ):
                    latest = reloads.find_latest(writer)
                    old = latest["policies"] if latest else self._pool.policies
                    changed = reloads.list_differing(old, policies)
                    record = reloads.append(writer, "reloaded", policies, changed)
                    if ticket and not ticket.receipt(writer):
                        ticket.store(writer, {"id": record.id})
            except PoliciesFaulty as error:
                log("reload refused", logging.ERROR, actor=actor, cause=str(error))
                cause = (
                    "The policies cannot be loaded, so the old ones stay in force. The server's "
                    "log has every fault. Fix them, and reload again."
                )
                faults = (Fault(each, code="reload_refused") for each in (*error.shown, cause))
                raise Refusal(422, *faults) from error
        log("reload", actor=actor, id=record.id, changed=changed)
        return record

    def follow(self) -> list[str]:
        """Load what another process has reloaded, and return the policies that still differ.

        The files come from this process's own folder, and must have the recorded digests. They
        are not passed through the ledger, since writing to it must not run code on a server.
        """
        if not self._find_behind()[1]:
            return []
        with self._lock:
            latest, behind = self._find_behind()
            failed, due = self._next_attempt
            if latest is None or not behind or (failed == latest.id and time.monotonic() < due):
                return behind
            try:
                with self._pool.reloading() as policies:
                    if policies != latest["policies"]:
                        raise GatekeeperError(
                            "This server's policy files differ from those that another server "
                            "reloaded. Give every server the same files, and reload again."
                        )
            except GatekeeperError as error:
                log("reload not followed", logging.ERROR, id=latest.id, cause=str(error))
                self._next_attempt = (latest.id, time.monotonic() + _RETRY_SECONDS)
                return behind
        log("reload followed", id=latest.id)
        return []

    def expect_in_force(self, name: str) -> None:
        """Raise a 503 if this process cannot judge by the recorded version of a policy."""
        if name in self.follow():
            cause = (
                f"This server's files for the policy {quote(name)} are not those that were last "
                "reloaded. Give every server the same policies, or run `gatekeeper reload`."
            )
            raise Refusal(503, Fault(cause, code="policy_out_of_date"))

    def _find_behind(self) -> tuple[LedgerRecord | None, list[str]]:
        with self._ledger.reading() as reader:
            latest = reloads.find_latest(reader)
        own = self._pool.policies
        return latest, reloads.list_differing(latest["policies"] if latest else own, own)
