"""What of the ledger may be given out, and to whom."""

from gatekeeper.ledger.roles import Role, wrong_role
from gatekeeper.ledger.store import Reader
from gatekeeper.ledger.texts import Answer, verdict_of
from gatekeeper.ledger.tickets import Ticket
from gatekeeper.ledger.tokens import Holder
from gatekeeper.server.refusals import Refusal
from gatekeeper.verdict import Receipt, Verdict

_OF_THE_DATA = ("datasets", "test_sets", "rows", "uses", "policy", "policy_file")
_MARKS_OF_A_SERVER = {"policy_name", "model_claimed"}
"""A rollback has only the second, from the promotion that it restores."""
_OF_A_RULE = ("id", "status", "severity", "metric", "split", "waiver")
_UNSEALED = (
    "This verdict was recorded without the server, so its figures and messages are not sealed, and "
    "are left out. `gatekeeper show --ledger URL` has them."
)


def permit(holder: Holder, role: Role) -> Holder:
    if not holder.may(role):
        raise Refusal(403, wrong_role(holder.name, holder.role, role))
    return holder


def stored_verdict(reader: Reader, ticket: Ticket) -> Verdict | None:
    """The answer that this request already had."""
    if (stored := ticket.receipt(reader)) is None:
        return None
    receipt = Receipt(**stored)
    return verdict_of(reader.linked(receipt.id)["verdict"]).model_copy(update={"ledger": receipt})


def public_listing(listing: Answer) -> Answer:
    return listing | {"records": list(map(public, listing["records"]))}


def public(record: Answer) -> Answer:
    """A local run may write to the same ledger, and its verdict may quote the labels."""
    shown = {key: value for key, value in record.items() if key not in _OF_THE_DATA}
    if _MARKS_OF_A_SERVER & shown.keys():
        return shown
    if "digests" in shown:  # that of a small test set could be matched by trying labellings
        shown["digests"] = shown["digests"] | {"data": None}
    if isinstance(shown.get("verdict"), dict):
        verdict = shown["verdict"]
        kept = {key: verdict[key] for key in ("schema", "verdict", "candidate", "baseline")}
        rules = [{key: rule.get(key) for key in _OF_A_RULE} for rule in verdict["rules"]]
        bare = Verdict.model_validate(kept | {"rules": rules, "notes": [_UNSEALED]})
        shown["verdict"] = bare.model_dump(mode="json", exclude={"ledger"})
    return shown
