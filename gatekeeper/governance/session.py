"""One run's dealings with the ledger: the champion comes out of it, and the verdict goes in."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from gatekeeper.common import progress
from gatekeeper.common.errors import GatekeeperError, listing
from gatekeeper.engine.context import Context
from gatekeeper.governance.champion import restore_champion
from gatekeeper.governance.digests import evidence_of
from gatekeeper.governance.guard import expect_fit_to_replace
from gatekeeper.governance.ratchet import ratchet_warnings
from gatekeeper.governance.snapshot import Snapshot, restore, restored_model, snapshot_of
from gatekeeper.governance.tries import attempts_of, with_uses
from gatekeeper.ledger.provenance import Provenance, provenance
from gatekeeper.ledger.records import Record, RecordKind
from gatekeeper.ledger.store import Champion, Ledger, Writer
from gatekeeper.models.manifest import Model
from gatekeeper.results.verdict import Receipt, Verdict, errored

V = TypeVar("V", bound=Verdict)
Content = dict[str, Any]
Append = Callable[[Verdict], Record]


def recorded(
    run: Context,
    models: Sequence[Model],
    judge: Callable[[Context], V],
    session: "Session | None" = None,
) -> V:
    """`judge`'s verdict on one of `models`, once it is in the ledger."""
    session = session or Session(run)
    if not run.ledger.named:
        session.ledger.database.require()
    champion = None
    if run.champion_of is not None and (run.champion_of or models):
        champion = session.sole_champion([run.champion_of] if run.champion_of else _names(models))
    verdict = session.judged(judge, champion)
    if run.rehearsal:
        return verdict
    name = verdict.candidate and verdict.candidate.name
    session.run = replace(run, candidate=next((m for m in models if m.manifest.name == name), None))
    snapshot = None
    # A model that no rule reads may have no runner, which must not stop a check.
    with suppress(GatekeeperError):
        snapshot = session.snapshot(session.run.candidate) if session.run.candidate else None
    try:
        with session.recording(verdict, snapshot) as (writer, counted, append):
            record = append(counted)
            return session.receipted(writer, counted, Receipt(id=record.id, hash=record.hash))
    except GatekeeperError as error:
        return session.unrecorded(verdict, error)


class Session:
    """A server overrides the small steps, to record more and to answer each request once."""

    def __init__(
        self, run: Context, ledger: Ledger | None = None, who: Provenance | None = None
    ) -> None:
        self._who = who
        self.run, self.ledger = run, ledger or Ledger(run.ledger)
        self._compared_with: Champion | None = None
        # Asked now, so that a ledger out of reach fails before the work and not after it.
        if not self.ledger.database.exists():
            run.sources.notes[f"The ledger {self.ledger.database.name} is new."] = None

    def snapshot(self, model: Model) -> Snapshot:
        return snapshot_of(model, self.run)

    @property
    def who(self) -> Provenance:
        return self._who or provenance()

    def guard(self, champion: Champion, served_as: str | None = None) -> None:
        """Raise `GatekeeperError` if this run's policy is too lax to replace the champion."""
        with self.ledger.reading() as reader:
            evidence = reader.linked(champion.promotion["evidence"])
        expect_fit_to_replace(evidence, self.run.policy, served_as)

    def splits_tried(self, verdict: Verdict) -> set[str]:
        """Return the splits about whose labels the verdict tells something."""
        return {split for result in verdict.rules for split in result.tried}

    def reading_labels(self, run: Context) -> AbstractContextManager[None]:
        """Return the context in which a rescore reads labels, whose errors a server hides."""
        return nullcontext()

    def writing(self) -> AbstractContextManager[Writer]:
        return self.ledger.writing(self.who)

    def append(
        self, writer: Writer, kind: RecordKind, name: str | None, content: Content
    ) -> Record:
        return writer.append(kind, name, content)

    def presented(self, verdict: V) -> V:
        """The verdict as it is recorded and given."""
        return verdict

    def receipted(self, writer: Writer, verdict: V, receipt: Receipt) -> V:
        """The last step of the transaction."""
        return verdict.model_copy(update={"ledger": receipt})

    def refused(self, verdict: V, error: GatekeeperError) -> V:
        """Return the verdict to record for a promotion that `guard` refused."""
        return errored(verdict, error)

    def unrecorded(self, verdict: V, error: GatekeeperError) -> V:
        return errored(verdict, error)

    def champion(self, name: str) -> Champion | None:
        if not self.ledger.database.exists():
            return None
        with self.ledger.reading() as reader:
            return reader.champion(name)

    def sole_champion(self, names: list[str]) -> Champion:
        self.ledger.database.require()
        found = {name: champion for name in names if (champion := self.champion(name))}
        if len(found) == 1:
            return found.popitem()[1]
        fix = "Say whose champion to compare with: `--baseline ledger:NAME`."
        if found:
            raise GatekeeperError(f"The ledger has a champion for each of {listing(found)}. {fix}")
        raise GatekeeperError(
            f"The ledger {self.ledger.name} has no champion for {listing(names)}. "
            + (fix if len(names) > 1 else "For a first model, use `--baseline trivial`.")
        )

    def judged(self, judge: Callable[[Context], V], champion: Champion | None) -> V:
        """Against the champion if there is one, and otherwise against the run's own baseline."""
        if champion is None:
            return judge(self.run)
        promotion, run = champion.promotion, self.run
        self._compared_with = champion
        with self._folder() as root, run.sources.cleanup:
            progress.step("Fetching the champion")
            baseline = restore_champion(run, promotion, self.ledger, root)
            run.sources.notes.update(dict.fromkeys(ratchet_warnings(run.policy)))
            verdict = judge(replace(run, baseline=baseline, trivial=False))
        return _relocated(verdict, root, promotion)

    @contextmanager
    def restored(self, promotion: Record) -> Iterator[Model]:
        """Yield a champion's stored model, without its saved predictions."""
        with self._folder() as root, self.run.sources.cleanup:
            with self.ledger.reading() as reader:
                restore(promotion, reader, root)
            yield restored_model(promotion, root, {})

    @contextmanager
    def _folder(self) -> Iterator[Path]:
        with TemporaryDirectory(prefix="gatekeeper-") as folder:
            root = Path(folder).resolve()
            yield root
            # Digests are made in the background, and must be done before the files are removed.
            _ = self.run.sources.inputs
            self.run.sources.watch.forget(root)

    @contextmanager
    def recording(
        self, verdict: V, snapshot: Snapshot | None
    ) -> Iterator[tuple[Writer, V, Append]]:
        """A transaction, the verdict with its test-set uses counted, and a way to append it."""
        progress.step("Recording the verdict")
        attempts = attempts_of(self.run, self.splits_tried(verdict))
        evidence = evidence_of(self.run, verdict, snapshot, [each.test_set for each in attempts])
        if verdict.verdict != "error" and not self.run.served:
            try:
                self.run.sources.watch.expect_unchanged()
            except GatekeeperError as error:
                verdict = errored(verdict, error)
        champion = self._compared_with
        with self.writing() as writer:
            counted, tries = with_uses(verdict, self.run, attempts, writer, champion)

            def append(final: Verdict) -> Record:
                stored = final.model_dump(mode="json", exclude={"ledger"})
                uses = [
                    {key: use[key] for key in ("split", "test_set", "candidate", "position")}
                    for use in stored["test_uses"]
                ]
                content: Content = {"verdict": stored, "uses": uses, "tries": tries}
                content["compared_with"] = champion and champion.promotion.id
                name = final.candidate.name if final.candidate else None
                return self.append(writer, "verdict", name, evidence | content)

            yield writer, self.presented(counted), append


def _names(models: Sequence[Model]) -> list[str]:
    return [model.manifest.name for model in models]


def _relocated(verdict: V, root: Path, promotion: Record) -> V:
    """The champion's files are named by their record, and not by a folder that is now gone."""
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
