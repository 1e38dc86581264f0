"""A rule on `split: folds`, bound to a column of the fold scores and to its tests."""

import re

from gatekeeper.api import StatTest
from gatekeeper.api.rules import Draft
from gatekeeper.common.errors import GatekeeperError, quote, suggest_name
from gatekeeper.measure.keys import ROW_KEYS, MetricRuleKeys
from gatekeeper.measure.metric_rule import FOLDS, Folds
from gatekeeper.measure.requirements import Scale, margin_misfits
from gatekeeper.policy.options import validate_options
from gatekeeper.registry import METRICS, STAT_TESTS, Registry


def bind_folds(draft: Draft[MetricRuleKeys], registry: Registry) -> tuple[Folds, Scale] | None:
    keys = draft.keys
    _check_keys(draft)
    try:
        for_folds, for_runs = (registry.find(STAT_TESTS, n) for n in ("corrected_t", "welch_t"))
        test = None if keys.test == "auto" else registry.find(STAT_TESTS, keys.test)
    except GatekeeperError as error:
        draft.fault(str(error), "test")
        return None
    metric = None
    try:
        metric = registry.find(METRICS, keys.metric).item
    except GatekeeperError as error:
        if "better" not in keys.options:
            fix = (
                "If it is a column of the fold scores, add `options: {better: higher}` or `lower`."
            )
            draft.fault(f"{error} {fix}", "metric")
            return None
    if test is not None:
        _check_test(draft, test.item)
    taker = (test or for_folds).item
    of_metric = [*metric.options, "class", "column"] if metric else []
    valid = [*of_metric, *taker.options, "better"]
    for name in (name for name in keys.options if name not in valid):
        hint = suggest_name(name, valid, "Its options are")
        draft.fault(f"this rule has no option {quote(name)}. {hint}", "options", name)
    given = {name: value for name, value in keys.options.items() if name in taker.options}
    [test_options] = validate_options(draft, given, [taker])
    options = {name: keys.options[name] for name in of_metric if name in keys.options}
    # The options are in the name, so that one class's recall is never read as another's.
    column = re.sub(r"\s+", "_", "_".join([keys.metric, *map(str, options.values())]))
    source = Folds(column, metric, options, test, test_options, for_folds, for_runs)
    if metric is None:
        return source, Scale(unit="any")
    if metric.overridable:
        return source, Scale(metric.better, unit="any")
    if (
        metric.better
        and not metric.averages_column
        and source.score_column is None
        and keys.options.get("better", metric.better) != metric.better
    ):
        cause = f"{metric.better} is better for {metric.name}. Remove the option 'better'."
        draft.fault(cause, "options", "better")
    return source, Scale(metric.better, metric.bounds, metric.unit)


def _check_keys(draft: Draft[MetricRuleKeys]) -> None:
    keys = draft.keys
    if keys.average_over:
        cause = (
            "fold scores are already averaged, so they cannot go in 'average_over'. Use `split: "
            "folds`."
        )
        draft.fault(cause, "average_over")
    elif keys.split != (FOLDS,):
        cause = (
            "fold scores and rows need different statistical tests, so one rule cannot cover "
            "both. Give `split: folds` a rule of its own."
        )
        draft.fault(cause, "split")
    for key in keys.model_fields_set & ROW_KEYS:
        draft.fault(f"fold scores have no rows, so '{key}' does not apply. Remove it.", key)


def _check_test(draft: Draft[MetricRuleKeys], test: StatTest) -> None:
    misfits = {"fold scores": not (test.folds or test.runs), **margin_misfits(draft, test)}
    if what := next((what for what, applies in misfits.items() if applies), None):
        draft.fault(f"the test {test.name} cannot be used with {what}. Use `test: auto`.", "test")
