"""What the ledger's commands show: each answer as a JSON document."""

from collections.abc import Callable
from dataclasses import asdict

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.ledger import submissions
from gatekeeper.ledger.audit import Audit
from gatekeeper.ledger.records import Answer, LedgerRecord
from gatekeeper.ledger.store import LARGEST_ID, Ledger, LedgerReader

_BULKY = ("files", "manifest", "folder", "policy", "plugins", "parts", "uses", "test_sets", "rows")


Show = Callable[[LedgerReader, LedgerRecord], LedgerRecord]
"""Returns as much of a record as its viewer may see."""


def _as_stored(_: LedgerReader, record: LedgerRecord) -> LedgerRecord:
    return record


def history(ledger: Ledger, name: str, most: int, show: Show = _as_stored) -> Answer:
    with ledger.reading() as reader:
        found = [show(reader, each) for each in reader.history(name, min(most + 1, LARGEST_ID))]
        champion = reader.champion(name)
        promotion = champion and _brief(show(reader, champion.promotion))
    if not found:
        raise GatekeeperError(f"The ledger {ledger.name} has nothing on {quote(name)}.")
    return {"name": name, "champion": promotion, **_listed(found, most)}


def models(ledger: Ledger, show: Show = _as_stored) -> list[Answer]:
    """Return every name, with its champion and its latest record, the most recently
    active first.
    """
    with ledger.reading() as reader:
        return [
            {
                "name": latest["name"],
                "champion": champion and _brief(show(reader, champion.promotion)),
                "latest": _brief(show(reader, latest)),
            }
            for latest in reader.latest_by_name()
            for champion in [reader.champion(latest["name"])]
        ]


def waiting(ledger: Ledger, most: int, name: str | None = None, show: Show = _as_stored) -> Answer:
    """Return the submissions that passed against the present champion, and that nobody has
    approved.
    """
    with ledger.reading() as reader:
        found = submissions.waiting(reader, min(most + 1, LARGEST_ID), name)
        return _listed([show(reader, each) for each in found], most)


def trail(ledger: Ledger, most: int, before: int | None = None, show: Show = _as_stored) -> Answer:
    """Return everything that was recorded, tokens included, newest first."""
    with ledger.reading() as reader:
        found = reader.trail(min(most + 1, LARGEST_ID), before)
        return _listed([show(reader, each) for each in found], most)


def shown(ledger: Ledger, number: int, show: Show = _as_stored) -> Answer:
    """Return one record. A promotion comes with the verdict that it rests on."""
    with ledger.reading() as reader:
        record = reader.get(number)
        if record is None:
            raise GatekeeperError(f"The ledger {reader.name} has no record {number}.")
        answer = whole(show(reader, record))
        if record["kind"] != "promotion":
            return answer
        return answer | {"verdict": show(reader, reader.linked(record["evidence"]))["verdict"]}


def whole(record: LedgerRecord) -> Answer:
    return {**record.body, "hash": record.hash}


def describe_audit(found: Audit) -> Answer:
    return {"ok": not found.problems, **asdict(found)}


def _listed(found: list[LedgerRecord], most: int) -> Answer:
    return {"records": [_brief(record) for record in found[:most]], "more": len(found) > most}


def _brief(record: LedgerRecord) -> Answer:
    brief = {key: value for key, value in whole(record).items() if key not in _BULKY}
    if verdict := brief.get("verdict"):
        waived = [rule["id"] for rule in verdict["rules"] if rule.get("waiver")]
        brief |= {"verdict": verdict["verdict"], "waived": waived}
    return brief
