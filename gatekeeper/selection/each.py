"""The same work for each candidate, on several cores where that is known to be safe."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from gatekeeper.common import progress
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.common.threads import map_in_threads
from gatekeeper.engine.context import Context
from gatekeeper.measure.metric_rule import MetricRule
from gatekeeper.models.manifest import Model

T = TypeVar("T")


def for_each(
    work: Callable[[Model], T],
    models: Sequence[Model],
    context: Context,
    rules: Sequence[MetricRule],
) -> list[T]:
    def announced(model: Model) -> T:
        progress.step(f"Measuring {model.manifest.name}")
        return work(model)

    # The first goes alone, and leaves read whatever they all share.
    results = [announced(model) for model in models[:1]]
    if len(models) > 1:
        progress.step(f"Measuring {len(models):,} candidates")
        notes = set(context.sources.notes)
        results += map_in_threads(announced, models[1:], _rows_for_threads(models, context, rules))
        for note in sorted(context.sources.notes.keys() - notes):  # whichever thread was first
            context.sources.notes[note] = context.sources.notes.pop(note)
    return results


def _rows_for_threads(
    models: Sequence[Model], context: Context, rules: Sequence[MetricRule]
) -> int:
    """Return the number of rows that threads would work on, or 0 if threads would be unsafe."""
    if not all(rule.source.thread_safe for rule in rules):
        return 0
    splits = {split for rule in rules for split in rule.reads.judged}
    if not all(splits <= model.manifest.predictions.keys() for model in models):
        return 0
    try:
        return max((context.sources.predictions(models[0], s).height for s in splits), default=0)
    except GatekeeperError:  # `work` reports it, along with the other candidates' faults
        return 0
