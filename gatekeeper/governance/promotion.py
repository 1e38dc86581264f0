"""`promote`: check, record, and on a pass make the candidate the champion, in one transaction."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.engine.context import Context
from gatekeeper.engine.judging import judge_policy
from gatekeeper.governance.champion import dataset_truth, describe_rows
from gatekeeper.governance.digests import digest_datasets, plugin_versions, resolve_policy
from gatekeeper.governance.fingerprints import fingerprint_answers, fingerprint_test_set
from gatekeeper.governance.session import Session
from gatekeeper.governance.snapshot import Snapshot, store_snapshot, take_snapshot
from gatekeeper.governance.workflow import Promoted, find_conflict, record_event
from gatekeeper.ledger.records import LedgerRecord, hash_json
from gatekeeper.ledger.store import Champion, LedgerWriter
from gatekeeper.policy.waivers import has_expired
from gatekeeper.report.ledger import load_verdict
from gatekeeper.results.verdict import Identity, Receipt, Verdict, add_error

_UNLISTED = (
    "The ledger keeps only the files that the manifest names. If the model's code loads or imports "
    "others, list them under 'files'."
)


def promote_run(context: Context, session: Session | None = None) -> Verdict:
    """Judge the candidate against its champion, record the verdict, and promote it on a pass.

    A pass has a receipt, which says either `promoted` or `already_champion`.
    """
    if (candidate := context.candidate) is None:
        raise GatekeeperError("Give a candidate to promote.", code="no_candidate")
    session, name = session or Session(context), candidate.manifest.name
    context = session.context = replace(context, ships=True)
    snapshot = session.snapshot(candidate)
    champion = session.champion(name)
    if champion and (again := _repeat_promotion(session, champion, snapshot)):
        return again
    keys = candidate.manifest.model
    if keys and keys.python and not keys.files:
        context.sources.notes[_UNLISTED] = None
    verdict = _judge_against_champion(session, candidate.identity, champion, snapshot)
    rows = describe_rows(context, candidate) if verdict.verdict != "fail" else {}
    try:
        with session.recording(verdict, snapshot) as (writer, final, append):
            if final.passed and (conflict := find_conflict(writer, "promote", name, champion)):
                final = add_error(final, conflict)
            record = append(final)
            receipt = Receipt(id=record.id, hash=record.hash)
            if final.passed and champion and _is_champion(snapshot, champion):
                update = {"promotion": champion.promotion.id, "already_champion": True}
                receipt = receipt.model_copy(update=update)
            elif final.passed:
                promotion = _record_promotion(writer, session, record, snapshot, champion, rows)
                receipt = Receipt(
                    id=record.id, hash=promotion.hash, promotion=promotion.id, promoted=True
                )
            return session.add_receipt(writer, final, receipt)
    except GatekeeperError as error:
        return session.handle_unrecorded(verdict, error)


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
        f"{quote(reigning)} is the champion, so the candidate must be compared with it and with "
        "nothing else. Use `--baseline ledger`; 'trivial' is for the first model only."
    )
    return add_error(Verdict(verdict="error", candidate=who), refusal)


def _record_promotion(
    writer: LedgerWriter,
    session: Session,
    evidence: LedgerRecord,
    snapshot: Snapshot,
    before: Champion | None,
    rows: dict[str, Any],
) -> LedgerRecord:
    store_snapshot(snapshot, writer)
    judged_on = [use["split"] for use in evidence["uses"]]
    truths = {split: dataset_truth(session.context, split) for split in judged_on}
    event = Promoted(
        evidence["version"],
        evidence["digests"],
        evidence=evidence.id,
        replaces=before.promotion.id if before else None,
        test_sets={split: fingerprint_test_set(truth) for split, truth in truths.items() if truth},
        rows=rows,
    )
    append = partial(session.append, writer)
    return record_event(writer, evidence["name"], event, before, snapshot.stored, append)


def _repeat_promotion(session: Session, champion: Champion, snapshot: Snapshot) -> Verdict | None:
    """Return the verdict that promoted this very candidate, if it was on this policy and these
    data.

    Judging it again would compare it with itself, and a job could then never be run twice.
    """
    context, promotion = session.context, champion.promotion
    if not _is_champion(snapshot, champion):
        return None
    with session.ledger.reading() as reader:
        evidence = reader.linked(promotion["evidence"])
    if not _still_stands(evidence, context):
        return None
    content = {key: evidence[key] for key in ("version", "digests", "verdict")}
    with session.writing() as writer:
        if conflict := find_conflict(writer, "promote", promotion["name"], champion):
            raise conflict
        content["repeats"] = evidence.id
        record = session.append(writer, "verdict", promotion["name"], content)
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
