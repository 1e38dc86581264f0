"""An index of the verdicts that a server gave: who submitted what, and what awaits approval.

Such a record has `submission`: `content`, a digest of the whole candidate, and `answers`, one of
its name and its predictions on the test sets, whatever their format and order.
"""

from typing import Any

from sqlalchemy import insert, or_, select

from gatekeeper.ledger.records import Record, digest_of, name_key
from gatekeeper.ledger.roles import person_of
from gatekeeper.ledger.store import Reader, Writer
from gatekeeper.ledger.tables import submissions

_WAITING = "waiting"


def index(writer: Writer, record: Record) -> None:
    if row := row_of(record):
        writer.connection.execute(insert(submissions), row)


def row_of(record: Record) -> dict[str, Any] | None:
    """In the order of the table's columns."""
    if record["kind"] != "verdict" or "submission" not in record.body:
        return None
    unpromoted = "files" in record.body and "approved_by" not in record.body
    return {
        "record": record.id,
        "name_key": name_key(record["name"]),
        "policy_key": name_key(record["policy_name"]),
        "person": _person(record["submitted_by"]),
        "content": record["submission"]["content"],
        "answers": record["submission"]["answers"],
        "state": _WAITING if unpromoted else "closed",
    }


def first_by_another(reader: Reader, content: str, name: str) -> Record | None:
    """The earliest submission of this very candidate by someone other than `name`."""
    same = (submissions.c.content == content, submissions.c.person != _person(name))
    query = select(submissions.c.record).where(*same).order_by(submissions.c.record).limit(1)
    number = reader.connection.scalar(query)
    return None if number is None else reader.linked(number)


def is_own(reader: Reader, record: Record, name: str) -> bool:
    """Whether `name` made this submission, or was the first to submit its predictions."""
    marks = record["submission"]
    same = or_(submissions.c.content == marks["content"], submissions.c.answers == marks["answers"])
    first = select(submissions.c.person).where(same).order_by(submissions.c.record).limit(1)
    return _person(name) in (_person(record["submitted_by"]), reader.connection.scalar(first))


def waiting(reader: Reader, name: str | None = None) -> list[int]:
    """The passes since their model's champion last changed, each candidate once, newest first."""
    names = select(submissions.c.name_key, submissions.c.record).where(
        submissions.c.state == _WAITING,
        *([] if name is None else [submissions.c.name_key == name_key(name)]),
    )
    found: list[int] = []
    for key, number in {row[0]: row[1] for row in reader.connection.execute(names)}.items():
        champion = reader.champion(reader.linked(number)["name"])
        reigning = champion and champion.promotion.body.get("submission", {}).get("content")
        since = submissions.c.record > (champion.since if champion else 0)
        query = select(submissions).where(submissions.c.name_key == key, since)
        passes: dict[tuple[str, str], int] = {}
        for row in reader.connection.execute(query.order_by(submissions.c.record)):
            if row.state == _WAITING and row.content != reigning:
                passes.setdefault((row.content, row.policy_key), row.record)
            else:
                passes.pop((row.content, row.policy_key), None)
        found += passes.values()
    return sorted(found, reverse=True)


def _person(name: str) -> str:
    return digest_of(person_of(name))
