"""Builds what statistical tests are given: a `Sample` of all slices, or inputs for one slice."""

from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from gatekeeper.api import Floats, Ints, Sample, Spread
from gatekeeper.common import merging
from gatekeeper.common.threads import map_in_threads
from gatekeeper.inputs.view import View
from gatekeeper.measure.infer import Offers
from gatekeeper.measure.rows.cells import Cells
from gatekeeper.measure.rows.dependence import Dependence, Link, allow_for_dependence
from gatekeeper.measure.rows.evaluate import Evaluator, slice_view
from gatekeeper.measure.rows.influences import find_cell_of_row, leave_out_blocks
from gatekeeper.measure.rows.means import are_means, count_wins, list_unit_values
from gatekeeper.measure.rows.resample import Resampler
from gatekeeper.stats.dependence import Blocks
from gatekeeper.stats.estimate import Estimate
from gatekeeper.stats.layout import Layout
from gatekeeper.stats.spread import (
    Units,
    averages_groups,
    compute_units,
    find_disagreements,
    spread_alone,
    spread_paired,
    weigh_scarcity,
)
from gatekeeper.stats.tails import estimate_unseen_tail

T = TypeVar("T")
_STRAIGHT_UNITS = 20_000
"""With this many, an interval is too short for a curve in the metric to show."""


class Comparison:
    """One metric on one set of slices: the candidate's estimate, and perhaps the baseline's."""

    def __init__(
        self,
        evaluator: Evaluator,
        views: Sequence[View],
        layout: Layout,
        estimates: Sequence[Estimate],
        seed: int,
        resamples: int,
        links: Sequence[Link] = (),
        make_cells: Callable[[], Cells] | None = None,
    ) -> None:
        """`links` are the ties between the rows. With them, a confusion metric needs its cells."""
        self.evaluator = evaluator
        self.views = views
        self.layout = layout
        self.estimates = estimates
        self._seed = seed
        self._resamples = resamples
        self._resamplers: dict[int, Resampler] = {}
        self._links = links
        self._make_cells = make_cells
        self.dependence: dict[bool, Dependence] = {}
        """What was found in the sample made by `paired` (True) and by `alone` (False)."""

    def alone(self) -> Sample:
        """Return the sample for an interval of the candidate's own value."""
        ours = self.estimates[0]
        if ours.influence is None:
            spread = self._resampled(None, None)
        else:
            spread = spread_alone(self._units[0], self._scarcity)
        quantiles = ours.quantiles if self.layout.plain else None
        sample = self._sample(ours.value, spread, self.estimates[:1], quantiles=quantiles)
        return self._widen(sample, None)

    def paired(self, baseline_factor: Floats | None) -> Sample:
        """Return the sample for an interval of candidate minus baseline."""
        ours, theirs = self.estimates
        if ours.influence is None or theirs.influence is None:
            differing = self.layout.over_units(
                self.layout.any_by_unit(find_disagreements(ours, theirs))
            )
            spread = self._resampled(differing, baseline_factor)
        else:
            spread = spread_paired(self._units[0], self._units[1], self._scarcity, baseline_factor)
        sample = self._sample(ours.value - theirs.value, spread, self.estimates)
        return self._widen(sample, np.ones(1) if baseline_factor is None else baseline_factor)

    def _widen(self, sample: Sample, baseline_factor: Floats | None) -> Sample:
        """Allow for dependent rows and heavy tails. The factor is None for the candidate alone."""
        of = self.estimates[: 1 + sample.paired]

        def leave_out(blocks: Blocks) -> Floats:
            ours, *theirs = (
                leave_out_blocks(self.evaluator, view, estimate.value, blocks)
                for view, estimate in zip(self.views, of, strict=False)
            )
            return ours - theirs[0] if theirs else ours

        if self._links:
            influence = self._find_influence(of, baseline_factor)
            sample, found = allow_for_dependence(sample, self._links, influence, leave_out)
            self.dependence[sample.paired] = found
        low, high = self.evaluator.metric.bounds
        # Losses of classes have the allowance for scarce events instead.
        if np.isinf(high - low) and not (self.views[0].binary or "y_prob" in self.evaluator.inputs):
            bias = np.nan_to_num(sample.spread.bias) - estimate_unseen_tail(*of)
            sample = replace(sample, spread=replace(sample.spread, bias=bias))
        return sample

    def _find_influence(self, of: Sequence[Estimate], factor: Floats | None) -> Floats | None:
        """Return each row's influence on the candidate's value, less `factor` baselines'."""
        influence, layout = of[0].influence, of[0].layout
        if influence is None or of[-1].influence is None:
            return None
        if factor is not None:
            scale = factor if len(factor) == 1 else layout.rows.each(factor)
            influence = influence - scale * of[-1].influence
        return influence if layout.count is None else influence.take(self._cell_of_row)

    @cached_property
    def _cell_of_row(self) -> Ints:
        assert self._make_cells is not None
        return find_cell_of_row(self._make_cells(), self.views, self.layout)

    def offers(self, index: int, *, paired: bool) -> Offers:
        """Return the inputs for a test that takes one slice at a time. Each is made on demand."""

        def bootstrapped() -> Floats:
            draws = self._resampler(index).bootstrapped
            series: Floats = draws[0] - draws[1] if paired else draws[0]
            return series

        offers: dict[str, Callable[[], Any]] = {"bootstrapped": bootstrapped}
        if paired:
            offers["swapped"] = lambda: self._resampler(index).swapped
        estimates = self.estimates[: 1 + paired]
        if are_means(estimates):
            for position, name in enumerate(
                ["weight", "candidate", "baseline"][: len(estimates) + 1]
            ):
                offers[name] = partial(list_unit_values, estimates, index, position)
        return offers

    def _sample(
        self, estimate: Floats, spread: Spread, of: Sequence[Estimate], **more: Any
    ) -> Sample:
        layout = self.layout
        if (
            all(each.form == "means" for each in of)
            and spread.effective_units.min() < _STRAIGHT_UNITS
        ):
            spread = self._curved(spread, of)
        counts = count_wins(of) if layout.plain else None
        lowest, highest = self._find_possible(of, exact=counts is not None)
        levels = [max(each.level, 1 - each.level) for each in of[0].quantiles or ()]
        return Sample(
            estimate,
            spread,
            paired=len(of) == 2,
            metric=self.evaluator.metric.name,
            form=of[0].form,
            binary=self.views[0].binary,
            weighted=layout.weight is not None,
            grouped=layout.group is not None
            and (layout.weight is not None or not averages_groups(of[0])),
            counts=counts,
            lowest=lowest,
            highest=highest,
            unproven=of[0].unproven,
            unreached=np.array(levels) ** layout.height if levels else None,
            **more,
        )

    def _find_possible(self, of: Sequence[Estimate], *, exact: bool) -> tuple[Floats, Floats]:
        """Return the lowest and the highest value that each slice's interval may hold.

        A gain cannot exceed the baseline's distance from a perfect value. The other end of a
        difference is not cut in that way, since the baseline may have been unlucky on these rows.
        """
        metric, zero = self.evaluator.metric, np.zeros(len(of[0].value))
        low, high = metric.bounds
        if of[0].scale is not None and of[0].scale == of[-1].scale:
            low, high = of[0].scale
        if len(of) == 1:
            return zero + low, zero + high
        lowest, highest = zero + low - high, zero + high - low
        if exact or metric.averages_column:
            return lowest, highest
        if metric.better == "lower":
            lowest = low - of[1].value
        elif metric.better == "higher":
            highest = high - of[1].value
        return lowest, highest

    def _curved(self, spread: Spread, of: Sequence[Estimate]) -> Spread:
        """Raise the third moment to allow for a metric whose variance changes with its value.

        A ratio does that even where its rows show no skew. The change is measured by tilting the
        weights a little towards the units that raise the estimate.
        """
        layout, signs = self.layout, (1, -1)

        def combined(estimates: Sequence[Estimate]) -> tuple[Floats, Floats]:
            pairs = list(zip(signs, estimates, strict=False))
            influence = np.sum([sign * np.asarray(e.influence) for sign, e in pairs], axis=0)
            return np.sum([sign * e.value for sign, e in pairs], axis=0), layout.by_unit(influence)

        value, influence = combined(of)
        lean = 1 + 1e-3 * np.nan_to_num(
            influence / layout.units.each(layout.units.max(np.abs(influence)))
        )
        weight = (lean if layout.group is None else lean[layout.group]) * (
            1 if layout.weight is None else layout.weight
        )
        leant = [
            self.evaluator.on_rows(view.with_inputs(weight=weight), replace(layout, weight=weight))
            for view in self.views[: len(of)]
        ]
        moved, after = combined(leant)
        growth = layout.over_units(after**2 / lean - influence**2) / (moved - value)
        third = np.nan_to_num(growth, posinf=0, neginf=0) * spread.variance
        return replace(
            spread,
            third_moment=np.where(
                np.abs(third) > np.abs(spread.third_moment), third, spread.third_moment
            ),
        )

    @cached_property
    def _positives(self) -> Floats:
        return self.layout.over_rows(self.views[0]["y_true"] == 1)

    @cached_property
    def _scarcity(self) -> Floats | None:
        """For a mean over a binary task's rows, how short it is of the rarer class."""
        usable = self.views[0].binary and "y_true" in self.evaluator.inputs
        if not usable or self.estimates[0].form != "mean":
            return None
        layout = self.layout
        rarer = np.minimum(self._positives, layout.height - self._positives)
        if layout.weight is not None:
            rarer = rarer * layout.over_rows(layout.weight) / layout.height / layout.typical_weight
        scarcity = weigh_scarcity(rarer)
        return scarcity if scarcity.any() else None

    @cached_property
    def _units(self) -> list[Units]:
        given = [
            (estimate, self._relabelled(view, estimate))
            for view, estimate in zip(self.views, self.estimates, strict=True)
            if estimate.influence is not None
        ]
        rows = int(self.estimates[0].layout.rows.sizes.sum())
        return map_in_threads(lambda each: compute_units(*each), given, rows)

    def _relabelled(self, view: View, estimate: Estimate) -> Floats | None:
        if self._scarcity is None or estimate.values is None:
            return None
        layout, labels = self.layout, view["y_true"]
        flipped = self.evaluator.on_rows(view.with_inputs(y_true=1 - labels), layout).values
        if flipped is None:
            return None
        commoner = labels == layout.rows.each(self._positives * 2 > layout.height)
        total = layout.height if layout.weight is None else layout.over_rows(layout.weight)
        one = layout.rows.each(layout.typical_weight / total)
        return np.where(commoner, (flipped - layout.rows.each(estimate.value)) * one, 0.0)

    def _resampler(self, index: int) -> Resampler:
        merging.expect_whole(f"Resampling the {self.evaluator.provided.title}")
        if index not in self._resamplers:
            views = [slice_view(view, self.layout, index) for view in self.views]
            height = int(self.layout.rows.sizes[index])
            made = Resampler(self.evaluator, views, height, self._seed, self._resamples)
            self._resamplers[index] = made
        return self._resamplers[index]

    def _resampled(self, differing: Floats | None, factor: Floats | None) -> Spread:
        values = np.array([estimate.value for estimate in self.estimates])
        spreads = []
        for s in range(values.shape[1]):
            if np.isfinite(values[: 1 if differing is None else 2, s]).all():
                count = None if differing is None else float(differing[s])
                scale = 1.0 if factor is None else float(factor[s])
                spreads.append(self._resampler(s).spread(values[:, s], count, scale))
            else:
                spreads.append(Spread(*np.full((len(fields(Spread)), 1), np.nan)))
        return join_slices(spreads)


def join_slices(parts: Sequence[T]) -> T:
    """Concatenate records whose arrays have an entry for each slice.

    None in any part gives None.
    """
    first: Any = parts[0]
    if len(parts) == 1:
        return parts[0]
    if any(part is None for part in parts):
        first = None
    elif is_dataclass(first) and not isinstance(first, type):
        merged = {f.name: join_slices([getattr(p, f.name) for p in parts]) for f in fields(first)}
        first = replace(first, **merged)
    elif isinstance(first, np.ndarray):
        first = np.concatenate(parts)  # type: ignore[arg-type]
    elif isinstance(first, list):
        first = [item for part in parts for item in part]  # type: ignore[attr-defined]
    whole: T = first
    return whole
