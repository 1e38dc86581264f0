"""`recheck`: judges the champion itself again, on a policy's present rows."""

from dataclasses import replace

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.engine.judging import judge_policy
from gatekeeper.governance.fingerprints import judged_splits
from gatekeeper.governance.session import Session, relocate_files
from gatekeeper.results.verdict import Receipt, Verdict


def recheck(session: Session, name: str, stage: str | None = None) -> Verdict:
    """Judge the champion of `name`, record the verdict, and return it. The champion stays.

    `stage` is by default the policy's, or else the only one. A champion cannot beat itself, so
    rules with a margin compare it with the trivial baseline, as they do a first model.
    """
    context = session.context = replace(
        session.context, candidate=None, baseline=None, trivial=True, champion_of=None
    )
    with session.ledger.reading() as reader:
        stage = context.policy.settings.stage if stage is None else stage
        promotion = reader.require_champion(name, stage).promotion
    with session.unpacked(promotion) as (model, root):
        for split in judged_splits(context.policy) & model.manifest.predictions.keys():
            context.sources.predictions(model, split)  # raises if they are for other rows
        session.context = replace(context, candidate=model)
        verdict = relocate_files(session.judged(judge_policy, None), root, promotion)
        kept = ("submission", "submitted_by")
        more = {key: promotion[key] for key in kept if key in promotion.body}
        more |= {"rechecks": promotion.id, "undecided": True, "stage": promotion.stage}
        try:
            with session.recording(verdict, session.snapshot(model), "recheck") as recording:
                record = recording.append(recording.verdict, more)
                receipt = Receipt(id=record.id, hash=record.hash)
                return session.add_receipt(recording.writer, recording.verdict, receipt)
        except GatekeeperError as error:
            return session.handle_unrecorded(verdict, error)
