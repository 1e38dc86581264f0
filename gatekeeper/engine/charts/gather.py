"""Collects the charts of a run. They come after the verdict, and read no file that it did not."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from gatekeeper.api.rules import Rule
from gatekeeper.common import progress
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.engine.charts.predictions import chart_predictions
from gatekeeper.engine.context import Context
from gatekeeper.inputs.split import Split
from gatekeeper.results.charts import Plugins
from gatekeeper.results.verdict import RuleResult

Judged = Sequence[tuple[Rule[Any], RuleResult]]


def gather_charts(
    context: Context, judged: Judged, of_rules: Iterable[object]
) -> tuple[object, ...]:
    """Return charts of the predictions on one split, followed by the rules' own."""
    progress.step("Drawing the charts")
    split = _choose_split(context, judged)
    with np.errstate(all="ignore"):
        of_rows = list(chart_predictions(split, _list_marks(judged, split.name))) if split else []
    loaded = context.policy.registry.plugins.values()
    plugins = {each.name: each.origin for each in loaded if not each.built_in}
    return (*of_rows, *of_rules, Plugins(plugins))


def _list_marks(judged: Judged, split: str) -> list[str | None]:
    """Return the columns of marks that rules judged on a split. None stands for the score."""
    reads = [rule.reads for rule, result in judged if split in result.tried]
    return [each.marks for each in reads if each.marks or "y_score" in each.outputs]


def _choose_split(context: Context, judged: Judged) -> Split | None:
    """Choose test, or else the first split that was judged, with the baseline if that was too."""
    compared: dict[str, bool] = {}
    for rule, result in judged:
        # Between splits, `baseline_value` is the earlier split's, and the last split says most.
        chained = rule.result_ids != [rule.id]
        paired = any(each.baseline_value is not None for each in (result, *result.details))
        for name in reversed(result.tried) if chained else result.tried:
            compared[name] = (paired and not chained) or compared.get(name, False)
    if context.candidate is None or not compared:
        return None
    name = "test" if "test" in compared else next(iter(compared))
    if name in context.sources.spilled:
        return None  # these charts need all rows at once
    if context.baseline and compared[name] and context.sources.has_outputs(context.baseline, name):
        # A rule with only limits does not depend on the baseline, and nor does its chart.
        with suppress(GatekeeperError):
            return context.sources.split(name, context.candidate, context.baseline)
    return context.sources.split(name, context.candidate)
