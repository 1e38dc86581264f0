"""The side of a split that no model has a say in: its labels, weights, groups and features."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gatekeeper.api import Floats, Ints
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.inputs.aligned import Aligned
from gatekeeper.policy.allow import CANDIDATE_COLUMNS, offer_to_allow
from gatekeeper.policy.roles import find_unassigned
from gatekeeper.policy.schema import OutputColumns, Settings
from gatekeeper.tables.categories import Categories, categories, read_classes, read_complete
from gatekeeper.tables.numbers import MISSING, all_finite, number_lists, read_finite
from gatekeeper.tables.table import Table
from gatekeeper.tables.types import is_mostly_numbers

_AGREE = "The two models' tables must describe the same rows. Use the policy's 'datasets'."


@dataclass(frozen=True)
class Truth:
    """The table that holds a split's labels, read by the roles that the policy gives
    its columns.
    """

    table: Table
    settings: Settings
    owned: bool
    """Whether the table is the policy's own, and not the candidate's."""
    models: tuple[Aligned, ...]
    notes: dict[str, None] = field(default_factory=dict)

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
        if weight.max() == 0:
            self.table.refuse(f"every weight in column {quote(name)} is 0, so no row counts.")
        if weight.min() == weight.max():
            return None
        weight = weight / weight.max()
        scaled: Floats = weight / weight.mean()
        return scaled

    @cached_property
    def groups(self) -> Categories | None:
        name = self.settings.columns.group
        if name is None:
            return None
        self._shared(name, "the group", numeric=False)
        return read_complete(self.table, name)

    @property
    def group(self) -> Ints | None:
        return None if self.groups is None else self.groups.codes

    def slice_column(self, name: str) -> Categories:
        """Return each row's slice by the column `name`, which must hold some value."""
        table = self.table
        if not table.has(name) and self.models[0].table.has(name):
            table, found = self.models[0].table, self._take_from_candidate(name)
        else:
            self._shared(name, "'per'", numeric=False)
            found = categories(table, name)
        if all(value.lower() in MISSING for value in found.values.head(len(MISSING) * 4)):
            table.refuse(
                f"column {quote(name)} has no value in any row, so 'per' would check no slice. "
                "Fill it in, or slice by another column.",
                "empty_slice_column",
            )
        return found

    def _take_from_candidate(self, name: str) -> Categories:
        """Return a slice column that the policy's dataset lacks, if the policy allows that."""
        candidate = self.models[0]
        if CANDIDATE_COLUMNS not in (self.settings.allow or ()):
            candidate.table.refuse(
                f"the slice column {quote(name)} is not in the policy's dataset, so the "
                f"candidate would choose its own slices. Add the column to {self.table.name}. "
                f"{offer_to_allow(CANDIDATE_COLUMNS)}",
                CANDIDATE_COLUMNS,
            )
        self.notes[f"The column {quote(name)} came with the candidate."] = None
        own = categories(candidate.table, name)
        found = Categories(candidate.reorder(own.compact), own.values)
        for other in self.models[1:]:
            if other.table.has(name):
                theirs = categories(other.table, name)
                place = {value: at for at, value in enumerate(found.names)}
                recode = np.array([*(place.get(value, -2) for value in theirs.names), -1])
                differs = recode[other.reorder(theirs.compact)] != found.compact
                candidate.refuse_rows(differs, name, f"differs from {other.table.name}", _AGREE)
        return found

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
