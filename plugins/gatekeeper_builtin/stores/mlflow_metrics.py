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
    if not alone:
        return _take_latest(_separate_from_siblings(run, model, others)) if model else {}
    summary = run.data.metrics if run else {}
    run_id = run and run.info.run_id
    theirs = {e.key for e in _list_entries(others) if e.run_id == run_id}
    shared = {key: value for key, value in summary.items() if key not in theirs}
    entries = _list_entries([model] if model else [])
    return shared | _take_latest(e for e in entries if e.run_id != run_id or e.key not in shared)


def _separate_from_siblings(run: Any, model: Any, others: Sequence[Any]) -> Iterator[Any]:
    """Yield the model's entries that cannot be another's.

    MLflow gives a metric that names no model to the first model that the run logged at its step,
    or to all of them, and `log_model` copies the run's earlier metrics to the new model, even those
    of a sibling.
    """
    everyone = [model, *others]
    first = min(each.creation_timestamp for each in everyone)
    # Where a metric was logged before any model, a later value may be meant for the next model.
    early = {e.key for e in _list_entries(everyone) if e.timestamp < first}
    tied = {(e.key, e.value) for e in _list_entries(everyone)}
    # A run lists a model among its inputs once `log_metric` has been given the model's id.
    named = model.model_id in list_run_models(run)[1]
    later = [each for each in others if each.creation_timestamp > model.creation_timestamp]
    holders = defaultdict(list)
    for other in others:
        for e in other.metrics or ():
            holders[e.key, e.step, e.timestamp, e.value].append(other.creation_timestamp)
    for e in model.metrics or ():
        copied = e.timestamp < model.creation_timestamp
        if created := holders.get((e.key, e.step, e.timestamp, e.value)):
            certain = not copied and e.key not in early and e.timestamp < min(created)
        elif copied:
            certain = (e.key, run.data.metrics.get(e.key)) in tied
        elif named or e.run_id != run.info.run_id:
            certain = True
        else:
            certain = not any(_may_be_meant_for(each, e, e.key in early) for each in later)
        if certain:
            yield e


def _may_be_meant_for(sibling: Any, entry: Any, early: bool) -> bool:
    """Whether a later sibling could be the subject of an entry, having no such metric itself."""
    created = sibling.creation_timestamp
    has_own = any(e.key == entry.key and e.timestamp >= created for e in sibling.metrics or ())
    return not has_own and (early or created <= entry.timestamp)


def _list_entries(models: Iterable[Any]) -> list[Any]:
    return [entry for model in models for entry in model.metrics or ()]


def _take_latest(entries: Iterable[Any]) -> dict[str, float]:
    """Return each metric's value at its last step, as MLflow does for a run."""
    return {e.key: e.value for e in sorted(entries, key=lambda e: (e.step, e.timestamp))}
