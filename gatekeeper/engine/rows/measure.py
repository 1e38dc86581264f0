"""A metric rule and a split to a `Measured`. Work that rules share is done once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, TypeVar

import numpy as np

from gatekeeper import progress
from gatekeeper.api import Floats, Inference, Sample
from gatekeeper.engine.infer import FEWEST_GROUPS, Evidence, Offers, inference_by
from gatekeeper.engine.measured import Infer, Measured
from gatekeeper.engine.rows.cautions import cautions_about
from gatekeeper.engine.rows.confusion import cells_of
from gatekeeper.engine.rows.evaluate import Evaluator
from gatekeeper.engine.rows.layout import Layout
from gatekeeper.engine.rows.samples import Comparison, joined
from gatekeeper.engine.rows.slices import Slices, slices_of
from gatekeeper.engine.rows.trivial import best_constant
from gatekeeper.engine.rows.view import View, view_of
from gatekeeper.errors import listing
from gatekeeper.figures import counted
from gatekeeper.inputs.sources import Sources
from gatekeeper.inputs.split import Split
from gatekeeper.inputs.training import training
from gatekeeper.policy.metric_rule import CLASSIFICATION, Computed, MetricRule
from gatekeeper.threads import mapped

T = TypeVar("T")


@dataclass(frozen=True)
class _Part:
    """The slices of one class against the rest, or of the task as it stands, in summary."""

    keys: list[tuple[str, ...]]
    rows: Floats
    denominator: Floats
    value: Floats
    reasons: list[str | None]
    baseline: Floats | None
    identical: Floats | None
    alone: Sample | None
    paired: Sample | None
    offers_alone: list[Offers]
    offers_paired: list[Offers]


class RowMeasurer:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._seed = sources.settings.seed
        self._shared: dict[Any, Any] = {}

    def measure(
        self, rule: MetricRule, source: Computed, split: Split, *, trivial: bool
    ) -> Measured:
        """With `trivial`, the baseline is the best constant, and `split` holds the candidate's."""
        progress.step(f"Checking {rule.id}")
        evaluator = Evaluator(source.metric, source.options)
        per_class = split.task in CLASSIFICATION and "class" in rule.keys.per
        columns = tuple(name for name in rule.keys.per if not (per_class and name == "class"))
        slices = self._once((split, columns), lambda: slices_of(split.truth, columns))
        if split.task == "ranking" and slices.share_groups:
            split.truth.table.refuse(
                f"'per' on {listing(columns)} would cut queries apart, and a part of a query has "
                "no ranking. Use a column that has one value for each query."
            )
        parts, cautions = [], {}
        with np.errstate(all="ignore"):
            for name, views, needed in self._views(source, split, slices, per_class):
                if trivial and evaluator.metric.chance is None:
                    better = rule.scale.better or "higher"
                    constant = best_constant(evaluator, views[0], split.task, better)
                    views = [*views, constant] if constant else views
                comparison = self._compare(
                    rule, evaluator, views, slices, shared=not (trivial or per_class)
                )
                if not needed and np.isnan(comparison.estimates[0].value).all():
                    continue  # such as the recall of a class that no row has
                keys = slices.keys
                if name is not None:
                    at = rule.keys.per.index("class")
                    keys = [(*key[:at], name, *key[at:]) for key in keys]
                else:
                    predicts = split.task != "per_example"
                    cautions = cautions_about(
                        evaluator, views[0], comparison.estimates, predicts=predicts
                    )
                parts.append(_summary(rule, source, comparison, keys))
        if trivial and any(part.baseline is not None for part in parts):
            parts = [_without_constant(part) if part.baseline is None else part for part in parts]
        measured = self._measured(rule, source, joined(parts), split)
        measured = replace(
            measured, cautions=cautions, independent=not (per_class or slices.share_groups)
        )
        if not trivial or measured.baseline is not None:
            return measured
        chance = evaluator.metric.chance
        return replace(measured, no_constant=True) if chance is None else _against(measured, chance)

    def _once(self, key: Any, make: Callable[[], T]) -> T:
        if key not in self._shared:
            self._shared[key] = make()
        made: T = self._shared[key]
        return made

    def _views(
        self, source: Computed, split: Split, slices: Slices, per_class: bool
    ) -> Iterator[tuple[str | None, list[View], bool]]:
        """Each model's rows, sorted by slice: once, or once for each class with its name.

        The flag is False for a class that is only predicted, and so may have no value.
        """

        def train() -> Any:
            candidate = split.truth.models[0].model
            return self._once(
                (split, "train"),
                lambda: training(self._sources.truth("train", candidate), split.truth),
            )

        views = self._once(
            (id(slices), source.score_column),
            lambda: [slices.sorted(view_of(o, train, source.score_column)) for o in split.outputs],
        )
        if per_class:
            classes = split.classes
            labelled = np.bincount(split.y_true, minlength=len(classes.names)) > 0
            predicts = bool({"y_pred", "confusion"} & source.metric.item.inputs.keys())
            expected = classes.binary or split.truth.settings.classes is not None
            for index, name in enumerate(classes.names):
                needed = bool(labelled[index] or expected)
                if needed or (predicts and (split.outputs[0].y_pred == index).any()):
                    yield name, [view.against_rest(index) for view in views], needed
        elif source.only_class is not None:
            index = split.classes.require(source.only_class)
            one = self._once((id(views), index), lambda: [v.against_rest(index) for v in views])
            yield None, one, True
        else:
            yield None, views, True

    def _compare(
        self,
        rule: MetricRule,
        evaluator: Evaluator,
        views: list[View],
        slices: Slices,
        *,
        shared: bool,
    ) -> Comparison:
        layout = slices.layout
        if evaluator.on_confusion:
            make = partial(cells_of, views, layout)
            cells = self._once((id(views), "cells"), make) if shared else make()
            estimates = [evaluator.on_cells(cells, view, i) for i, view in enumerate(views)]
        else:
            for view, name in product(views, evaluator.inputs):
                view[name]  # read here, so that threads never race to make what they share
            # Many small slices keep Python busy, and not NumPy, so threads would only wait.
            rows, safe = int(layout.rows.sizes.mean()), evaluator.provided.plugin.thread_safe
            estimates = mapped(partial(evaluator.on_rows, layout=layout), views, rows, safe=safe)
        resamples = rule.keys.resamples or _resamples(rule, layout)
        return Comparison(evaluator, views, layout, estimates, self._seed, resamples)

    def _measured(self, rule: MetricRule, source: Computed, whole: _Part, split: Split) -> Measured:
        low, high = rule.scale.bounds
        keys = rule.keys

        def infer(sample: Sample, offers: list[Offers], *, named: bool) -> Infer:
            test, options = (source.test, source.test_options) if named else (source.auto, {})
            bounds = (low - high, high - low) if sample.paired else (low, high)
            obstacles = {} if split.truth.group is None else _too_few_groups(sample)
            evidence = Evidence(sample.estimate, sample, offers, bounds, obstacles)
            return inference_by(test, options, evidence, self._seed)

        own = change = None
        if whole.alone is not None:
            limited = source.test.item.limits and bool(keys.min or keys.max or keys.max_gap)
            own = infer(whole.alone, whole.offers_alone, named=limited)
        if whole.paired is not None:
            change = infer(whole.paired, whole.offers_paired, named=rule.margin is not None)
        return Measured(
            whole.value,
            split.name,
            whole.keys,
            whole.rows,
            whole.denominator,
            {s: why for s, why in enumerate(whole.reasons) if why},
            own,
            whole.baseline,
            change,
            whole.identical,
            height=split.height,
        )


def _resamples(rule: MetricRule, layout: Layout) -> int:
    """`auto` needs only a variance from the resamples; a named test needs their tails."""
    if rule.keys.test != "auto":
        return 1999
    cost = layout.rows.sizes.sum() + 2000 * len(layout.rows)
    return int(np.clip(10_000_000 // cost, 200, 1000))


def _summary(
    rule: MetricRule, source: Computed, comparison: Comparison, keys: list[tuple[str, ...]]
) -> _Part:
    """What the tests need, so that the per-row arrays can be freed."""
    metric, layout, estimates = source.metric.item, comparison.layout, comparison.estimates
    values = [np.where(np.isfinite(each.value), each.value, np.nan) for each in estimates]
    reasons: list[str | None] = [None] * len(keys)
    for estimate, value in reversed(list(zip(estimates, values, strict=True))):
        for s in np.flatnonzero(np.isnan(value)).tolist():
            reasons[s] = estimate.reasons.get(s, metric.undefined)
    baseline = identical = paired = None
    if len(estimates) == 2:
        baseline, identical = values[1], _identical(comparison)
        factor = None
        if rule.margin and rule.margin.relative:
            direction = 1 if rule.scale.better == "higher" else -1
            factor = 1 + direction * rule.margin.gain * np.sign(baseline)
        paired = comparison.paired(factor) if metric.interval else None
    one_by_one = "sample" not in source.test.item.inputs
    offers = (
        [comparison.offers(s, paired=both) for s in range(len(keys))] if one_by_one else []
        for both in (False, len(estimates) == 2)
    )
    alone = comparison.alone() if metric.interval else None
    denominator = estimates[0].denominator
    return _Part(
        keys,
        layout.height,
        denominator,
        values[0],
        reasons,
        baseline,
        identical,
        alone,
        paired,
        *offers,
    )


def _identical(comparison: Comparison) -> Floats:
    (ours, theirs), rows = comparison.views, comparison.layout.rows
    same = np.full(len(rows), bool(comparison.evaluator.outputs))
    for name in comparison.evaluator.outputs:
        if len(rows) == 1 and (ours[name][:64] != theirs[name][:64]).any():
            return np.zeros(1, dtype=bool)
        differs = ours[name] != theirs[name]
        same &= ~rows.max(differs if differs.ndim == 1 else differs.any(axis=1))
    return same


def _too_few_groups(sample: Sample) -> dict[int, str]:
    groups, needs = sample.spread.units, f"and an interval needs at least {FEWEST_GROUPS}"
    return {
        s: f"it rests on {counted(int(groups[s]), 'group')}, {needs}"
        for s in np.flatnonzero(groups < FEWEST_GROUPS).tolist()
    }


def _without_constant(part: _Part) -> _Part:
    """A class for which no constant has a value, among classes that have one."""
    nothing = np.full(len(part.keys), np.nan)
    paired = part.alone and replace(part.alone, estimate=nothing, paired=True, counts=None)
    return replace(part, baseline=nothing, identical=nothing == 0, paired=paired)


def _against(measured: Measured, level: float) -> Measured:
    """A comparison with a known level is a test of the candidate's own value."""

    def shifted(own: Infer) -> Infer:
        def change(null: Floats, confidence: float) -> Inference:
            result = own(null + level, confidence)
            return replace(result, low=result.low - level, high=result.high - level)

        return change

    size = len(measured.value)
    change = measured.own and shifted(measured.own)
    return replace(
        measured, baseline=np.full(size, level), change=change, identical=np.zeros(size, bool)
    )
