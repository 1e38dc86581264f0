"""A probe rule to a `Measured`. Rules that read the same timings share them."""

import math
from collections.abc import Callable, Hashable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from gatekeeper.api import Floats, Quantile, Reading, Undefined
from gatekeeper.common.errors import GatekeeperError, quote_list
from gatekeeper.common.formatting import count_noun
from gatekeeper.inputs.sources import Sources
from gatekeeper.measure.measured import Measured, normal_quantile
from gatekeeper.measure.metric_rule import MetricRule, Probed
from gatekeeper.measure.probes.intervals import Intervals
from gatekeeper.measure.probes.machine import machine
from gatekeeper.measure.probes.timings import Timings, as_blocks, extend
from gatekeeper.models.manifest import Model
from gatekeeper.policy.schema import Probes
from gatekeeper.results.charts import Latency

_FEWEST_BLOCKS = 5
_RESAMPLES = 300
_LEVELS = np.r_[np.linspace(0, 0.9, 46), 1 - np.geomspace(0.09, 0.001, 30)]
_PRECISION = 1 / 3
"""Calls are added until the interval's half-width is this share of the margin. Stopping on the
width, and not on the outcome, keeps the interval honest."""

_LUCK = 0.03
"""Two processes of one model differ for life, by how their memory happens to be laid out. Blocks
cannot show that, so a comparison allows it this standard deviation, as a share of the baseline."""
_PAIRS = 6
"""When that allowance leaves a rule undecided, the luck is measured, on this many new pairs."""

Offers = dict[str, Callable[[], Any]]
_Key = tuple[tuple[Model, ...], str, int]


@dataclass(frozen=True)
class _Job:
    rule: MetricRule
    source: Probed
    split: str
    models: tuple[Model, ...]
    """The candidate, and the baseline if the rule compares with it."""

    @property
    def key(self) -> _Key:
        """Jobs with one key can share their timings."""
        return self.models, self.split, self.source.batch_size


class ProbeMeasurer:
    def __init__(self, sources: Sources) -> None:
        self._sources, self._settings = sources, sources.settings
        self._timings: dict[_Key, Timings] = {}
        self._restarted: dict[object, Timings] = {}
        self._doubts: dict[Model, str] = {}
        self.machine = machine(self._settings.probes.threads or 1)

    def measure(
        self, rule: MetricRule, source: Probed, split: str, candidate: Model, baseline: Model | None
    ) -> Measured:
        probe = source.probe.item
        models = (candidate, baseline) if baseline and rule.margin else (candidate,)
        for model in models:
            self._sources.artifact(model)
        job = _Job(rule, source, split, models)
        if baseline and not rule.margin:
            # A rule with only limits shows the baseline where that takes no loading.
            both = replace(job, models=(candidate, baseline))
            if both.key in self._timings:
                job = both if probe.timed else job
            if not (probe.timed or probe.live):
                with suppress(GatekeeperError):
                    return self._repeated(both)
        measured = self._timed(job) if probe.timed else self._repeated(job)
        if probe.timed or probe.live:
            self._note(job)
        return measured

    def chart_latencies(self) -> dict[Hashable, object]:
        """Return a chart of the calls timed so far, by models, split and batch size."""
        charts: dict[Hashable, object] = {}
        for key, timings in self._timings.items():
            if timings.calls:
                seconds = {
                    model.role: np.quantile(timings.joined(at)[0], _LEVELS).tolist()
                    for at, model in enumerate(key[0])
                }
                charts[key] = Latency(*key[1:], timings.calls, _LEVELS.tolist(), seconds)
        return charts

    def _note(self, job: _Job) -> None:
        cpu, cores, threads = (self.machine[name] for name in ("cpu", "cores", "threads"))
        where = f"{count_noun(int(threads), 'thread')}, on {cpu} ({count_noun(int(cores), 'core')})"
        self._sources.notes[f"The probes ran with {where}."] = None
        for model in job.models:
            # A later probe may have found rows to check them on.
            self._sources.notes.pop(self._doubts.pop(model, ""), None)
            if splits := self._sources.host.unverified(model):
                note = self._doubts[model] = (
                    f"The {model.role}'s saved predictions for {quote_list(splits)} were not "
                    "checked against its model: the policy has no dataset for them."
                )
                self._sources.notes[note] = None

    def _timed(self, job: _Job) -> Measured:
        probes = self._settings.probes
        timings = self._timings.pop(job.key, None) or Timings([[] for _ in job.models])

        def suffice() -> bool:
            return timings.calls > 0 and self._precise(job, self._from_timings(job, timings))

        if not timings.exhausted(probes) and not suffice():
            self._extend(job, timings, probes, suffice)
        self._timings[job.key] = timings
        measured = self._from_timings(job, timings, luck=_LUCK)
        if not self._luck_could_decide(job, measured):
            return measured
        # The first timings are left out: they were singled out for lying near the margin.
        key = (*job.key, timings.calls)
        if key not in self._restarted:
            share = probes.model_copy(update={"runs": math.ceil(2 * timings.calls / _PAIRS)})
            pairs = [Timings([[] for _ in job.models]) for _ in range(_PAIRS)]
            for pair in pairs:
                self._extend(job, pair, share, lambda: True)
            self._restarted[key] = as_blocks(pairs)
        return self._from_timings(job, self._restarted[key], unit="processes")

    def _extend(
        self, job: _Job, timings: Timings, probes: Probes, suffice: Callable[[], bool]
    ) -> None:
        with ExitStack() as stack:
            running = [stack.enter_context(self._probing(job, model)) for model in job.models]
            extend(timings, running, probes, suffice)

    def _precise(self, job: _Job, measured: Measured) -> bool:
        if np.isnan(measured.value[0]):
            return False
        limit, low, high = self._margin_and_interval(job, measured)
        return not limit or not high - low > 2 * _PRECISION * abs(limit)

    def _luck_could_decide(self, job: _Job, measured: Measured) -> bool:
        """Say whether the rule is undecided, and the allowance for luck is much of the reason."""
        limit, low, high = self._margin_and_interval(job, measured)
        if job.rule.keys.evidence == "observed" or not low <= limit <= high:
            return False
        assert measured.baseline is not None
        allowance = normal_quantile(self._settings.confidence) * _LUCK * abs(measured.baseline[0])
        return bool((high - low) / 2 < 2 * allowance)

    def _margin_and_interval(self, job: _Job, measured: Measured) -> tuple[float, float, float]:
        """Return the difference that the rule asks for, and the ends of its interval, or three
        NaNs.
        """
        margin = job.rule.margin
        if margin is None or measured.baseline is None or measured.change is None:
            return np.nan, np.nan, np.nan
        limit = margin.difference(job.rule.scale.side, measured.baseline)[0]
        interval = measured.change(np.array([limit]), self._settings.confidence)
        return limit, interval.low[0], interval.high[0]

    def _from_timings(
        self, job: _Job, timings: Timings, *, unit: str = "blocks", luck: float = 0.0
    ) -> Measured:
        def read(at: int, blocks: Any = None) -> tuple[float, Any]:
            times = timings.joined(at, blocks)
            offers: Offers = {"seconds": lambda: times[0], "cpu_seconds": lambda: times[1]}
            return self._read(job, job.models[at], offers)

        each, units = range(len(job.models)), len(timings.blocks[0])
        calls = np.array([float(timings.calls)])
        try:
            values, forms = zip(*(read(at) for at in each), strict=True)
            self._expect_enough(forms[0], timings.calls, units)
            picks = np.random.default_rng(self._settings.seed).integers(
                0, units, (_RESAMPLES, units)
            )
            draws = np.array([[read(at, pick.tolist())[0] for pick in picks] for at in each])
        except Undefined as why:
            return Measured(np.array([np.nan]), job.split, rows=calls, reasons={0: str(why)})
        intervals = Intervals(job.rule, self._sources.registry)
        # Resampling understates the variance by one unit's worth.
        draws *= math.sqrt(units / (units - 1))
        own, change = intervals.of_units(list(values), draws, units, unit, luck * abs(values[-1]))
        if isinstance(forms[0], Quantile):
            own = intervals.of_quantile(values[0], forms[0])
        return replace(_measured(job, list(values), forms[0]), rows=calls, own=own, change=change)

    def _expect_enough(self, form: Any, calls: int, blocks: int) -> None:
        needed = _FEWEST_BLOCKS
        if isinstance(form, Quantile) and 0 < form.level < 1:
            # With fewer, even the slowest call is not a bound for the percentile.
            tail, level = (1 - self._settings.confidence) / 2, max(form.level, 1 - form.level)
            needed = max(needed, math.ceil(math.log(tail) / math.log(level)))
        if calls < needed or blocks < _FEWEST_BLOCKS:
            raise Undefined(
                f"{count_noun(calls, 'call')} {'is' if calls == 1 else 'are'} too few, since it "
                f"takes at least {max(needed, calls + 1):,}"
            )

    def _repeated(self, job: _Job) -> Measured:
        """Return one reading, or one from each of several new processes if the rule needs an
        interval.
        """
        probe, rule = job.source.probe.item, job.rule
        needs_interval = (
            rule.keys.evidence or ("proven" if rule.margin else "observed")
        ) != "observed"
        repeats = probe.repeats if needs_interval and probe.live else 1
        readings, form = np.empty((len(job.models), repeats)), None
        try:
            for repeat in range(repeats):
                for at, model in list(enumerate(job.models))[:: -1 if repeat % 2 else 1]:
                    readings[at, repeat], returned = self._read_once(job, model)
                    form = returned if at == 0 else form
        except Undefined as why:
            return Measured(np.array([np.nan]), job.split, reasons={0: str(why)})
        values = readings.mean(axis=1).tolist()
        measured = _measured(job, values, form)
        if repeats == 1:
            return measured
        intervals = Intervals(rule, self._sources.registry)
        own, change = intervals.of_units(
            values, readings / math.sqrt(repeats), repeats, "processes"
        )
        return replace(measured, own=own, change=change)

    def _read_once(self, job: _Job, model: Model) -> tuple[float, Any]:
        if not job.source.probe.item.live:
            return self._read(job, model, {})
        with self._probing(job, model) as running:

            def process() -> Any:
                running.exercise()
                return running.process

            return self._read(job, model, {"model": lambda: running, "process": process})

    def _probing(self, job: _Job, model: Model) -> Any:
        return self._sources.host.probing(model, job.models[0], job.split, job.source.batch_size)

    def _read(self, job: _Job, model: Model, offers: Offers) -> tuple[float, Any]:
        """Return the probe's number, and what it returned."""
        probe = job.source.probe
        offers = {
            **offers,
            "batch_size": lambda: job.source.batch_size,
            "files": lambda: self._sources.artifact(model).counted_files,
        }
        arguments = {name: offers[name]() for name in probe.item.inputs}
        with probe.running(), np.errstate(all="ignore"):
            returned = probe.item.call(arguments.__getitem__, job.source.options)
            value = to_number(returned)
        if not math.isfinite(value):
            raise Undefined(f"the probe returned NaN or infinity for the {model.role}")
        return value, returned


def to_number(returned: Any) -> float:
    if isinstance(returned, Quantile):
        return float(np.quantile(returned.values, returned.level))
    value = returned.value if isinstance(returned, Reading) else returned
    if not isinstance(value, Real):
        raise TypeError(f"it returned {type(value).__name__}, not a number")
    return float(value)


def _measured(job: _Job, values: list[float], returned: Any) -> Measured:
    probe = job.source.probe.item
    baseline: Floats | None = np.array(values[1:]) if len(values) > 1 else None
    return Measured(
        np.array(values[:1]),
        job.split if probe.timed or probe.live else None,
        baseline=baseline,
        cautions={probe.name: returned.note} if isinstance(returned, Reading) else {},
    )
