"""The training rows to folds, by scikit-learn's splitters."""

import hashlib
import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from gatekeeper.api import Ints
from gatekeeper.common.errors import quote
from gatekeeper.common.formatting import count_noun
from gatekeeper.experiments.examples import Examples


@dataclass(frozen=True)
class Fold:
    repeat: int
    number: int
    held_out: Ints
    digest: str

    def rows(self, height: int) -> tuple[Ints, Ints]:
        return np.delete(np.arange(height), self.held_out), self.held_out


def divide(
    examples: Examples, source: str, *, folds: int, repeats: int, stratify: bool, seed: int
) -> list[Fold]:
    """Divide the training rows into folds.

    `source` identifies the training table, so that folds of other rows get other digests.
    """
    y, group, table = examples.y, examples.truth.group, examples.truth.table
    units = table.height if group is None else int(group.max()) + 1
    if units < folds:
        have = count_noun(units, "row" if group is None else "group")
        table.refuse(f"it has only {have}, too few for {folds} folds. Lower --folds.")
    if stratify:
        names, sizes = np.unique(y, return_counts=True)
        if sizes.max() < folds:
            table.refuse(
                f"its largest class, {quote(names[sizes.argmax()])}, has fewer rows than the "
                f"{folds} folds. Lower --folds, or check the policy's task."
            )
    # One generator through all the repeats, as in scikit-learn's repeated splitters.
    random = np.random.RandomState(seed)
    found = []
    for repeat in range(1, repeats + 1):
        if group is None:
            kind = StratifiedKFold if stratify else KFold
        else:
            kind = StratifiedGroupKFold if stratify else GroupKFold
        with warnings.catch_warnings(action="ignore"):  # of rare classes, which scoring deals with
            parts = kind(folds, shuffle=True, random_state=random).split(y, y, group)
            for number, (_, held_out) in enumerate(parts, start=1):
                if not len(held_out):
                    table.refuse(
                        f"keeping each group together leaves one of the {folds} folds empty. "
                        "Lower --folds."
                    )
                digest = hashlib.sha256(source.encode() + held_out.astype("<i8").tobytes())
                found.append(Fold(repeat, number, held_out, f"x{digest.hexdigest()[:15]}"))
    return found
