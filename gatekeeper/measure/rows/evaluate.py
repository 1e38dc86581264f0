"""Calls a metric's function, and turns whichever form it returns into an estimate."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np

from gatekeeper.api import Floats, Influence, Mean, Means, Metric, Quantile, Undefined
from gatekeeper.api.columns import NamedColumn
from gatekeeper.api.metric import MODEL_INPUTS
from gatekeeper.api.sorting import keep_rankings
from gatekeeper.common import memory, merging
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.common.threads import map_in_threads
from gatekeeper.inputs.view import View
from gatekeeper.measure.rows.cells import Cells, count_cells
from gatekeeper.measure.rows.confusion import estimate_confusion, value_of_confusion
from gatekeeper.measure.rows.nudges import Function
from gatekeeper.registry import Provided
from gatekeeper.stats.estimate import Estimate
from gatekeeper.stats.layout import Layout, Segments
from gatekeeper.stats.means import estimate_means, per_row, seen_reach, value_of_means
from gatekeeper.stats.quantile import (
    condense_quantile,
    influence_of_quantile,
    pool_attempts,
    quantiles,
)

# What a metric takes for each row and model: without slices, groups or weights, and with them.
_SIMPLE_BYTES, _WORKING_BYTES = 20, 80
_PROBED_ROWS = 2048


@dataclass(frozen=True)
class Evaluator:
    """Calls one metric, with its options, on the rows of a view."""

    provided: Provided[Metric]
    options: dict[str, Any]

    @property
    def metric(self) -> Metric:
        return self.provided.item

    @property
    def on_confusion(self) -> bool:
        return "confusion" in self.metric.inputs

    @property
    def inputs(self) -> list[str]:
        if self.on_confusion:
            return ["y_true", "y_pred"]
        return [*self.metric.inputs, *(each.key for each in self._columns.values())]

    @property
    def outputs(self) -> list[str]:
        """The inputs that come from the model."""
        own = [each.key for each in self._columns.values() if each.column.of == "model"]
        return [name for name in self.inputs if name in (*MODEL_INPUTS, *own)]

    @cached_property
    def _columns(self) -> dict[str, NamedColumn]:
        return {name: each for name, each in self.options.items() if isinstance(each, NamedColumn)}

    def value(self, view: View) -> float:
        """Return the metric's value on all the rows of `view`, or NaN if it is undefined."""
        if self.on_confusion:
            layout = Layout(Segments(np.array([len(view["y_true"])])), view["weight"])
            return float(self.values_of(count_cells([view], layout), view, 0)[0])
        result = self.call(view)
        with self.provided.running():
            return self._number(result, view)

    def values_of(self, cells: Cells, view: View, model: int) -> Floats:
        """Return a confusion metric's value in each slice, without computing influences."""
        try:
            with self.provided.running():
                return value_of_confusion(self._on_table(view), cells.totals(model), view.binary)
        except Undefined:
            return np.full(len(cells.layout.rows), np.nan)

    def estimates(
        self, views: Sequence[View], layout: Layout, make_cells: Callable[[], Cells]
    ) -> list[Estimate]:
        """Return an estimate for each model.

        `make_cells` counts the cells of a confusion metric.
        """
        for view, name in product(views, () if self.on_confusion and layout.plain else self.inputs):
            view[name]  # read here, so that threads never race to make what they share
        height = int(layout.rows.sizes.sum())
        simple = layout.plain and len(layout.rows) == 1
        size = height * len(views) * (_SIMPLE_BYTES if simple else _WORKING_BYTES)
        if not (self.on_confusion and layout.plain):  # `count_cells` asks for what it needs
            memory.require(size, f"{self.metric.name} on {height:,} rows")
        if self.on_confusion:
            cells = make_cells()
            return [self._on_cells(cells, view, model) for model, view in enumerate(views)]
        # Many small slices keep Python busy, and not NumPy, so threads would only wait.
        rows, safe = int(layout.rows.sizes.mean()), self.provided.plugin.thread_safe
        return map_in_threads(partial(self.on_rows, layout=layout), views, rows, safe=safe)

    def _on_cells(self, cells: Cells, view: View, model: int) -> Estimate:
        try:
            with self.provided.running():
                return estimate_confusion(self._on_table(view), cells, model)
        except Undefined as why:
            slices = range(len(cells.layout.rows))
            nothing = np.full(len(slices), np.nan)
            return Estimate("function", cells.layout, nothing, dict.fromkeys(slices, str(why)))

    def on_rows(self, view: View, layout: Layout) -> Estimate:
        """Return one model's estimate, for a metric that takes rows and not a confusion matrix."""
        if layout.rows.shared and (estimate := self._on_partition(view, layout)):
            return estimate
        scored = "y_score" in self.metric.inputs and not layout.rows.shared
        with keep_rankings(view["y_score"] if scored else None, view.rankings):
            return self._on_slices(view, layout)

    def _on_slices(self, view: View, layout: Layout) -> Estimate:
        first_view = slice_view(view, layout, 0)
        first = self.call(first_view)
        if isinstance(first, Mean | Means) and not layout.rows.shared:
            whole = first if len(layout.rows) == 1 else self.call(view)
            with self.provided.running():
                if isinstance(whole, Mean | Means):
                    estimate = estimate_means(whole, layout)
                    # One call serves all slices only if each row's value ignores the other rows.
                    alone = estimate.value[0] if whole is first else self._number(first, first_view)
                    if np.isclose(estimate.value[0], alone, rtol=1e-7, atol=0, equal_nan=True):
                        return estimate
        views = [first_view, *(slice_view(view, layout, s) for s in range(1, len(layout.rows)))]
        results = [first, *(self.call(each) for each in views[1:])]
        with self.provided.running():
            estimate = self._joined(results, views, layout)
        return replace(estimate, outcomes=tuple(view[name] for name in self.outputs))

    def _on_partition(self, view: View, layout: Layout) -> Estimate | None:
        """Return the estimate of a metric of means from one partition, or None for another form.

        Means merge only if a row's value ignores the other rows, or its group's does. So a few are
        also evaluated alone, unless the metric merges what it needs by itself.
        """
        height, group = int(layout.rows.sizes.sum()), layout.group
        rows = np.arange(min((height + 1) // 2, _PROBED_ROWS))
        if group is not None and height:
            rows = np.flatnonzero(group <= group.max() * len(rows) // height)
        probed = view.take(rows, None if group is None else group[rows])
        for name in self.inputs:
            view[name]  # decoding may merge, which the probe must not
        few = None
        with merging.alone(), suppress(GatekeeperError):
            few = self.call(probed) if height else None
        if not merging.anywhere(isinstance(few, Mean | Means)):
            return None
        merges = merging.count_merges()
        if not isinstance(whole := self.call(view), Mean | Means):
            return None
        with self.provided.running():
            if isinstance(few, Mean | Means) and merges == merging.count_merges():
                pairs = zip(_list_columns(few), _list_columns(whole), strict=True)
                if not all(np.allclose(a, b[rows], 1e-10, 0, equal_nan=True) for a, b in pairs):
                    merging.refuse(f"The {self.provided.title}, whose rows depend on each other,")
            return estimate_means(whole, layout)

    def call(self, view: View) -> object:
        """Call the metric, and return its result or the `Undefined` that it raised."""
        arguments = {name: self._argument(view, name) for name in self.metric.inputs}
        cells = {name: view[each.key] for name, each in self._columns.items()}
        try:
            with self.provided.running():
                result = self.metric.call(arguments.__getitem__, self.options | cells)
                if isinstance(result, Quantile) and np.ndim(result.values) == 2:
                    return pool_attempts(result, view["weight"])
                return result
        except Undefined as why:
            return why

    def _argument(self, view: View, name: str) -> Any:
        argument, parameter = view[name], self.metric.inputs[name]
        if argument is None and name == "weight" and parameter.default is parameter.empty:
            sized = next((n for n in self.inputs if n.startswith("y_") or " " in n), "features")
            return np.ones(len(view[sized]))
        # Classes are kept in few bytes, which would overflow in most arithmetic. That of the
        # built-in metrics on 0 and 1 is known not to.
        narrow = name.startswith(("y_", "baseline_")) and argument.dtype.kind == "i"
        if narrow and not (view.binary and self.provided.plugin.built_in):
            return argument.astype(np.intp, copy=False)
        return argument

    def _on_table(self, view: View) -> Function:
        offers = {"classes": view["classes"]}
        return lambda table: self.metric.call(lambda name: offers.get(name, table), self.options)

    def _number(self, result: Any, view: View) -> float:
        if isinstance(result, Undefined):
            return math.nan
        weight = view["weight"]
        if isinstance(result, Mean | Means):
            height = len(result.values if isinstance(result, Mean) else result.columns[0])
            return float(value_of_means(result, Layout(Segments(np.array([height])), weight))[0])
        if isinstance(result, Quantile):
            if weight is not None and not merging.anywhere(weight.any()):
                return math.nan
            return float(quantiles(np.asarray(result.values), np.array(result.level), weight))
        if weight is not None and "weight" not in self.metric.inputs and self.metric.interval:
            raise GatekeeperError(
                f"The rows are weighted, but the {self.provided.title} of {self.provided.plugin} "
                "takes no 'weight'. Use a metric that does, or remove 'weight' from 'columns'."
            )
        number = np.asarray(result.value if isinstance(result, Influence) else result)
        if number.size != 1 or number.dtype.kind not in "biuf":
            raise TypeError(f"it returned {type(result).__name__}, not one number")
        return float(number.item())

    def _joined(self, results: list[Any], views: Sequence[View], layout: Layout) -> Estimate:
        """Combine one result for each slice into a single estimate."""
        value = np.array([self._number(r, view) for r, view in zip(results, views, strict=True)])
        reasons = {s: str(r) for s, r in enumerate(results) if isinstance(r, Undefined)}
        defined = np.flatnonzero(np.isfinite(value)).tolist()
        kinds = {type(results[s]) for s in defined}
        if kinds not in ({Influence}, {Quantile}):
            return Estimate("function", layout, value, reasons)
        rows, declared = layout.rows, np.full((4, len(layout.rows)), np.nan)
        influences, marks = [], []
        for s, size in enumerate(rows.sizes.tolist()):
            form = results[s] if np.isfinite(value[s]) else None
            if isinstance(form, Quantile):
                form = influence_of_quantile(form, views[s]["weight"])
            influences.append(np.zeros(size) if form is None else per_row(form.influence, size))
            marks.append(np.zeros(size, dtype=bool))
            if form is not None:
                marks[-1][:] = False if form.positives is None else form.positives
                declared[:, s] = *(form.reach or (None, None)), form.bias, form.noise_floor
        influence, positives = (np.concatenate(x) if x[1:] else x[0] for x in (influences, marks))
        seen = seen_reach(influence, layout.weight, layout)
        unknown = Quantile(np.zeros(1), 0.5)
        return Estimate(
            "quantile" if kinds == {Quantile} else "influence",
            layout,
            value,
            reasons,
            influence=influence,
            mass=layout.weight,
            positives=positives if merging.anywhere(positives.any()) else None,
            reach=(np.fmin(seen[0], declared[0]), np.fmax(seen[1], declared[1])),
            bias=declared[2],
            noise_floor=declared[3],
            quantiles=[
                condense_quantile(r) if isinstance(r, Quantile) else unknown for r in results
            ]
            if kinds == {Quantile}
            else None,
        )


def _list_columns(form: Mean | Means) -> list[Floats]:
    columns = form.columns if isinstance(form, Means) else [form.values, form.share]
    return [np.asarray(each, dtype=float) for each in columns if each is not None]


def slice_view(view: View, layout: Layout, index: int) -> View:
    """Return the rows of one slice, with their groups numbered from 0."""
    if len(layout.rows) == 1:
        return view
    at = layout.rows[index]
    group = None if layout.group is None else layout.group[at] - layout.units.starts[index]
    return view.take(at, group)
