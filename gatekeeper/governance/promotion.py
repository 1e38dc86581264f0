"""`promote`: check, record, and on a pass make the candidate the champion, in one transaction."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from gatekeeper.common.errors import GatekeeperError, quoted
from gatekeeper.engine.context import Context
from gatekeeper.engine.judging import judge_run
from gatekeeper.governance.champion import dataset_truth, describe_rows
from gatekeeper.governance.digests import datasets_read, plugin_versions, resolved
from gatekeeper.governance.fingerprints import of_answers, of_test_set
from gatekeeper.governance.session import Session
from gatekeeper.governance.snapshot import Snapshot, keep, snapshot_of
from gatekeeper.governance.workflow import Promoted, find_conflict, record_event
from gatekeeper.ledger.records import Record, digest_of
from gatekeeper.ledger.store import Champion, Writer
from gatekeeper.policy.waivers import has_expired
from gatekeeper.report.ledger import verdict_of
from gatekeeper.results.verdict import Identity, Receipt, Verdict, errored

_UNLISTED = (
    "The ledger keeps only the files that the manifest names. If the model's code loads or imports "
    "others, list them under 'files'."
)


def promote_run(run: Context, session: Session | None = None) -> Verdict:
    """A pass has a receipt, which says either `promoted` or `already_champion`."""
    if (candidate := run.candidate) is None:
        raise GatekeeperError("Give a candidate to promote.", code="no_candidate")
    session, name = session or Session(run), candidate.manifest.name
    run = session.run = replace(run, ships=True)
    snapshot = session.snapshot(candidate)
    champion = session.champion(name)
    if champion and (again := _repeated(session, champion, snapshot)):
        return again
    keys = candidate.manifest.model
    if keys and keys.python and not keys.files:
        run.sources.notes[_UNLISTED] = None
    verdict = _judged(session, candidate.identity, champion, snapshot)
    rows = describe_rows(run, candidate) if verdict.verdict != "fail" else {}
    try:
        with session.recording(verdict, snapshot) as (writer, final, append):
            if final.passed and (conflict := find_conflict(writer, "promote", name, champion)):
                final = errored(final, conflict)
            record = append(final)
            receipt = Receipt(id=record.id, hash=record.hash)
            if final.passed and champion and _is_champion(snapshot, champion):
                update = {"promotion": champion.promotion.id, "already_champion": True}
                receipt = receipt.model_copy(update=update)
            elif final.passed:
                crowned = _crown(writer, session, record, snapshot, champion, rows)
                receipt = Receipt(
                    id=record.id, hash=crowned.hash, promotion=crowned.id, promoted=True
                )
            return session.receipted(writer, final, receipt)
    except GatekeeperError as error:
        return session.unrecorded(verdict, error)


def _judged(
    session: Session, who: Identity, champion: Champion | None, snapshot: Snapshot
) -> Verdict:
    run = session.run
    if champion is None:
        if run.champion_of is None:
            return session.judged(judge_run, None)
        return session.judged(judge_run, session.sole_champion([run.champion_of or who.name]))
    promotion = champion.promotion
    try:
        if not _is_champion(snapshot, champion):
            session.guard(champion)
    except GatekeeperError as error:
        return session.refused(Verdict(verdict="error", candidate=who), error)
    unnamed = run.baseline is None and not run.trivial and run.champion_of is None
    followed = session.champion(run.champion_of) if run.champion_of else None
    if unnamed or run.champion_of == "" or (followed and followed.promotion.id == promotion.id):
        return session.judged(judge_run, champion)
    if run.baseline and snapshot_of(run.baseline, run).parts.items() <= promotion["parts"].items():
        return session.judged(judge_run, champion)
    reigning = Identity(name=who.name, version=promotion["version"])
    refusal = GatekeeperError(
        f"{quoted(reigning)} is the champion, so the candidate must be compared with it and with "
        "nothing else. Use `--baseline ledger`; 'trivial' is for the first model only."
    )
    return errored(Verdict(verdict="error", candidate=who), refusal)


def _crown(
    writer: Writer,
    session: Session,
    evidence: Record,
    snapshot: Snapshot,
    before: Champion | None,
    rows: dict[str, Any],
) -> Record:
    keep(snapshot, writer)
    judged_on = [use["split"] for use in evidence["uses"]]
    truths = {split: dataset_truth(session.run, split) for split in judged_on}
    event = Promoted(
        evidence["version"],
        evidence["digests"],
        evidence=evidence.id,
        replaces=before.promotion.id if before else None,
        test_sets={split: of_test_set(truth) for split, truth in truths.items() if truth},
        rows=rows,
    )
    append = partial(session.append, writer)
    return record_event(writer, evidence["name"], event, before, snapshot.stored, append)


def _repeated(session: Session, champion: Champion, snapshot: Snapshot) -> Verdict | None:
    """The verdict that promoted this very candidate, if it was on this policy and these data.

    Judging it again would compare it with itself, and a job could then never be run twice.
    """
    run, promotion = session.run, champion.promotion
    if not _is_champion(snapshot, champion):
        return None
    with session.ledger.reading() as reader:
        evidence = reader.linked(promotion["evidence"])
    if not _still_stands(evidence, run):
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
        return session.receipted(writer, verdict_of(evidence["verdict"]), receipt)


def _is_champion(snapshot: Snapshot, champion: Champion) -> bool:
    same_version = snapshot.manifest.get("version") == champion.promotion["version"]
    return bool(same_version and snapshot.parts == champion.promotion["parts"])


def _still_stands(evidence: Record, run: Context) -> bool:
    asked = [digest_of(resolved(run.policy)), digest_of(plugin_versions(run.policy))]
    if asked != [evidence["digests"][key] for key in ("policy", "plugins")]:
        return False
    waivers = [rule["waiver"] for rule in evidence["verdict"]["rules"] if rule["waiver"]]
    if any(has_expired(waiver["expires"]) for waiver in waivers):
        return False
    assert run.candidate is not None
    # The answers are compared too, since a model's code may load files that nobody listed.
    with run.sources.cleanup, suppress(GatekeeperError):
        for split in evidence["datasets"]:
            run.sources.dataset(split)
        return evidence["datasets"].items() <= datasets_read(run).items() and all(
            of_answers(run, run.candidate, use["split"]) == use["candidate"]
            for use in evidence["uses"]
        )
    return False
