"""A probe rule to a `Measured`. Rules that read the same timings share them."""

import math
from collections.abc import Callable, Hashable
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from gatekeeper.api import Undefined
from gatekeeper.common.errors import GatekeeperError, quote_list
from gatekeeper.common.formatting import count_noun
from gatekeeper.inputs.sources import Sources
from gatekeeper.measure.measured import Measured, normal_quantile
from gatekeeper.measure.metric_rule import MetricRule, Probed
from gatekeeper.measure.probes.intervals import Intervals
from gatekeeper.measure.probes.machine import machine
from gatekeeper.measure.probes.readings import (
    Job,
    Key,
    count_needed_calls,
    measure_timings,
    read_probe,
    to_measured,
)
from gatekeeper.measure.probes.timings import Timings, as_blocks, extend, offer_load
from gatekeeper.models.artifact import not_served
from gatekeeper.models.manifest import Model
from gatekeeper.policy.schema import Probes
from gatekeeper.results.charts import Latency

_EARLY_SHARE = 0.04
"""The share of the error rate that each early look at a limit spends. There are at most three."""
_LEVELS = np.r_[np.linspace(0, 0.9, 46), 1 - np.geomspace(0.09, 0.001, 30)]
_PRECISION = 1 / 3
"""Calls are added until the interval's half-width is this share of the margin. Stopping on the
width, and not on the outcome, keeps the interval honest."""

_LUCK = 0.03
"""Two processes of one model differ for life, by how their memory happens to be laid out. Blocks
cannot show that, so a comparison allows it this standard deviation, as a share of the baseline."""
_PAIRS = 6
"""When that allowance leaves a rule undecided, the luck is measured, on this many new pairs."""


class ProbeMeasurer:
    def __init__(self, sources: Sources) -> None:
        self._sources, self._settings = sources, sources.settings
        self._timings: dict[Key, Timings] = {}
        self._timed_for: dict[Key, dict[str, None]] = {}
        self._restarted: dict[object, Timings] = {}
        self._doubts: dict[Model, str] = {}
        self._counts: dict[Model, str] = {}
        self.machine = machine(self._settings.probes.threads or 1)

    def measure(
        self, rule: MetricRule, source: Probed, split: str, candidate: Model, baseline: Model | None
    ) -> Measured:
        probe = source.probe.item
        models = (candidate, baseline) if baseline and rule.margin else (candidate,)
        for model in models:
            self._sources.artifact(model)
            if "cpu_seconds" in probe.inputs and self._sources.artifact(model).keys.url:
                raise not_served(model, "CPU time")
        job = Job(self._sources, rule, source, split, models)
        if baseline and not rule.margin:
            # A rule with only limits shows the baseline where that takes no loading.
            both = replace(job, models=(candidate, baseline))
            # Turns let a queue drain, so under load a limit gets an unbroken run of its own.
            if both.key in self._timings and not job.rate:
                job = both if probe.timed else job
            if not (probe.timed or probe.live):
                with suppress(GatekeeperError):
                    return self._repeated(both)
        measured = self._timed(job) if probe.timed else self._repeated(job)
        if probe.timed:
            self._timed_for.setdefault(job.key, {})[rule.id] = None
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
                rules = list(self._timed_for.get(key, ()))
                charts[key] = Latency(
                    key[1], key[2], timings.calls, _LEVELS.tolist(), seconds, rules
                )
        return charts

    def _note(self, job: Job) -> None:
        cpu, cores, threads = (self.machine[name] for name in ("cpu", "cores", "threads"))
        where = f"{count_noun(int(threads), 'thread')}, on {cpu} ({count_noun(int(cores), 'core')})"
        if not all(self._sources.artifact(model).keys.url for model in job.models):
            self._sources.notes[f"The probes ran with {where}."] = None
        for model in job.models:
            self._sources.notes.pop(self._counts.pop(model, ""), None)
            if calls := self._sources.host.probe_calls[model]:
                said = f"The probes made {count_noun(calls, 'call')} to the {model.role}'s model"
                self._counts[model] = f"{said}, warm-up included."
                self._sources.notes[self._counts[model]] = None
            # A later probe may have found rows to check them on.
            self._sources.notes.pop(self._doubts.pop(model, ""), None)
            if splits := self._sources.host.unverified(model):
                note = self._doubts[model] = (
                    f"The {model.role}'s saved predictions for {quote_list(splits)} were not "
                    "checked against its model: the policy has no dataset for them."
                )
                self._sources.notes[note] = None

    def _timed(self, job: Job) -> Measured:
        probes, needed = self._settings.probes, count_needed_calls(job)
        timings = self._timings.pop(job.key, None) or Timings([[] for _ in job.models])

        def suffice() -> bool:
            return timings.calls > 0 and self._precise(job, measure_timings(job, timings))

        def settled() -> bool:
            return timings.calls > 0 and self._is_settled(job, measure_timings(job, timings))

        if job.rate:
            # An unbroken run cannot be continued, so a rule that lacks calls starts a longer one.
            short = timings.calls < needed and probes.runs is None and probes.budget is None
            if not timings.behind and (short or not timings.calls):
                timings = Timings([[] for _ in job.models])
                self._extend(job, timings, probes, suffice, settled)
        elif not (
            timings.exhausted(probes) or settled() or (timings.is_usual(probes) and suffice())
        ):
            self._extend(job, timings, probes, suffice, settled)
        self._timings[job.key] = timings
        # A server is what ships, and cannot be started again, so its luck is part of the result.
        if any(self._sources.artifact(model).keys.url for model in job.models):
            return measure_timings(job, timings)
        measured = measure_timings(job, timings, luck=_LUCK)
        if not self._luck_could_decide(job, measured):
            return measured
        # The first timings are left out: they were singled out for lying near the margin.
        key = (*job.key, timings.calls)
        if key not in self._restarted:
            share = probes.model_copy(update={"runs": math.ceil(2 * timings.calls / _PAIRS)})
            pairs = [Timings([[] for _ in job.models]) for _ in range(_PAIRS)]
            for pair in pairs:
                self._extend(job, pair, share, lambda: True, lambda: True)
            self._restarted[key] = as_blocks(pairs)
        return measure_timings(job, self._restarted[key], unit="processes")

    def _extend(
        self,
        job: Job,
        timings: Timings,
        probes: Probes,
        suffice: Callable[[], bool],
        settled: Callable[[], bool],
    ) -> None:
        with ExitStack() as stack:
            running = [stack.enter_context(self._probing(job, model)) for model in job.models]
            if job.rate:
                offer_load(timings, running, probes, job.rate, count_needed_calls(job))
            else:
                extend(timings, running, probes, suffice, settled)

    def _is_settled(self, job: Job, measured: Measured) -> bool:
        """Say whether a rule with only limits is so far from them that more calls are wasted."""
        limits = [each.value for each in (job.rule.keys.min, job.rule.keys.max) if each]
        if job.rule.margin or measured.own is None:
            return False
        level = 1 - _EARLY_SHARE * (1 - self._settings.confidence)
        interval = measured.own(measured.value, level)
        return all(interval.high[0] < limit or limit < interval.low[0] for limit in limits)

    def _precise(self, job: Job, measured: Measured) -> bool:
        if np.isnan(measured.value[0]):
            return False
        limit, low, high = self._margin_and_interval(job, measured)
        return not limit or not high - low > 2 * _PRECISION * abs(limit)

    def _luck_could_decide(self, job: Job, measured: Measured) -> bool:
        """Say whether the rule is undecided, and the allowance for luck is much of the reason."""
        limit, low, high = self._margin_and_interval(job, measured)
        if job.rule.keys.evidence == "observed" or not low <= limit <= high:
            return False
        assert measured.baseline is not None
        allowance = normal_quantile(self._settings.confidence) * _LUCK * abs(measured.baseline[0])
        return bool((high - low) / 2 < 2 * allowance)

    def _margin_and_interval(self, job: Job, measured: Measured) -> tuple[float, float, float]:
        """Return the rule's required difference and the ends of its interval, or three NaNs."""
        margin = job.rule.margin
        if margin is None or measured.baseline is None or measured.change is None:
            return np.nan, np.nan, np.nan
        limit = margin.difference(job.rule.scale.side, measured.baseline)[0]
        interval = measured.change(np.array([limit]), self._settings.confidence)
        return limit, interval.low[0], interval.high[0]

    def _repeated(self, job: Job) -> Measured:
        """Return one reading, or one from each of several new processes for an interval."""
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
        measured = to_measured(job, values, form)
        if repeats == 1:
            return measured
        intervals = Intervals(rule, self._sources.registry)
        own, change = intervals.of_units(
            values, readings / math.sqrt(repeats), repeats, "processes"
        )
        return replace(measured, own=own, change=change)

    def _read_once(self, job: Job, model: Model) -> tuple[float, Any]:
        if not job.source.probe.item.live:
            return read_probe(job, model, {})
        with self._probing(job, model) as running:

            def process() -> Any:
                running.exercise()
                return running.process

            return read_probe(job, model, {"model": lambda: running, "process": process})

    def _probing(self, job: Job, model: Model) -> Any:
        return self._sources.host.probing(
            model, job.models[0], job.split, job.source.batch_size, tolerant=job.counts_failures
        )
