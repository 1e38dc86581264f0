"""What a server adds to a run's dealings with the ledger."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.engine.context import Context
from gatekeeper.governance.fingerprints import judged_splits
from gatekeeper.governance.session import Content, Session
from gatekeeper.governance.snapshot import Snapshot, store_snapshot
from gatekeeper.governance.workflow import TRANSITIONS, Action, append_event
from gatekeeper.ledger.database import Unavailable
from gatekeeper.ledger.records import LedgerRecord, hash_json
from gatekeeper.ledger.store import Champion, Ledger, LedgerWriter
from gatekeeper.models.manifest import Model
from gatekeeper.results.verdict import Receipt, Verdict
from gatekeeper.server.answers import stored_receipt
from gatekeeper.server.jobs import Job
from gatekeeper.server.refusals import Refusal
from gatekeeper.server.worker.columns import drop_unread_columns
from gatekeeper.server.worker.names import Names
from gatekeeper.server.worker.stages import Stages, hiding_errors

V = TypeVar("V", bound=Verdict)
_NOT_NEW = {"repeats", "rechecks"}
"""Fields of a verdict on a champion, whose files the ledger has already."""


class Answered(Exception):
    """A retry overtook this request, perhaps in another process."""

    def __init__(self, receipt: Receipt) -> None:
        self.receipt = receipt


class ServedSession(Session):
    def __init__(
        self, context: Context, ledger: Ledger, job: Job, names: Names, claim: str | None
    ) -> None:
        super().__init__(context, ledger, job.who)
        self._job, self._names, self._claim = job, names, claim
        self._stages = Stages(context, job)
        self._snapshot: Snapshot | None = None
        self.approving: LedgerRecord | None = None
        """The submission that is being promoted."""

    def snapshot(self, model: Model) -> Snapshot:
        if self._snapshot is None:
            made = self._snapshot = super().snapshot(model)
            if self._claim:
                made.claim = made.parts["model"] = self._claim
            if self.approving and isinstance(self._job.source, int):
                # The kept tables may have fewer columns, but the candidate is the one uploaded.
                made.parts = dict(self.approving["parts"])
        return self._snapshot

    @property
    def content(self) -> str:
        """A digest of the whole candidate, whatever its files are called."""
        assert self.context.candidate is not None
        identity = self.context.candidate.identity
        parts = self._snapshot and self._snapshot.parts
        return hash_json([identity.name, identity.version, parts])

    def guard(self, champion: Champion, served_as: str | None = None) -> None:
        super().guard(champion, self._job.policy)

    def refused(self, verdict: V, error: GatekeeperError) -> V:
        raise error if isinstance(error, Unavailable) else Refusal(409, *error.faults)

    def judged(self, judge: Callable[[Context], V], champion: Champion | None) -> V:
        if self.context.rehearsal is None:
            judge = partial(self._stages.judge, judge)
        if champion is None:
            return super().judged(judge, None)
        body = champion.promotion.body
        if (under := body.get("policy_name", self._job.policy)) != self._job.policy:
            note = f"The champion was promoted under the policy {quote(under)}, not this one."
            self.context.sources.notes[note] = None
        return super().judged(judge, champion)

    @contextmanager
    def unpacked(self, promotion: LedgerRecord) -> Iterator[tuple[Model, Path]]:
        """Leave out any model that a local promotion stored. Here only its predictions count."""
        body = promotion.body
        manifest = {key: value for key, value in body["manifest"].items() if key != "model"}
        files = {name: sha for name, sha in body["files"].items() if not name.startswith("model/")}
        inert = replace(promotion, body=body | {"manifest": manifest, "files": files})
        with super().unpacked(inert) as champion:
            yield champion

    def splits_tried(self, verdict: Verdict) -> set[str]:
        """Return every judged split if the labels were read.

        Once the labels were read, even an error may depend on them.
        """
        return judged_splits(self.context.policy) if self._job.read_labels else set()

    def reading_labels(self, context: Context) -> AbstractContextManager[None]:
        return hiding_errors(context)

    @contextmanager
    def writing(self) -> Iterator[LedgerWriter]:
        with super().writing() as writer:
            ticket = self._job.ticket
            if ticket and (earlier := stored_receipt(writer, ticket)) is not None:
                raise Answered(earlier)
            yield writer

    def append(
        self, writer: LedgerWriter, action: Action, name: str | None, content: Content
    ) -> LedgerRecord:
        job, snapshot = self._job, self._snapshot
        added: Content = {
            "policy_name": job.policy,
            "model_claimed": bool(snapshot and self._claim),
        }
        judged = TRANSITIONS[action].records == "verdict"
        passed = judged and content["verdict"]["verdict"] == "pass"
        if passed and snapshot and self.context.candidate and not content.keys() & _NOT_NEW:
            drop_unread_columns(snapshot, self.context.candidate, self.context)
        if judged and "repeats" not in content:
            added["sealing"] = self._stages.describe(content["verdict"], self._names)
        if self.approving:
            added |= {key: self.approving[key] for key in ("submission", "submitted_by")}
            added |= {"approved_by": job.who.actor, "approves": self.approving.id}
        elif action != "recheck":
            answers = sorted(use["candidate"] for use in content["uses"]) or self.content
            model = name and writer.resolve_name(name)
            marks = {"content": self.content, "answers": hash_json([model, answers])}
            added |= {"submission": marks, "submitted_by": job.who.actor}
            if snapshot and passed:
                store_snapshot(snapshot, writer)
                added |= snapshot.stored
        return append_event(writer, action, name, content | added)

    def present(self, verdict: V) -> V:
        return self._names.in_verdict(verdict)

    def add_receipt(self, writer: LedgerWriter, verdict: V, receipt: Receipt) -> V:
        if self._job.ticket:
            self._job.ticket.store(writer, receipt.model_dump())
        return super().add_receipt(writer, verdict, receipt)

    def handle_unrecorded(self, verdict: V, error: GatekeeperError) -> V:
        """Raise the error.

        To give the verdict would be a use of the test set that nobody counted.
        """
        raise error
