"""A statistical test, tried on many samples whose true difference is known."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gatekeeper.api import Floats, Inference, Mean, Metric, StatTest
from gatekeeper.inputs.view import View
from gatekeeper.measure.infer import InferenceInputs, make_inference
from gatekeeper.measure.rows.evaluate import Evaluator
from gatekeeper.measure.rows.samples import Comparison
from gatekeeper.registry import Plugin, Provided
from gatekeeper.stats.layout import Layout, Segments
from gatekeeper.testing.subject import TRIALS, Subject, same, too_often

_ROWS, _FOLDS, _RESAMPLES = 150, 10, 199
_FEW = 20
_BASE = 0.3
_MEAN = Evaluator(
    Provided(
        Metric("mean", lambda y_score: Mean(y_score, bounds=(0, 1)), better="higher"),
        Plugin("testing", "gatekeeper", installed=True),
        "metric 'mean'",
    ),
    {},
)


@dataclass(frozen=True)
class _World:
    """Each trial is one slice, so that the engine runs them all as it would run a rule."""

    subject: Subject[StatTest]
    folds: bool

    def infer(
        self, gain: float, null: float, trials: int, *, paired: bool = True, level: float = 0.95
    ) -> Inference:
        """Run the test on trials where the candidate's true mean is the baseline's + `gain`."""
        rng, size = np.random.default_rng(0), _FOLDS if self.folds else _ROWS
        means = np.array([_BASE + gain, _BASE])[: 1 + paired, None, None]
        shape = (len(means), trials, size)
        scores = rng.normal(means, 0.02, shape) if self.folds else (rng.random(shape) < means) * 1.0
        scores.flags.writeable = False
        layout = Layout(Segments(np.full(trials, size)))
        views = [View({"y_score": each.ravel()}.get, binary=False) for each in scores]
        estimates = [_MEAN.on_rows(view, layout) for view in views]
        comparison = Comparison(_MEAN, views, layout, estimates, 0, _RESAMPLES)
        sample = comparison.paired(None) if paired else comparison.alone()
        if fitting := self.subject.item.metrics:
            sample = replace(sample, metric=fitting[0], binary=True)
        offers = [self._offers(scores[:, trial], trial) for trial in range(trials)]
        evidence = InferenceInputs(sample.estimate, sample, offers, (-np.inf, np.inf), {})
        infer = make_inference(self.subject.provided, self.subject.options, evidence, 0)
        return infer(np.full(trials, null), level)

    def _offers(self, scores: Floats, seed: int) -> dict[str, Callable[[], Any]]:
        size, paired = scores.shape[1], len(scores) == 2
        values = scores[0] - scores[1] if paired else scores[0]
        draw = partial(np.random.default_rng(seed).integers, size=(_RESAMPLES, size))
        offers: dict[str, Callable[[], Any]] = {"candidate": lambda: scores[0]}
        if self.folds:
            offers["repeat"] = lambda: np.arange(size) // 2
        else:
            offers["weight"] = lambda: np.ones(size)
            offers["bootstrapped"] = lambda: values[draw(size)].mean(axis=1)
        if paired:
            offers["baseline"] = lambda: scores[1]
        if paired and not self.folds:
            offers["swapped"] = lambda: (values * (2 * draw(2) - 1)).mean(axis=1)
        return offers


def faults(subject: Subject[StatTest]) -> Iterator[str]:
    test = subject.item
    worlds = {"rows": test.metrics != (), "fold scores": test.folds or test.runs}
    if not any(worlds.values()):
        yield "it fits no metric, no folds and no runs, so no rule could use it."
    for name in (name for name, fits in worlds.items() if fits):
        found = _in_world(_World(subject, folds=name != "rows"), test)
        yield from (f"on {name}, {fault}" for fault in found)


def _in_world(world: _World, test: StatTest) -> Iterator[str]:
    cases = {"no difference": (0.0, 0.0, True)}
    if test.margins:
        cases["a difference equal to the margin"] = (0.2, 0.2, True)
    if test.limits:
        cases["a value equal to the limit"] = (0.0, _BASE, False)
    for case, (gain, null, paired) in cases.items():
        found = world.infer(gain, null, TRIALS // 3 if world.folds else TRIALS, paired=paired)
        if np.isnan(found.low).mean() > 0.05:
            yield f"it gives no interval: {next(iter(found.reasons.values()))}."
            return
        yield from (f"with {case}, {fault}" for fault in _against_the_truth(found, null))
    usual, again, surer = (world.infer(0, 0, _FEW, level=each) for each in (0.8, 0.8, 0.98))
    if not same([usual.low, usual.high, usual.p_value], [again.low, again.high, again.p_value]):
        yield "two calls on the same data differ. Draw from the input 'rng'."
    if not np.nanmean(surer.high - surer.low) > np.nanmean(usual.high - usual.low):
        yield "its interval does not widen with 'confidence'."
    gross = world.infer(0.6, 0, _FEW)
    if not np.mean(gross.low > 0) > 0.8:
        yield "it does not show a far better candidate to be better. Use candidate minus baseline."


def _against_the_truth(found: Inference, truth: float) -> Iterator[str]:
    above, below = found.low > truth, found.high < truth
    if too_often(above, 0.025) or too_often(below, 0.025):
        yield (
            f"its 95% interval lay wholly to one side of the truth in "
            f"{max(above.mean(), below.mean()):.0%} of trials, and 2.5% is promised."
        )
    given = np.isfinite(found.low)
    agrees = np.where(above | below, found.p_value < 0.06, found.p_value > 0.04)
    if np.mean(given & ~agrees) > 0.01:
        yield "its p-value and its interval disagree. Make both two-sided, and against 'margin'."
