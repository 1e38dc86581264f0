"""Calls a probe's function on what was timed, and gives its number an interval."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from gatekeeper.api import Floats, Quantile, Reading, Share, Undefined
from gatekeeper.common.formatting import count_noun, figure
from gatekeeper.inputs.sources import Sources
from gatekeeper.measure.measured import Measured
from gatekeeper.measure.metric_rule import MetricRule, Probed
from gatekeeper.measure.probes.advice import BEHIND, TIMED_OUT
from gatekeeper.measure.probes.intervals import Intervals, widen
from gatekeeper.measure.probes.timings import CPU_SECONDS, FAILED, LAG, SECONDS, Timings
from gatekeeper.models.manifest import Model

_FEWEST_BLOCKS = 5
_RESAMPLES = 300

Offers = dict[str, Callable[[], Any]]
Key = tuple[tuple[Model, ...], str, int, float | None, bool]


@dataclass(frozen=True)
class Job:
    """One probe rule on one split."""

    sources: Sources
    rule: MetricRule
    source: Probed
    split: str
    models: tuple[Model, ...]
    """The candidate, and the baseline if the rule compares with it."""

    @property
    def rate(self) -> float | None:
        """The requests a second, or None if calls are made one after another."""
        return self.sources.settings.probes.rate if self.source.probe.item.under_load else None

    @property
    def counts_failures(self) -> bool:
        """Whether a model that raises has failed one call, and not the whole run."""
        served = all(self.sources.artifact(model).keys.url for model in self.models)
        return served or bool(self.rate) or "failed" in self.source.probe.item.inputs

    @property
    def key(self) -> Key:
        """Jobs with one key can share their timings."""
        return self.models, self.split, self.source.batch_size, self.rate, self.counts_failures


def measure_timings(
    job: Job, timings: Timings, *, unit: str = "blocks", luck: float = 0.0
) -> Measured:
    """Return the probe's number for each model, with intervals over the blocks of `timings`.

    `luck` is a further standard error of the change, as a share of the baseline's value.
    """
    each, units = range(len(job.models)), len(timings.blocks[0])
    calls = np.array([float(timings.calls)])
    void = Measured(np.array([np.nan]), job.split, rows=calls)
    try:
        if doubt := _find_doubt(job, timings):
            return replace(void, reasons={0: doubt[1]}, cautions={doubt[0]: _CAUTIONS[doubt[0]]})
        values, forms = zip(*(_read(job, at, timings.joined(at)) for at in each), strict=True)
        needed = _count_needed(job, forms[0])
        if timings.calls < needed or units < _FEWEST_BLOCKS:
            raise Undefined(
                f"{count_noun(timings.calls, 'call')} {'is' if timings.calls == 1 else 'are'} too "
                f"few for an interval, which needs at least {max(needed, timings.calls + 1):,}"
            )
        rng = np.random.default_rng(job.sources.settings.seed)
        picks = rng.integers(0, units, (_RESAMPLES, units)).tolist()
        draws = np.array([[_read(job, at, timings.joined(at, p))[0] for p in picks] for at in each])
    except Undefined as why:
        return replace(void, reasons={0: str(why)})
    intervals = Intervals(job.rule, job.sources.registry)
    # Resampling understates the variance by one unit's worth.
    draws *= math.sqrt(units / (units - 1))
    own, change = intervals.of_units(list(values), draws, units, unit, luck * abs(values[-1]))
    failed = [timings.joined(at)[FAILED] > 0 for at in each]
    if isinstance(forms[0], Quantile):
        exact = intervals.of_quantile(values[0], forms[0])
        own = widen(exact, own) if job.rate else exact
    elif all(isinstance(forms[at], Share) and values[at] == failed[at].mean() for at in each):
        exact, exact_change = intervals.of_share(failed)
        own, change = widen(exact, own), exact_change and change and widen(exact_change, change)
    measured = to_measured(job, list(values), forms[0])
    cautions = measured.cautions | _describe_load(job, [int(each.sum()) for each in failed])
    return replace(measured, rows=calls, own=own, change=change, cautions=cautions)


def count_needed_calls(job: Job) -> int:
    """Return the fewest calls on which the probe has an interval."""
    try:
        return _count_needed(job, _read(job, 0, np.ones((4, _FEWEST_BLOCKS)))[1]) if job.rate else 0
    except Undefined:
        return _FEWEST_BLOCKS


def read_probe(job: Job, model: Model, offers: Offers) -> tuple[float, Any]:
    """Return the probe's number, and what it returned."""
    probe = job.source.probe
    offers = {
        **offers,
        "batch_size": lambda: job.source.batch_size,
        "files": lambda: job.sources.artifact(model).counted_files,
    }
    arguments = {name: offers[name]() for name in probe.item.inputs}
    with probe.running(), np.errstate(all="ignore"):
        returned = probe.item.call(arguments.__getitem__, job.source.options)
        value = to_number(returned)
    if not math.isfinite(value):
        raise Undefined(f"the probe returned NaN or infinity for the {model.role}")
    return value, returned


def to_number(returned: Any) -> float:
    """Return the value of whatever a probe may return."""
    if isinstance(returned, Quantile):
        return float(np.quantile(returned.values, returned.level))
    if isinstance(returned, Share):
        return float(returned.part / returned.whole)
    value = returned.value if isinstance(returned, Reading) else returned
    if not isinstance(value, Real):
        raise TypeError(f"it returned {type(value).__name__}, not a number")
    return float(value)


def to_measured(job: Job, values: list[float], returned: Any) -> Measured:
    """Return the record of each model's value, without intervals."""
    probe = job.source.probe.item
    baseline: Floats | None = np.array(values[1:]) if len(values) > 1 else None
    return Measured(
        np.array(values[:1]),
        job.split if probe.timed or probe.live else None,
        baseline=baseline,
        cautions={probe.name: returned.note} if isinstance(returned, Reading) else {},
    )


def _read(job: Job, at: int, times: Floats) -> tuple[float, Any]:
    offers: Offers = {
        "seconds": lambda: times[SECONDS],
        "cpu_seconds": lambda: times[CPU_SECONDS],
        "failed": lambda: times[FAILED] > 0,
    }
    return read_probe(job, job.models[at], offers)


def _count_needed(job: Job, form: Any) -> int:
    if not (isinstance(form, Quantile) and 0 < form.level < 1):
        return _FEWEST_BLOCKS
    # With fewer, even the slowest call is not a bound for the percentile.
    tail, level = (1 - job.sources.settings.confidence) / 2, max(form.level, 1 - form.level)
    return max(_FEWEST_BLOCKS, math.ceil(math.log(tail) / math.log(level)))


_CAUTIONS = {
    BEHIND: "This says nothing about the model.",
    TIMED_OUT: "A call that failed counts as the timeout.",
}


def _find_doubt(job: Job, timings: Timings) -> tuple[str, str] | None:
    """Return a caution and a reason if the gate, and not the model, would decide the rule."""
    behind = BEHIND, f"the gate itself could not keep a rate of {job.rate or 0:,g} a second"
    if timings.behind:
        return behind
    limit, times = job.rule.keys.max, timings.joined(0)
    if limit is None or job.rule.scale.unit != "seconds" or not times[[FAILED, LAG]].any():
        return None
    punctual, unanswered = times.copy(), times.copy()
    punctual[SECONDS] -= times[LAG]
    unanswered[SECONDS, times[FAILED] > 0] = 1e9
    least, value, most = (_read(job, 0, each)[0] for each in (punctual, times, unanswered))
    if least <= limit.value < value:
        return BEHIND, "the limit is missed by less than the gate itself sent its requests late"
    if value <= limit.value < most:
        timeout = figure(job.sources.settings.probes.timeout, "seconds")
        return TIMED_OUT, f"too many calls had no answer within the timeout of {timeout}"
    return None


def _describe_load(job: Job, failures: list[int]) -> dict[str, str]:
    said = {"under_load": f"Requests left at {job.rate:,g} a second."} if job.rate else {}
    if any(failures) and "failed" not in job.source.probe.item.inputs:
        counts = (
            f"{n:,} of the {m.role}'s" for n, m in zip(failures, job.models, strict=True) if n
        )
        said["failed_calls"] = f"{' and '.join(counts)} calls failed, and count as the timeout."
    return said
