"""One run's dealings with the ledger: the champion comes out of it, and the verdict goes in."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic, TypeVar

from gatekeeper.common import progress
from gatekeeper.common.errors import GatekeeperError, quote, quote_list
from gatekeeper.common.software import list_versions
from gatekeeper.engine.context import Context
from gatekeeper.governance.champion import restore_champion
from gatekeeper.governance.digests import describe_inputs
from gatekeeper.governance.guard import expect_fit_to_replace
from gatekeeper.governance.ratchet import ratchet_warnings
from gatekeeper.governance.snapshot import Snapshot, restore, restored_model, take_snapshot
from gatekeeper.governance.tries import count_uses, list_attempts
from gatekeeper.governance.workflow import Action, append_event
from gatekeeper.ledger.holds import Holds, Marks
from gatekeeper.ledger.provenance import Provenance, provenance
from gatekeeper.ledger.records import LedgerRecord
from gatekeeper.ledger.store import Champion, Ledger, LedgerWriter
from gatekeeper.models.manifest import Model
from gatekeeper.report.ledger import describe_hold
from gatekeeper.results.verdict import Receipt, Verdict, add_error

V = TypeVar("V", bound=Verdict)
Content = dict[str, Any]


@dataclass(frozen=True)
class Recording(Generic[V]):
    """An open transaction, and the verdict that it is to record."""

    writer: LedgerWriter
    verdict: V
    """As judged after counting tries."""
    marks: Marks
    hold: LedgerRecord | None
    """The rollback or rejection that stands against the candidate."""
    policy_digest: str
    append: Callable[[Verdict, Content], LedgerRecord]
    """Appends the final verdict, with any more fields for its record."""


def judge_and_record(
    context: Context,
    models: Sequence[Model],
    judge: Callable[[Context], V],
    session: "Session | None" = None,
) -> V:
    """Judge one of `models` with `judge`, record the verdict in the ledger, and return it."""
    session = session or Session(context)
    if not context.ledger.named:
        session.ledger.database.require()
    champion = None
    if context.champion_of is not None and (context.champion_of or models):
        champion = session.find_sole_champion(
            [context.champion_of] if context.champion_of else _names(models)
        )
    verdict = session.judged(judge, champion)
    if context.rehearsal:
        return verdict
    name = verdict.candidate and verdict.candidate.name
    session.context = replace(
        context, candidate=next((m for m in models if m.manifest.name == name), None)
    )
    snapshot = None
    # A model that no rule reads may have no runner, which must not stop a check.
    with suppress(GatekeeperError):
        snapshot = (
            session.snapshot(session.context.candidate) if session.context.candidate else None
        )
    try:
        with session.recording(verdict, snapshot) as recording:
            record = recording.append(recording.verdict, {})
            receipt = Receipt(id=record.id, hash=record.hash)
            return session.add_receipt(recording.writer, recording.verdict, receipt)
    except GatekeeperError as error:
        return session.handle_unrecorded(verdict, error)


class Session:
    """A server overrides the small steps, to record more and to answer each request once."""

    def __init__(
        self, context: Context, ledger: Ledger | None = None, who: Provenance | None = None
    ) -> None:
        self._who = who
        self.context, self.ledger = context, ledger or Ledger(context.ledger)
        self._compared_with: Champion | None = None
        # Asked now, so that a ledger out of reach fails before the work and not after it.
        if not self.ledger.database.exists():
            context.sources.notes[f"The ledger {self.ledger.database.name} is new."] = None

    def snapshot(self, model: Model) -> Snapshot:
        return take_snapshot(model, self.context)

    @property
    def who(self) -> Provenance:
        return self._who or provenance()

    def guard(self, champion: Champion, served_as: str | None = None) -> None:
        """Raise `GatekeeperError` if this run's policy is too lax to replace the champion."""
        with self.ledger.reading() as reader:
            evidence = reader.linked(champion.promotion["evidence"])
        expect_fit_to_replace(evidence, self.context.policy, served_as)

    def splits_tried(self, verdict: Verdict) -> set[str]:
        """Return the splits about whose labels the verdict tells something."""
        return {split for result in verdict.rules for split in result.tried}

    def reading_labels(self, context: Context) -> AbstractContextManager[None]:
        """Return the context in which a rescore reads labels, whose errors a server hides."""
        return nullcontext()

    def writing(self) -> AbstractContextManager[LedgerWriter]:
        return self.ledger.writing(self.who)

    def append(
        self, writer: LedgerWriter, action: Action, name: str | None, content: Content
    ) -> LedgerRecord:
        return append_event(writer, action, name, content)

    def present(self, verdict: V) -> V:
        """Return the verdict as it is recorded and given."""
        return verdict

    def add_receipt(self, writer: LedgerWriter, verdict: V, receipt: Receipt) -> V:
        """Return the verdict with its receipt. This is the last step of the transaction."""
        return verdict.model_copy(update={"ledger": receipt})

    def refused(self, verdict: V, error: GatekeeperError) -> V:
        """Return the verdict to record for a promotion that was refused."""
        return add_error(verdict, error)

    def handle_unrecorded(self, verdict: V, error: GatekeeperError) -> V:
        return add_error(verdict, error)

    def champion(self, name: str) -> Champion | None:
        """Return the champion of `name` in the policy's stage."""
        if not self.ledger.database.exists():
            return None
        with self.ledger.reading() as reader:
            return reader.champion(name, self.context.policy.settings.stage)

    def find_sole_champion(self, names: list[str]) -> Champion:
        self.ledger.database.require()
        found = {name: champion for name in names if (champion := self.champion(name))}
        if len(found) == 1:
            return found.popitem()[1]
        fix = "Say whose champion to compare with: `--baseline ledger:NAME`."
        if found:
            raise GatekeeperError(
                f"The ledger has a champion for each of {quote_list(found)}. {fix}"
            )
        stage = self.context.policy.settings.stage
        where = f" in the stage {quote(stage)}" if stage else ""
        raise GatekeeperError(
            f"The ledger {self.ledger.name} has no champion for {quote_list(names)}{where}. "
            + (fix if len(names) > 1 else "For a first model, use `--baseline trivial`.")
        )

    def judged(self, judge: Callable[[Context], V], champion: Champion | None) -> V:
        """Judge against the champion, or against the run's own baseline if there is none."""
        if champion is None:
            return judge(self.context)
        context, self._compared_with = self.context, champion
        with self.unpacked(champion.promotion) as (baseline, root):
            context.sources.notes.update(dict.fromkeys(ratchet_warnings(context.policy)))
            verdict = judge(replace(context, baseline=baseline, trivial=False))
        return relocate_files(verdict, root, champion.promotion)

    @contextmanager
    def unpacked(self, promotion: LedgerRecord) -> Iterator[tuple[Model, Path]]:
        """Yield a champion with the predictions that fit today's rows, and the folder it is in."""
        with self._folder() as root, self.context.sources.cleanup:
            progress.step("Fetching the champion")
            yield restore_champion(self.context, promotion, self.ledger, root), root

    @contextmanager
    def restored(self, promotion: LedgerRecord) -> Iterator[Model]:
        """Yield a champion's stored model, without its saved predictions."""
        with self._folder() as root, self.context.sources.cleanup:
            with self.ledger.reading() as reader:
                restore(promotion, reader, root)
            yield restored_model(promotion, root, {})

    @contextmanager
    def _folder(self) -> Iterator[Path]:
        with TemporaryDirectory(prefix="gatekeeper-") as folder:
            root = Path(folder).resolve()
            yield root
            # Digests are made in the background, and must be done before the files are removed.
            _ = self.context.sources.inputs
            self.context.sources.watch.forget(root)

    @contextmanager
    def recording(
        self, verdict: V, snapshot: Snapshot | None, action: Action = "submit"
    ) -> Iterator[Recording[V]]:
        """Open a transaction, count the verdict's tries in it, and yield it."""
        progress.step("Recording the verdict")
        attempts = list_attempts(self.context, self.splits_tried(verdict))
        evidence = describe_inputs(
            self.context, verdict, snapshot, [each.test_set for each in attempts]
        )
        if verdict.verdict != "error" and not self.context.served:
            try:
                self.context.sources.watch.expect_unchanged()
            except GatekeeperError as error:
                verdict = add_error(verdict, error)
        champion, stage = self._compared_with, self.context.policy.settings.stage
        name = verdict.candidate.name if verdict.candidate else None
        marks = Marks(
            evidence["version"],
            evidence["digests"]["model"],
            snapshot is not None and "model" in snapshot.parts,
            {each.test_set: each.candidate for each in attempts},
            self.context.served,
        )
        evidence |= {"stage": stage, "has_model": marks.has_model, "software": list_versions()}
        if self.context.candidate:
            evidence["about"] = self.context.candidate.manifest.about
        with self.writing() as writer:
            counted, tries = count_uses(verdict, self.context, attempts, writer, champion)
            hold = Holds(writer, name).find(marks, stage) if name else None
            notices = [describe_hold(hold.body)] if hold else []
            counted = counted.model_copy(update={"notes": [*counted.notes, *notices]})

            def append(final: Verdict, more: Content) -> LedgerRecord:
                stored = final.model_dump(mode="json", exclude={"ledger"})
                uses = [
                    {key: use[key] for key in ("split", "test_set", "candidate", "position")}
                    for use in stored["test_uses"]
                ]
                content: Content = {"verdict": stored, "uses": uses, "tries": tries}
                content["compared_with"] = champion and champion.promotion.id
                content["notices"] = notices + more.get("notices", [])
                return self.append(writer, action, name, evidence | more | content)

            policy_digest = evidence["digests"]["policy"]
            yield Recording(writer, self.present(counted), marks, hold, policy_digest, append)


def _names(models: Sequence[Model]) -> list[str]:
    return [model.manifest.name for model in models]


def relocate_files(verdict: V, root: Path, promotion: LedgerRecord) -> V:
    """Name the champion's files by their record, and not by the temporary folder that held them."""
    home = root / promotion["folder"]
    places = (f"{home}/{'../' * len(home.relative_to(root).parts)}", f"{root}/")

    def moved(part: Any, *keys: str) -> Any:
        texts = {key: text for key in keys if (text := getattr(part, key))}
        for place in places:
            texts = {k: text.replace(place, f"ledger:{promotion.id}/") for k, text in texts.items()}
        return part.model_copy(update=texts)

    return verdict.model_copy(
        update={
            "inputs": [moved(each, "path") for each in verdict.inputs],
            "notes": [note.replace(places[1], f"ledger:{promotion.id}/") for note in verdict.notes],
            "rules": [moved(each, "message") for each in verdict.rules],
            "errors": [moved(each, "message", "file") for each in verdict.errors],
        }
    )
