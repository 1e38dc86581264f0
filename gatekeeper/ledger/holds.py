"""Finds the rollbacks and rejections that hold a model back from promotion."""

from collections.abc import Iterator
from dataclasses import dataclass

from gatekeeper.ledger.records import LedgerRecord
from gatekeeper.ledger.store import LARGEST_ID, LedgerReader


@dataclass(frozen=True)
class Marks:
    """What a model is recognized by, whatever its files are called."""

    version: str | None
    digest: str | None
    """Of the model's own files or, if it has none, of its outputs."""
    has_model: bool
    answers: dict[str, str]
    """The fingerprint of its predictions on each test set."""
    served: bool
    """A server took those fingerprints, which differ from a local run's."""

    def compare_answers(self, other: "Marks") -> bool | None:
        """Return whether both predict alike, or None if their fingerprints cannot tell."""
        if self.served != other.served:
            return None
        shared = self.answers.keys() & other.answers.keys()
        return all(self.answers[key] == other.answers[key] for key in shared) if shared else None

    def matches(self, other: "Marks") -> bool:
        """Return whether both are one model. A new version number does not make a new model."""
        same_files = self.digest is not None and self.digest == other.digest
        same_version = self.version is not None and self.version == other.version
        alike = self.compare_answers(other)
        if self.has_model and other.has_model:
            # One file can give other predictions, with another threshold for example.
            # A second build of one version can give other bytes, but the same predictions.
            if same_files:
                return same_version or alike is not False
            return same_version and alike is True
        return same_files or (same_version if alike is None else alike)


def read_marks(reader: LedgerReader, record: LedgerRecord) -> Marks:
    """Return the marks of the model in a verdict or a promotion."""
    judged = record.body.get("evidence") or record.body.get("repeats")
    verdict = reader.linked(judged).body if judged else record.body
    return Marks(
        verdict.get("version"),
        verdict.get("digests", {}).get("model"),
        bool(verdict.get("has_model")) or "model" in record.body.get("parts", ()),
        {use["test_set"]: use["candidate"] for use in verdict.get("uses", ())},
        "policy_name" in verdict,
    )


class Holds:
    """The rollbacks and rejections of one name. They are read once, for any number of look-ups."""

    def __init__(self, reader: LedgerReader, name: str) -> None:
        self._reader, self._name = reader, name
        self._rollbacks = reader.history(name, LARGEST_ID, kind="rollback")
        # Going forward again, to a later promotion, says nothing against the earlier one.
        held = [(r, r["replaces"]) for r in self._rollbacks if r["restores"] < r["replaces"]]
        held += [(r, r["rejects"]) for r in reader.history(name, LARGEST_ID, kind="rejection")]
        held.sort(key=lambda pair: -pair[0].id)
        self._held = [(hold, read_marks(reader, reader.linked(of))) for hold, of in held]

    def find(self, marks: Marks, stage: str | None) -> LedgerRecord | None:
        """Return the latest rollback or rejection that keeps a model out of `stage`, if any."""
        return next(self.find_all(marks, stage), None)

    def find_all(self, marks: Marks, stage: str | None) -> Iterator[LedgerRecord]:
        """Yield each rollback or rejection that keeps a model out of `stage`, newest first.

        One in any stage counts, until the model is made champion again there or in `stage`.
        """
        return (h for h in self._list_against(marks) if not self._is_lifted(h, marks, stage))

    def find_last_id(self, marks: Marks) -> int:
        """Return the id of the model's latest rollback or rejection, even if lifted, or else 0."""
        return max((hold.id for hold in self._list_against(marks)), default=0)

    def _list_against(self, marks: Marks) -> list[LedgerRecord]:
        return [
            hold
            for hold, held in self._held
            if held.matches(marks) or _withdraws_version(hold, held, marks.version)
        ]

    def _is_lifted(self, hold: LedgerRecord, marks: Marks, stage: str | None) -> bool:
        reader = self._reader
        promotions = reader.history(self._name, LARGEST_ID, kind="promotion", after=hold.id)
        promotions += [reader.linked(r["restores"]) for r in self._rollbacks if r.id > hold.id]
        return any(
            each.stage in (stage, hold.stage) and read_marks(reader, each).matches(marks)
            for each in promotions
        )


def _withdraws_version(hold: LedgerRecord, held: Marks, version: str | None) -> bool:
    """Say whether `hold` rolled this version back. Training it again seldom repeats it exactly.

    A version that the restored model has too is one that nobody changes, and so names no model.
    """
    is_named = version is not None and version == held.version != hold["version"]
    return is_named and bool(hold["kind"] == "rollback")
