"""Gives each rule an id, and merges a policy's rules with those that it inherits."""

from typing import Any

from gatekeeper.api.rules import Draft


def inherit(inherited: list[Draft[Any]], own: list[Draft[Any]]) -> list[Draft[Any]]:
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
        kind = draft.kind
        stem = draft.keys.id or (kind.default_id(draft.keys) if kind.default_id else kind.name)
        draft.id = stem
        replaces = draft.keys.id and stem not in claimed
        while not replaces and (draft.id in rules or draft.id in written):
            numbers[stem] = numbers.get(stem, 1) + 1
            draft.id = f"{stem}_{numbers[stem]}"
        rules[draft.id] = draft
        claimed.add(draft.id)
    return list(rules.values())
