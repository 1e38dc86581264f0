"""Makes an earlier champion the champion again, by one more record."""

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.governance.workflow import (
    Decision,
    RolledBack,
    find_surprise,
    quote_slot,
    record_event,
)
from gatekeeper.ledger import blobs
from gatekeeper.ledger.holds import Holds, read_marks
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.ledger.records import LedgerRecord
from gatekeeper.ledger.store import LARGEST_ID, Ledger, LedgerReader
from gatekeeper.ledger.tickets import Ticket
from gatekeeper.report.ledger import describe_hold


def roll_back(
    ledger: Ledger,
    name: str,
    reason: str,
    who: Provenance,
    to: int | None = None,
    ticket: Ticket | None = None,
    *,
    stage: str | None = None,
    expects: int | None = None,
) -> LedgerRecord:
    """Restore the promotion `to`, or else the one that the champion replaced. Return the record.

    `stage` may be left out if `to` is given, or the name has one champion. `expects` is the
    promotion that the caller takes for the champion. Only `to` restores a model that was itself
    rolled back or rejected.
    """
    Decision(reason=reason).validate(needs_reason=True)
    ledger.database.require()
    with ledger.writing(who) as writer:
        if ticket and (receipt := ticket.receipt(writer)):
            return writer.linked(receipt["id"])
        if stage is None and to is not None and (named := writer.get(to)) and named["name"]:
            champion = writer.champion(name, named.stage) or writer.require_champion(name)
        else:
            champion = writer.require_champion(name, stage)
        current = champion.promotion
        if surprise := find_surprise(writer, name, current.stage, expects):
            raise surprise
        target = _find_target(writer, current, to)
        hold = Holds(writer, name).find(read_marks(writer, target), target.stage)
        if hold and to is None:
            raise GatekeeperError(
                f"The earlier champion is promotion {target.id}. {describe_hold(hold.body)} To "
                f"restore it anyway, add `--to {target.id}`.",
                code="no_earlier_champion",
            )
        if not all(blobs.is_whole(writer.connection, each) for each in target["files"].values()):
            writer.damaged(f"a stored file of promotion {target.id} is missing or was changed")
        event = RolledBack(
            target.stage,
            target["version"],
            target["digests"],
            restores=target.id,
            replaces=current.id,
            reason=reason,
            overrides=hold.id if hold else None,
        )
        kept = target.body.keys() & {"model_claimed", "origin"}
        extra = {key: target[key] for key in kept}
        if aliases := _list_aliases(writer, current, champion.since):
            extra |= {"aliases": aliases, "replaced_origin": current.body.get("origin")}
        record = record_event(writer, name, event, champion, extra)
        if ticket:
            ticket.store(writer, {"id": record.id})
        return record


def list_targets(reader: LedgerReader, current: LedgerRecord, most: int) -> list[LedgerRecord]:
    """Return the promotions before `current` in its stage that nothing holds back, newest first."""
    holds = Holds(reader, current["name"])
    earlier = reader.history(current["name"], most, current.id, kind="promotion")
    return [
        each
        for each in earlier
        if each.stage == current.stage and not holds.find(read_marks(reader, each), each.stage)
    ]


def _find_target(reader: LedgerReader, current: LedgerRecord, to: int | None) -> LedgerRecord:
    slot = quote_slot(current["name"], current.stage)
    if to is None and current["replaces"] is None:
        cause = f"{slot} has no earlier champion to go back to."
        raise GatekeeperError(cause, code="no_earlier_champion")
    target = reader.linked(current["replaces"]) if to is None else reader.get(to)
    wanted = ("promotion", current["name"], current.stage)
    if target is None or (target["kind"], target["name"], target.stage) != wanted:
        cause = f"Record {to} is not a promotion of {slot}. See `gatekeeper history`."
        raise GatekeeperError(cause, code="not_a_promotion")
    if target.id == current.id:
        raise GatekeeperError(f"Promotion {to} is already the champion.", code="already_champion")
    return target


def _list_aliases(reader: LedgerReader, current: LedgerRecord, since: int) -> list[str]:
    """Return the registry aliases that the gate gave the champion, when it came or since."""
    later = reader.history(current["name"], LARGEST_ID, kind="verdict", after=since)
    repeats = [each for each in later if each.body.get("repeats") == current["evidence"]]
    records = [current, reader.linked(since), *repeats]
    return sorted({alias for each in records for alias in each.body.get("aliases", ())})
