"""Numbers the classes in one way for the labels and for every model's outputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gatekeeper.api import Ints
from gatekeeper.common import limits
from gatekeeper.common.errors import GatekeeperError, quote, quote_list, suggest_name
from gatekeeper.tables.categories import Categories, class_key, natural_order, recode
from gatekeeper.tables.table import Table

_SELF_EVIDENT = ({"0", "1"}, {"-1", "1"})


@dataclass(frozen=True)
class Mention:
    """The classes that one column, or one key of the policy, names."""

    names: Sequence[str]
    where: str
    table: Table


@dataclass(frozen=True)
class Classes:
    """The classes of a split, numbered from 0."""

    names: tuple[str, ...]
    """In a binary task: the negative class, then the positive one."""
    index: dict[str, int]
    binary: bool

    def find(self, name: str) -> int | None:
        key = class_key(name)
        return self.index.get(key.casefold() if self.binary else key)

    def require(self, name: str) -> int:
        found = self.find(name)
        if found is None:
            raise GatekeeperError(
                f"There is no class {quote(name)}. {suggest_name(name, self.names)}"
            )
        return found

    def of(self, names: Sequence[str]) -> Ints:
        return np.array([self.require(name) for name in names], dtype=np.intp)

    def coded(self, column: Categories) -> Ints:
        """Return the number of each row's class, in as few bytes as hold it."""
        return recode(column.compact, self.of(column.names))


def binary_classes(mentions: list[Mention], positive: str | None) -> Classes:
    """Find the negative and the positive class. The first of `mentions` is the labels.

    Case is ignored, since it cannot be all that tells two classes apart.
    """
    seen: dict[str, str] = {}
    for mention in mentions:
        before = list(seen.values())
        for name in mention.names[:100]:
            seen.setdefault(class_key(name).casefold(), name)
        if len(seen) > 2:
            beside = f", where the labels are {quote_list(before)}" if before else ""
            fix = "Fix the values, or use `task: multiclass`."
            if any("." in name for name in mention.names[:100]):
                fix = (
                    "If these are scores, name the column as 'score' under 'columns'. If they are "
                    "amounts, use `task: regression`."
                )
            mention.table.refuse(
                f"a binary task has two classes, but {mention.where} holds "
                f"{quote_list(mention.names, 5)}{beside}. {fix}"
            )
    labels = mentions[0]
    if positive is None and not any(seen.keys() <= pair for pair in _SELF_EVIDENT):
        labels.table.refuse(
            f"the classes are {quote_list(seen.values())}, and the policy does not say which is "
            "positive. Add `positive: CLASS`."
        )
    key = "1" if positive is None else class_key(positive).casefold()
    if key not in seen and len(seen) == 2:
        hint = suggest_name(positive, seen.values(), "They are")
        labels.table.refuse(f"the positive class {quote(positive)} is not in the labels. {hint}")
    name = seen.pop(key, positive or "1")
    other = next(iter(seen.values()), "0" if key == "1" else f"not {name}")
    return Classes((other, name), {class_key(other).casefold(): 0, key: 1}, binary=True)


def many_classes(mentions: list[Mention], listed: Sequence[str] | None, told: set[str]) -> Classes:
    """Number the classes of a multiclass task. The first of `mentions` is the labels.

    `listed` fixes the classes and their order. `told` are names that are known to be distinct
    classes, even if they differ only by case.
    """
    seen = {class_key(name): name for name in listed or ()}
    folded = {key.casefold(): key for key in seen}
    for mention in mentions:
        if len(mention.names) > limits.CLASSES:
            mention.table.refuse(
                f"{mention.where} has {len(mention.names):,} classes, and the limit is "
                f"{limits.CLASSES:,}. Check that it is the right column, and the right task."
            )
        for name in mention.names:
            key = class_key(name)
            if listed and key not in seen:
                mention.table.refuse(
                    f"{mention.where} holds {quote(name)}, which is not one of the policy's "
                    f"'classes'. {suggest_name(name, listed)}"
                )
            twin = folded.setdefault(key.casefold(), key)
            if twin != key and not listed and not {twin, key} <= told:
                mention.table.refuse(
                    f"the classes {quote(twin)} and {quote(name)} ({mention.where}) differ only "
                    "by case. Spell them one way or, if they differ, list all under 'classes'."
                )
            seen.setdefault(key, name)
    labels = {class_key(name) for name in mentions[0].names}
    for mention in mentions[1:]:
        if len(labels) > 1 and not labels & {class_key(name) for name in mention.names}:
            mention.table.refuse(
                f"{mention.where} holds {quote_list(mention.names, 4)}, but the labels are "
                f"{quote_list(mentions[0].names, 4)}. Write the classes the same way in both."
            )
    keys = list(seen) if listed else sorted(seen, key=natural_order)
    return Classes(tuple(seen[k] for k in keys), {k: i for i, k in enumerate(keys)}, binary=False)
