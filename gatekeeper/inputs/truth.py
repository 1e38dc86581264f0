"""The side of a split that no model has a say in: its labels, weights, groups and features."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from gatekeeper.api import Bools, Floats, Ints
from gatekeeper.common import merging
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.inputs.aligned import Aligned
from gatekeeper.policy.allow import CANDIDATE_COLUMNS, offer_to_allow
from gatekeeper.policy.roles import find_unassigned
from gatekeeper.policy.schema import OutputColumns, Settings
from gatekeeper.tables.categories import Categories, categories, read_classes, read_complete
from gatekeeper.tables.evaluation import UNIT, EvaluationTable
from gatekeeper.tables.numbers import MISSING, all_finite, number_lists, read_finite
from gatekeeper.tables.table import Table
from gatekeeper.tables.types import is_mostly_numbers

if TYPE_CHECKING:
    from gatekeeper.inputs.computed import Calculator
    from gatekeeper.tables.operands import Reading

_AGREE = (
    "The two models' tables must describe the same rows. Put these columns in one table, and name "
    "it under the policy's 'datasets'."
)


@dataclass(frozen=True)
class Truth:
    """The table that holds a split's labels. The policy says which column has which role."""

    table: Table
    settings: Settings
    owned: bool
    """Whether the table is the policy's own, and not the candidate's."""
    models: tuple[Aligned, ...]
    notes: dict[str, None] = field(default_factory=dict)
    masked: bool = False
    """The labels are one constant that stands in for sealed ones. Only outputs are checked."""

    @property
    def label_name(self) -> str:
        name = self.settings.columns.label_name
        self.table.require(
            name, "the label", "Name it with `columns: {label: NAME}` in the policy."
        )
        return name

    @property
    def label_classes(self) -> Categories:
        return read_classes(self.table, self.label_name)

    @property
    def label_numbers(self) -> Floats:
        return read_finite(self.table, self.label_name)

    @cached_property
    def weight(self) -> Floats | None:
        """The weights, scaled to a mean of 1. None if there are none, or if all are equal."""
        name = self.settings.columns.weight
        if name is None:
            return None
        self._shared(name, "the weight", numeric=True)
        weight = read_finite(self.table, name)
        if weight.min() < 0:
            self.table.refuse_rows(
                weight < 0, self.table.column(name), "is negative", "Use 0 or more."
            )
        if not merging.anywhere(weight.any()):
            self.table.refuse(f"every weight in column {quote(name)} is 0, so no row counts.")
        return scale_weights(weight)

    @cached_property
    def groups(self) -> Categories | None:
        name = self.settings.columns.group
        if name is None:
            for own in self.models[:1]:
                if isinstance(own.table, EvaluationTable) and own.table.shares_units:
                    units = read_complete(own.table, UNIT)
                    return Categories(own.reorder(units.compact), units.values)
            return None
        self._shared(name, "the group", numeric=False)
        return read_complete(self.table, name)

    @property
    def group(self) -> Ints | None:
        return None if self.groups is None else self.groups.codes

    @cached_property
    def calculator(self) -> "Calculator":
        """Computes SQL expressions and derived columns on these rows."""
        # Imported here, so that a policy with no expression does not pay for it.
        from gatekeeper.inputs.computed import Calculator

        return Calculator(self.table, self.settings.derive, self._read_operand)

    def read_weight(self, expression: str, rows: Bools | None = None) -> Floats | None:
        """Return a rule's own weights for `rows` (by default, all), scaled as `weight` is."""
        weight = self.calculator.numbers(expression, rows)
        weight = weight if rows is None else np.where(rows, weight, 0)
        negative = "is negative", "Use 0 or more."
        self.table.refuse_rows(weight < 0, pl.Series(expression, weight), *negative)
        return scale_weights(weight if rows is None else weight[rows])

    def slice_column(self, name: str) -> Categories:
        """Return each row's slice by the column `name`, which must hold some value."""
        table = self.table
        if name in (self.settings.derive or ()):
            found = self.calculator.categories(name)
        elif owner := self.find_owner(name, "'per'"):
            table, own = owner.table, categories(owner.table, name)
            found = Categories(owner.reorder(own.compact), own.values)
        else:
            found = categories(table, name)
        blank = all(value.lower() in MISSING for value in found.values.head(len(MISSING) * 4))
        if merging.everywhere(blank or found.compact.max() < 0):
            table.refuse(
                f"column {quote(name)} has no value in any row, so 'per' would check no slice. "
                "Fill it in, or slice by another column.",
                "empty_slice_column",
            )
        return found

    def find_owner(self, name: str, what: str = "a rule") -> Aligned | None:
        """Check a column that chooses, divides or weighs rows, and say where to read it.

        Returns the candidate's table if only it has the column, and None for `self.table`. Raises
        an error if that would let the candidate choose its own rows.
        """
        if self.table.has(name) or not self.models or not self.models[0].table.has(name):
            self._shared(name, what, numeric=False)
            return None
        candidate, *others = self.models
        witnesses = [other for other in others if other.table.has(name)]
        # The fields of two evaluation logs describe the examples, if they agree.
        if not (self.settings.traits.marks and witnesses):
            self._expect_allowed(name, "is not in the policy's dataset")
        for other in () if self.is_output(name) and self._allows_candidate else witnesses:
            own, theirs = categories(candidate.table, name), categories(other.table, name)
            place = {value: at for at, value in enumerate(own.names)}
            recode = np.array([*(place.get(value, -2) for value in theirs.names), -1])
            differs = recode[other.reorder(theirs.compact)] != candidate.reorder(own.compact)
            candidate.refuse_rows(differs, name, f"differs from {other.table.name}", _AGREE)
        return candidate

    def is_output(self, name: str) -> bool:
        """Say whether a column holds the candidate's predictions or scores."""
        if not self.models or (self.owned and self.table.has(name)):
            return False
        own = self.models[0]
        scores = own.class_score_columns
        names = [own.column_of("prediction"), own.column_of("score")]
        names += [own.resolve(role) for role in ("lower", "upper") if own.resolve(role) != role]
        names += scores.values() if isinstance(scores, dict) else [scores]
        headers = {own.table.header_of(each) or each for each in names if each}
        headers.discard(own.table.header_of(self.settings.columns.label_name) or "")
        return any((own.table.header_of(n) or n) in headers for n in (name, name.split(".")[0]))

    def _read_operand(self, name: str, reading: "Reading") -> pl.Series:
        from gatekeeper.tables.operands import read_operand

        owner: Aligned | None
        if self.is_output(name):
            self._expect_allowed(name, "is the candidate's output")
            owner = self.models[0]
        else:
            owner = self.find_owner(name, "an expression")
        cells = read_operand(owner.table if owner else self.table, name, reading)
        return cells if owner is None or owner.order is None else cells.gather(owner.order)

    @property
    def _allows_candidate(self) -> bool:
        return CANDIDATE_COLUMNS in (self.settings.allow or ())

    def _expect_allowed(self, name: str, why: str) -> None:
        if not self._allows_candidate:
            fix = "Use another column." if self.is_output(name) else f"Add it to {self.table.name}."
            self.models[0].table.refuse(
                f"the column {quote(name)} {why}, so the candidate would choose its own rows or "
                f"slices. {fix} {offer_to_allow(CANDIDATE_COLUMNS)}",
                CANDIDATE_COLUMNS,
            )
        self.notes[f"The column {quote(name)} came with the candidate."] = None

    @cached_property
    def features(self) -> Floats:
        """The columns that `columns.features` names, or else the numeric ones with no role."""
        named, blocks = self.settings.columns.features, []
        names = named or self.unassigned_columns()
        for name in names:
            self.table.require(name, "a feature")
        for name, series in zip(names, self.table.columns(names, stored=True), strict=True):
            if series.dtype.is_nested():
                blocks.append(number_lists(self.table, series))
            elif named or is_mostly_numbers(series):
                self._shared(name, "a feature", numeric=True)
                blocks.append(all_finite(self.table, series)[:, None])
        if not blocks:
            cause = "has no numeric feature columns. Name them with `columns: {features: [...]}`."
            raise GatekeeperError(f"{self.table.name} {cause}")
        return np.hstack(blocks)

    def unassigned_columns(self, *also: OutputColumns) -> list[str]:
        """List the headers that have no role, and are not an index that pandas or R left behind."""
        own = (aligned.model.manifest.columns for aligned in self.models)
        return find_unassigned(self.table, self.settings, *also, *own)

    def _shared(self, name: str, what: str, *, numeric: bool) -> None:
        self.table.require(name, what)
        for aligned in () if self.owned else self.models:
            aligned.expect_same(name, _AGREE, numeric=numeric)


def scale_weights(weight: Floats) -> Floats | None:
    """Scale weights to a mean of 1. Return None if all are equal, unless all are 0."""
    least, most = merging.extremes(weight)
    mean = merging.mean(weight) if merging.is_partial() else np.inf  # in the same pass as those
    if most <= 0:
        return weight
    if least == most:
        return None
    if np.isinf(mean):  # the sum of large weights could overflow
        mean = merging.mean(weight := weight / most)
    scaled: Floats = weight / mean
    return scaled
