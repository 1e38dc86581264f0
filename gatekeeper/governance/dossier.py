"""`audit`: gathers all that a ledger knows of one model, for a model-risk reviewer."""

from datetime import UTC, datetime

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.ledger import views
from gatekeeper.ledger.audit import audit
from gatekeeper.ledger.records import Answer, LedgerRecord
from gatekeeper.ledger.store import LARGEST_ID, Ledger, LedgerReader


def gather_dossier(
    ledger: Ledger, name: str, show: views.Show = views.as_stored, *, verifies: bool = True
) -> Answer:
    """Return a model's champions with their evidence, its other records, and the chain's head.

    Each record passes through `show`. With `verifies`, the whole ledger is checked against its
    chain, which must still hold the head that the document states.
    """
    with ledger.reading() as reader:
        stored = reader.history(name, LARGEST_ID)[::-1]
        if not stored:
            cause = (
                f"The ledger {ledger.name} has no record of a model called {quote(name)}. "
                "`gatekeeper models` lists the names."
            )
            raise GatekeeperError(cause, code="unknown_model")
        records = {each.id: show(reader, each) for each in stored}
        last, head = reader.end()
        dossier = {
            "schema": 1,
            "model": stored[-1]["name"],
            "generated": datetime.now(UTC).isoformat(timespec="seconds").replace("+00:00", "Z"),
            "records_in_ledger": last,
            "head": show(reader, reader.linked(last)).hash or None,
            "champions": _list_champions(reader, records),
            "records": [views.abridge(each) for each in records.values()],
        }
    problems = audit(ledger, head).problems if verifies else []
    return dossier | {"intact": not problems if verifies else None, "problems": problems}


def _list_champions(reader: LedgerReader, records: dict[int, LedgerRecord]) -> list[Answer]:
    """Return each period in which a model was a champion, oldest first."""
    periods: list[Answer] = []
    current: dict[str | None, Answer] = {}
    for change in records.values():
        if change["kind"] not in ("promotion", "rollback"):
            continue
        number = change.body.get("restores", change.id)
        promotion = records.get(number) or reader.damaged(f"record {number} is missing")
        evidence = records[promotion["evidence"]]
        if ended := current.get(change.stage):
            ended |= {"until": change["time"], "ended_by": _describe_act(change)}
        rules = evidence["verdict"]["rules"]
        current[change.stage] = {
            "version": promotion["version"],
            "stage": change.stage,
            "promotion": promotion.id,
            "since": change["time"],
            "until": None,
            "began_by": _describe_act(change),
            "ended_by": None,
            "about": promotion.body.get("about", {}),
            "submitted_by": promotion.body.get("submitted_by"),
            "approved_by": promotion.body.get("approvers", [promotion["actor"]]),
            "approvals": [*map(_describe_act, _list_approvals(promotion, records))],
            "policy_name": evidence.body.get("policy_name") or evidence.body.get("policy_file"),
            "policy": evidence.body.get("policy"),
            "commit": evidence.body.get("commit"),
            "digests": promotion["digests"],
            "model_claimed": promotion.body.get("model_claimed", False),
            "software": evidence.body.get("software"),
            "evidence": evidence.id,
            "verdict": evidence["verdict"],
            "waived": [{"rule": r["id"], **r["waiver"]} for r in rules if r.get("waiver")],
        }
        periods.append(current[change.stage])
    return periods


def _list_approvals(
    promotion: LedgerRecord, records: dict[int, LedgerRecord]
) -> list[LedgerRecord]:
    return [*(records[each] for each in promotion.body.get("approvals", ())), promotion]


def _describe_act(record: LedgerRecord) -> Answer:
    keys = ("id", "kind", "time", "actor", "reason", "overrides")
    return {key: record.body.get(key) for key in keys}
