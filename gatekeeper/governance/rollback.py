"""Makes an earlier champion the champion again, by one more record."""

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.governance.workflow import RolledBack, find_conflict, record_event
from gatekeeper.ledger import blobs
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.ledger.records import LedgerRecord
from gatekeeper.ledger.store import Ledger
from gatekeeper.ledger.tickets import Ticket


def roll_back(
    ledger: Ledger,
    name: str,
    reason: str,
    who: Provenance,
    to: int | None = None,
    ticket: Ticket | None = None,
) -> LedgerRecord:
    """Restore the promotion `to`, or else the one that the champion replaced, and return the
    record.
    """
    if not reason.strip():
        raise GatekeeperError("A rollback needs a reason. Say why with --reason.")
    ledger.database.require()
    with ledger.writing(who) as writer:
        if ticket and (receipt := ticket.receipt(writer)):
            return writer.linked(receipt["id"])
        champion = writer.champion(name)
        if conflict := find_conflict(writer, "roll_back", name, champion):
            raise conflict
        assert champion is not None
        current = champion.promotion
        if to is None and current["replaces"] is None:
            raise GatekeeperError(f"{quote(name)} has no earlier champion to go back to.")
        target = writer.linked(current["replaces"]) if to is None else writer.get(to)
        if target is None or (target["kind"], target["name"]) != ("promotion", current["name"]):
            raise GatekeeperError(
                f"Record {to} is not a promotion of {quote(name)}. See `gatekeeper history`."
            )
        if target.id == current.id:
            raise GatekeeperError(f"Promotion {to} is already the champion.")
        if not all(blobs.is_whole(writer.connection, each) for each in target["files"].values()):
            writer.damaged(f"a stored file of promotion {target.id} is missing or was changed")
        event = RolledBack(target["version"], target["digests"], target.id, current.id, reason)
        claim = {key: value for key, value in target.body.items() if key == "model_claimed"}
        record = record_event(writer, name, event, champion, claim)
        if ticket:
            ticket.store(writer, {"id": record.id})
        return record
