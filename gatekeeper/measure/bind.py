"""An `optimize` or `satisfice` rule, bound to the plugins that it names."""

import math
import re
from dataclasses import replace
from typing import Any

from gatekeeper.api import Metric, StatTest, Task
from gatekeeper.api.columns import NamedColumn
from gatekeeper.api.rules import Draft
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.inputs.marks import MarkScale
from gatekeeper.measure.bind_folds import bind_folds
from gatekeeper.measure.bind_probe import bind_probe
from gatekeeper.measure.keys import ROW_KEYS, MetricRuleKeys
from gatekeeper.measure.metric_rule import (
    FOLDS,
    TEST,
    Computed,
    Folds,
    MetricRule,
    Reported,
    Source,
)
from gatekeeper.measure.requirements import Scale, check_requirements, find_margin, margin_misfits
from gatekeeper.measure.suggest import suggest_metric
from gatekeeper.policy.derive import list_stored_columns
from gatekeeper.policy.options import validate_options
from gatekeeper.policy.schema import Settings
from gatekeeper.registry import METRICS, PROBES, STAT_TESTS, TASKS, Registry

REPORTED = "reported."
_ONE_CLASS = "binary"
"""The task that a metric must fit to judge one class against the rest."""


def natural_id(keys: MetricRuleKeys) -> str:
    """Return a readable id, such as `recall_per_region`."""
    parts = [keys.metric]
    parts += [str(v) for k, v in keys.options.items() if k != "better" and not isinstance(v, dict)]
    parts += ["gap"] if keys.max_gap else []
    parts += ["ratio"] if keys.min_ratio else []
    parts += ["per", *keys.per] if keys.per else []
    parts += keys.average_over or ([] if keys.split == ("test",) else keys.split or [])
    return re.sub(r"\s+", "_", "_".join(parts))


def bind(draft: Draft[MetricRuleKeys], settings: Settings, registry: Registry) -> MetricRule | None:
    """Look up the plugins that a rule names.

    Returns None, with faults on `draft`, if that fails.
    """
    keys = draft.keys
    bound: tuple[Source, Scale] | None
    usual = TEST
    if keys.metric.startswith(REPORTED):
        bound = _reported(draft, registry)
    elif FOLDS in (keys.split or keys.average_over or ()):
        bound = bind_folds(draft, registry)
    elif keys.metric in registry.provided(PROBES):
        bound, usual = bind_probe(draft, settings, registry), settings.probes.split
    elif keys.metric == "gpu_memory" and keys.metric not in registry.provided(METRICS):
        bound = None
        draft.fault(
            "gpu_memory is not offered: the gate does not measure GPUs. Measure it yourself, put "
            "it in the manifest's 'metrics', and use `metric: reported.gpu_memory`.",
            "metric",
        )
    else:
        bound = _computed(draft, settings, registry)
    if bound is None:
        check_requirements(draft, None)
        return None
    source, scale = bound
    scale = _directed(draft, source, scale, settings)
    check_requirements(draft, scale)
    if scale.unit == "any":
        amounts = (keys.min, keys.max, keys.min_improvement, keys.max_regression)
        units = [a.unit for a in amounts if a and a.unit in ("seconds", "bytes")]
        scale = replace(scale, unit=units[0] if units else None)
    splits = keys.split or keys.average_over or (usual,)
    return MetricRule(
        draft.id, keys.severity, keys, source, scale, find_margin(draft), splits, kind=draft.kind
    )


def _directed(
    draft: Draft[MetricRuleKeys], source: Source, scale: Scale, settings: Settings
) -> Scale:
    """Return the scale with its good direction, which a margin cannot do without.

    The direction of marks may be left open, since an evaluation tool's file may state it.
    """
    options = draft.keys.options
    better = options.get("better", scale.better)
    column = source.score_column if isinstance(source, Computed | Folds) else None
    marked = isinstance(source, Computed) and source.marks is not None
    if isinstance(source, Computed) and source.metric.item.expects:
        if better != scale.better:
            cause = f"{scale.better} is better for {draft.keys.metric}. Remove the option 'better'."
            draft.fault(cause, "options", "better")
    elif (column or (marked and settings.columns.score) or "score") != "score":
        better = options.get("better")  # it may hold costs, whatever the metric prefers
    subject = draft.keys.metric if column is None else f"the column {quote(column)}"
    if better not in ("higher", "lower", None):
        draft.fault(
            f"'better' must be 'higher' or 'lower', not {quote(better)}.", "options", "better"
        )
    elif better is None and find_margin(draft) and draft.whole and not marked:
        draft.fault(
            f"the gate does not know whether higher or lower is better for {subject}, so it "
            "cannot compare two models. Add `options: {better: higher}` or `lower`, or use only "
            "'min' and 'max'.",
            "metric",
            code="direction_unknown",
        )
    return replace(scale, better=better)


def _reported(draft: Draft[MetricRuleKeys], registry: Registry) -> tuple[Reported, Scale]:
    keys = draft.keys
    name = keys.metric.removeprefix(REPORTED)
    for key in keys.model_fields_set & {*ROW_KEYS, "split", "average_over"}:
        draft.fault(f"a reported number has no rows, so '{key}' does not apply. Remove it.", key)
    if keys.test != "auto":
        draft.fault("a reported number has no interval, so no test applies. Remove 'test'.", "test")
    for option in keys.options.keys() - {"better"}:
        cause = f"a reported number has no option {quote(option)}. It takes only 'better'."
        draft.fault(cause, "options", option)
    known: Any = registry.provided(METRICS).get(name) or registry.provided(PROBES).get(name)
    scale = Scale(known[0].item.better, known[0].item.bounds) if known else Scale()
    if not known:
        scale = _borrow_bounds(name, keys, registry)
    elif getattr(known[0].item, "overridable", False):
        scale = Scale(scale.better)
    return Reported(name), replace(scale, unit="any")


def _borrow_bounds(name: str, keys: MetricRuleKeys, registry: Registry) -> Scale:
    """Return the range of the metric that a name such as `RMSE` or `val_accuracy` spells.

    It holds only if the rule agrees with it: the opposite direction, or a limit outside the
    range, shows that the number is meant to be negated or in percent.
    """
    plain = re.sub(r"^(train|dev|val|valid|validation|eval|test)[_/.-]", "", name.lower())
    if not (known := registry.provided(METRICS).get(plain)) or known[0].item.overridable:
        return Scale()
    better, (low, high) = known[0].item.better, known[0].item.bounds
    limits = [each.value for each in (keys.min, keys.max) if each]
    if keys.options.get("better", better) != better or not all(low <= x <= high for x in limits):
        return Scale()
    return Scale(bounds=(low, high if limits else math.inf))


def _computed(
    draft: Draft[MetricRuleKeys], settings: Settings, registry: Registry
) -> tuple[Computed, Scale] | None:
    keys, metric, test = draft.keys, None, None
    try:
        metric = registry.find(
            METRICS, keys.metric, hint=lambda: suggest_metric(keys.metric, settings, registry)
        )
    except GatekeeperError as error:
        draft.fault(str(error), "metric")
    try:
        test = registry.find(STAT_TESTS, keys.test)
    except GatekeeperError as error:
        draft.fault(str(error), "test")
    if metric is None or test is None:
        return None
    if "column" in keys.options and settings.task is not None:
        settings = _read_as_marks(metric.item, settings, registry)
    if not _judges_one_class(keys, settings):
        metric = replace(metric, item=metric.item.choose_variant(settings.task))
    item = metric.item
    own = ["class"] if settings.traits.names_classes else []
    if settings.traits.marks:
        own += ["column", "better"]
    elif item.better is None:
        own += ["better"]
    options, test_options = validate_options(draft, keys.options, [item, test.item], own)
    _check_task(draft, item, settings)
    if item.sees_baseline and find_margin(draft):
        limit = "min" if item.better == "higher" else "max"
        cause = f"{item.name} already compares with the baseline. Bound it with '{limit}'"
        draft.fault(f"{cause}, under 'satisfice'.", "metric")
    _check_test(draft, test.item, item, settings)
    sliced_by = list_stored_columns(settings.derive, keys.per)
    outputs = {settings.columns.prediction or "prediction", settings.columns.score or "score"}
    if (keys.min_rows or keys.min_share) and (chosen := outputs & {*sliced_by}):
        cause = (
            f"the model's own output makes the slices of {quote(min(chosen))}, so the model "
            "could choose which slices are exempt. Remove 'min_rows' and 'min_share', or "
            "slice by another column."
        )
        draft.fault(cause, "per", code="exemption_by_prediction")
    only_class, column = (
        str(keys.options[name]) if name in keys.options and name in own else None
        for name in ("class", "column")
    )
    if only_class is not None and "class" in keys.per:
        draft.fault("give `per: class` or the option 'class', not both.", "per")
    if (
        (only_class is not None or "class" in keys.per)
        and options.get("average", "binary") != "binary"
        and "class" in own
    ):
        draft.fault(
            "this rule scores one class at a time, so there is nothing to average. Remove "
            "'average'.",
            "options",
        )
    auto = registry.find(STAT_TESTS, "auto")
    slices = tuple(name for name in keys.per if name != "class" or "class" not in own)
    named = [v for v in options.values() if isinstance(v, NamedColumn) and v.column.of == "dataset"]
    names = [*slices, *(each.name for each in named if each.column.text)]
    expressions = [keys.where, keys.weight, *(each.name for each in named if not each.column.text)]
    outputs_read, labelled = _list_needs(item, settings.traits)
    source = Computed(
        metric,
        options,
        test,
        test_options,
        auto,
        only_class,
        column,
        slices,
        chosen_by=list_stored_columns(settings.derive, names, *expressions),
        outputs=outputs_read,
        labelled=labelled,
        marks=MarkScale() if settings.traits.marks and "y_score" in outputs_read else None,
    )
    return source, Scale(item.better, item.bounds, item.unit, item.usual)


def _read_as_marks(metric: Metric, settings: Settings, registry: Registry) -> Settings:
    """Return the settings with a task of marks, if `metric` is for such tasks alone.

    Any model's table may have a column to summarize, such as each prediction's latency.
    """
    known = registry.provided(TASKS)
    tasks = [
        known[name][0].item for name in metric.all_tasks or metric.tasks or () if name in known
    ]
    if settings.traits.marks or not (tasks and all(each.marks for each in tasks)):
        return settings
    return settings.with_task(tasks[0])


def _list_needs(metric: Metric, task: Task) -> tuple[tuple[str, ...], bool]:
    """Return the outputs that a metric's inputs are made from, and whether they need the labels."""
    inputs = ["y_true", "y_pred"] if "confusion" in metric.inputs else list(metric.inputs)
    from_labels = {"y_true", "classes", "train"}
    from_labels |= set() if task.marks else {"y_correct", "baseline_correct"}
    outputs = dict.fromkeys(filter(None, map(task.find_output, inputs)))
    return tuple(outputs), not from_labels.isdisjoint(inputs)


def _judges_one_class(keys: MetricRuleKeys, settings: Settings) -> bool:
    return settings.traits.names_classes and ("class" in keys.options or "class" in keys.per)


def _check_task(draft: Draft[MetricRuleKeys], metric: Metric, settings: Settings) -> None:
    task, keys = settings.task, draft.keys
    if task is None:
        return
    tasks, has_classes = metric.tasks or (task, _ONE_CLASS), settings.traits.names_classes
    one_class = _judges_one_class(keys, settings)
    offered = settings.traits.metric_inputs | ({"confusion"} if one_class else set())
    if (_ONE_CLASS if one_class else task) not in tasks:
        fix = "Choose another metric, or change 'task'."
        if one_class and task in tasks:
            task, fix = (
                _ONE_CLASS,
                (
                    "Remove `per: class` or the option 'class', since these score one class at a "
                    "time as a binary task."
                ),
            )
        elif has_classes and _ONE_CLASS in tasks:
            fix = "Add `per: class` or `options: {class: NAME}`."
        tasks = metric.all_tasks or tasks
        draft.fault(f"{metric.name} is for {' or '.join(tasks)}, not {task}. {fix}", "metric")
    elif lacking := metric.inputs.keys() - offered:
        draft.fault(
            f"{metric.name} needs the input '{min(lacking)}', which the task {task} does not "
            "have. Use another metric, or check 'task'.",
            "metric",
        )
    group = metric.inputs.get("group")
    if group and group.default is group.empty and settings.columns.group is None:
        draft.fault(f"{metric.name} needs `columns: {{group: NAME}}`.", "metric")
    if "train" in metric.inputs and settings.columns.time is None:
        draft.fault(f"{metric.name} needs `columns: {{time: NAME}}` to order the rows.", "metric")


def _check_test(
    draft: Draft[MetricRuleKeys], test: StatTest, metric: Metric, settings: Settings
) -> None:
    columns = settings.columns
    misfits = {
        f"{metric.name}, which has no interval": not metric.interval and test.name != "auto",
        "rows, only `split: folds`": test.metrics == (),
        f"{metric.name}": test.metrics and metric.name not in test.metrics,
        **margin_misfits(draft, test),
        "weighted rows": (columns.weight or draft.keys.weight) and not test.weights,
        # A ranking metric has one value per group, so its groups are as good as rows.
        "grouped rows": columns.group and not test.groups and settings.traits.unit == "row",
    }
    for what in (what for what, applies in misfits.items() if applies):
        draft.fault(f"the test {test.name} cannot be used with {what}. Use `test: auto`.", "test")
