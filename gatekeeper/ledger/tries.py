"""Numbers the tries on a test set, so that each can be given its share of the error rate.

Tries are a second series in the table of uses. The two differ because a candidate is one use for
good, but is a new try after a promotion, or when its answers change in their last digits.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, insert, select

from gatekeeper.ledger.records import LedgerRecord, hash_json
from gatekeeper.ledger.store import LARGEST_ID, LedgerReader, LedgerWriter
from gatekeeper.ledger.tables import uses
from gatekeeper.results.verdict import Use


@dataclass(frozen=True)
class Try:
    number: int
    """1 for the first try since the promotion that this one is counted from."""
    so_far: int
    """How many tries there have been since that promotion."""
    entry: dict[str, Any]
    """What the verdict's record must list under `tries`."""


def count_try(
    writer: LedgerWriter, use: Use, answers: str, name: str, until: int = LARGEST_ID
) -> Try:
    """Return the try that `answers` are on the test set of `use`, and count it if it is new.

    Tries under any name count, from the last promotion of `name` on this test set, up to the
    record `until`. Another name's promotion is no fresh start, since anyone can make up a name.
    """
    series = _series(use.test_set)
    promotion, start = _find_start(writer, use, answers, name, until)
    key = hash_json([answers, promotion])

    def position(*conditions: Any) -> int:
        query = select(func.max(uses.c.position)).where(uses.c.test_set == series, *conditions)
        return writer.connection.scalar(query) or 0

    # Uses that were recorded before tries were count as tries, each in its own place.
    count = max(position(), use.count)
    if not (at := position(uses.c.candidate == key)):
        is_free = use.position > start and not position(uses.c.position == use.position)
        at = use.position if is_free else count + 1
        writer.connection.execute(insert(uses).values(test_set=series, candidate=key, position=at))
    count = max(count, at)
    entry = {"test_set": series, "candidate": key, "position": at}
    return Try(at - start, count - start, entry | {"answers": answers, "count": count})


def _series(test_set: str) -> str:
    return f"tries:{test_set}"


def _find_start(
    reader: LedgerReader, use: Use, answers: str, name: str, until: int
) -> tuple[int, int]:
    """Return the promotion to count from and the tries before it, or zeros if there is none.

    A candidate's own promotion is skipped, so that checking the champion again gives its answer.
    """
    before = min(until + 1, LARGEST_ID)
    while found := reader.history(name, 1, before, kind="promotion"):
        before = found[0].id
        for count, is_own in _counts_in(reader.linked(found[0]["evidence"]), use, answers):
            if not is_own:
                return before, count
    return 0, 0


def _counts_in(evidence: LedgerRecord, use: Use, answers: str) -> list[tuple[int, bool]]:
    """Return the test set's count of tries in a verdict's record, and whether it is this try's."""
    if "tries" in evidence.body:
        listed = (each for each in evidence["tries"] if each["test_set"] == _series(use.test_set))
        return [(each["count"], each["answers"] == answers) for each in listed]
    listed = (each for each in evidence["verdict"]["test_uses"] if each["test_set"] == use.test_set)
    return [(each["count"], each["candidate"] == use.candidate) for each in listed]
