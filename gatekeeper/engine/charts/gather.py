"""Chooses the pictures of a run. They come after the verdict, and read no file that it did not."""

from collections.abc import Iterator

import numpy as np

from gatekeeper.common import progress
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.engine.charts import IllustratedRun
from gatekeeper.engine.charts.predictions import pictures_of_split
from gatekeeper.inputs.split import Split
from gatekeeper.measure.bind import Computed, MetricRule
from gatekeeper.results.charts import Chain, Latency, Plugins
from gatekeeper.rules.generalization import GeneralizationRule

_LEVELS = np.r_[np.linspace(0, 0.9, 46), 1 - np.geomspace(0.09, 0.001, 30)]


def pictures_of(run: IllustratedRun) -> tuple[object, ...]:
    progress.step("Drawing the pictures")
    split = _shown_split(run)
    with np.errstate(all="ignore"):
        of_rows = list(pictures_of_split(split)) if split else []
    loaded = run.policy.registry.plugins.values()
    plugins = {each.name: each.origin for each in loaded if not each.built_in}
    return (*of_rows, *run.pictures, *_chains(run), *_latencies(run), Plugins(plugins))


def _shown_split(run: IllustratedRun) -> Split | None:
    """Test, or else the first split that was measured; with the baseline, if that was too."""
    judged = {result.id: result for result in run.results if result.status != "error"}
    compared: dict[str, bool] = {}
    for rule in run.policy.rules:
        if isinstance(rule, MetricRule) and isinstance(rule.source, Computed) and rule.id in judged:
            result = judged[rule.id]
            paired = any(each.baseline_value is not None for each in (result, *result.details))
            compared |= {name: paired or compared.get(name, False) for name in rule.splits}
        elif isinstance(rule, GeneralizationRule):
            for link in reversed(rule.links):
                if link.rule.id in judged:
                    compared.setdefault(link.later, False)
    if run.candidate is None or not compared:
        return None
    name = "test" if "test" in compared else next(iter(compared))
    if run.baseline and compared[name] and run.sources.at_hand(run.baseline, name):
        try:
            return run.sources.split(name, run.candidate, run.baseline)
        except GatekeeperError:
            pass  # a rule with only limits does not depend on the baseline, and nor does this
    return run.sources.split(name, run.candidate)


def _chains(run: IllustratedRun) -> Iterator[Chain]:
    for rule in run.policy.rules:
        if isinstance(rule, GeneralizationRule):
            stages = [rule.links[0].earlier, *(link.later for link in rule.links)]
            yield Chain(stages, [link.rule.id for link in rule.links])


def _latencies(run: IllustratedRun) -> Iterator[Latency]:
    for (models, split, batch_size), timings in run.probes.timed() if run.machine else ():
        seconds = {
            model.role: np.quantile(timings.joined(at)[0], _LEVELS).tolist()
            for at, model in enumerate(models)
        }
        yield Latency(split, batch_size, timings.calls, _LEVELS.tolist(), seconds)
