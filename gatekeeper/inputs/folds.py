"""Reads a manifest's fold scores, in an order that does not depend on the file's."""

from dataclasses import dataclass

import numpy as np

from gatekeeper.api import Floats, Ints
from gatekeeper.common.errors import GatekeeperError, quote, quote_list
from gatekeeper.common.formatting import figure
from gatekeeper.inputs.sources import Sources
from gatekeeper.models.manifest import Model
from gatekeeper.tables.categories import natural_order, read_complete
from gatekeeper.tables.numbers import read_finite
from gatekeeper.tables.table import Table

DIGEST = "rows_digest"
"""An optional column that tells two different divisions of the data apart."""

_RUNS = ("run", "seed")
_RENAME = "Name it with `folds: {path: ..., columns: {%s: NAME}}` in the manifest."
_SAME = "Score every model on the same folds."


@dataclass(frozen=True)
class FoldScores:
    table: Table
    values: Floats
    repeat: Ints
    keys: list[tuple[str, ...]]
    """Each score's repeat, if the table has them, and then its fold or run."""
    digests: list[str] | None
    independent: bool
    """The scores are of separate runs, which pair with no other model's."""

    @property
    def mean(self) -> float:
        return float(self.values[0] + (self.values - self.values[0]).mean())

    @property
    def deviation(self) -> float | None:
        return float(self.values.std(ddof=1)) if len(self.values) > 1 else None

    def expect_matching(self, other: "FoldScores") -> None:
        """Raise an error unless both were scored on the same folds, or are independent runs."""
        theirs = other.table.name
        if self.independent != other.independent:
            kinds = ["folds", "independent runs"]
            self.table.refuse(
                f"it holds {kinds[self.independent]}, but {theirs} holds "
                f"{kinds[other.independent]}. {_SAME}"
            )
        if self.independent:
            return
        keys = [self.keys, other.keys]
        if len(self.keys[0]) != len(other.keys[0]) and not (
            self.repeat.any() or other.repeat.any()
        ):
            keys = [[key[-1:] for key in each] for each in keys]
        if keys[0] != keys[1]:
            own, others = map(set, keys)
            causes = [
                f"{verb} {quote_list(map(_named, sorted(odd)), 3)}"
                for verb, odd in (("lacks", others - own), ("adds", own - others))
                if odd
            ]
            self.table.refuse(
                f"its folds do not match those of {theirs}: it {' and '.join(causes)}. {_SAME}"
            )
        if self.digests and other.digests and self.digests != other.digests:
            self.table.refuse(
                f"its folds do not match those of {theirs}: column {quote(DIGEST)} shows that "
                f"they hold other rows. {_SAME} Use one training table and one seed."
            )


def fold_scores(
    sources: Sources, model: Model, metric: str, bounds: tuple[float, float]
) -> FoldScores:
    """Read a model's scores for `metric`, and check that they lie within `bounds`."""
    log = model.manifest.folds
    if log is None:
        cause = f"the {model.role} has no fold scores. Name their table under 'folds'."
        raise GatekeeperError(model.document.fault(("folds",), cause))
    table = sources.table(log.path, model.part("fold scores"))

    def named(role: str) -> str:
        name = log.columns.get(role, role)
        table.require(name, f"the {role}" if role != metric else "the scores", _RENAME % role)
        return name

    # A column that the manifest names wins over one that merely has the default name.
    units = ["fold", *_RUNS]
    unit = next((r for r in units if r in log.columns), None) or next(
        filter(table.has, units), "fold"
    )
    roles = ["repeat", unit] if "repeat" in log.columns or table.has("repeat") else [unit]
    names = [named(role) for role in roles]
    keys = list(zip(*(_texts(table, name) for name in names), strict=True))
    order = sorted(range(table.height), key=lambda row: [natural_order(k) for k in keys[row]])
    last = {key: row for row, key in enumerate(keys)}
    repeated = np.array([last[key] != row for row, key in enumerate(keys)])
    fix = "Give each one row, and number any repeats in a column 'repeat'."
    table.refuse_rows(repeated, table.column(names[-1]), f"repeats a {unit}", fix)
    column = named(metric)
    values, (low, high) = read_finite(table, column), bounds
    table.refuse_rows(
        (values < low - 1e-9) | (values > high + 1e-9),
        table.column(column),
        f"is outside the range of {metric}, {figure(low)} to {figure(high)},",
        "Write shares as 0.94 or 94%, and losses without scikit-learn's minus sign.",
    )
    keys = [keys[row] for row in order]
    numbers: dict[tuple[str, ...], int] = {}
    repeat = np.array([numbers.setdefault(key[:-1], len(numbers)) for key in keys])
    sizes = np.bincount(repeat)
    if unit == "fold" and sizes.min() < sizes.max():
        short = list(numbers)[int(sizes.argmin())][0]
        table.refuse(
            f"repeat {quote(short)} has only {sizes.min()} folds, but another repeat has "
            f"{sizes.max()}. Add the missing scores."
        )
    digests = _texts(table, DIGEST) if table.has(DIGEST) else None
    values = values[order]
    values.flags.writeable = False
    return FoldScores(
        table, values, repeat, keys, digests and [digests[row] for row in order], unit != "fold"
    )


def _texts(table: Table, name: str) -> list[str]:
    found = read_complete(table, name)
    return [found.names[code] for code in found.codes]


def _named(key: tuple[str, ...]) -> str:
    return f"fold {key[-1]}" + (f" of repeat {key[0]}" if len(key) > 1 else "")
