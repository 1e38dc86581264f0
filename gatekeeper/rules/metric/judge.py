"""Judges an `optimize` or `satisfice` rule, from whichever source its number comes."""

from contextlib import suppress
from dataclasses import replace
from functools import singledispatch
from itertools import combinations

import numpy as np

from gatekeeper.api import Floats
from gatekeeper.api.rules import Judgement
from gatekeeper.common.errors import GatekeeperError, quoted
from gatekeeper.common.formatting import figure
from gatekeeper.engine.context import Context
from gatekeeper.inputs.sanity import expect_baseline_rows
from gatekeeper.measure.averaging import averaged
from gatekeeper.measure.folds import measure_folds
from gatekeeper.measure.judge.result import judge, judge_for_any_try
from gatekeeper.measure.measured import Measured
from gatekeeper.measure.metric_rule import Computed, Folds, MetricRule, Probed, Reported, Source
from gatekeeper.measure.probes.advice import advised
from gatekeeper.measure.rows.measurer import RowMeasurer
from gatekeeper.models.manifest import Model

_ROUNDING = 1e-6
"""How far single-precision arithmetic may carry a reported number past the end of its range."""


def judge_metric_rule(rule: MetricRule, context: Context) -> Judgement:
    """A metric, probe or reported number must meet its limits, or its margin over the baseline."""
    candidate = context.require_candidate()
    if rule.margin:
        context.require_baseline(rule)
    if candidate.manifest.model is not None:
        # The verdict names the files that it speaks for, even if no rule has to load them.
        with suppress(GatekeeperError):
            context.sources.artifact(candidate)
    return _judge_source(rule.source, rule, candidate, context)


@singledispatch
def _judge_source(source: Source, rule: MetricRule, candidate: Model, run: Context) -> Judgement:
    """Measure the rule's number where it comes from, and judge it."""
    raise NotImplementedError(type(source))


@_judge_source.register
def _(source: Computed, rule: MetricRule, candidate: Model, run: Context) -> Judgement:
    splits = [_computed(rule, source, name, candidate, run) for name in rule.splits]
    if rule.keys.average_over:
        _expect_distinct(rule, candidate, run)
        splits = [averaged(splits)]
    return Judgement([judge_for_any_try(rule, splits, run.confidence)])


@_judge_source.register
def _(source: Folds, rule: MetricRule, candidate: Model, run: Context) -> Judgement:
    return Judgement([judge_for_any_try(rule, measure_folds(rule, source, run), run.confidence)])


@_judge_source.register
def _(source: Reported, rule: MetricRule, candidate: Model, run: Context) -> Judgement:
    measured = _reported(rule, source, candidate, run)
    return Judgement([judge_for_any_try(rule, [measured], run.confidence)])


@_judge_source.register
def _(source: Probed, rule: MetricRule, candidate: Model, run: Context) -> Judgement:
    # Imported here, so that a run with no probe does not pay for it.
    from gatekeeper.measure.probes.measurer import ProbeMeasurer

    probes, waived = run.shared(ProbeMeasurer), run.trivial and rule.margin is not None
    splits = [
        replace(probes.measure(rule, source, name, candidate, run.baseline), no_constant=waived)
        for name in rule.splits
    ]
    result = advised(judge(rule, splits, run.confidence), timed=source.probe.item.timed)
    charts = probes.chart_latencies() if run.draws else {}
    return Judgement([result], charts=charts, machine=probes.machine)


def _reported(rule: MetricRule, source: Reported, candidate: Model, run: Context) -> Measured:
    value, baseline = _read_reported(rule, source, candidate), None
    if run.baseline is not None:
        with rule.reading_baseline():
            baseline = _read_reported(rule, source, run.baseline)
    return Measured(value, baseline=baseline, no_constant=run.trivial and rule.margin is not None)


def _read_reported(rule: MetricRule, source: Reported, model: Model) -> Floats:
    """Return a model's reported number, or refuse one that its metric could never have.

    Such a number is negated or in other units, so comparing it could favour the worse model.
    """
    value, (low, high) = model.reported(source.name), rule.scale.bounds
    if not low - _ROUNDING <= value <= high + _ROUNDING:
        cause = (
            f"the {model.role} reports {quoted(source.name)} as {figure(value)}, but that metric "
            f"runs from {figure(low)} to {figure(high)}. Report it with its usual sign and scale "
            '(0.94 or "94%", not 94), or under another name with `options: {better: ...}`.'
        )
        fault = (model.metrics or model.document).fault(("metrics",), cause)
        raise GatekeeperError(replace(fault, code="reported_out_of_range"))
    return np.array([value])


def _expect_distinct(rule: MetricRule, candidate: Model, run: Context) -> None:
    """An average takes its splits for independent samples, so it would count one twice."""
    tables = {name: run.sources.predictions(candidate, name) for name in rule.splits}
    for first, second in combinations(tables, 2):
        if tables[first].equals(tables[second]):
            tables[second].refuse(
                f"rule {quoted(rule.id)} averages over {first} and {second}: the same rows."
            )


def _computed(
    rule: MetricRule, source: Computed, name: str, candidate: Model, run: Context
) -> Measured:
    if run.baseline is not None and not rule.margin:
        expect_baseline_rows(run.sources, name, candidate, run.baseline, rule.keys.per)
    if run.baseline is not None and (rule.margin or run.sources.at_hand(run.baseline, name)):
        with rule.reading_baseline():
            split = run.sources.split(name, candidate, run.baseline)
            return run.shared(RowMeasurer).measure(rule, source, split, trivial=False)
    split = run.sources.split(name, candidate)
    return run.shared(RowMeasurer).measure(
        rule, source, split, trivial=run.trivial and rule.margin is not None
    )
