"""Reads one metric's train and dev values from a training log."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from gatekeeper.api import Bools, Floats
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.inputs.sources import Sources
from gatekeeper.models.manifest import Model
from gatekeeper.models.manifest_keys import Log
from gatekeeper.tables.numbers import numbers
from gatekeeper.tables.table import Table

Curve = tuple[Floats, Floats]
"""The steps at which a column was logged, and its values there."""


@dataclass(frozen=True)
class TrainingLog:
    table: Table
    log: Log
    metric: str

    @cached_property
    def counter(self) -> str:
        return self._column("step", "epoch")

    @property
    def has_train(self) -> bool:
        wanted = f"train_{self.metric}"
        return wanted in self.log.columns or self.table.has(wanted) or self.table.has(self.metric)

    @property
    def train(self) -> str:
        return self._column(f"train_{self.metric}", self.metric)

    @property
    def dev(self) -> str:
        return self._column(f"dev_{self.metric}", f"val_{self.metric}")

    def as_logged(self, name: str) -> Curve:
        """Return a column's values in the table's order.

        They are not checked, so use them only where they decide nothing.
        """
        steps, values, logged = self._read(name)
        return steps[logged], values[logged]

    def curve(self, name: str) -> Curve:
        """Return a column's values in step order, after checking that each step has only one."""
        table, counter = self.table, self.counter
        steps, values, logged = self._read(name)
        fix = "Every logged value needs its step."
        table.refuse_rows(logged & ~np.isfinite(steps), table.column(counter), "is missing", fix)
        # Lightning can validate several times in an epoch, and its own step tells those apart.
        finer = np.nan_to_num(numbers(table, table.column("step"))) if table.has("step") else steps
        order = np.flatnonzero(logged)[np.lexsort((finer[logged], steps[logged]))]
        same = (np.diff(steps[order]) == 0) & (np.diff(finer[order]) == 0)
        clash = np.zeros(table.height, bool)
        marked = np.nan_to_num(values[order], nan=np.finfo(float).min)
        clash[order[1:]] = same & (marked[1:] != marked[:-1])
        fix = f"Keep one run in the file, and one value for each {counter}."
        table.refuse_rows(clash, table.column(name), f"has a second value for its {counter}", fix)
        return steps[order], values[order]

    def _read(self, name: str) -> tuple[Floats, Floats, Bools]:
        table, series = self.table, self.table.column(name)
        values, steps = numbers(table, series), numbers(table, table.column(self.counter))
        return steps, values, _logged(series, values, steps)

    def _column(self, wanted: str, usual: str) -> str:
        """Find a column by the manifest's name for it, or else by our name, or else by Keras's."""
        table = self.table
        name = self.log.columns.get(wanted) or (
            usual if table.has(usual) and not table.has(wanted) else wanted
        )
        fix = f"Name it with `history: {{path: ..., columns: {{{wanted}: NAME}}}}`."
        table.require(name, "the learning curve", fix)
        return name


def read_history(sources: Sources, model: Model, metric: str, rule_id: str) -> TrainingLog:
    log = model.manifest.history
    if log is None:
        cause = f"rule {quote(rule_id)} needs the training log. Name it under 'history'."
        raise GatekeeperError(model.document.fault((), cause))
    for key in log.columns:
        if key != "step" and not key.startswith(("train_", "dev_")):
            cause = (
                f"{quote(key)} is not step, train_METRIC or dev_METRIC. Those go on the left, and "
                f"the log's own names on the right: `dev_{metric}: val_loss`."
            )
            raise GatekeeperError(model.document.fault(("history", "columns", key), cause))
    return TrainingLog(sources.table(log.path, "the candidate's history"), log, metric)


def _logged(series: pl.Series, values: Floats, steps: Floats) -> Bools:
    """Mark the rows that have a logged value. NaN counts, since a diverged run writes it."""
    known: Bools = ~np.isnan(values)
    if series.dtype == pl.String:
        spelt = series.str.strip_chars().str.to_lowercase().is_in(["nan", "-nan"])
        written: Bools = known | spelt.fill_null(False).to_numpy()
        return written
    # A pandas frame has only NaN for a blank, which shows where values go on after one.
    if not series.has_nulls() and known.any() and (~known & (steps <= steps[known].max())).any():
        return known
    return series.is_not_null().to_numpy()
