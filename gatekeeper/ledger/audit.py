"""Holds everything in a ledger against its hash chain."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, inspect, select

from gatekeeper.ledger import blobs, submissions, tables, tokens
from gatekeeper.ledger.records import ORIGIN, LedgerRecord, intact
from gatekeeper.ledger.store import Ledger, LedgerReader
from gatekeeper.ledger.tables import head, records, uses

_BATCH = 500


@dataclass
class Audit:
    records: int = 0
    files: int = 0
    head: str = ORIGIN
    problems: list[str] = field(default_factory=list)


def audit(ledger: Ledger, anchor: str | None = None) -> Audit:
    """Check every record and stored file against the hash chain.

    `anchor` is a hash that was noted earlier, somewhere else, and must still be in the chain.
    """
    found, last = Audit(), 0
    files: dict[str, int] = {}
    counted: set[tuple[Any, ...]] = set()
    of_tokens: list[LedgerRecord] = []
    submitted: set[tuple[Any, ...]] = set()
    anchored = anchor in (None, ORIGIN)
    with ledger.database.reading() as connection:
        for row in _rows(connection):
            record = intact(row)
            number = row.id if isinstance(row.id, int) else last + 1
            if number > last + 1:
                found.problems.append(_missing(last + 1, number - 1))
            if record is None:
                found.problems.append(f"Record {row.id} was changed.")
            else:
                if number == last + 1 and record.body.get("previous") != found.head:
                    found.problems.append(f"Record {number} does not follow from record {last}.")
                files |= dict.fromkeys(record.body.get("files", {}).values(), number)
                listed = [*record.body.get("uses", ()), *record.body.get("tries", ())]
                counted |= {(use["test_set"], use["candidate"], use["position"]) for use in listed}
                of_tokens += [record] * (record["kind"] == "token")
                if indexed := submissions.make_row(record):
                    submitted.add(tuple(indexed.values()))
                anchored = anchored or record.hash == anchor
            found.records, found.head, last = found.records + 1, str(row.hash), number
        found.problems += _of_the_end(connection, last, found.head)
        if counted != {tuple(row) for row in connection.execute(select(uses))}:
            found.problems.append("The count of test-set uses disagrees with the records.")
        found.problems += _of_a_server(LedgerReader(connection, ledger.name), of_tokens, submitted)
        found.files = len(files)
        found.problems += [
            f"The stored file {sha256} of record {number} is missing or was changed."
            for sha256, number in files.items()
            if not blobs.is_whole(connection, sha256)
        ]
    if not anchored:
        found.problems.append("No record has the hash given, so the chain was cut or rewritten.")
    return found


def _rows(connection: Connection) -> Iterator[Any]:
    query = select(records).order_by(records.c.id).execution_options(yield_per=_BATCH)
    yield from connection.execute(query)


def _of_a_server(
    reader: LedgerReader, of_tokens: list[LedgerRecord], submitted: set[tuple[Any, ...]]
) -> Iterator[str]:
    connection = reader.connection
    if not (of_tokens or submitted or inspect(connection).has_table(tables.tokens.name)):
        return  # of the first format, and read-only
    if not tokens.agree(reader, of_tokens):
        yield "The table of tokens disagrees with the records."
    if submitted != {tuple(row) for row in connection.execute(select(tables.submissions))}:
        yield "The index of submissions disagrees with the records."


def _of_the_end(connection: Connection, last: int, last_hash: str) -> list[str]:
    stated = [tuple(row) for row in connection.execute(select(head.c.record, head.c.hash))]
    if stated == [(last, last_hash)]:
        return []
    if stated and isinstance(stated[0][0], int) and stated[0][0] > last:
        return [_missing(last + 1, stated[0][0])]
    return [f"The chain does not end where the ledger says, at or after record {last}."]


def _missing(first: int, last: int) -> str:
    which = f"Record {first} was" if first == last else f"Records {first} to {last} were"
    return f"{which} removed."
