"""An index of the verdicts that a server gave: who submitted what, and what awaits approval.

Such a record has `submission`: `content`, a digest of the whole candidate, and `answers`, one of
its name and its predictions on the test sets, whatever their format and order.
"""

import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import Select, and_, case, exists, false, func, insert, or_, select

from gatekeeper.ledger.holds import Holds, read_marks
from gatekeeper.ledger.provenance import Provenance, keep_one_each, read_actor
from gatekeeper.ledger.records import LedgerRecord, hash_json, name_key
from gatekeeper.ledger.store import LARGEST_ID, LedgerReader, LedgerWriter
from gatekeeper.ledger.tables import records, submissions

_WAITING, _CLOSED = "waiting", "closed"
_UNJUDGED = "unjudged"
"""An error, such as an approver's wrong --baseline, takes nothing from an earlier pass."""


def index(writer: LedgerWriter, record: LedgerRecord) -> None:
    if row := make_row(record):
        writer.connection.execute(insert(submissions), row)


def make_row(record: LedgerRecord) -> dict[str, Any] | None:
    """Return a submission's row of the index, in the order of the table's columns."""
    if record["kind"] != "verdict" or "submission" not in record.body:
        return None
    unpromoted = "files" in record.body and "approved_by" not in record.body
    # An error on sealed rows must have the effects of a fail, or the queue would tell them apart.
    read = record.body.get("sealing", {}).get("read")
    settled = _UNJUDGED if record["verdict"]["verdict"] == "error" and not read else _CLOSED
    if record.body.get("undecided"):  # a recheck, or one approval of several
        unpromoted, settled = False, _UNJUDGED
    return {
        "record": record.id,
        "name_key": name_key(record["name"]),
        "policy_key": name_key(record["policy_name"]),
        "person": _person(record["submitted_by"]),
        "content": record["submission"]["content"],
        "answers": record["submission"]["answers"],
        "state": _WAITING if unpromoted else settled,
    }


def first_by_another(reader: LedgerReader, content: str, who: Provenance) -> LedgerRecord | None:
    """Return the earliest submission of this very candidate by someone other than `who`."""
    first = func.min(submissions.c.record)
    query = select(first).where(submissions.c.content == content).group_by(submissions.c.person)
    found = map(reader.linked, reader.connection.scalars(query.order_by(first)).all())
    return next((each for each in found if not _has_submitted(who, each)), None)


def is_own(reader: LedgerReader, record: LedgerRecord, who: Provenance) -> bool:
    """Say whether `who` made this submission, or was the first to submit its predictions."""
    marks = record["submission"]
    same = or_(submissions.c.content == marks["content"], submissions.c.answers == marks["answers"])
    first = reader.connection.scalar(select(func.min(submissions.c.record)).where(same))
    own = [record] if first is None else [record, reader.linked(first)]
    return any(_has_submitted(who, each) for each in own)


def _has_submitted(who: Provenance, record: LedgerRecord) -> bool:
    # The account in an approver's record is the approver's.
    account = None if "approved_by" in record.body else record.body.get("account")
    return who.is_same_person(Provenance(record["submitted_by"], account=account))


def rests_on_own_rescore(reader: LedgerReader, record: LedgerRecord, who: Provenance) -> bool:
    """Say whether `who` asked for this verdict after rescoring the champion that it reads.

    They chose those predictions, as freely as those of a submission.
    """
    number = record.body.get("rechecks") or record.body.get("compared_with")
    if not number or not who.is_same_person(read_actor(record)):
        return False
    rescores = reader.rescores(reader.linked(number))
    return any(each.id < record.id and who.is_same_person(read_actor(each)) for each in rescores)


@dataclass(frozen=True)
class Place:
    """How a submission stands against the ledger as it is now."""

    expects: int
    """The promotion that is the champion of its stage, or 0."""
    stale: bool
    """The champion has changed since it was judged, so it needs to be judged again."""
    hold: LedgerRecord | None
    """The rollback or rejection that stands against it."""
    approvers: list[str]
    """Those who have approved it so far, where its policy asks for several."""


class Queue:
    """Answers for any number of submissions, and reads each model's state once."""

    def __init__(self, reader: LedgerReader) -> None:
        self._reader = reader
        self._champions = cache(reader.champions)
        self._holds = cache(lambda name: Holds(reader, name))
        self._approvals = cache(
            lambda name, since: reader.history(name, LARGEST_ID, kind="approval", after=since)
        )

    def find_place(self, record: LedgerRecord) -> Place:
        name = record["name"]
        champion = self._champions(name).get(record.stage)
        holds, marks = self._holds(name), read_marks(self._reader, record)
        hold, since = holds.find(marks, record.stage), champion.since if champion else 0
        approvals = keep_one_each(
            each
            for each in self._approvals(name, max(since, holds.find_last_id(marks)))[::-1]
            if (each["policy_name"] if "submission" in each.body else None) == record["policy_name"]
            and each["submission"]["content"] == record["submission"]["content"]
        )
        expects = champion.promotion.id if champion else 0
        return Place(expects, record.id < since, hold, [each["actor"] for each in approvals])

    def keeps(self, record: LedgerRecord) -> bool:
        """Say whether a pass awaits a decision: it is not rejected, nor a champion's re-run."""
        place, name = self.find_place(record), record["name"]
        if place.hold and place.hold["kind"] == "rejection":
            return False
        states = [self._champions(name)]
        if place.stale:
            states.append(self._champions(name, record.id))
        promotions = (each[record.stage].promotion for each in states if record.stage in each)
        content = record["submission"]["content"]
        return all(p.body.get("submission", {}).get("content") != content for p in promotions)


def waiting(
    reader: LedgerReader, most: int, name: str | None = None, before: int = LARGEST_ID
) -> list[LedgerRecord]:
    """Return the passes that await a decision, each candidate once, newest first."""
    queue = Queue(reader)
    passes = select_open_passes(None if name is None else reader.find_name_keys(name))
    found: list[LedgerRecord] = []
    while room := most - len(found):
        query = passes.where(submissions.c.record < before).limit(room)
        numbers = list(reader.connection.scalars(query))
        found += filter(queue.keeps, map(reader.linked, numbers))
        if len(numbers) < room:
            break
        before = numbers[-1]
    return found


def is_waiting(reader: LedgerReader, record: LedgerRecord) -> bool:
    if (row := make_row(record)) is None or row["state"] != _WAITING:
        return False
    return [each.id for each in waiting(reader, 1, record["name"], record.id + 1)] == [record.id]


def select_open_passes(name_keys: list[str] | None) -> Select[Any]:
    """Select one pass that nothing has closed for each candidate and policy.

    It is the first since a champion of that name last changed, or else the last before that.
    """
    this, other = submissions.c, submissions.alias().c
    changes = select(records.c.name_key, func.max(records.c.id).label("since"))
    changes = changes.where(records.c.kind.in_(("promotion", "rollback")))
    query = select(this.record).where(this.state == _WAITING)
    if name_keys is not None:
        changes = changes.where(records.c.name_key.in_(name_keys))
        query = query.where(this.name_key.in_(name_keys))
    changed = changes.group_by(records.c.name_key).subquery()
    since = func.coalesce(changed.c.since, 0)
    alike = (other.content == this.content, other.policy_key == this.policy_key)
    previous_pass = (
        select(case((other.state == _WAITING, other.record), else_=0))
        .where(*alike, other.record < this.record, other.state != _UNJUDGED)
        .order_by(other.record.desc())
        .limit(1)
    )
    first = and_(this.record > since, func.coalesce(previous_pass.scalar_subquery(), 0) <= since)
    closed = exists().where(*alike, other.record > this.record, other.state == _CLOSED)
    repeated = exists().where(*alike, other.record > this.record, other.state == _WAITING)
    # CASE fixes the order, or each repeat of a candidate would be held against all the later ones.
    query = query.where(
        case((first, ~closed), (this.record < since, and_(~repeated, ~closed)), else_=false())
    )
    return query.outerjoin(changed, changed.c.name_key == this.name_key).order_by(
        this.record.desc()
    )


def _person(name: str) -> str:
    """Return the stored key of a submitter. Ledgers are verified against it, so it is fixed."""
    return hash_json("".join(unicodedata.normalize("NFKC", name).casefold().split()))
