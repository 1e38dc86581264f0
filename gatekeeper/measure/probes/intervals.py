"""Intervals for a probe's number, from the same tests that serve the metrics."""

from dataclasses import dataclass, fields, replace

import numpy as np

from gatekeeper.api import Bools, Counts, Floats, Inference, Quantile, Sample, Spread
from gatekeeper.measure.infer import InferenceInputs, make_inference
from gatekeeper.measure.measured import Infer
from gatekeeper.measure.metric_rule import MetricRule
from gatekeeper.registry import STAT_TESTS, Registry

_RESOLUTION = 1e-4
"""Readings that happen to be equal do not show that a machine is exact to more than this."""


def widen(exact: Infer, by_blocks: Infer) -> Infer:
    """Return an interval that covers both, or the `exact` one where blocks show no variation.

    Stalls and failures come in runs, which an exact interval takes for independent evidence.
    """

    def infer(null: Floats, confidence: float) -> Inference:
        first, second = exact(null, confidence), by_blocks(null, confidence)
        if np.isnan(first.low).any() or np.isnan(second.low).any():
            return first
        low, high = np.minimum(first.low, second.low), np.maximum(first.high, second.high)
        return replace(first, low=low, high=high, p_value=np.fmax(first.p_value, second.p_value))

    return infer


@dataclass(frozen=True)
class Intervals:
    rule: MetricRule
    registry: Registry

    def of_quantile(self, value: float, quantile: Quantile) -> Infer:
        sample = self._sample(value, np.nan, len(quantile.values), "quantile", paired=False)
        return self._by("auto", replace(sample, quantiles=[quantile]))

    def of_share(self, marked: list[Bools]) -> tuple[Infer, Infer | None]:
        """Return exact intervals for the candidate's share of calls, and for its change.

        `marked` has an array for each model. Calls pair up, since they were given the same rows.
        """

        def exact(wins: Bools, losses: Bools, *, paired: bool) -> Infer:
            calls, difference = len(wins), float(wins.mean() - losses.mean())
            counts = Counts(*np.array([[calls], [wins.sum()], [losses.sum()]], dtype=float))
            sample = self._sample(difference, np.nan, calls, "confusion", paired=paired)
            return self._by("mcnemar" if paired else "auto", replace(sample, counts=counts))

        own, *others = marked
        change = [exact(own & ~other, other & ~own, paired=True) for other in others]
        return exact(own, np.zeros_like(own), paired=False), next(iter(change), None)

    def of_units(
        self, values: list[float], draws: Floats, units: int, method: str, doubt: float = 0.0
    ) -> tuple[Infer, Infer | None]:
        """Return intervals for the candidate's value and its change, by Student's t over `units`.

        `draws` has a row for each model, whose variance is that of the model's value. `doubt` is a
        standard error of the change that the units cannot show.
        """
        floor = (_RESOLUTION * max(map(abs, values))) ** 2

        def student(estimate: float, variance: float, name: str, *, paired: bool) -> Infer:
            sample = self._sample(estimate, max(variance, floor), units, "mean", paired=paired)
            infer = self._by("paired_t", sample)

            def named(null: Floats, confidence: float) -> Inference:
                return replace(infer(null, confidence), method=[name])

            return named

        own = student(values[0], draws[0].var(ddof=1), method, paired=False)
        if len(values) == 1:
            return own, None
        margin = self.rule.margin
        relative = margin.factor(self.rule.scale.side, np.array(values[1])) if margin else None
        factor = 1.0 if relative is None else float(relative)
        variance = max((draws[0] - each * draws[1]).var(ddof=1) for each in (1, factor)) + doubt**2
        return own, student(values[0] - values[1], variance, f"paired_{method}", paired=True)

    def _sample(
        self, estimate: float, variance: float, units: int, form: str, *, paired: bool
    ) -> Sample:
        known = {"variance": variance, "contrast_variance": variance, "units": units}
        spread = Spread(**{f.name: np.array([known.get(f.name, np.nan)]) for f in fields(Spread)})
        return Sample(np.array([estimate]), spread, paired, self.rule.keys.metric, form)

    def _by(self, test: str, sample: Sample) -> Infer:
        bounds = (-np.inf, np.inf) if sample.paired else self.rule.scale.bounds
        evidence = InferenceInputs(sample.estimate, sample, [], bounds, {})
        return make_inference(self.registry.find(STAT_TESTS, test), {}, evidence, 0)
