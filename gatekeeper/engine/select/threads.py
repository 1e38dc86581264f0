"""The same work for each candidate, on several cores where that is known to be safe."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from gatekeeper import progress
from gatekeeper.engine.run import Run
from gatekeeper.errors import GatekeeperError
from gatekeeper.inputs.manifest import Model
from gatekeeper.policy.folds import Folds
from gatekeeper.policy.metric_rule import Computed, MetricRule, Reported

T = TypeVar("T")

_MOST_THREADS = 4
_FEWEST_ROWS = 20_000
"""With fewer, the time goes to Python and not to NumPy, so threads only wait for each other."""


def for_each(
    work: Callable[[Model], T], models: Sequence[Model], run: Run, rules: Sequence[MetricRule]
) -> list[T]:
    def announced(model: Model) -> T:
        progress.step(f"Measuring {model.manifest.name}")
        return work(model)

    # The first goes alone, and leaves read whatever they all share.
    results = [announced(model) for model in models[:1]]
    if len(models) < 3 or not _worth_threads(models, run, rules):
        return results + [announced(model) for model in models[1:]]
    progress.step(f"Measuring {len(models):,} candidates")
    notes = dict(run.sources.notes)
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
    try:
        results += pool.map(work, models[1:])
    finally:
        pool.shutdown(cancel_futures=True)
    for note in sorted(run.sources.notes.keys() - notes):  # whichever thread was first
        run.sources.notes[note] = run.sources.notes.pop(note)
    return results


def _worth_threads(models: Sequence[Model], run: Run, rules: Sequence[MetricRule]) -> bool:
    """Other people's plugins and models may not be thread-safe, and probes need a quiet machine."""
    splits = set()
    for rule in rules:
        source = rule.source
        if isinstance(source, Computed):
            plugins = (source.metric.plugin, source.test.plugin)
            if not all(plugin.thread_safe for plugin in plugins):
                return False
            splits |= {*rule.splits}
        elif not isinstance(source, Folds | Reported):
            return False
    if not all(splits <= model.manifest.predictions.keys() for model in models):
        return False
    try:
        return any(run.sources.predictions(models[0], s).height >= _FEWEST_ROWS for s in splits)
    except GatekeeperError:  # `work` reports it, along with the other candidates' faults
        return False
