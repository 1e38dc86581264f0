"""Judges an `optimize` or `satisfice` rule, from whichever source its number comes."""

from contextlib import suppress
from dataclasses import replace
from functools import singledispatch
from itertools import combinations

import numpy as np

from gatekeeper.api import Floats
from gatekeeper.api.rules import Judgement
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.common.formatting import figure
from gatekeeper.engine.context import Context
from gatekeeper.measure.averaging import average_splits
from gatekeeper.measure.folds import measure_folds
from gatekeeper.measure.judge.result import judge, judge_for_any_try
from gatekeeper.measure.marks import complete_rule, judge_as_must_pass
from gatekeeper.measure.measured import Measured
from gatekeeper.measure.metric_rule import Computed, Folds, MetricRule, Probed, Reported, Source
from gatekeeper.measure.probes.advice import add_advice
from gatekeeper.measure.spilling import expect_same_rows, measure_rows
from gatekeeper.models.manifest import Model
from gatekeeper.rules.metric.any_segment import Searched

_ROUNDING = 1e-6
"""How far single-precision arithmetic may carry a reported number past the end of its range."""


def judge_metric_rule(rule: MetricRule, context: Context) -> Judgement:
    """A metric, probe or reported number must meet its limits, or its margin over the baseline."""
    candidate = context.require_candidate()
    if rule.needs_baseline:
        context.require_baseline()
    if rule.sees_baseline and context.trivial:
        message = "'trivial' is not a model whose outputs could be compared, so this is waived."
        return Judgement([rule.result("waived", message=message)])
    if candidate.manifest.model is not None:
        # The verdict names the files that it speaks for, even if no rule has to load them.
        with suppress(GatekeeperError):
            context.sources.artifact(candidate)
    rule = complete_rule(rule, context, candidate)
    return _judge_source(rule.source, rule, candidate, context)


@singledispatch
def _judge_source(
    source: Source, rule: MetricRule, candidate: Model, context: Context
) -> Judgement:
    """Measure the rule's number where it comes from, and judge it."""
    raise NotImplementedError(type(source))


@_judge_source.register
def _(source: Computed, rule: MetricRule, candidate: Model, context: Context) -> Judgement:
    splits = [_computed(rule, source, name, candidate, context) for name in rule.splits]
    if rule.keys.average_over:
        _expect_distinct(rule, candidate, context)
        splits = [average_splits(splits)]
    return Judgement([judge_for_any_try(rule, splits, context.confidence)])


@_judge_source.register
def _(source: Searched, rule: MetricRule, candidate: Model, context: Context) -> Judgement:
    # Imported here, so that other runs do not pay for the search.
    from gatekeeper.rules.metric.segments import judge_any_segment

    return Judgement([judge_any_segment(rule, candidate, context)])


@_judge_source.register
def _(source: Folds, rule: MetricRule, candidate: Model, context: Context) -> Judgement:
    return Judgement(
        [judge_for_any_try(rule, measure_folds(rule, source, context), context.confidence)]
    )


@_judge_source.register
def _(source: Reported, rule: MetricRule, candidate: Model, context: Context) -> Judgement:
    measured = _reported(rule, source, candidate, context)
    return Judgement([judge_for_any_try(rule, [measured], context.confidence)])


@_judge_source.register
def _(source: Probed, rule: MetricRule, candidate: Model, context: Context) -> Judgement:
    # Imported here, so that a run with no probe does not pay for it.
    from gatekeeper.measure.probes.measurer import ProbeMeasurer

    probes, waived = context.shared(ProbeMeasurer), context.trivial and rule.margin is not None
    splits = [
        replace(probes.measure(rule, source, name, candidate, context.baseline), no_constant=waived)
        for name in rule.splits
    ]
    result = add_advice(judge(rule, splits, context.confidence), timed=source.probe.item.timed)
    charts = probes.chart_latencies() if context.draws else {}
    return Judgement([result], charts=charts, machine=probes.machine)


def _reported(rule: MetricRule, source: Reported, candidate: Model, context: Context) -> Measured:
    value, baseline = _read_reported(rule, source, candidate), None
    if context.baseline is not None:
        with rule.reading_baseline():
            baseline = _read_reported(rule, source, context.baseline)
    return Measured(
        value, baseline=baseline, no_constant=context.trivial and rule.margin is not None
    )


def _read_reported(rule: MetricRule, source: Reported, model: Model) -> Floats:
    """Return a model's reported number, or refuse one that its metric could never have.

    Such a number is negated or in other units, so comparing it could favour the worse model.
    """
    value, (low, high) = model.reported(source.name), rule.scale.bounds
    if not low - _ROUNDING <= value <= high + _ROUNDING:
        cause = (
            f"the {model.role} reports {quote(source.name)} as {figure(value)}, but that metric "
            f"runs from {figure(low)} to {figure(high)}. Report it with its usual sign and scale "
            '(0.94 or "94%", not 94), or under another name with `options: {better: ...}`.'
        )
        fault = (model.metrics or model.document).fault(("metrics",), cause)
        raise GatekeeperError(replace(fault, code="reported_out_of_range"))
    return np.array([value])


def _expect_distinct(rule: MetricRule, candidate: Model, context: Context) -> None:
    """Refuse an average over two splits that have the same rows.

    An average takes its splits for independent samples, so it would count one twice.
    """
    tables = {name: context.sources.predictions(candidate, name) for name in rule.splits}
    for first, second in combinations(tables, 2):
        if tables[first].equals(tables[second]):
            tables[second].refuse(
                f"rule {quote(rule.id)} averages over {first} and {second}, but they hold the "
                "same rows. List only one of them in 'average_over'."
            )


def _computed(
    rule: MetricRule, source: Computed, name: str, candidate: Model, context: Context
) -> Measured:
    def measure(*, paired: bool) -> Measured:
        trivial = context.trivial and rule.margin is not None
        measured = measure_rows(context, rule, source, name, paired=paired, trivial=trivial)
        return judge_as_must_pass(measured, rule, context, name, paired=paired)

    baseline = context.baseline
    if not rule.needs_baseline:
        expect_same_rows(context, name, source.chosen_by)
    if baseline is not None and (
        rule.needs_baseline or context.sources.has_outputs(baseline, name)
    ):
        try:
            return measure(paired=True)
        except GatekeeperError as error:
            # A limit does not need the baseline, unless it shows that the candidate lacks marks.
            fault, own = error.faults[0], context.sources.predictions(candidate, name)
            if rule.needs_baseline or (fault.code, fault.file) == ("missing_marks", own.name):
                raise
    return measure(paired=False)
