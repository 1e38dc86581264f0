"""A metric rule and a split to a `Measured`. Work that rules share is done once."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np

from gatekeeper.api import Bools, Undefined
from gatekeeper.common import merging, progress
from gatekeeper.common.errors import GatekeeperError, quote_list
from gatekeeper.inputs.sanity import find_mistakes
from gatekeeper.inputs.sources import Sources
from gatekeeper.inputs.split import Split
from gatekeeper.inputs.ties import find_ties
from gatekeeper.inputs.training import training
from gatekeeper.inputs.view import View, make_view
from gatekeeper.measure.measured import Measured
from gatekeeper.measure.metric_rule import Computed, MetricRule
from gatekeeper.measure.rows.cautions import describe_tail, find_cautions
from gatekeeper.measure.rows.cells import Cells, EachClass, count_cells
from gatekeeper.measure.rows.classes import Part, stack_classes
from gatekeeper.measure.rows.dependence import Link, describe_dependence, make_link
from gatekeeper.measure.rows.evaluate import Evaluator
from gatekeeper.measure.rows.reduced import Reduced, attach_tests, gather_evidence
from gatekeeper.measure.rows.samples import Comparison, join_slices
from gatekeeper.measure.rows.slices import RowSelection, Slices, make_slices, select_rows
from gatekeeper.measure.rows.summary import Summary, summarize
from gatekeeper.measure.rows.support import count_class_rows, count_support
from gatekeeper.measure.rows.trivial import best_constant
from gatekeeper.measure.rows.units import count_units
from gatekeeper.stats.layout import Layout

T = TypeVar("T")
_JUDGING_KEYS = {
    *("id", "severity", "split", "average_over", "evidence", "min", "max", "min_improvement"),
    *("max_regression", "max_gap", "min_ratio", "reference", "min_rows", "min_share"),
}
"""The keys of a rule that change how its numbers are judged, and not the numbers."""


class RowMeasurer:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._seed = sources.settings.seed
        self._shared: dict[Any, Any] = {}

    def measure(
        self, rule: MetricRule, source: Computed, split: Split, *, trivial: bool
    ) -> Measured:
        """Measure a rule's metric in each slice of a split.

        With `trivial`, the baseline is the best constant, and `split` holds the candidate's.
        """
        progress.step(f"Checking {rule.id}")
        self._expect_sane(source, split)
        reduced = self.reduce(rule, source, split, trivial=trivial)
        return attach_tests(reduced, rule, source, self._seed, trivial=trivial)

    def reduce(self, rule: MetricRule, source: Computed, split: Split, *, trivial: bool) -> Reduced:
        """Do the part of `measure` that reads rows, which may be one partition of the split."""
        per_class = source.slices != rule.keys.per
        selection = select_rows(rule, source, split)
        slices = self._once(selection, partial(make_slices, selection))
        if split.task.unit == "group" and slices.share_groups:
            split.truth.table.refuse(
                f"'per' on {quote_list(selection.per)} would cut queries apart, and a part of a "
                "query has no ranking. Use a column that has one value for each query."
            )
        summarise = partial(self._summarise, rule, source, selection, slices, per_class, trivial)
        if "sample" in source.test.item.inputs:  # other tests keep arrays as long as the data
            whole, cautions = self._once(
                (selection, trivial, _make_cache_key(rule, source)), summarise
            )
        else:
            merging.expect_whole(f"The {source.test.title}")
            whole, cautions = summarise()
        found = whole.dependence_paired if rule.margin else whole.dependence_alone
        limited = whole.dependence_alone if rule.keys.min or rule.keys.max else None
        dependent = describe_dependence(whole.dependence_alone)
        group = split.truth.settings.columns.group
        tail = describe_tail(whole.paired if rule.margin else whole.alone)
        measured = Measured(
            whole.value,
            split.name,
            whole.keys,
            whole.rows,
            whole.denominator,
            {s: why for s, why in enumerate(whole.reasons) if why},
            baseline=whole.baseline,
            identical=whole.identical,
            cautions=cautions | describe_dependence(found, limited) | tail,
            independent=not (per_class or slices.share_groups or dependent),
            units=count_units(found, slices.layout, group, len(whole.keys)),
            height=int(slices.layout.rows.counts.sum()),
            class_rows=whole.class_rows,
        )
        return Reduced(measured, *gather_evidence(rule, source, whole, slices.layout))

    def _expect_sane(self, source: Computed, split: Split) -> None:
        labelled = source.labelled
        find = partial(find_mistakes, split, self._sources.registry, labelled=labelled)
        if faults := self._once((split, "sanity", labelled), find):
            raise GatekeeperError(*faults)

    def _summarise(
        self,
        rule: MetricRule,
        source: Computed,
        selection: RowSelection,
        slices: Slices,
        per_class: bool,
        trivial: bool,
    ) -> tuple[Summary, dict[str, str]]:
        """Return the summary of all slices, and the cautions."""
        split = selection.split
        evaluator, layout = Evaluator(source.metric, source.options), slices.layout
        resamples = rule.keys.resamples or _resamples(rule, layout)
        parts, cautions = [], {}
        links = self._link(selection, slices) if evaluator.metric.interval else []
        listed = self.list_parts(source, selection, slices, per_class)
        counted = evaluator.on_confusion and layout.plain and split.task.has_classes
        reads_rows = links or trivial or "sample" not in source.test.item.inputs
        if per_class and counted and not (reads_rows or merging.is_partial()):
            listed = stack_classes(listed, evaluator)
        with np.errstate(all="ignore"):
            for part in listed:
                views, layout, cells, needed = part.views, part.layout, part.cells, part.needed
                if trivial and evaluator.metric.chance is None:
                    better = rule.scale.better or "higher"
                    if constant := best_constant(evaluator, views[0], split.task, better):
                        views = [*views, constant]
                        cells = partial(count_cells, views, layout)
                estimates = evaluator.estimates(views, layout, cells)
                class_rows = None
                if per_class and source.labelled:
                    class_rows = count_class_rows(evaluator, views[0], layout, cells)
                if not part.names:
                    predicts = not split.task.marks
                    cautions = find_cautions(evaluator, views[0], estimates, predicts=predicts)
                if merging.is_guessing():
                    continue  # the spread would be thrown away with the guesses
                if not needed and np.isnan(estimates[0].value).all():
                    continue  # such as the recall of a class that no row has
                if not needed and rule.keys.min_share:
                    continue  # or predicting new classes would add slices that hold
                keys = slices.keys
                if part.names:
                    at = rule.keys.per.index("class")
                    keys = [(*key[:at], name, *key[at:]) for name in part.names for key in keys]
                comparison = Comparison(
                    evaluator, views, layout, estimates, self._seed, resamples, links, cells
                )
                support = layout.height
                if rule.keys.min_rows:
                    support = count_support(evaluator, views[0], layout, cells, per_class=per_class)
                summary = summarize(rule, source, comparison, keys, support)
                parts.append(replace(summary, class_rows=class_rows))
        if merging.is_guessing() and not parts:
            raise merging.Pending
        if trivial and any(part.baseline is not None for part in parts):
            parts = [part.without_constant() if part.baseline is None else part for part in parts]
        if not parts:
            raise Undefined("no class has a value on these rows")
        return join_slices(parts), cautions

    def _link(self, selection: RowSelection, slices: Slices) -> list[Link]:
        """Return the ties between the selected rows, each divided into its blocks."""
        ties = self._once((selection.split, "ties"), partial(find_ties, selection.split))
        return self._once(
            (selection, "links"),
            lambda: [make_link(tie, slices.layout, slices.order) for tie in ties],
        )

    def _once(self, key: Any, make: Callable[[], T]) -> T:
        if key not in self._shared:
            self._shared[key] = make()
        made: T = self._shared[key]
        return made

    def list_parts(
        self, source: Computed, selection: RowSelection, slices: Slices, per_class: bool
    ) -> Iterator[Part]:
        """Yield each model's rows, sorted by slice: once, or once for each class."""
        split, key = selection.split, (selection, source.score_column, source.marks)

        def train() -> Any:
            candidate = split.truth.models[0].model
            return self._once(
                (split, "train"),
                lambda: training(self._sources.truth("train", candidate), split.truth),
            )

        chosen = selection.where, slices.order, source.marks
        views = self._once(
            key,
            lambda: [
                slices.sorted(make_view(o, train, source.score_column, *chosen))
                for o in split.outputs
            ],
        )
        if source.metric.item.sees_baseline:
            views = views[:1]
        layout = slices.layout

        def cells() -> Cells:
            return self._once((key, "cells"), lambda: count_cells(views, layout))

        def against_rest(index: int) -> tuple[list[View], Layout, Callable[[], Cells]]:
            own = [view.against_rest(index) for view in views]
            if not (layout.plain and split.task.has_classes):
                return own, layout, partial(count_cells, own, layout)
            each = partial(self._once, (key, "each"), lambda: EachClass(cells()))
            return own, layout, cache(lambda: each()[index])

        if per_class:
            classes = split.classes

            @cache
            def mark_seen(name: str) -> Bools:
                column, size = views[0][name], len(classes.names)
                counts = column.sum(0) if column.ndim == 2 else np.bincount(column, minlength=size)
                return merging.highest(counts > 0)

            predicts = "y_pred" in source.outputs
            expected = classes.binary or split.truth.settings.classes is not None
            for index, name in enumerate(classes.names):
                needed = bool(not source.labelled or mark_seen("y_true")[index] or expected)
                if needed or (predicts and mark_seen("y_pred")[index]):
                    yield Part([name], *against_rest(index), needed)
        elif source.only_class is not None:
            yield Part([], *against_rest(split.classes.require(source.only_class)))
        else:
            yield Part([], views, layout, cells)


def _resamples(rule: MetricRule, layout: Layout) -> int:
    """Choose the number of resamples.

    `auto` needs only a variance from the resamples; a named test needs their tails.
    """
    if rule.keys.test != "auto":
        return 1999
    cost = layout.rows.sizes.sum() + 2000 * len(layout.rows)
    return int(np.clip(10_000_000 // cost, 200, 1000))


def _make_cache_key(rule: MetricRule, source: Computed) -> str:
    """Return the cache key of a measurement.

    It must include every setting that changes the numbers. So it lists the keys to leave out, and a
    key that is added later is included by default.
    """
    relative = rule.margin.gain if rule.margin and rule.margin.relative else None
    asked = [pair for pair in rule.keys if pair[0] not in _JUDGING_KEYS]
    return repr(
        (asked, relative, rule.scale.better, source.only_class, source.score_column, source.marks)
    )
