"""One job, from its files to a recorded verdict."""

import traceback
from dataclasses import replace

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.documents.parse import Document
from gatekeeper.engine.context import Context
from gatekeeper.engine.judging import judge_policy
from gatekeeper.governance.promotion import promote_run
from gatekeeper.governance.recheck import recheck
from gatekeeper.governance.rescore import rescore
from gatekeeper.governance.sealing import Seal
from gatekeeper.governance.sealing.seal import as_open_rehearsal, judge_rehearsal
from gatekeeper.governance.session import judge_and_record
from gatekeeper.ledger.database import Unavailable
from gatekeeper.ledger.store import Ledger
from gatekeeper.ledger.tickets import KeyReused
from gatekeeper.results.verdict import Verdict
from gatekeeper.server.jobs import Job, Reply, Setup, Upload, encodable
from gatekeeper.server.refusals import Refusal, ledger_down
from gatekeeper.server.worker import layout, rights, sizes
from gatekeeper.server.worker.names import Names
from gatekeeper.server.worker.session import Answered, ServedSession

_BUG = "The server could not judge this, for a reason that is in its log. Check the files."


class Judge:
    def __init__(self, setup: Setup, seals: dict[str, Seal]) -> None:
        self._setup, self._seals = setup, seals
        self._ledger = Ledger(setup.ledger, served=True)

    def answer(self, job: Job) -> Reply:
        if (seal := self._seals.get(job.policy)) is None:
            return _reply(Refusal(404, f"The server no longer has the policy {quote(job.policy)}."))
        names = Names(seal.policy, self._setup.policies, job.folder)
        try:
            if isinstance(job.source, Upload) and job.rescore:
                return Reply(record=self._rescore(job, job.source, seal, names))
            if isinstance(job.source, Upload) and job.on is not None:
                return Reply(rehearsal=self._rehearse(job, job.source, seal, names))
            if isinstance(job.source, Upload):
                verdict = self._uploaded(job, job.source, seal, names)
            elif isinstance(job.source, str):
                verdict = self._recheck(job, job.source, seal, names)
            else:
                verdict = self._kept(job, job.source, seal, names)
            return Reply(receipt=verdict.ledger)
        except Answered as answered:
            return Reply(receipt=answered.receipt, repeated=True)
        except Refusal as refusal:
            return _reply(refusal)
        except Unavailable as error:
            return _reply(ledger_down(), str(error))
        except GatekeeperError as error:
            if job.read_labels and not isinstance(error, KeyReused):
                return _reply(Refusal(422, _BUG), str(error))
            faults = map(names.in_fault, error.faults)
            return _reply(Refusal(409 if isinstance(error, KeyReused) else 422, *faults))
        except MemoryError:
            return _reply(Refusal(413, "Judging this takes more memory than the server has."))
        except BaseException:  # a plugin's exit and a panic of polars too; either may quote a label
            return _reply(Refusal(422, _BUG), traceback.format_exc())

    def _open_upload(self, job: Job, upload: Upload, seal: Seal, names: Names) -> ServedSession:
        sizes.expect_within(list(job.folder.iterdir()), self._setup.limits.unpacked_bytes)
        context = self._run(
            job, seal, layout.lay_out_upload(upload, job.folder, names), job.baseline
        )
        return ServedSession(context, self._ledger, job, names, upload.model_sha256)

    def _rescore(self, job: Job, upload: Upload, seal: Seal, names: Names) -> int:
        session = self._open_upload(job, upload, seal, names)
        return rescore(session, job.ticket, {"policy_name": job.policy}).id

    def _rehearse(self, job: Job, upload: Upload, seal: Seal, names: Names) -> str:
        session = self._open_upload(job, upload, seal, names)
        assert job.on is not None and session.context.candidate is not None
        models = [session.context.candidate]
        context = session.context = as_open_rehearsal(session.context, job.on)
        verdict = judge_and_record(context, models, judge_rehearsal, session)
        return names.in_verdict(verdict).model_dump_json()

    def _uploaded(self, job: Job, upload: Upload, seal: Seal, names: Names) -> Verdict:
        session = self._open_upload(job, upload, seal, names)
        context = session.context
        assert context.candidate is not None
        if job.baseline:
            with self._ledger.reading() as reader:
                rights.expect_fair_baseline(
                    job, seal.policy, context.candidate.manifest.name, reader
                )
        if not job.promote:
            return judge_and_record(context, [context.candidate], judge_policy, session)
        session.snapshot(context.candidate)
        with self._ledger.reading() as reader:
            session.approving = rights.find_submission(session.content, job, reader)
            rights.expect_anothers(session.approving, job, reader)
        return promote_run(context, session, job.decision)

    def _kept(self, job: Job, number: int, seal: Seal, names: Names) -> Verdict:
        with self._ledger.reading() as reader:
            record = reader.linked(number)
            rights.expect_anothers(record, job, reader)
            if "files" not in record.body:
                cause = f"Record {number} is not a passing submission whose files were kept."
                raise Refusal(409, f"{cause} Submit the candidate again.")
            laid = layout.lay_out_record(record, reader, job.folder, names)
            baseline = rights.choose_baseline(record, seal.policy, reader)
        context = self._run(job, seal, laid, baseline)
        claim = record["digests"]["model"] if record["model_claimed"] else None
        session = ServedSession(context, self._ledger, job, names, claim)
        session.approving = record
        return promote_run(context, session, job.decision)

    def _recheck(self, job: Job, name: str, seal: Seal, names: Names) -> Verdict:
        manifest = job.folder / "candidate.json"
        manifest.write_text('{"name": "champion"}')  # a run needs one, and the champion replaces it
        context = self._run(
            job,
            seal,
            layout.Layout(manifest, Document(str(manifest), {}, job.folder, {})),
            "trivial",
        )
        return recheck(ServedSession(context, self._ledger, job, names, None), name, job.stage)

    def _run(self, job: Job, seal: Seal, laid: layout.Layout, baseline: str | None) -> Context:
        try:
            context = seal.run(laid.manifest, self._setup.ledger, baseline)
        except GatekeeperError as error:
            # The line is that of the server's copy, and would mislead.
            ours = str(laid.manifest)
            faults = (replace(f, line=None) if f.file == ours else f for f in error.faults)
            raise GatekeeperError(*faults) from error
        model = context.candidate
        assert model is not None
        written = replace(model.document, lines=laid.written.lines, sha256=laid.written.sha256)
        return replace(context, candidate=replace(model, document=written))


def _reply(refusal: Refusal, log: str | None = None) -> Reply:
    faults = [
        (encodable(f.cause), f.file and encodable(f.file), f.line, f.code) for f in refusal.faults
    ]
    return Reply(status=refusal.status, faults=faults, log=log and encodable(log))
