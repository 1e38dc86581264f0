"""The workflow that the command and the server share: who may do what, and the events it records.

A new step in a model's life is a row of `TRANSITIONS` and, if it is about a champion, an `Event`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.ledger.records import LedgerRecord, RecordKind
from gatekeeper.ledger.roles import Role

if TYPE_CHECKING:  # a client reads the table, and should not have to load a database library
    from gatekeeper.ledger.store import Champion, LedgerWriter

Action = Literal["submit", "promote", "roll_back", "rescore", "reload"]


@dataclass(frozen=True)
class Transition:
    role: Role
    """The role that it takes on a server. Whoever can write to the ledger itself has every role."""
    records: RecordKind
    """The kind of record that it appends."""
    needs_champion: bool = False


TRANSITIONS: dict[Action, Transition] = {
    "submit": Transition("submitter", "verdict"),
    "promote": Transition("approver", "promotion"),
    "roll_back": Transition("approver", "rollback", needs_champion=True),
    "rescore": Transition("approver", "rescore", needs_champion=True),
    "reload": Transition("approver", "reload"),
}


@dataclass(frozen=True)
class Event:
    """A change to a model's champion. Its fields are stored under their names, so keep those."""

    action: ClassVar[Action]
    version: str | None
    digests: dict[str, Any]


@dataclass(frozen=True)
class Promoted(Event):
    action = "promote"
    evidence: int
    """The record of the verdict that it passed."""
    replaces: int | None
    test_sets: dict[str, str]
    rows: dict[str, Any]
    """Digests of the rows that its saved predictions are for, by split."""


@dataclass(frozen=True)
class RolledBack(Event):
    action = "roll_back"
    restores: int
    replaces: int
    reason: str


@dataclass(frozen=True)
class Rescored(Event):
    action = "rescore"
    rescores: int
    """The promotion whose predictions these are."""
    splits: list[str]
    rows: dict[str, Any]


def find_conflict(
    writer: "LedgerWriter", action: Action, name: str, seen: "Champion | None"
) -> GatekeeperError | None:
    """Return why `action` cannot happen now, or None if it can.

    `seen` is the champion that the action was prepared against. Call this inside the transaction
    that records the action, so that two actions cannot both replace one champion.
    """
    now = writer.champion(name)
    if (now and now.since) != (seen and seen.since):
        return GatekeeperError(
            f"The champion of {quote(name)} changed while this was under way, so nothing was "
            "promoted or replaced. See `gatekeeper history`, and run again.",
            code="champion_changed",
        )
    if now is None and TRANSITIONS[action].needs_champion:
        cause = f"Nothing has been promoted as {quote(name)} in the ledger {writer.name}."
        return GatekeeperError(cause, code="no_champion")
    return None


def record_event(
    writer: "LedgerWriter",
    name: str,
    event: Event,
    seen: "Champion | None",
    extra: dict[str, Any],
    append: Callable[[RecordKind, str, dict[str, Any]], LedgerRecord] | None = None,
) -> LedgerRecord:
    """Append `event` and the fields in `extra`, or raise its conflict. `append` may add more."""
    if conflict := find_conflict(writer, event.action, name, seen):
        raise conflict
    return (append or writer.append)(TRANSITIONS[event.action].records, name, vars(event) | extra)
