"""Which of an MLflow run's metrics belong to one of its logged models."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any


def list_run_models(run: Any) -> tuple[set[str], set[str]]:
    """Return the ids of the models that a run logged, and of those that it only used."""
    logged = run.outputs.model_outputs if run and run.outputs else ()
    used = run.inputs.model_inputs if run and run.inputs else ()
    return {each.model_id for each in logged}, {each.model_id for each in used}


def select_metrics(run: Any, model: Any, others: Sequence[Any], alone: bool) -> dict[str, float]:
    """Return the latest value of each metric that is certainly the model's.

    `model` is its logged model, if it has one, and `others` are the other models that the run
    logged or used. `alone` says that the run logged no other. A run's own summary cannot be taken
    as it is, since it holds whichever model's value came last.
    """
    summary = dict(run.data.metrics) if run else {}
    if not alone:
        return _take_latest(_separate_from_siblings(model, others, summary)) if model else {}
    run_id = run and run.info.run_id
    theirs = {e.key for e in _list_entries(others) if e.run_id == run_id}
    shared = {key: value for key, value in summary.items() if key not in theirs}
    entries = _list_entries([model] if model else [])
    return shared | _take_latest(e for e in entries if e.run_id != run_id or e.key not in shared)


def _separate_from_siblings(
    model: Any, others: Sequence[Any], summary: dict[str, float]
) -> Iterator[Any]:
    """Yield the model's entries that cannot be another's.

    MLflow gives a metric that names no model to every model that the run has logged at its step,
    and `log_model` copies the run's earlier metrics to the new model, even those of a sibling.
    """
    everyone = [model, *others]
    first = min(each.creation_timestamp for each in everyone)
    # Where a metric was logged before any model, a later value may be meant for the next model.
    early = {e.key for e in _list_entries(everyone) if e.timestamp < first}
    tied = {(e.key, e.value) for e in _list_entries(everyone)}
    holders = defaultdict(list)
    for other in others:
        for e in other.metrics or ():
            holders[e.key, e.step, e.timestamp, e.value].append(other.creation_timestamp)
    for e in model.metrics or ():
        copied = e.timestamp < model.creation_timestamp
        if created := holders.get((e.key, e.step, e.timestamp, e.value)):
            certain = not copied and e.key not in early and e.timestamp < min(created)
        else:
            certain = not copied or (e.key, summary.get(e.key)) in tied
        if certain:
            yield e


def _list_entries(models: Iterable[Any]) -> list[Any]:
    return [entry for model in models for entry in model.metrics or ()]


def _take_latest(entries: Iterable[Any]) -> dict[str, float]:
    """Return each metric's value at its last step, as MLflow does for a run."""
    return {e.key: e.value for e in sorted(entries, key=lambda e: (e.step, e.timestamp))}
