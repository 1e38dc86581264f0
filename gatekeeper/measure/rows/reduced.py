"""What is left of a rule's rows once they are measured, and the tests that give its intervals."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gatekeeper.api import Floats, Inference, StatTest
from gatekeeper.measure.infer import InferenceInputs, make_inference
from gatekeeper.measure.measured import Infer, Measured
from gatekeeper.measure.metric_rule import Computed, MetricRule
from gatekeeper.measure.rows.summary import Summary
from gatekeeper.measure.rows.units import find_obstacles
from gatekeeper.registry import Provided
from gatekeeper.stats.layout import Layout


@dataclass(frozen=True)
class Reduced:
    """A rule's figures, with what its tests need. It is the same in every partition of a split."""

    measured: Measured
    """Without its intervals."""
    own: InferenceInputs | None
    change: InferenceInputs | None


def gather_evidence(
    rule: MetricRule, source: Computed, whole: Summary, layout: Layout
) -> list[InferenceInputs | None]:
    """Return the inputs for a test of the candidate's own value, and for one of the change."""
    low, high = rule.scale.bounds
    evidence: list[InferenceInputs | None] = []
    for sample, offers, found, bounds in (
        (whole.alone, whole.offers_alone, whole.dependence_alone, (low, high)),
        (whole.paired, whole.offers_paired, whole.dependence_paired, (low - high, high - low)),
    ):
        if sample is None:
            evidence.append(None)
            continue
        test = _choose_test(rule, source, paired=sample.paired)[0].item
        obstacles = find_obstacles(sample, found, rule.keys, test, layout)
        evidence.append(InferenceInputs(sample.estimate, sample, offers, bounds, obstacles))
    return evidence


def attach_tests(
    reduced: Reduced, rule: MetricRule, source: Computed, seed: int, *, trivial: bool
) -> Measured:
    """Return the figures with their intervals. With `trivial`, chance may be the baseline."""
    own, change = (
        make_inference(*_choose_test(rule, source, paired=paired), evidence, seed)
        if evidence
        else None
        for paired, evidence in ((False, reduced.own), (True, reduced.change))
    )
    measured = replace(reduced.measured, own=own, change=change)
    if not trivial or measured.baseline is not None:
        return measured
    chance = source.metric.item.chance
    return replace(measured, no_constant=True) if chance is None else _against(measured, chance)


def _choose_test(
    rule: MetricRule, source: Computed, *, paired: bool
) -> tuple[Provided[StatTest], dict[str, Any]]:
    """Return the rule's own test and options where they decide it, and otherwise `auto`."""
    keys = rule.keys
    limited = source.test.item.limits and (keys.min or keys.max or keys.max_gap or keys.min_ratio)
    named = rule.margin is not None if paired else limited
    return (source.test, source.test_options) if named else (source.auto, {})


def _against(measured: Measured, level: float) -> Measured:
    """Compare with a known `level`, which is a test of the candidate's own value."""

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
