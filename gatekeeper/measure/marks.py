"""Rules on marks: their direction and scale, and the cases that a must-pass list failed."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf, isfinite

import numpy as np

from gatekeeper.api import Mark
from gatekeeper.common import merging
from gatekeeper.common.errors import Fault, GatekeeperError, quote, quote_list
from gatekeeper.common.formatting import count_noun, figure
from gatekeeper.engine.context import Context
from gatekeeper.inputs.aligned import Aligned, name_rows
from gatekeeper.inputs.marks import Marks, MarkScale, find_column, find_stated
from gatekeeper.inputs.split import Split
from gatekeeper.measure.measured import Measured
from gatekeeper.measure.metric_rule import Computed, MetricRule, list_metric_rules
from gatekeeper.measure.requirements import Better
from gatekeeper.measure.rows.slices import make_slices, select_rows
from gatekeeper.measure.spilling import apply_to_rows, is_spilled
from gatekeeper.models.manifest import Model
from gatekeeper.tables.pieces import list_row_numbers

_MOST_NAMED = 20
_GOOD_NAMES = ("correct", "is_correct", "passed", "success", "resolved", "accuracy", "exact_match")
"""Columns that can only count right answers. Any other name might be that of a cost."""


def complete_rule(
    rule: MetricRule, context: Context, candidate: Model, *, ranks: bool = False
) -> MetricRule:
    """Return a rule on marks with the direction and the scale that only the tables can show.

    Any other rule is returned as it is. A rule that compares or `ranks` must have a direction.
    """
    source = rule.computed
    if source is None or source.marks is None:
        return rule
    name, stated = _ask_tables(source, context, candidate, rule.splits[0])
    metric, told = source.metric.item, rule.keys.options.get("better")
    if metric.expects:
        better, own = metric.better, metric.expects.better
    else:
        known = stated.better if stated else rule.scale.better or _read_floors(rule, context)
        if not (stated or known) and name.lower() in _GOOD_NAMES:
            known = "higher"
        own = better = told or known
        if not (told or metric.follows_marks) and better != rule.scale.better:
            better = metric.better if known == "higher" else None
    if stated and stated.fixed and told and metric.follows_marks and told != stated.better:
        cause = (
            f"In the column {quote(name)}, {stated.better} is better, whatever its name suggests. "
            f"Remove 'better' from rule {quote(rule.id)}, or use `metric: {stated.metric}`."
        )
        raise GatekeeperError(cause, code="direction_contradicted")
    if stated and stated.fixed and metric.follows_marks:
        _expect_limits_on_scale(rule, name, stated)
    if better is None and (rule.margin or ranks):
        cause = (
            f"rule {quote(rule.id)} compares two models, but does not say whether higher or lower "
            f"is better for the column {quote(name)}. Add `options: {{better: higher}}` or "
            "`lower`."
        )
        policy = context.policy.documents[-1].name
        raise GatekeeperError(Fault(cause, policy, code="direction_unknown"))
    if not (metric.expects or metric.follows_marks):
        own = None  # the metric has a direction of its own, which says nothing of a mark's
    elif not (told or metric.expects or rule.margin):
        own = _read_limit(rule) or own  # a missing mark must never help to meet a limit
    options = source.options
    bounds = options.get("bounds") or (metric.expects or stated or Mark()).bounds
    if bounds and "bounds" in metric.options and isfinite(bounds[1] - bounds[0]):
        options = options | {"bounds": bounds}
    subject = name if metric.averages_column or metric.name in name else f"{metric.name} of {name}"
    source = replace(source, options=options, marks=MarkScale(own, bounds), subject=subject)
    return replace(rule, source=source, scale=replace(rule.scale, better=better))


def _expect_limits_on_scale(rule: MetricRule, name: str, stated: Mark) -> None:
    """Refuse a limit that was meant for the figure after which a tool names its column."""
    low, high = stated.bounds or (-inf, inf)
    if any(each and not low <= each.value <= high for each in (rule.keys.min, rule.keys.max)):
        cause = (
            f"The column {quote(name)} runs from {figure(low)} to {figure(high)}, whatever its "
            f"name suggests, so the limit of rule {quote(rule.id)} is outside that range. For the "
            f"tool's own figure, use `metric: {stated.metric}`."
        )
        raise GatekeeperError(cause, code="limit_out_of_range")


def _ask_tables(
    source: Computed, context: Context, candidate: Model, split: str
) -> tuple[str, Mark | None]:
    """Return the column of a rule's marks, and what the models' evaluation tool says of it.

    If there is a baseline, its file must state the direction too. Or else a candidate could choose
    which way it is compared.
    """
    sources, column = context.sources, source.score_column

    def read(model: Model) -> Aligned:
        if not is_spilled(context, split):
            return sources.split(split, model).truth.models[0]
        table = sources.predictions(model, split)  # its headers are enough
        return Aligned(model, table, table, None, sources.settings)

    ours = read(candidate)
    name, stated = find_column(ours, column), find_stated(ours, column)
    if context.baseline and sources.has_outputs(context.baseline, split):
        with suppress(GatekeeperError):  # the rule reports these, if it needs the baseline
            theirs = find_stated(read(context.baseline), column)
            if stated and stated.better and stated.better != (theirs and theirs.better):
                return name, replace(stated, better=None, fixed=False)
            return name, theirs or stated
    return name, stated


def _read_limit(rule: MetricRule) -> Better | None:
    """Return the direction that a rule's one limit shows: higher for `min`, lower for `max`."""
    if bool(rule.keys.min) == bool(rule.keys.max):
        return None
    return "higher" if rule.keys.min else "lower"


def _read_floors(rule: MetricRule, context: Context) -> Better | None:
    """Return the direction of the policy's `score` column, if all its limits on it agree."""
    if rule.computed is None or rule.computed.score_column is not None:
        return None
    shown = {
        _read_limit(other)
        for other in list_metric_rules(context.policy)
        if (each := other.computed)
        and each.score_column is None
        and each.metric.item.averages_column
        if other.keys.min or other.keys.max
    }
    return shown.pop() if len(shown) == 1 else None


def judge_as_must_pass(
    measured: Measured, rule: MetricRule, context: Context, split: str, *, paired: bool
) -> Measured:
    """Drop the interval of a rule whose limit is the best mark, and name the cases that miss it.

    Every case must then pass, so one failure is a fact about that case and not sampling noise.
    Other rules are returned as they are. A server only counts the cases, since which rows
    `where` chose may be sealed.
    """
    source, keys, side = rule.computed, rule.keys, _read_limit(rule)
    if not (source and source.marks and source.metric.item.averages_column and side):
        return measured
    if rule.margin or keys.max_gap or keys.evidence not in (None, "observed"):
        return measured
    limit = keys.min or keys.max
    best = (source.marks.bounds or (0, 1))[side == "higher"]
    if limit is None or limit.value != best or source.reads_further_columns:
        return measured
    find = partial(_find_failed, rule, source, best)
    found = apply_to_rows(context, split, find, ("failed", rule.id, paired), paired=paired)
    if found is None:
        return measured
    failed, rows, names = found
    if not failed:
        return replace(measured, own=None)
    said = f"{failed:,} of {count_noun(rows, 'case')} failed"
    if not context.served:
        said += f": {quote_list(names, _MOST_NAMED)}{', and more' * (failed > _MOST_NAMED)}"
    return replace(measured, own=None, cautions=measured.cautions | {"failed_cases": f"{said}."})


def _find_failed(
    rule: MetricRule, source: Computed, best: float, split: Split
) -> tuple[int, int, list[str]] | None:
    """Count the cases that miss the `best` mark and all cases, and name the first that miss.

    Returns None if the marks show that `best` is not the end of their scale.
    """
    assert source.marks is not None
    rows, table = make_slices(select_rows(rule, source, split)).order, split.truth.table
    rows = np.arange(split.height) if rows is None else np.sort(rows)
    marks = Marks(split.truth.models[0], source.score_column, rows, source.marks, {}).values[rows]
    low, high = merging.extremes(marks)
    failed = rows[marks != best]
    first = failed[:_MOST_NAMED]
    own = zip(
        list_row_numbers(table)[first].tolist(), name_rows(table, first.tolist()), strict=True
    )
    named = merging.merge(list(own), lambda a, b: sorted(a + b)[:_MOST_NAMED])
    count, cases = merging.total(np.array([len(failed), len(rows)])).tolist()
    if source.marks.bounds is None and (low < 0 or high > 1):
        return None
    return count, cases, [name for _, name in named]
