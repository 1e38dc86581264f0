"""The policy's datasets as an estimator takes them, and its outputs as the gate takes them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from gatekeeper.api import Floats, Ints
from gatekeeper.common.errors import quote
from gatekeeper.experiments.fitting import Fitted
from gatekeeper.inputs.classes import Classes, Mention, binary_classes, many_classes
from gatekeeper.inputs.truth import Truth
from gatekeeper.tables.categories import as_text, class_key, natural_order
from gatekeeper.tables.numbers import numbers
from gatekeeper.tables.pairing import read_ids
from gatekeeper.tables.table import Table
from gatekeeper.tables.types import is_mostly_numbers


@dataclass(frozen=True)
class Examples:
    """The training split. It alone decides which columns are features, and of which kind."""

    truth: Truth
    container: str
    """numpy, pandas or polars."""

    @cached_property
    def features(self) -> dict[str, bool]:
        """Each feature, and whether it holds numbers."""
        truth, table = self.truth, self.truth.table
        names = truth.settings.columns.features or truth.unassigned_columns()
        if not names:
            table.refuse("it has no feature columns. Name them with `columns: {features: [...]}`.")
        for name in names:
            table.require(name, "a feature")
            if table.header_of(name) == table.header_of(truth.label_name) is not None:
                table.refuse(
                    f"the label {quote(name)} cannot be a feature. Remove it from the policy's "
                    "'features'."
                )
        return {series.name: _is_numeric(series) for series in table.columns(names)}

    @cached_property
    def classes(self) -> Classes | None:
        truth, settings = self.truth, self.truth.settings
        if not settings.traits.has_classes:
            return None
        labels = [
            Mention(truth.label_classes.names, f"column {quote(truth.label_name)}", truth.table)
        ]
        if settings.traits.binary:
            return binary_classes(labels, settings.positive)
        return many_classes(labels, settings.classes, set())

    @cached_property
    def y(self) -> Floats:
        """Whole numbers where the classes are, since some estimators take nothing else."""
        if self.classes is None:
            return self.truth.label_numbers
        keys = [natural_order(class_key(name)) for name in self.classes.names]
        whole = not any(is_name for is_name, _, _ in keys)
        values = np.array([number for _, number, _ in keys] if whole else self.classes.names)
        return values[self.classes.coded(self.truth.label_classes)]

    def x(self, table: Table) -> Any:
        """Return the features of any split.

        What is missing is NaN, for the estimator to deal with.
        """
        columns = {}
        for name, numeric in self.features.items():
            table.require(name, "a feature")
            if not numeric and self.container == "numpy":
                table.refuse(
                    f"the feature {quote(name)} is text, but `--input numpy` takes only numbers. "
                    "Pass `--input pandas`."
                )
            series = table.column(name)
            columns[name] = numbers(table, series) if numeric else as_text(table, series)
        if self.container == "numpy":
            return np.column_stack(list(columns.values()))
        if self.container == "polars":
            return pl.DataFrame(columns)
        import pandas

        return pandas.DataFrame({name: _with_nan(each) for name, each in columns.items()})

    def facts(self, rows: Ints) -> dict[str, Any]:
        """Return the columns that scoring some of the training rows needs."""
        truth, roles = self.truth, self.truth.settings.columns
        facts = {truth.label_name: self.y[rows]}
        if roles.weight:
            facts[roles.weight] = np.ones(len(rows)) if truth.weight is None else truth.weight[rows]
        if roles.group and truth.group is not None:
            facts[roles.group] = truth.group[rows]
        return facts

    def keys(self, table: Table) -> dict[str, Any]:
        """Return what pairs predictions with the rows of `table`: its ids, or else its labels."""
        settings = self.truth.settings
        ids = read_ids(table, settings.columns.id_names)
        if ids is not None:
            return ids.to_dict()
        truth = Truth(table, settings, True, ())
        name = truth.label_name
        return {name: as_text(table, table.column(name)) if self.classes else truth.label_numbers}

    def outputs(self, fitted: Fitted, split: int) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the columns of a model's outputs, and the manifest's `columns` that name them."""
        predictions, scores = fitted.outputs[split]
        roles = self.truth.settings.columns
        taken = {self.truth.label_name, roles.weight, roles.group, *(roles.id or ())}
        clash = any(name and name.casefold().startswith(("prediction", "score")) for name in taken)
        prediction, score = (f"model_{n}" if clash else n for n in ("prediction", "score"))
        columns: dict[str, Any] = {prediction: predictions}
        named: dict[str, Any] = {"prediction": prediction}
        if self.classes is None or scores is None:
            return columns, named
        # A fold's training rows may lack a class, which then has the lowest score there is.
        matrix = np.full((len(scores), len(self.classes.names)), min(0.0, scores.min()))
        matrix[:, self.classes.of(fitted.classes)] = scores
        if self.classes.binary:
            return columns | {score: matrix[:, 1]}, named | {"score": score}
        by_class = {name: f"{score}_{name}" for name in self.classes.names}
        columns |= dict(zip(by_class.values(), matrix.T, strict=True))
        return columns, named | {"class_scores": by_class}


def _is_numeric(series: pl.Series) -> bool:
    return series.dtype == pl.Boolean or is_mostly_numbers(series)


def _with_nan(column: Any) -> Floats:
    """Replace missing values with NaN, which scikit-learn's imputers look for even among text."""
    if not isinstance(column, pl.Series):
        return np.asarray(column)
    return np.where(column.is_null().to_numpy(), np.nan, column.to_numpy())
