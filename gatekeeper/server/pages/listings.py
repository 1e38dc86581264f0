"""One page at a time of the ledger, however long it is."""

from dataclasses import dataclass
from typing import Any

from gatekeeper.ledger import submissions
from gatekeeper.ledger.records import Answer, LedgerRecord
from gatekeeper.ledger.store import LedgerReader
from gatekeeper.server.pages.progress import Standing, find_standing

PAGE = 50


@dataclass(frozen=True)
class Listing:
    records: list[LedgerRecord]
    """Newest first."""
    older: int | None
    """What to ask for records `before`, if there are more."""


def models(reader: LedgerReader, before: int) -> Listing:
    return _page(reader.latest_by_name(PAGE + 1, before))


def history(reader: LedgerReader, name: str, before: int) -> Listing:
    return _page(reader.history(name, PAGE + 1, before))


def waiting(reader: LedgerReader, before: int) -> Listing:
    return _page(submissions.waiting(reader, PAGE + 1, before=before))


def trail(reader: LedgerReader, before: int) -> Listing:
    return _page(reader.trail(PAGE + 1, before))


def _page(found: list[LedgerRecord]) -> Listing:
    return Listing(found[:PAGE], found[PAGE - 1].id if len(found) > PAGE else None)


def make_row(record: LedgerRecord) -> Answer:
    """Return what a line of a table shows. A verdict's messages are not among it."""
    row: dict[str, Any] = {"version": None, **record.body}
    standing: Standing | None = None
    if record["kind"] == "verdict":
        verdict = record["verdict"]
        waived = [rule["id"] for rule in verdict["rules"] if rule.get("waiver")]
        row |= {"verdict": verdict["verdict"], "waived": waived}
        standing = find_standing(record)
    return row | {"standing": standing}
