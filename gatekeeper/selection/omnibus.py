"""Runs each omnibus test that fits the evidence on which the candidates were ranked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gatekeeper.api import Floats, OmnibusTest, Undefined
from gatekeeper.api.omnibus import Design
from gatekeeper.engine.context import Context
from gatekeeper.inputs.marks import read_with_gaps
from gatekeeper.inputs.split import Split
from gatekeeper.measure.folds import read_fold_scores
from gatekeeper.measure.metric_rule import Computed, MetricRule
from gatekeeper.registry import OMNIBUS_TESTS, Provided
from gatekeeper.results.selection import Omnibus
from gatekeeper.selection.screen import Entry

_OVERLAP = "On folds of one data set, which share training rows, it overstates the evidence."


@dataclass(frozen=True)
class _Evidence:
    design: Design
    metric: str
    scores: list[Floats]


def run_omnibus_tests(
    context: Context, goal: MetricRule, entries: Sequence[Entry]
) -> list[Omnibus]:
    """Run each omnibus test that fits, over all the candidates, eligible or not."""
    evidence = _evidence(context, goal, entries) if len(entries) > 1 else None
    if evidence is None:
        return []
    registry = context.policy.registry
    tests = [registry.find(OMNIBUS_TESTS, name) for name in registry.provided(OMNIBUS_TESTS)]
    offers = {
        "scores": evidence.scores,
        "better": "higher" if evidence.metric == "accuracy" else goal.scale.better,
        "confidence": context.policy.settings.confidence,
    }
    names = [entry.name for entry in entries]
    return [
        run_omnibus(test, offers, evidence.metric, names)
        for test in tests
        if test.item.design == evidence.design
    ]


def _evidence(context: Context, goal: MetricRule, entries: Sequence[Entry]) -> _Evidence | None:
    source, settings = goal.computed, context.policy.settings
    if goal.folds:
        found = [read_fold_scores(goal, goal.folds, context, entry.model) for entry in entries]
        design: Design = "runs" if found[0].independent else "folds"
        return _Evidence(design, goal.keys.metric, [each.values for each in found])
    if source is None or settings.columns.weight or settings.columns.group:
        return None
    if settings.traits.has_classes and "confusion" in source.metric.item.inputs:
        metric = "accuracy"
    elif (
        settings.traits.marks
        and source.metric.item.averages_column
        and not source.reads_further_columns
    ):
        metric = goal.keys.metric
    else:
        return None
    # Pairing each with the first puts them all in one order of rows.
    splits = [context.sources.split(goal.splits[0], entries[0].model, e.model) for e in entries[1:]]
    scores = [_hits(splits[0], 0, source), *(_hits(split, 1, source) for split in splits)]
    hits = [each for each in scores if each is not None]
    return _Evidence("rows", metric, hits) if len(hits) == len(scores) else None


def _hits(split: Split, at: int, source: Computed) -> Floats | None:
    """Say whether a model got each row right. None for scores that are not just 0 and 1."""
    outputs = split.outputs[at]
    if split.task.has_classes:
        return np.asarray(outputs.y_pred == split.y_true)
    scores = read_with_gaps(outputs.aligned, source.score_column)
    return np.asarray(scores == 1) if np.isin(scores, (0, 1)).all() else None


def run_omnibus(
    test: Provided[OmnibusTest], offers: dict[str, Any], metric: str, names: list[str]
) -> Omnibus:
    try:
        with test.running(), np.errstate(all="ignore"):
            figures = test.item.call(offers.__getitem__)
            if not isinstance(figures, dict) or not {"statistic", "p_value"} <= figures.keys():
                raise TypeError("it must return a dict with 'statistic' and 'p_value'")
            if not 0 <= figures["p_value"] <= 1:
                raise ValueError("it returned a p-value outside [0, 1]")
            single = {key: _finite(x) for key, x in figures.items() if np.ndim(x) == 0}
            statistic, p_value = single.pop("statistic"), single.pop("p_value")
            return Omnibus(
                test=test.item.name,
                metric=metric,
                statistic=statistic,
                p_value=p_value,
                figures=single,
                message=_OVERLAP if test.item.design == "folds" else "",
                candidates={
                    key: dict(zip(names, map(_finite, each), strict=True))
                    for key, each in figures.items()
                    if np.ndim(each)
                },
            )
    except Undefined as why:
        return Omnibus(test=test.item.name, metric=metric, message=str(why))


def _finite(number: Any) -> float | None:
    return float(number) if math.isfinite(number) else None
