"""Which records are announced by webhook, and what is said of them."""

from typing import Literal

from gatekeeper.ledger import outbox, submissions
from gatekeeper.ledger.records import LedgerRecord
from gatekeeper.ledger.store import LedgerWriter

EventName = Literal["waiting", "promoted", "rejected", "rolled_back"]
_EVENTS: dict[str, EventName] = {
    "verdict": "waiting",
    "promotion": "promoted",
    "rejection": "rejected",
    "rollback": "rolled_back",
}
# An allow-list. A reason is left out, since an approver may have quoted a sealed figure in it.
_ALWAYS = ("name", "version", "stage", "actor")
_IF_SET = ("policy_name", "submitted_by", "approvers", "replaces", "restores", "rejects")


def announce(writer: LedgerWriter, record: LedgerRecord) -> None:
    """Store the notice of a record that was just appended, if it has one.

    A verdict has one only if it joins the queue, so a re-run of CI tells nobody twice.
    """
    event = _EVENTS.get(record["kind"])
    if event is None or (event == "waiting" and not submissions.is_waiting(writer, record)):
        return
    data = {key: record.body.get(key) for key in _ALWAYS}
    data |= {key: record[key] for key in _IF_SET if record.body.get(key)}
    outbox.add(writer.connection, record, event, data | {"record": record.id})
