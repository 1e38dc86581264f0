"""Finds what a policy weakened in the policies that it extends.

Every difference from a parent counts, unless it is known to be at least as strict. So a key that is
added to policies later is listed without anyone having to remember it here.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from gatekeeper.api.rules import Draft
from gatekeeper.common.passwords import mask_passwords
from gatekeeper.common.source import TableSource, as_source
from gatekeeper.documents.fields import Quantity, is_frame
from gatekeeper.documents.parse import Document
from gatekeeper.policy.schema import Settings
from gatekeeper.results.verdict import Weakening

_NOT_TERMS = ("extends", "plugins")
_EXCEPTIONS = ("waivers", "allow", "open")
"""Lists in which each entry excuses something."""
_ROLES = ("id", "label", "prediction", "score", "class_scores", "group", "time", "arm")
_BLANKS = {"task", "positive", "classes", "baseline", "max_test_uses", "stage", "after", "arms"} | {
    f"columns.{role}" for role in _ROLES
}
"""Settings that a parent may leave for its children to fill in, as it may any dataset."""
_STRICTER_SIDE = {
    "approvers": 1,
    "after_canary": 1,
    **dict.fromkeys(
        ("min", "min_improvement", "min_share", "min_ratio", "target", "confidence"), 1
    ),
    **dict.fromkeys(("max", "max_regression", "max_gap", "max_drop", "min_rows"), -1),
    "max_test_uses": -1,
}
_WHEN_UNSET = {"after_canary": False, "approvers": 1, "min_rows": 0, "min_share": 1}


@dataclass(frozen=True)
class Terms:
    """A policy file's settings and rules, with all that it inherits."""

    document: Document
    settings: Settings
    drafts: Sequence[Draft[Any]]


def find_weakenings(lineage: Sequence[Terms]) -> tuple[Weakening, ...]:
    """Return where the last of `lineage` may be laxer than any of the others, its parents."""
    *parents, child = lineage
    folder = child.document.folder
    found: dict[tuple[object, ...], Weakening] = {}
    rules = {draft.id: draft for draft in child.drafts}
    for parent in parents:
        changes: list[tuple[str | None, str, Any, Any]] = [
            (None, *change) for change in _compare_settings(parent, child)
        ]
        for draft in parent.drafts:
            changes += [(draft.id, *change) for change in _compare_rules(draft, rules[draft.id])]
        for rule, key, old, new in changes:
            was, now = _show(old, folder), _show(new, folder)
            name = _show(Path(parent.document.name), folder)
            weakening = Weakening(parent=str(name), rule=rule, key=key, was=was, now=now)
            found.setdefault((rule, key, was, now), weakening)
    return tuple(found.values())


def _compare_settings(parent: Terms, child: Terms) -> Iterator[tuple[str, Any, Any]]:
    # Wider intervals refute less, so more confidence is laxer for such a rule.
    refutes = any(getattr(draft.keys, "evidence", None) == "unrefuted" for draft in parent.drafts)
    for key, old, new in _differences(parent.settings, child.settings):
        if key in _EXCEPTIONS:
            yield from ((key, None, each) for each in new or () if each not in (old or ()))
        elif key in _NOT_TERMS or (old is None and (key in _BLANKS or key.startswith("datasets."))):
            continue
        elif key == "require":
            yield from ((key, each, None) for each in old or () if each not in (new or ()))
        elif key in ("retries", "disclosure"):
            yield from [(key, old, new)] if new in ("uncorrected", "figures") else []
        elif not _is_tighter(key, old, new) or (key == "confidence" and refutes):
            yield key, old, new


def _compare_rules(parent: Draft[Any], child: Draft[Any]) -> Iterator[tuple[str, Any, Any]]:
    if parent.kind is not child.kind:
        yield "kind", *(getattr(each.keys, "check", each.at[0]) for each in (parent, child))  # type: ignore[misc]
    else:
        yield from (parent.kind.weakened or compare_keys)(parent, child)


def compare_keys(
    parent: Draft[Any], child: Draft[Any], *, fractions: bool = False
) -> Iterator[tuple[str, Any, Any]]:
    """Yield each key that differs between two rules, unless the child's is known to be stricter."""
    for key, old, new in _differences(parent.keys, child.keys):
        stricter = (key, new) in (("severity", "block"), ("evidence", "proven"))
        if key == "id" or stricter or (key, old) == ("evidence", "unrefuted"):
            continue
        if not _is_tighter(key, old, new, fractions=fractions):
            yield key, old, new


def _is_tighter(key: str, old: Any, new: Any, *, fractions: bool = False) -> bool:
    """Say whether a number stayed as it was, or moved to the side that is known to be stricter.

    With `fractions`, 90% is 0.9. Otherwise it is a share of something, and 0.9 is an amount.
    """
    old, new = (_WHEN_UNSET.get(key) if each is None else each for each in (old, new))
    if isinstance(old, Quantity) and isinstance(new, Quantity):
        if old.unit != new.unit and not fractions:
            return False
        old, new = old.value, new.value
    numbers = isinstance(old, int | float) and isinstance(new, int | float)
    return numbers and key in _STRICTER_SIDE and _STRICTER_SIDE[key] * (new - old) >= 0


def _differences(old: Any, new: Any, key: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Yield the dotted key and both values wherever two sections differ."""
    if all(isinstance(each, BaseModel | Mapping) for each in (old, new)):
        before, after = dict(old), dict(new)
        for name in before | after:
            inner = f"{key}.{name}" if key else str(name)
            yield from _differences(before.get(name), after.get(name), inner)
    elif (first := as_source(old)) and (second := as_source(new)):
        if first.resolve() != second.resolve():
            yield key, old, new
    elif old is not new and (is_frame(old) or is_frame(new) or old != new):
        yield key, old, new


def _show(value: Any, folder: Path) -> str | None:
    """Return a value as a policy in `folder` would write it, or None if it is not set."""
    if value is None or (isinstance(value, tuple) and not value):
        return None
    if isinstance(value, Quantity):
        return value.text
    if isinstance(value, Path):
        return os.path.relpath(value, folder)
    if isinstance(value, TableSource):
        return _show(value.to_keys() | ({"path": value.path} if value.path else {}), folder)
    if isinstance(value, BaseModel | Mapping):
        shown = {name: _show(item, folder) for name, item in dict(value).items()}
        return f"{{{', '.join(f'{name}: {item}' for name, item in shown.items() if item)}}}"
    if isinstance(value, tuple | list):
        return f"[{', '.join(str(_show(item, folder)) for item in value)}]"
    return "a data frame" if is_frame(value) else mask_passwords(str(value))
