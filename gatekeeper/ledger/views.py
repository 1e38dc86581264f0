"""What the ledger's commands show: each answer as a JSON document."""

from collections.abc import Callable
from dataclasses import asdict

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.ledger import submissions
from gatekeeper.ledger.audit import Audit
from gatekeeper.ledger.records import Answer, LedgerRecord
from gatekeeper.ledger.store import LARGEST_ID, Champion, Ledger, LedgerReader

_BULKY = ("files", "manifest", "folder", "policy", "plugins", "parts", "uses", "test_sets", "rows")


Show = Callable[[LedgerReader, LedgerRecord], LedgerRecord]
"""Returns as much of a record as its viewer may see."""


def as_stored(_: LedgerReader, record: LedgerRecord) -> LedgerRecord:
    return record


def history(ledger: Ledger, name: str, most: int, show: Show = as_stored) -> Answer:
    with ledger.reading() as reader:
        found = [show(reader, each) for each in reader.history(name, min(most + 1, LARGEST_ID))]
        champions = _list_champions(reader, reader.champions(name), show)
    if not found:
        raise GatekeeperError(
            f"The ledger {ledger.name} has no record of a model called {quote(name)}. `gatekeeper "
            "models` lists the names."
        )
    return {"name": name, **champions, **_listed(found, most)}


def models(ledger: Ledger, show: Show = as_stored) -> list[Answer]:
    """Return every name, with its champions and latest record, the most recently active first."""
    with ledger.reading() as reader:
        return [
            {
                "name": latest["name"],
                **_list_champions(reader, reader.champions(latest["name"]), show),
                "latest": abridge(show(reader, latest)),
            }
            for latest in reader.latest_by_name()
        ]


def waiting(ledger: Ledger, most: int, name: str | None = None, show: Show = as_stored) -> Answer:
    """Return the submissions that passed, and that nobody has promoted or rejected."""
    with ledger.reading() as reader:
        found = submissions.waiting(reader, min(most + 1, LARGEST_ID), name)
        queue = submissions.Queue(reader)
        listed = _listed([show(reader, each) for each in found], most)
        for brief, record in zip(listed["records"], found, strict=False):
            brief |= describe_place(reader, queue.find_place(record), show)
        return listed


def describe_place(reader: LedgerReader, place: submissions.Place, show: Show) -> Answer:
    """Return how a submission stands: `expects`, `stale`, `hold` and `approvers`."""
    return vars(place) | {"hold": place.hold and abridge(show(reader, place.hold))}


def _list_champions(reader: LedgerReader, found: dict[str | None, Champion], show: Show) -> Answer:
    """Return all `champions`, and as `champion` the only one, or else the one with no stage."""
    briefs = {stage: abridge(show(reader, each.promotion)) for stage, each in found.items()}
    champions = list(briefs.values())
    main = champions[0] if len(champions) == 1 else briefs.get(None)
    return {"champion": main, "champions": champions}


def trail(ledger: Ledger, most: int, before: int | None = None, show: Show = as_stored) -> Answer:
    """Return everything that was recorded, tokens included, newest first."""
    with ledger.reading() as reader:
        found = reader.trail(min(most + 1, LARGEST_ID), before)
        return _listed([show(reader, each) for each in found], most)


def shown(ledger: Ledger, number: int, show: Show = as_stored) -> Answer:
    """Return one record. A promotion comes with the verdict that it rests on."""
    with ledger.reading() as reader:
        record = reader.get(number)
        if record is None:
            raise GatekeeperError(
                f"The ledger {reader.name} has no record {number}. `gatekeeper history NAME` "
                "lists a model's records."
            )
        answer = whole(show(reader, record))
        if record["kind"] != "promotion":
            return answer
        evidence = show(reader, reader.linked(record["evidence"])).body
        return answer | {key: evidence[key] for key in ("verdict", "software") if key in evidence}


def whole(record: LedgerRecord) -> Answer:
    return {**record.body, "hash": record.hash}


def describe_audit(found: Audit) -> Answer:
    return {"ok": not found.problems, **asdict(found)}


def _listed(found: list[LedgerRecord], most: int) -> Answer:
    return {"records": [abridge(record) for record in found[:most]], "more": len(found) > most}


def abridge(record: LedgerRecord) -> Answer:
    """Return a record as listings show it: without its bulk, and with its verdict as one word."""
    brief = {key: value for key, value in whole(record).items() if key not in _BULKY}
    if verdict := brief.get("verdict"):
        brief |= abridge_verdict(verdict)
    return brief


def abridge_verdict(verdict: Answer) -> Answer:
    """Return a verdict as one word, with the ids of the rules that it missed without blocking."""
    rules = verdict["rules"]
    missed = (rule for rule in rules if rule["status"] in ("fail", "inconclusive"))
    return {
        "verdict": verdict["verdict"],
        "waived": [rule["id"] for rule in rules if rule.get("waiver")],
        "warnings": [rule["id"] for rule in missed if rule["severity"] == "warn"],
    }
