"""Runs a statistical test plugin, and refuses any answer that cannot be right."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gatekeeper.api import Floats, Inference, Sample, StatTest, Undefined, Unfit
from gatekeeper.measure.measured import Infer
from gatekeeper.registry import Provided

FEWEST_GROUPS = 5

Offers = Mapping[str, Callable[[], Any]]
"""For one slice, a way to make each input that a test may name."""


@dataclass(frozen=True)
class InferenceInputs:
    """Everything that a test may be given, for all the slices of one rule."""

    estimate: Floats
    sample: Sample | None
    offers: Sequence[Offers]
    bounds: tuple[float, float]
    obstacles: dict[int, str]
    """The slices that no test can give an interval for, and why."""


def make_inference(
    test: Provided[StatTest], options: dict[str, Any], evidence: InferenceInputs, seed: int
) -> Infer:
    """Return a function that runs `test` on `evidence`, for a null value and a confidence."""

    def infer(null: Floats, confidence: float) -> Inference:
        shared = {"confidence": lambda: confidence, "rng": lambda: np.random.default_rng(seed)}

        def call(offers: Offers) -> Inference:
            return _call(test.item, options, {**offers, **shared})

        with test.running(), np.errstate(all="ignore"):
            if "sample" in test.item.inputs:
                result = _at_once(call, evidence, null)
            else:
                result = _slice_by_slice(call, evidence, null, test.item.name)
            return _checked(result, test.item, evidence)

    return infer


def _call(test: StatTest, options: dict[str, Any], offers: Offers) -> Inference:
    def offer(name: str) -> Any:
        parameter = test.inputs[name]
        if name not in offers and parameter.default is parameter.empty:
            raise Unfit(
                f"it takes '{name}', which this rule does not have. Only a metric that is a mean "
                "of rows has a value for each, and only a comparison has a baseline."
            )
        return offers[name]() if name in offers else parameter.default

    result = test.call(offer, options)
    if not isinstance(result, Inference):
        raise TypeError(f"it returned {type(result).__name__}, not an Inference")
    return result


def _at_once(
    call: Callable[[Offers], Inference], evidence: InferenceInputs, null: Floats
) -> Inference:
    offers: dict[str, Callable[[], Any]] = {
        "estimate": lambda: evidence.estimate,
        "margin": lambda: null,
    }
    if evidence.sample is not None:
        offers["sample"] = lambda: evidence.sample
    try:
        return call(offers)
    except Undefined as why:
        return Inference(np.nan, np.nan, np.nan, reasons=dict.fromkeys(range(len(null)), str(why)))


def _slice_by_slice(
    call: Callable[[Offers], Inference], evidence: InferenceInputs, null: Floats, name: str
) -> Inference:
    figures = np.full((4, len(null)), np.nan)
    methods, reasons = [name] * len(null), {}
    for s in np.flatnonzero(np.isfinite(evidence.estimate)).tolist():
        offers: Offers = {
            **evidence.offers[s],
            "estimate": evidence.estimate[s].item,
            "margin": np.nan_to_num(null[s]).item,
        }
        try:
            one = call(offers)
        except Undefined as why:
            reasons[s] = str(why)
        else:
            figures[:, s] = one.low, one.high, one.p_value, one.standard_error
            methods[s] = one.method or name
    low, high, p_value, error = figures
    return Inference(low, high, p_value, standard_error=error, method=methods, reasons=reasons)


def _checked(result: Inference, test: StatTest, evidence: InferenceInputs) -> Inference:
    """Validate a test's answer, clip it to the metric's range, and explain missing intervals."""
    size = len(evidence.estimate)
    low, high, p_value, error = (
        np.array(np.nan if each is None else each, dtype=float) + np.zeros(size)
        for each in (result.low, result.high, result.p_value, result.standard_error)
    )
    if (low > high).any() or (p_value < 0).any() or (p_value > 1 + 1e-9).any():
        raise ValueError("it returned an interval that runs backwards, or a p-value outside [0, 1]")
    reasons = {**result.reasons, **evidence.obstacles}
    # An interval of no width would pass any margin on no evidence at all.
    rounding = 0 if test.signs else 1e-11 * np.abs(evidence.estimate)
    for s in np.flatnonzero(high - low <= rounding).tolist():
        reasons.setdefault(s, "the rows show no variation, so their noise cannot be estimated")
    low, high = np.maximum(low, evidence.bounds[0]), np.minimum(high, evidence.bounds[1])
    if (sample := evidence.sample) and sample.lowest is not None and sample.highest is not None:
        low, high = (np.clip(end, sample.lowest, sample.highest) for end in (low, high))
    void = ~(np.isfinite(low) & np.isfinite(high) & np.isfinite(evidence.estimate))
    void[list(reasons)] = True
    for s in np.flatnonzero(void & np.isfinite(evidence.estimate)).tolist():
        reasons.setdefault(s, "there are too few rows for an interval")
    low[void] = high[void] = p_value[void] = np.nan
    method = np.broadcast_to(test.name if result.method is None else result.method, size)
    return Inference(
        low, high, np.minimum(p_value, 1), standard_error=error, method=method, reasons=reasons
    )
