"""The workflow that the command and the server share: who may do what, and the events it records.

A new step in a model's life is a row of `TRANSITIONS` and an `Event`. Every record about a model is
written by `append_event`. What a promotion must have behind it is in `clearance`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.ledger.records import LedgerRecord, RecordKind
from gatekeeper.ledger.roles import Role

if TYPE_CHECKING:  # a client reads the table, and should not have to load a database library
    from gatekeeper.ledger.store import Champion, LedgerReader, LedgerWriter

Action = Literal[
    "submit", "approve", "promote", "reject", "roll_back", "rescore", "recheck", "canary", "reload"
]
REASON_CHARACTERS = 2000


@dataclass(frozen=True)
class Transition:
    role: Role
    """The role that it takes on a server. Whoever can write to the ledger itself has every role."""
    records: RecordKind
    """The kind of record that it appends."""
    needs_champion: bool = False
    changes_champion: bool = False


TRANSITIONS: dict[Action, Transition] = {
    "submit": Transition("submitter", "verdict"),
    "approve": Transition("approver", "approval"),
    "promote": Transition("approver", "promotion", changes_champion=True),
    "reject": Transition("approver", "rejection"),
    "roll_back": Transition("approver", "rollback", needs_champion=True, changes_champion=True),
    "rescore": Transition("approver", "rescore", needs_champion=True),
    "recheck": Transition("approver", "verdict", needs_champion=True),
    "canary": Transition("approver", "canary"),
    "reload": Transition("approver", "reload"),
}


@dataclass(frozen=True)
class Decision:
    """What the person who acts says about the action."""

    expects: int | None = None
    """The promotion that they take for the champion, or 0 for none. With None, it is the champion
    at the time when the action starts.
    """
    reason: str | None = None
    override: int | None = None
    """The rollback or rejection that they knowingly go against."""

    def validate(self, *, needs_reason: bool = False) -> None:
        """Raise `GatekeeperError` if the reason is too long, or is needed and blank."""
        reason = (self.reason or "").strip()
        if not reason and (needs_reason or self.override is not None):
            raise GatekeeperError("This needs a reason. Say why with --reason.", code="no_reason")
        if len(reason) > REASON_CHARACTERS:
            cause = f"A reason may have up to {REASON_CHARACTERS:,} characters. Shorten it."
            raise GatekeeperError(cause, code="reason_too_long")


@dataclass(frozen=True)
class Event:
    """A step in a model's life. Its fields are stored under their names, so keep those."""

    action: ClassVar[Action]
    stage: str | None
    version: str | None
    digests: dict[str, Any]


@dataclass(frozen=True)
class Approved(Event):
    """One approval of several. The last one is the promotion itself."""

    action = "approve"
    evidence: int
    candidate: str
    """A digest of the candidate and the policy, which all the approvals must share."""
    needed: int
    """How many more approvers it still needs."""
    reason: str | None
    overrides: int | None


@dataclass(frozen=True)
class Promoted(Event):
    action = "promote"
    evidence: int
    """The record of the verdict that it passed."""
    replaces: int | None
    test_sets: dict[str, str]
    rows: dict[str, Any]
    """Digests of the rows that its saved predictions are for, by split."""
    approvers: list[str]
    approvals: list[int]
    """The records of the approvals before the last."""
    reason: str | None
    overrides: int | None


@dataclass(frozen=True)
class Rejected(Event):
    action = "reject"
    rejects: int
    """The record of the verdict that it passed."""
    reason: str


@dataclass(frozen=True)
class RolledBack(Event):
    action = "roll_back"
    restores: int
    replaces: int
    reason: str
    overrides: int | None


@dataclass(frozen=True)
class Rescored(Event):
    action = "rescore"
    rescores: int
    """The promotion whose predictions these are."""
    splits: list[str]
    rows: dict[str, Any]


@dataclass(frozen=True)
class Watched(Event):
    """A canary's decision on live rows."""

    action = "canary"
    judges: int | None
    """The promotion that the rows came from. None under a policy that names no stage."""
    decision: str


def quote_slot(name: str, stage: str | None) -> str:
    """Return the words for a model's name and, if it has one, its stage."""
    return quote(name) + (f" in the stage {quote(stage)}" if stage else "")


def find_surprise(
    reader: "LedgerReader", name: str, stage: str | None, expects: int | None
) -> GatekeeperError | None:
    """Return an error unless the champion is the promotion `expects`, as `Decision` defines it."""
    now = reader.champion(name, stage)
    if expects in (None, now.promotion.id if now else 0):
        return None
    return _describe_change(reader, name, stage, now)


def find_conflict(
    writer: "LedgerWriter", action: Action, name: str, stage: str | None, seen: "Champion | None"
) -> GatekeeperError | None:
    """Return why `action` cannot happen now, or None if it can.

    `seen` is the champion that the action was prepared against. Call this inside the transaction
    that records the action, so that two actions cannot both replace one champion.
    """
    now = writer.champion(name, stage)
    if (now and now.since) != (seen and seen.since):
        return _describe_change(writer, name, stage, now)
    if now is None and TRANSITIONS[action].needs_champion:
        cause = f"{quote_slot(name, stage)} has no champion in the ledger {writer.name}."
        return GatekeeperError(cause, code="no_champion")
    return None


def _describe_change(
    reader: "LedgerReader", name: str, stage: str | None, now: "Champion | None"
) -> GatekeeperError:
    state = "There is none."
    if now:
        last, version = reader.linked(now.since), now.promotion["version"]
        state = (
            f"It is {f'version {quote(version)}' if version else 'unversioned'} (promotion "
            f"{now.promotion.id}), since {last['kind']} {last.id} by {quote(last['actor'])}."
        )
    return GatekeeperError(
        f"The champion of {quote_slot(name, stage)} changed, or is not the one that you expected, "
        f"so nothing was done. {state} Look at its history, and try again.",
        code="champion_changed",
    )


def append_event(
    writer: "LedgerWriter", action: Action, name: str | None, content: dict[str, Any]
) -> LedgerRecord:
    """Append the record of `action`, and return it. Every record about a model is written here.

    Whatever must be stored together with an event belongs here, in the event's transaction.
    """
    from gatekeeper.governance.notices import announce
    from gatekeeper.ledger import submissions

    transition, stage = TRANSITIONS[action], content.get("stage")
    if transition.changes_champion:
        assert name is not None
        others = [each.since for key, each in writer.champions(name).items() if key != stage]
        content = content | {"other_stages": others}
    record = writer.append(transition.records, name, content)
    submissions.index(writer, record)
    announce(writer, record)
    return record


def record_event(
    writer: "LedgerWriter",
    name: str,
    event: Event,
    seen: "Champion | None",
    extra: dict[str, Any],
    append: Callable[["LedgerWriter", Action, str, dict[str, Any]], LedgerRecord] = append_event,
) -> LedgerRecord:
    """Append `event` and the fields in `extra`, or raise its conflict.

    `append` may add more fields, and must then call `append_event`.
    """
    if conflict := find_conflict(writer, event.action, name, event.stage, seen):
        raise conflict
    return append(writer, event.action, name, vars(event) | extra)
