"""Resamples one slice's units, for plain functions and for the tests that ask for it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from threading import Event

import numpy as np

from gatekeeper.api import Floats, Ints, Spread
from gatekeeper.common import progress
from gatekeeper.common.threads import map_in_threads
from gatekeeper.inputs.view import View
from gatekeeper.measure.rows.cells import Cells, count_cells
from gatekeeper.measure.rows.evaluate import Evaluator
from gatekeeper.stats.layout import Layout, Segments
from gatekeeper.stats.spread import ENOUGH_EVENTS, weigh_doubt

_MOST_CELLS = 2_000_000
_REUSED_BYTES = 31 * 2**20
_UNDEFINED_SHARE = 0.05
"""If more of the resamples than this are undefined, the rest do not show the spread."""


class Resampler:
    """Bootstraps or permutes one slice.

    `views` are the candidate's rows, and perhaps the baseline's.
    """

    def __init__(
        self, evaluator: Evaluator, views: Sequence[View], height: int, seed: int, count: int
    ) -> None:
        self._evaluator = evaluator
        self._given = views
        self._height = height
        self._seed = seed
        self._count = count

    @cached_property
    def bootstrapped(self) -> Floats:
        """Each model's value on every resample of the units, with a row for each model."""
        if (cells := self._few_cells) is not None:
            shares = np.asarray(cells.layout.count) / self._height
            counts = np.random.default_rng(self._seed).multinomial(
                self._height, shares, self._count
            )
            return self._on_cells(cells.recounted(counts))
        return self._for_each_model(self._bootstrapped)

    @cached_property
    def swapped(self) -> Floats:
        """The difference, each time with the two models' outputs swapped on random units."""
        if (cells := self._few_cells) is not None:
            count, (first, second) = np.asarray(cells.layout.count).astype(int), cells.y_preds
            moved = np.random.default_rng(self._seed).binomial(
                count, 0.5, (self._count, len(count))
            )
            preds = [np.append(first, second), np.append(second, first)]
            both = replace(cells, y_true=np.tile(cells.y_true, 2), y_preds=preds)
            ours, theirs = self._on_cells(both.recounted(np.hstack([count - moved, moved])))
        else:
            ours, theirs = self._for_each_model(self._swapped)
        difference: Floats = ours - theirs
        return difference

    def spread(self, values: Floats, differing: float | None, factor: float = 1.0) -> Spread:
        """Estimate the spread of the candidate's value from the resamples.

        If `differing`, the number of units on which the models disagree, is given, it is the spread
        of candidate minus baseline.
        """
        paired, units = differing is not None, float(len(self._sizes))
        draws = self.bootstrapped
        estimate = values[0] - values[1] if paired else values[0]
        defined = np.isfinite(draws[: 1 + paired]).all(axis=0)
        if defined.mean() < 1 - _UNDEFINED_SHARE or units < 2:
            return _one_slice(*[np.nan] * 2, units, units, *[np.nan] * 6)
        draws = draws[:, defined]
        series = draws[0] - draws[1] if paired else draws[0]
        inflation = units / (units - 1)
        variance = (
            series.var(ddof=1) * inflation if np.ptp(series) > 1e-13 * abs(values[0]) else 0.0
        )
        contrast = (draws[0] - factor * draws[1]).var(ddof=1) * inflation if paired else 0.0
        # The skew and the bias of a few hundred draws are mostly noise: keep what stands out.
        third = _beyond(
            np.mean((series - series.mean()) ** 3), variance**1.5 * (6 / len(series)) ** 0.5
        )
        bias = _beyond(series.mean() - estimate, 2 * (variance / len(series)) ** 0.5)
        effective = units**2 * self._sizes.mean() ** 2 / (self._sizes.astype(float) ** 2).sum()
        effective = min(effective, float(len(series)))
        fall = rise = size = 0.0
        step = (variance / (units if differing is None else max(differing, 1))) ** 0.5
        discrete = all(self._views[0][n].dtype.kind in "iOU" for n in self._evaluator.outputs)
        if differing is not None:
            fall = rise = max(step, abs(estimate) / max(differing, 1))
            doubt = float(weigh_doubt(np.array(differing), np.array(units), ENOUGH_EVENTS))
            size = doubt * max(self._reach(values[0])) if doubt else 0.0
        elif variance == 0 or (discrete and self._evaluator.outputs):
            fall, rise = self._reach(values[0])
        return _one_slice(
            variance, third, units, effective, step, fall, rise, size, bias, max(variance, contrast)
        )

    @cached_property
    def _few_cells(self) -> Cells | None:
        """A confusion metric's cells, if they are so few that resampling counts is faster."""
        first = self._given[0]
        plain = first["weight"] is None and first["group"] is None
        if not (self._evaluator.on_confusion and plain):
            return None
        cells = count_cells(self._given, Layout(Segments(np.array([self._height]))))
        return cells if max(len(cells.y_true), cells.classes) * self._count < _MOST_CELLS else None

    def _on_cells(self, cells: Cells) -> Floats:
        values = self._evaluator.values_of
        return np.array([values(cells, view, model) for model, view in enumerate(self._given)])

    def _for_each_model(self, draw: Callable[[int, np.random.Generator], View]) -> Floats:
        """Evaluate each model on its draws. They share a seed, so both draw the same units."""
        evaluator, rows, abandoned = self._evaluator, int(self._sizes.sum()), Event()

        def series(model: int) -> Floats:
            rng, values = np.random.default_rng(self._seed), np.empty(self._count)
            for at in takewhile(lambda _: not abandoned.is_set(), range(self._count)):
                if at % 50 == 0 == model:
                    progress.step(f"Resampling {evaluator.metric.name}: {at} of {self._count}")
                values[at] = evaluator.value(draw(model, rng))
            return values

        # Once glibc has freed a block this large, it reuses smaller ones, and does not fault in new
        # pages for every resample. The block is never written to, so it takes no memory.
        np.empty(_REUSED_BYTES, np.uint8)
        safe = evaluator.provided.plugin.thread_safe
        try:
            return np.array(map_in_threads(series, range(len(self._views)), rows, safe=safe))
        finally:
            abandoned.set()

    def _bootstrapped(self, model: int, rng: np.random.Generator) -> View:
        sizes = self._sizes
        picked = rng.integers(len(sizes), size=len(sizes))
        if self._views[0]["group"] is None:
            return self._views[model].take(picked)
        lengths = sizes[picked]
        group = np.repeat(np.arange(len(sizes)), lengths)
        shifts = np.cumsum(sizes)[picked] - np.cumsum(lengths)
        return self._views[model].take(np.arange(len(group)) + shifts[group], group)

    def _swapped(self, model: int, rng: np.random.Generator) -> View:
        own, other = self._views[model], self._views[1 - model]
        swap = np.repeat(rng.random(len(self._sizes)) < 0.5, self._sizes)
        mixed = {n: np.where(swap, other[n].T, own[n].T).T for n in self._evaluator.outputs}
        return own.with_inputs(**mixed)

    @cached_property
    def _views(self) -> list[View]:
        """The rows in an order set by their contents, so that the file's order cannot matter."""
        first, keys = self._given[0], []
        for name in dict.fromkeys([*self._evaluator.inputs, "weight"]):
            for view in self._given if name in self._evaluator.outputs else [first]:
                column = view[name]
                if isinstance(column, np.ndarray) and name != "group":
                    if column.dtype.kind in "OU":
                        column = np.unique(column, return_inverse=True)[1]
                    flat = (
                        column
                        if column.ndim == 1
                        else (column * np.cos(np.arange(column.shape[1]))).sum(axis=1)
                    )
                    keys.append(flat)
        group: Ints | None = first["group"]
        order = np.lexsort([*keys, np.zeros(self._height) if group is None else group])
        return [view.take(order, None if group is None else group[order]) for view in self._given]

    @cached_property
    def _sizes(self) -> Ints:
        group = self._views[0]["group"]
        return np.ones(self._height, dtype=np.intp) if group is None else np.bincount(group)

    def _reach(self, value: float) -> tuple[float, float]:
        """Return how far the value falls and rises if one unit gets the most extreme outputs."""
        view, outputs = self._views[0], self._evaluator.outputs
        changes = [0.0]
        if outputs:
            key = view[outputs[0]].reshape(self._height, -1)[:, 0]
            probes = {int(key.argmin()), int(key.argmax())}
            shift = np.zeros(self._height, dtype=key.dtype)
            if "y_true" in self._evaluator.inputs:
                if outputs == ["y_pred"] and key.dtype.kind == "f":
                    # A predicted number follows its label: what can be extreme is its error.
                    shift = view["y_true"]
                    error = key - shift
                    probes = {int(error.argmin()), int(error.argmax()), int(abs(error).argmin())}
                probes |= {int(view["y_true"].argmin()), int(view["y_true"].argmax())}
            unit = np.repeat(np.arange(len(self._sizes)), self._sizes)
            for row in probes:
                for donor in probes - {row}:
                    altered = {name: view[name].copy() for name in outputs}
                    rows = unit == unit[row]
                    for name, column in altered.items():
                        column[rows] = view[name][donor]
                        if shift.any():
                            column[rows] += shift[rows] - shift[donor]
                    changes.append(self._evaluator.value(view.with_inputs(**altered)) - value)
        least = abs(value) / len(self._sizes)
        return -float(np.nanmin(changes)) or least, float(np.nanmax(changes)) or least


def _beyond(value: float, noise: float) -> float:
    return float(np.sign(value) * max(abs(value) - noise, 0.0))


def _one_slice(*figures: float) -> Spread:
    return Spread(*(np.array([figure], dtype=float) for figure in figures))
