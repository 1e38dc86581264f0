"""Judges an `optimize` or `satisfice` rule, from whichever source its number comes."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from gatekeeper.api import Floats
from gatekeeper.common.errors import GatekeeperError, quoted
from gatekeeper.common.formatting import figure
from gatekeeper.engine.context import Context
from gatekeeper.inputs.sanity import expect_baseline_rows
from gatekeeper.measure.averaging import averaged
from gatekeeper.measure.bind import Computed, MetricRule, Reported
from gatekeeper.measure.bind_folds import Folds
from gatekeeper.measure.bind_probe import Probed
from gatekeeper.measure.folds import measure_folds
from gatekeeper.measure.judge.result import judge
from gatekeeper.measure.measured import Measured
from gatekeeper.measure.probes.advice import advised
from gatekeeper.models.manifest import Model
from gatekeeper.results.verdict import RuleResult

_ROUNDING = 1e-6
"""How far single-precision arithmetic may carry a reported number past the end of its range."""


def judge_metric_rule(rule: MetricRule, run: Context) -> list[RuleResult]:
    candidate = run.candidate
    if candidate is None:
        raise GatekeeperError("The policy measures a model, so give a candidate to check.")
    if rule.margin and run.baseline is None and not run.trivial:
        raise GatekeeperError(
            f"Rule {quoted(rule.id)} compares with a baseline, but there is none. Set 'baseline' "
            "in the policy, or pass --baseline. For a first model, use `--baseline trivial`."
        )
    if candidate.manifest.model is not None:
        # The verdict names the files that it speaks for, even if no rule has to load them.
        with suppress(GatekeeperError):
            run.sources.artifact(candidate)
    if isinstance(rule.source, Probed):
        return [_probed(rule, rule.source, candidate, run)]
    if isinstance(rule.source, Reported):
        splits = [_reported(rule, rule.source, candidate, run)]
    elif isinstance(rule.source, Folds):
        splits = measure_folds(rule, rule.source, run)
    else:
        splits = [_computed(rule, rule.source, name, candidate, run) for name in rule.splits]
    if rule.keys.average_over:
        if isinstance(rule.source, Computed):
            _expect_distinct(rule, candidate, run)
        splits = [averaged(splits)]
    return [run.judge_at_level(partial(judge, rule, splits))]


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


def _probed(rule: MetricRule, source: Probed, candidate: Model, run: Context) -> RuleResult:
    waived = run.trivial and rule.margin is not None
    splits = [
        replace(run.probes.measure(rule, source, name, candidate, run.baseline), no_constant=waived)
        for name in rule.splits
    ]
    run.machine = run.probes.machine
    result = judge(rule, splits, run.policy.settings.confidence)
    return advised(result, timed=source.probe.item.timed)


def _computed(
    rule: MetricRule, source: Computed, name: str, candidate: Model, run: Context
) -> Measured:
    if run.baseline is not None and not rule.margin:
        expect_baseline_rows(run.sources, name, candidate, run.baseline, rule.keys.per)
    if run.baseline is not None and (rule.margin or run.sources.at_hand(run.baseline, name)):
        with rule.reading_baseline():
            split = run.sources.split(name, candidate, run.baseline)
            return run.rows.measure(rule, source, split, trivial=False)
    split = run.sources.split(name, candidate)
    return run.rows.measure(rule, source, split, trivial=run.trivial and rule.margin is not None)
