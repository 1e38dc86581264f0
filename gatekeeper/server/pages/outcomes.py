"""What became of a verdict or a promotion: the later records that decided on it."""

from collections.abc import Iterator
from functools import cache

from sqlalchemy import select

from gatekeeper.ledger import tables
from gatekeeper.ledger.records import LedgerRecord
from gatekeeper.ledger.store import LedgerReader

MOST_DECISIONS = 500
_MOST_REFUSALS = 20
_DECISIONS = ("approval", "promotion", "rejection", "rollback", "canary")
_OF_A_PROMOTION = {"restores": "restored", "judges": "canary"}
_OF_A_VERDICT = {"approval": "approved", "promotion": "promoted", "rejection": "rejected"}

Outcome = tuple[str, LedgerRecord]
"""A word for what happened, and the stored record of it, which is yet to be disclosed."""


class Outcomes:
    """Reads one model's decisions after the record `since` once, for any number of look-ups."""

    def __init__(self, reader: LedgerReader, name: str, since: int) -> None:
        self._reader, self._linked = reader, cache(reader.linked)
        record = tables.records.c
        query = select(record.id).where(
            record.name_key.in_(reader.find_name_keys(name)),
            record.kind.in_(_DECISIONS),
            record.id > since,
        )
        found = reader.connection.scalars(query.order_by(record.id).limit(MOST_DECISIONS + 1)).all()
        self._decisions = list(map(self._linked, found[:MOST_DECISIONS]))
        self.is_whole = len(found) <= MOST_DECISIONS
        """False if the model has later decisions than those that were read."""

    def follow(self, record: LedgerRecord) -> list[Outcome]:
        """Return what became of a record, oldest first. A verdict is followed into promotion."""
        if record["kind"] == "approval":
            judged = self.follow(self._linked(record["evidence"]))
            return [each for each in judged if each[1].id > record.id]
        passed = record["kind"] == "verdict" and record["verdict"]["verdict"] == "pass"
        promotions = {record.id} if record["kind"] == "promotion" else set()
        found: list[Outcome] = []
        for later in (each for each in self._decisions if each.id > record.id):
            judged_id = later.body.get("evidence") or later.body.get("rejects")
            if passed and judged_id and _is_same_submission(record, self._linked(judged_id)):
                found.append((_OF_A_VERDICT[later["kind"]], later))
                promotions.add(later.id)
            elif word := _describe_effect(later, promotions):
                found.append((word, later))
        return found

    def list_refusals(self, record: LedgerRecord) -> Iterator[Outcome]:
        """Yield the verdicts that did not pass when this submission was judged on approval."""
        if record["kind"] != "verdict" or "submission" not in record.body:
            return
        index = tables.submissions.c
        query = select(index.record).where(
            index.content == record["submission"]["content"], index.record > record.id
        )
        numbers = self._reader.connection.scalars(
            query.order_by(index.record).limit(_MOST_REFUSALS)
        )
        for later in map(self._linked, numbers.all()):
            if later.body.get("approves") == record.id and later["verdict"]["verdict"] != "pass":
                yield "not promoted", later


def _is_same_submission(one: LedgerRecord, other: LedgerRecord) -> bool:
    """Say whether two verdicts are of one candidate under one policy, as an approval's is."""
    if "submission" not in one.body or "submission" not in other.body:
        return one.id == other.id
    same_policy = one["policy_name"] == other["policy_name"]
    return bool(same_policy and one["submission"]["content"] == other["submission"]["content"])


def _describe_effect(later: LedgerRecord, promotions: set[int]) -> str | None:
    """Return a word for what a record did to one of these promotions, if it did anything."""
    if later.body.get("replaces") in promotions:
        # A rollback can also go forward again, which says nothing against the model it replaces.
        is_back = later["kind"] == "rollback" and later["restores"] < later["replaces"]
        return "rolled back" if is_back else "replaced"
    named = (word for key, word in _OF_A_PROMOTION.items() if later.body.get(key) in promotions)
    return next(named, None)
