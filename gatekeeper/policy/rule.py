"""What all rules share: where they were written, and an id."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from gatekeeper.common.errors import Fault
from gatekeeper.documents.parse import Document, Key
from gatekeeper.policy.schema import RuleKeys
from gatekeeper.results.verdict import Severity

K = TypeVar("K", bound=RuleKeys, covariant=True)


@dataclass(frozen=True)
class Rule:
    """A rule that has been checked against the policy's settings and the plugins."""

    id: str
    severity: Severity


@dataclass
class Draft(Generic[K]):
    """A rule as it was written."""

    keys: K
    document: Document
    at: Key
    faults: list[Fault]
    """The faults of the whole policy."""
    whole: bool
    """False if a faulty key was left out, so that what seems missing may only be misspelt."""
    id: str = ""

    def fault(self, cause: str, *key: str, code: str = Fault.code) -> None:
        self.faults.append(replace(self.document.fault((*self.at, *key), cause), code=code))


def inherit(
    inherited: list[Draft[K]], own: list[Draft[K]], natural_id: Callable[[K], str]
) -> list[Draft[K]]:
    """Name one file's rules, and add them to its parent's.

    Only a written `id` replaces a parent's rule: a child cannot loosen one by accident.
    """
    written: set[str] = set()
    for draft in own:
        if draft.keys.id in written:
            draft.fault(f"two rules have the id '{draft.keys.id}'. Rename one.", "id")
        if draft.keys.id:
            written.add(draft.keys.id)
    rules = {draft.id: draft for draft in inherited}
    claimed: set[str] = set()
    numbers: dict[str, int] = {}
    for draft in own:
        stem = draft.id = draft.keys.id or natural_id(draft.keys)
        replaces = draft.keys.id and stem not in claimed
        while not replaces and (draft.id in rules or draft.id in written):
            numbers[stem] = numbers.get(stem, 1) + 1
            draft.id = f"{stem}_{numbers[stem]}"
        rules[draft.id] = draft
        claimed.add(draft.id)
    return list(rules.values())
