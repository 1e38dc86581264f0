"""Who may ask for what, and the answer that a repeated request already had."""

from gatekeeper.ledger.roles import Role, wrong_role
from gatekeeper.ledger.store import LedgerReader
from gatekeeper.ledger.tickets import Ticket
from gatekeeper.ledger.tokens import Holder
from gatekeeper.results.verdict import Receipt
from gatekeeper.server.refusals import Refusal


def permit(holder: Holder, role: Role) -> Holder:
    if not holder.may(role):
        raise Refusal(403, wrong_role(holder.name, holder.role, role))
    return holder


def stored_receipt(reader: LedgerReader, ticket: Ticket) -> Receipt | None:
    """Return where the ledger has the verdict that this request already got, if it got one."""
    stored = ticket.receipt(reader)
    return None if stored is None else Receipt(**stored)
