"""`promote`: check, record, and on a pass make the candidate the champion, in one transaction."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from gatekeeper.common.errors import GatekeeperError, quote, quote_list
from gatekeeper.common.formatting import count_noun
from gatekeeper.engine.context import Context
from gatekeeper.engine.judging import judge_policy
from gatekeeper.governance.champion import dataset_truth, describe_rows
from gatekeeper.governance.clearance import Clearance
from gatekeeper.governance.digests import digest_datasets, plugin_versions, resolve_policy
from gatekeeper.governance.fingerprints import fingerprint_answers, fingerprint_test_set
from gatekeeper.governance.session import Recording, Session
from gatekeeper.governance.snapshot import Snapshot, store_snapshot, take_snapshot
from gatekeeper.governance.workflow import Approved, Decision, Promoted, find_conflict, record_event
from gatekeeper.ledger.records import LedgerRecord, hash_json
from gatekeeper.ledger.store import Champion
from gatekeeper.policy.waivers import has_expired
from gatekeeper.report.ledger import load_verdict
from gatekeeper.results.verdict import Identity, Receipt, Verdict, add_error

_UNLISTED = (
    "The ledger keeps only the files that the manifest names. If the model's code loads or imports "
    "others, list them under 'files'."
)


def promote_run(
    context: Context,
    session: Session | None = None,
    decision: Decision | None = None,
    alias: str | None = None,
) -> Verdict:
    """Judge the candidate against its champion, record the verdict, and promote it on a pass.

    A pass has a receipt, which says `promoted`, `already_champion` or `approvals_needed`. `alias`
    is one that the caller will give the champion in its registry, so that a rollback can move it.
    """
    decision = decision or Decision()
    decision.validate()
    if (candidate := context.candidate) is None:
        raise GatekeeperError("Give a candidate to promote.", code="no_candidate")
    session, name = session or Session(context), candidate.manifest.name
    context = session.context = replace(context, ships=True)
    snapshot = session.snapshot(candidate)
    champion = session.champion(name)
    registry: dict[str, Any] = {"origin": str(candidate.origin)} if candidate.origin else {}
    registry |= {"aliases": [alias]} if alias else {}
    keys = candidate.manifest.model
    # A served model has no bytes to know it by, so only its version says that it is the same.
    known = not (keys and keys.url) or candidate.manifest.version is not None
    if champion and known and (again := _repeat_promotion(session, champion, snapshot, registry)):
        return again
    if keys and keys.python and not keys.files:
        context.sources.notes[_UNLISTED] = None
    verdict = _judge_against_champion(session, candidate.identity, champion, snapshot)
    rows = describe_rows(context, candidate) if verdict.verdict != "fail" else {}
    try:
        with session.recording(verdict, snapshot) as recording:
            writer, settings = recording.writer, context.policy.settings
            clearance = Clearance(
                writer,
                name,
                settings,
                snapshot,
                recording.marks,
                recording.hold,
                champion,
                decision,
            )
            final, receipt = _conclude(session, recording, clearance, rows, registry)
            return session.add_receipt(writer, final, receipt)
    except GatekeeperError as error:
        return session.handle_unrecorded(verdict, error)


def _conclude(
    session: Session,
    recording: Recording[Verdict],
    clearance: Clearance,
    rows: dict[str, Any],
    registry: dict[str, Any],
) -> tuple[Verdict, Receipt]:
    """Record the verdict and, if the candidate is cleared, its promotion or one more approval."""
    writer, final, name = recording.writer, recording.verdict, clearance.name
    champion, settings = clearance.champion, clearance.settings
    reigning = champion if champion and _is_champion(clearance.snapshot, champion) else None
    # A server records no refusal, so whether it refuses must not depend on the sealed labels.
    decides = final.passed or session.context.served
    if decides and (obstacle := clearance.find_obstacle(reigns=reigning is not None)):
        final = session.refused(final, obstacle)
    if not final.passed:
        record = recording.append(final, {})
        return final, Receipt(id=record.id, hash=record.hash)
    approvals = clearance.list_approvals(recording.policy_digest, session.who)
    approvers = [*(each["actor"] for each in approvals), session.who.actor]
    reason = (clearance.decision.reason or "").strip() or None
    overrides = clearance.hold.id if clearance.hold else None
    needed = max((settings.approvers or 1) - len(approvers), 0)

    def approve(record: LedgerRecord) -> LedgerRecord:
        candidate = clearance.digest_candidate(recording.policy_digest)
        subject = (settings.stage, record["version"], record["digests"], record.id)
        approved = Approved(*subject, candidate, needed, reason, overrides)
        return record_event(writer, name, approved, champion, {}, session.append)

    # The champion has the approvals of the policy that promoted it, and of no other.
    cleared = reigning and reigning.promotion["digests"]["policy"] == recording.policy_digest
    if needed and not cleared:
        state = "Not approved under this policy yet" if reigning else "Not promoted yet"
        notice = (
            f"{state}: it is approved by {quote_list(approvers)}, and needs "
            f"{count_noun(needed, 'more approver')}."
        )
        final = final.model_copy(update={"notes": [*final.notes, notice]})
        record = recording.append(final, {"undecided": True, "notices": [notice]})
        return final, Receipt(id=record.id, hash=approve(record).hash, approvals_needed=needed)
    record = recording.append(final, {})
    if reigning:
        # No promotion will hold the last approval, so it has a record of its own.
        last = approve(record) if approvals and not cleared else record
        number = reigning.promotion.id
        return final, Receipt(id=record.id, hash=last.hash, promotion=number, already_champion=True)
    store_snapshot(clearance.snapshot, writer)
    truths = {use["split"]: dataset_truth(session.context, use["split"]) for use in record["uses"]}
    promoted = Promoted(
        settings.stage,
        record["version"],
        record["digests"],
        evidence=record.id,
        replaces=champion.promotion.id if champion else None,
        test_sets={split: fingerprint_test_set(truth) for split, truth in truths.items() if truth},
        rows=rows,
        approvers=approvers,
        approvals=[each.id for each in approvals],
        reason=reason,
        overrides=overrides,
    )
    extra = clearance.snapshot.stored | registry | {"about": record["about"]}
    last = record_event(writer, name, promoted, champion, extra, session.append)
    return final, Receipt(id=record.id, hash=last.hash, promotion=last.id, promoted=True)


def _judge_against_champion(
    session: Session, who: Identity, champion: Champion | None, snapshot: Snapshot
) -> Verdict:
    context = session.context
    if champion is None:
        if context.champion_of is None:
            return session.judged(judge_policy, None)
        return session.judged(
            judge_policy, session.find_sole_champion([context.champion_of or who.name])
        )
    promotion = champion.promotion
    try:
        if not _is_champion(snapshot, champion):
            session.guard(champion)
    except GatekeeperError as error:
        return session.refused(Verdict(verdict="error", candidate=who), error)
    unnamed = context.baseline is None and not context.trivial and context.champion_of is None
    followed = session.champion(context.champion_of) if context.champion_of else None
    if unnamed or context.champion_of == "" or (followed and followed.promotion.id == promotion.id):
        return session.judged(judge_policy, champion)
    if (
        context.baseline
        and take_snapshot(context.baseline, context).parts.items() <= promotion["parts"].items()
    ):
        return session.judged(judge_policy, champion)
    reigning = Identity(name=who.name, version=promotion["version"])
    refusal = GatekeeperError(
        f"{quote(reigning)} is the champion, so the candidate must be compared with it. Use "
        "`--baseline ledger`. The baseline 'trivial' is for the first model only."
    )
    return add_error(Verdict(verdict="error", candidate=who), refusal)


def _repeat_promotion(
    session: Session, champion: Champion, snapshot: Snapshot, registry: dict[str, Any]
) -> Verdict | None:
    """Return the verdict that already promoted this candidate on this policy and data, if any.

    Judging it again would compare it with itself, and a job could then never be run twice.
    """
    context, promotion = session.context, champion.promotion
    if not _is_champion(snapshot, champion):
        return None
    with session.ledger.reading() as reader:
        evidence = reader.linked(promotion["evidence"])
    if not _still_stands(evidence, context):
        return None
    kept = ("stage", "version", "digests", "verdict", "software")
    content = {key: evidence[key] for key in kept if key in evidence.body} | registry
    with session.writing() as writer:
        if conflict := find_conflict(
            writer, "promote", promotion["name"], promotion.stage, champion
        ):
            raise conflict
        content["repeats"] = evidence.id
        record = session.append(writer, "submit", promotion["name"], content)
        receipt = Receipt(
            id=record.id, hash=record.hash, promotion=promotion.id, already_champion=True
        )
        return session.add_receipt(writer, load_verdict(evidence["verdict"]), receipt)


def _is_champion(snapshot: Snapshot, champion: Champion) -> bool:
    same_version = snapshot.manifest.get("version") == champion.promotion["version"]
    return bool(same_version and snapshot.parts == champion.promotion["parts"])


def _still_stands(evidence: LedgerRecord, context: Context) -> bool:
    asked = [hash_json(resolve_policy(context.policy)), hash_json(plugin_versions(context.policy))]
    if asked != [evidence["digests"][key] for key in ("policy", "plugins")]:
        return False
    waivers = [rule["waiver"] for rule in evidence["verdict"]["rules"] if rule["waiver"]]
    if any(has_expired(waiver["expires"]) for waiver in waivers):
        return False
    assert context.candidate is not None
    # The answers are compared too, since a model's code may load files that nobody listed.
    with context.sources.cleanup, suppress(GatekeeperError):
        for split in evidence["datasets"]:
            context.sources.dataset(split)
        return evidence["datasets"].items() <= digest_datasets(context).items() and all(
            fingerprint_answers(context, context.candidate, use["split"]) == use["candidate"]
            for use in evidence["uses"]
        )
    return False
