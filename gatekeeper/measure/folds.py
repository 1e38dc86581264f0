"""Measures a rule on cross-validation scores: their mean, and a test that allows for the folds."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import numpy as np

from gatekeeper.api import Floats, Inference, Sample, Spread, StatTest
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.common.formatting import count_noun, figure
from gatekeeper.engine.context import Context
from gatekeeper.inputs.folds import FoldScores, fold_scores
from gatekeeper.measure.infer import InferenceInputs, make_inference
from gatekeeper.measure.measured import Infer, Measured
from gatekeeper.measure.metric_rule import FOLDS, Folds, MetricRule
from gatekeeper.models.manifest import Model
from gatekeeper.registry import Provided

_ROUNDING = 1e-14
_UNBOUNDED = (-np.inf, np.inf)


def read_fold_scores(rule: MetricRule, source: Folds, context: Context, model: Model) -> FoldScores:
    return fold_scores(context.sources, model, source.column, rule.scale.bounds)


def measure_folds(rule: MetricRule, source: Folds, context: Context) -> list[Measured]:
    assert context.candidate is not None
    ours, theirs = read_fold_scores(rule, source, context, context.candidate), None
    if context.baseline is not None:
        with rule.reading_baseline():
            found = read_fold_scores(rule, source, context, context.baseline)
            ours.expect_matching(found)
            theirs = found
    elif context.trivial and rule.margin:
        raise GatekeeperError(
            f"Rule {quote(rule.id)} compares with 'trivial', but fold scores do not show what a "
            "constant would score. Give a baseline with scores on the same folds, such as a "
            "DummyClassifier's."
        )
    usual = source.for_runs if ours.independent else source.for_folds
    test = source.test or usual
    _expect_fit(rule, test.item, source, ours)
    seed = context.policy.settings.seed

    def infer(evidence: InferenceInputs, *, named: bool) -> Infer:
        chosen, options = (test, source.test_options) if named or test is usual else (usual, {})
        return _inference(chosen, options, evidence, seed)

    limited = test.item.limits and bool(rule.keys.min or rule.keys.max)
    own = infer(_evidence(rule, ours, None), named=limited)
    measured = Measured(np.array([ours.mean]), FOLDS, own=own)
    if theirs is not None:
        measured = replace(
            measured,
            baseline=np.array([theirs.mean]),
            change=infer(_evidence(rule, ours, theirs), named=rule.margin is not None),
            identical=np.array([np.array_equal(ours.values, theirs.values)]),
        )
    return [replace(measured, cautions={"fold_scores": _summary(rule, measured, ours, theirs)})]


def t_statistic(measured: Measured) -> float | None:
    """Return the difference in standard errors, or None if the test has no standard error."""
    if measured.change is None:
        return None
    result = measured.change(np.zeros(1), 0.95)
    statistic = float(((result.low + result.high) / 2 / result.standard_error)[0])
    return statistic if np.isfinite(statistic) else None


def _expect_fit(rule: MetricRule, test: StatTest, source: Folds, scores: FoldScores) -> None:
    held = "independent runs" if scores.independent else "matched folds"
    if not (test.runs if scores.independent else test.folds):
        scores.table.refuse(
            f"it holds {held}, which the test {test.name} of rule {quote(rule.id)} cannot be used "
            "with. Use `test: auto`."
        )
    for option in source.test_options.keys() - test.options.keys():
        scores.table.refuse(f"it holds {held}, to which {quote(option)} does not apply. Remove it.")


def _evidence(rule: MetricRule, ours: FoldScores, theirs: FoldScores | None) -> InferenceInputs:
    samples = [each.values for each in (ours, theirs) if each is not None]
    estimate = np.array([ours.mean - (theirs.mean if theirs else 0)])
    offers: dict[str, Callable[[], Any]] = {"candidate": lambda: samples[0]}
    if theirs is not None:
        offers["baseline"] = lambda: samples[1]
    varying, sample = samples, None
    if not ours.independent:
        offers["repeat"] = lambda: ours.repeat
        varying = [ours.values - (theirs.values if theirs else 0)]
        sample = _sample(rule, varying[0], estimate, paired=theirs is not None)
    noun, obstacles = "run" if ours.independent else "fold", {}
    if min(map(len, samples)) < 2:
        obstacles[0] = f"one {noun} shows no spread"
    elif max(map(np.ptp, varying)) <= _ROUNDING * max(np.abs(each).max() for each in samples):
        obstacles[0] = f"the {noun}s show no variation, so their noise cannot be estimated"
    return InferenceInputs(
        estimate, sample, [offers], _UNBOUNDED if theirs else rule.scale.bounds, obstacles
    )


def _sample(rule: MetricRule, scores: Floats, estimate: Floats, *, paired: bool) -> Sample:
    """Describe the folds as if they were independent rows, for a test that was written for rows."""
    count = np.array([len(scores)])
    variance = scores.var() / np.maximum(count - 1, 1)
    spread = replace(
        Spread(*np.zeros((len(fields(Spread)), 1))),
        variance=variance,
        contrast_variance=variance,
        units=count,
        effective_units=count,
    )
    return Sample(estimate, spread, paired, rule.keys.metric, "mean")


def _inference(
    test: Provided[StatTest], options: dict[str, Any], evidence: InferenceInputs, seed: int
) -> Infer:
    """Run a test, but void its answer if it points the other way from the mean of the folds.

    That can happen with tests that look only at ranks or at one fold.
    """

    def infer(null: Floats, confidence: float) -> Inference:
        mean = evidence.estimate
        heard = (
            replace(evidence, obstacles={})
            if _signs_decide(test.item, evidence, null)
            else evidence
        )
        result = make_inference(test, options, heard, seed)(null, confidence)
        if not ((mean < null) & (null <= result.low) | (result.high <= null) & (null < mean)).any():
            return result
        why = f"{test.item.name} points one way and the mean of the folds the other"
        obstructed = replace(evidence, obstacles={0: why})
        return make_inference(test, options, obstructed, seed)(null, confidence)

    return infer


def _signs_decide(test: StatTest, evidence: InferenceInputs, null: Floats) -> bool:
    """Say whether a test of signs can decide even though the differences do not vary.

    Equal differences all lie on one side of the margin, unless they lie exactly on it.
    """
    if not test.signs:
        return False
    size = max(np.abs(evidence.offers[0][role]()).max() for role in ("candidate", "baseline"))
    return bool(abs(evidence.estimate - null)[0] > 1e3 * _ROUNDING * size)


def _summary(
    rule: MetricRule, measured: Measured, ours: FoldScores, theirs: FoldScores | None
) -> str:
    unit = rule.scale.unit
    said = (
        f"It is the mean of {count_noun(len(ours.values), 'run' if ours.independent else 'fold')}"
    )
    if ours.deviation is not None:
        said += f", with a standard deviation of {figure(ours.deviation, unit, digits=3)}"
        if theirs and theirs.deviation:
            said += f" (the baseline's: {figure(theirs.deviation, unit, digits=3)})"
    statistic = t_statistic(measured) if rule.margin else None
    return f"{said}." if statistic is None else f"{said}. The difference has t = {statistic:.3f}."
