"""One page at a time of the ledger, however long it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select

from gatekeeper.ledger import submissions, tables
from gatekeeper.ledger.records import Kind, Record, name_key
from gatekeeper.ledger.store import LARGEST_ID, Reader
from gatekeeper.ledger.tables import records
from gatekeeper.ledger.texts import Answer
from gatekeeper.server.pages.progress import Standing, standing_of

PAGE = 50


@dataclass(frozen=True)
class Listing:
    records: list[Record]
    """Newest first."""
    older: int | None
    """What to ask for records `before`, if there are more."""


def listing_of(reader: Reader, numbers: Sequence[int], most: int = PAGE) -> Listing:
    found = [reader.linked(number) for number in numbers[:most]]
    return Listing(found, found[-1].id if len(numbers) > most else None)


def models(reader: Reader, before: int = LARGEST_ID) -> Listing:
    """The latest record of each."""
    last = func.max(records.c.id)
    named = select(last).where(records.c.name_key != name_key(None)).group_by(records.c.name_key)
    query = named.having(last < before).order_by(last.desc()).limit(PAGE + 1)
    return listing_of(reader, list(reader.connection.scalars(query)))


def history(
    reader: Reader, name: str, before: int = LARGEST_ID, kind: Kind | None = None, most: int = PAGE
) -> Listing:
    query = select(records.c.id).where(records.c.name_key == name_key(name), records.c.id < before)
    query = query.where(records.c.kind == kind) if kind else query
    numbers = reader.connection.scalars(query.order_by(records.c.id.desc()).limit(most + 1))
    return listing_of(reader, list(numbers), most)


def waiting(reader: Reader, before: int = LARGEST_ID) -> Listing:
    """Model by model, the latest to pass first, until no other could have a place on the page."""
    index = tables.submissions.c
    last = func.max(index.record)
    passed = select(last).where(index.state == "waiting", index.record < before)
    found: list[int] = []
    for number in list(
        reader.connection.scalars(passed.group_by(index.name_key).order_by(last.desc()))
    ):
        if len(found) > PAGE and found[PAGE] > number:
            break
        found += (
            n for n in submissions.waiting(reader, reader.linked(number)["name"]) if n < before
        )
        found.sort(reverse=True)
    return listing_of(reader, found, PAGE)


def trail(reader: Reader, before: int = LARGEST_ID) -> Listing:
    found = reader.trail(PAGE + 1, before)
    return Listing(found[:PAGE], found[PAGE - 1].id if len(found) > PAGE else None)


def row_of(record: Record) -> Answer:
    """What a line of a table shows. A verdict's messages are not among it."""
    row: dict[str, Any] = {"version": None, **record.body}
    standing: Standing | None = None
    if record["kind"] == "verdict":
        verdict = record["verdict"]
        waived = [rule["id"] for rule in verdict["rules"] if rule.get("waiver")]
        row |= {"verdict": verdict["verdict"], "waived": waived}
        standing = standing_of(record)
    return row | {"standing": standing}
