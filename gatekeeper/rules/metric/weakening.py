"""Finds where a child policy's metric rule is laxer than its parent's."""

from collections.abc import Iterator
from typing import Any

from gatekeeper.api.rules import Draft
from gatekeeper.measure.requirements import find_margin
from gatekeeper.policy.weakening import compare_keys

_MARGINS = ("min_improvement", "max_regression")


def find_laxer_keys(parent: Draft[Any], child: Draft[Any]) -> Iterator[tuple[str, Any, Any]]:
    for key, old, new in compare_keys(parent, child, fractions=True):
        added_limit = key in ("min", "max", "max_gap", "min_ratio") and old is None
        stronger = key == "evidence" and _is_stronger_evidence(parent, old, new)
        if not (key in _MARGINS or added_limit or stronger):
            yield key, old, new
    yield from _compare_margins(parent, child)


def _is_stronger_evidence(parent: Draft[Any], old: str | None, new: str | None) -> bool:
    """Say whether the child asks for evidence that is at least as strong.

    Unset evidence is `observed` for a limit and `proven` for a margin.
    """
    if new is None:
        keys = parent.keys
        return old == "observed" or not (keys.min or keys.max or keys.max_gap or keys.min_ratio)
    return new == "observed" and old is None and find_margin(parent) is None


def _compare_margins(parent: Draft[Any], child: Draft[Any]) -> Iterator[tuple[str, Any, Any]]:
    """Yield the margin if the child's is laxer.

    A margin has two keys and a default, so the gain that it asks for is compared instead.
    """
    old, new = find_margin(parent), find_margin(child)
    if old is None:
        return
    if new is not None:
        comparable = old.relative == new.relative or old.gain * new.gain <= 0
        if comparable and (new.gain, new.strict) >= (old.gain, old.strict):
            return
        if old.key == new.key and not old.strict and not new.strict:
            yield old.key, old.amount, new.amount
            return
    was, now = (
        each and ("strictly better" if each.strict else f"{each.key}: {each.amount.text}")
        for each in (old, new)
    )
    yield "margin", was, now
