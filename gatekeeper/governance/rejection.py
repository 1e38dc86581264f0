"""`reject`: says no to a candidate that passed, on the record."""

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.governance.workflow import Decision, Rejected, find_surprise, record_event
from gatekeeper.ledger.holds import read_marks
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.ledger.records import LedgerRecord
from gatekeeper.ledger.store import Ledger
from gatekeeper.ledger.tickets import Ticket


def reject(
    ledger: Ledger, number: int, decision: Decision, who: Provenance, ticket: Ticket | None = None
) -> LedgerRecord:
    """Reject the candidate of the verdict `number`, and return the new record.

    The candidate leaves the queue, and can then be promoted only with an override.
    """
    decision.validate(needs_reason=True)
    ledger.database.require()
    with ledger.writing(who) as writer:
        if ticket and (receipt := ticket.receipt(writer)):
            return writer.linked(receipt["id"])
        judged = writer.get(number)
        if judged is None or judged["kind"] != "verdict" or not judged["name"]:
            cause = f"Record {number} is not a verdict on a candidate. See `gatekeeper waiting`."
            raise GatekeeperError(cause, code="not_a_submission")
        name, stage, marks = judged["name"], judged.stage, read_marks(writer, judged)
        champion = writer.champion(name, stage)
        if champion and read_marks(writer, champion.promotion).matches(marks):
            raise GatekeeperError(
                f"This model is the champion, by promotion {champion.promotion.id}. To withdraw "
                "it, use `gatekeeper rollback`.",
                code="already_champion",
            )
        if surprise := find_surprise(writer, name, stage, decision.expects):
            raise surprise
        reason = str(decision.reason).strip()
        event = Rejected(stage, judged["version"], judged["digests"], number, reason)
        kept = ("model_claimed", "policy_name", "submitted_by")
        extra = {key: judged[key] for key in kept if key in judged.body}
        record = record_event(writer, name, event, champion, extra)
        if ticket:
            ticket.store(writer, {"id": record.id})
        return record
