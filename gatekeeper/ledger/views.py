"""What the ledger's commands show: each answer as a JSON document."""

from dataclasses import asdict

from gatekeeper.errors import GatekeeperError, quoted
from gatekeeper.ledger import submissions
from gatekeeper.ledger.audit import Audit
from gatekeeper.ledger.records import Record
from gatekeeper.ledger.store import LARGEST_ID, Ledger
from gatekeeper.ledger.texts import Answer

_BULKY = ("files", "manifest", "folder", "policy", "plugins", "parts", "uses", "test_sets", "rows")


def history(ledger: Ledger, name: str, most: int) -> Answer:
    with ledger.reading() as reader:
        found = reader.history(name, min(most + 1, LARGEST_ID))
        champion = reader.champion(name)
    if not found:
        raise GatekeeperError(f"The ledger {ledger.name} has nothing on {quoted(name)}.")
    return {
        "name": name,
        "champion": champion and _brief(champion.promotion),
        **_listed(found, most),
    }


def models(ledger: Ledger) -> list[Answer]:
    """Every name, with its champion and its latest record, the most recently active first."""
    with ledger.reading() as reader:
        return [
            {
                "name": latest["name"],
                "champion": champion and _brief(champion.promotion),
                "latest": _brief(latest),
            }
            for latest in reader.latest_by_name()
            for champion in [reader.champion(latest["name"])]
        ]


def waiting(ledger: Ledger, most: int, name: str | None = None) -> Answer:
    """The submissions that passed against the present champion, and that nobody has approved."""
    with ledger.reading() as reader:
        return _listed(submissions.waiting(reader, min(most + 1, LARGEST_ID), name), most)


def trail(ledger: Ledger, most: int, before: int | None = None) -> Answer:
    """Everything that was recorded, tokens included, newest first."""
    with ledger.reading() as reader:
        return _listed(reader.trail(min(most + 1, LARGEST_ID), before), most)


def shown(ledger: Ledger, number: int) -> Answer:
    """A promotion comes with the verdict that it rests on."""
    with ledger.reading() as reader:
        record = reader.get(number)
        if record is None:
            raise GatekeeperError(f"The ledger {reader.name} has no record {number}.")
        if record["kind"] != "promotion":
            return whole(record)
        return whole(record) | {"verdict": reader.linked(record["evidence"])["verdict"]}


def whole(record: Record) -> Answer:
    return {**record.body, "hash": record.hash}


def audited(found: Audit) -> Answer:
    return {"ok": not found.problems, **asdict(found)}


def _listed(found: list[Record], most: int) -> Answer:
    return {"records": [_brief(record) for record in found[:most]], "more": len(found) > most}


def _brief(record: Record) -> Answer:
    brief = {key: value for key, value in whole(record).items() if key not in _BULKY}
    if verdict := brief.get("verdict"):
        waived = [rule["id"] for rule in verdict["rules"] if rule.get("waiver")]
        brief |= {"verdict": verdict["verdict"], "waived": waived}
    return brief
