"""What the gate assumes of a metric when it resamples, slices and compares it."""

import math
from collections.abc import Iterator

import numpy as np

from gatekeeper.api import Confusion, Floats, Influence, Metric, Share, Unfit
from gatekeeper.api.columns import NamedColumn
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.inputs.view import View
from gatekeeper.measure.rows.evaluate import Evaluator
from gatekeeper.stats.layout import Layout, Segments
from gatekeeper.testing.rows import (
    GROUPS,
    ROWS,
    SAMPLED_TASKS,
    inputs_for,
    make_view,
    taken,
    with_outputs,
)
from gatekeeper.testing.subject import Subject, is_worse, outside, same

_GOOD, _FAIR, _POOR = 0.02, 0.3, 1.0


def faults(subject: Subject[Metric]) -> Iterator[str]:
    metric = subject.item
    named = {
        name: NamedColumn("\n".join(given) if isinstance(given, list) else given, column)
        for name, column in metric.columns.items()
        if isinstance(given := subject.options.get(name), str | list)
    }
    evaluator = Evaluator(subject.provided, subject.options | named)
    known = subject.find_tasks()
    if unknown := [name for name in metric.tasks or () if name not in known]:
        yield f"`tasks` must be a tuple of {', '.join(known)}, and it has {unknown[0]!r}."
        return
    tasks = [n for n in metric.tasks or known if metric.inputs.keys() <= known[n].metric_inputs]
    if tasks and not (tasks := [name for name in tasks if name in SAMPLED_TASKS]):
        return  # only its task knows what its rows are like, so there are none to try it on
    if not tasks:
        yield "none of its `tasks` has all of its inputs, so no rule could use it."
    found = {task: list(_in_task(subject, evaluator, task)) for task in tasks}
    sound = [task for task in tasks if not found[task]]
    for task in (task for task in tasks if found[task]):
        yield from (f"with `task: {task}`, {fault}" for fault in found[task])
        if sound:
            yield f"if it is only for some tasks, declare them. It conforms in {', '.join(sound)}."
        return


def _in_task(subject: Subject[Metric], evaluator: Evaluator, task: str) -> Iterator[str]:
    good, fair, poor = (make_view(inputs_for(task, share), task) for share in (_GOOD, _FAIR, _POOR))
    if subject.item.expects and (bounds := subject.item.expects.bounds):
        sign = 1 if bounds[1] > 0 else -1
        good, fair, poor = (
            view.with_inputs(y_score=np.clip(sign * view["y_score"], *bounds))
            for view in (good, fair, poor)
        )
    try:
        values = [evaluator.value(view) for view in (good, fair, poor)]
        if not all(map(math.isfinite, values)):
            yield "it has no finite value on ordinary rows."
            return
        for value in values:
            yield from outside(value, subject.item.bounds)
        if not same(evaluator.value(fair), values[1]):
            yield "two calls on the same rows differ. Seed whatever is random, and keep no state."
            return
        shuffled = taken(fair, np.random.default_rng(0).permutation(ROWS))
        if not same(evaluator.value(shuffled), values[1]):
            yield "its value depends on the order of the rows, which resampling does not keep."
        yield from _direction(evaluator, task, good, poor)
        if not evaluator.on_confusion:  # this refuses a fast form that lacks a value for each row
            evaluator.on_rows(fair, Layout(Segments(np.array([ROWS]))))
        yield from _weights(subject, evaluator, fair)
        yield from _stacked_tables(subject, fair)
        yield from _small_slices(evaluator, fair)
    except GatekeeperError as error:
        yield str(error)


def _direction(evaluator: Evaluator, task: str, good: View, guessing: View) -> Iterator[str]:
    better, inputs = evaluator.metric.better, set(evaluator.inputs)
    if better is None or not inputs & {"y_true", "y_correct", "features"}:
        return  # with nothing to compare its outputs to, no model is known to be the better one
    poor = [guessing]
    if task == "regression":  # a metric may mind the errors on one side only
        for shift in (-5, 5):
            poor.append(good.with_inputs(y_pred=good["y_pred"] + shift))
    ours, theirs = evaluator.value(good), [evaluator.value(view) for view in poor]
    if same(ours, theirs):
        yield f"it gives {ours:.4g} to a good model and to one that guesses alike."
    elif not any(is_worse(value, ours, better) for value in theirs):
        yield (
            f"it says better={better!r}, but gives {ours:.4g} to a good model and {theirs[0]:.4g} "
            "to one that guesses. The gate would promote the worse model."
        )


def _weights(subject: Subject[Metric], evaluator: Evaluator, view: View) -> Iterator[str]:
    if "weight" not in subject.item.inputs:
        return  # the gate weights a fast form itself, and refuses weights for a plain function
    weight = np.random.default_rng(0).integers(1, 4, ROWS) / 2
    ignored = view["group"] < GROUPS // 3
    masked = view.with_inputs(weight=np.where(ignored, 0, weight))
    rows = np.arange(ROWS)
    rows[ignored] = np.roll(rows[ignored], 1)
    try:
        if not same(evaluator.value(masked), evaluator.value(with_outputs(masked, rows))):
            yield "it takes 'weight', but rows of weight 0 still count."
    except GatekeeperError as error:
        if not isinstance(error.__cause__, Unfit):
            raise
        return
    form = evaluator.call(view.with_inputs(weight=weight))
    if isinstance(form, Influence):
        yield from _influence(evaluator, view, weight, form)


def _influence(evaluator: Evaluator, view: View, weight: Floats, form: Influence) -> Iterator[str]:
    """Lean the weights towards the influential rows. The value must move as they foretell."""
    influence = np.asarray(form.influence, dtype=float)
    if influence.shape != weight.shape or not influence.any():
        yield "its `Influence` needs a number for each row, and not all of them 0."
        return
    lean = 0.2 * influence / np.abs(influence).max()
    up, down = (evaluator.value(view.with_inputs(weight=weight * np.exp(s))) for s in (lean, -lean))
    ratio = (up - down) / 2 / (influence @ lean)
    # Too large an influence only widens the interval, and a metric with steps needs some of that.
    if not 0.1 < ratio < 1.5:
        yield (
            f"its value moves {ratio:.3g} times as far as its `Influence` says when the weights "
            "change, so its intervals would have the wrong width."
        )


def _stacked_tables(subject: Subject[Metric], view: View) -> Iterator[str]:
    if "confusion" not in subject.item.inputs:
        return
    tp, fp = np.random.default_rng(0).integers(1, 40, (2, 5, len(view["classes"]))).astype(float)

    def value(at: int | slice) -> Floats:
        table = Confusion(tp[at], fp[at], np.roll(fp[at], 1, axis=-1), view.binary)
        result = subject.call({"confusion": table, "classes": view["classes"]})
        return np.asarray(result.part / result.whole if isinstance(result, Share) else result)

    together, apart = value(slice(None)), np.ravel([value(slice(at, at + 1)) for at in range(5)])
    if together.shape != (5,) or apart.shape != (5,) or not same(together, apart):
        yield "it mixes up the tables of a stack. Index and reduce the last axis only."


def _small_slices(evaluator: Evaluator, view: View) -> Iterator[str]:
    labels = view["y_true"]
    cases = {
        "one row": taken(view, np.arange(1)),
        "rows that all have the lowest label": taken(view, np.flatnonzero(labels == labels.min())),
        "rows that all have the highest label": taken(view, np.flatnonzero(labels == labels.max())),
        "a constant prediction": with_outputs(view, np.full(ROWS, view["y_pred"].argmin())),
    }
    for name, case in cases.items():
        try:
            value = evaluator.value(case)
        except GatekeeperError as error:
            if not isinstance(error.__cause__, Unfit):
                yield f"a slice may be {name}, so raise `Undefined` there. {error}"
        else:
            if math.isfinite(value):
                yield from (f"on {name}, {f}" for f in outside(value, evaluator.metric.bounds))
