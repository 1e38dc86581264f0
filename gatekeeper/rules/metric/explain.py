"""Adds to a comparison's result how many rows changed and, if it blocks, where it is worse."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from gatekeeper.api import Undefined
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.engine.context import Context
from gatekeeper.inputs.split import Split
from gatekeeper.measure.marks import complete_rule
from gatekeeper.measure.metric_rule import TEST, MetricRule
from gatekeeper.measure.segments.changes import find_losses, find_mark_side
from gatekeeper.measure.spilling import apply_to_rows
from gatekeeper.results.verdict import Changes, RuleResult, Segment

_MOST_SHOWN = 3
_MOST_CELLS = 50_000_000
"""A larger table is searched only by `gatekeeper explain`, so that a verdict stays quick."""
_MOST_ROWS = 1_000_000
"""After two metrics, more are searched while all searches together stay within both limits."""


def explain_comparison(rule: MetricRule, result: RuleResult, context: Context) -> RuleResult:
    """Return the result with its `changes` and `segments`. What cannot be found is left out."""
    name = TEST if TEST in rule.splits else rule.splits[0]
    compared = any(each.baseline_value is not None for each in (result, *result.details))
    if not (rule.computed and context.baseline and (compared or rule.reads.compared)):
        return result
    if name not in context.sources.splits_read(context.baseline):
        return result
    try:
        rule = complete_rule(rule, context, context.require_candidate())
    except GatekeeperError:
        return result
    changes, segments = None, []
    # A rule with only limits does not depend on the baseline, whose table may be at fault.
    with suppress(GatekeeperError, Undefined):
        marked = context.policy.settings.traits.marks or rule.reads.marks
        key = (name, rule.reads.marks, marked and find_mark_side(rule))
        count = partial(apply_to_rows, context, name, partial(_count, rule), key, paired=True)
        changes = _once(context, key, count)
    searched = not (rule.keys.per or is_sealed(name, context) or name in context.sources.spilled)
    if result.blocks and _blocks_the_worse(rule) and searched:
        with suppress(GatekeeperError, Undefined):
            split = context.sources.split(name, context.require_candidate(), context.baseline)
            segments = _search(rule, split, context)[:_MOST_SHOWN]
    return result.amend(partial(_add, changes, segments))


def _blocks_the_worse(rule: MetricRule) -> bool:
    """Say whether a model can miss the rule by being worse, and not only by being too good."""
    limit = rule.keys.min if rule.scale.side > 0 else rule.keys.max
    return bool(rule.scale.better) and (rule.margin is not None or limit is not None)


def _add(changes: Changes | None, segments: list[Segment], result: RuleResult) -> RuleResult:
    update: dict[str, object] = {"changes": changes}
    if segments:
        worst = segments[0]
        other = "" if worst.metric == result.metric else f", on which {worst.metric} is worse"
        place = f"Look first at the {worst.rows:,} rows where {worst.where}{other}."
        update |= {"segments": segments, "advice": f"{place} {result.advice or ''}".strip()}
    return result.model_copy(update=update)


def _count(rule: MetricRule, split: Split) -> Changes | None:
    losses = find_losses(rule, split)
    return losses.count_changes(split.name) if losses else None


def _search(rule: MetricRule, split: Split, context: Context) -> list[Segment]:
    truth = split.truth
    described = len(truth.unassigned_columns()) + bool(truth.settings.columns.time)
    if not (described or split.task.marks) or split.height * described > _MOST_CELLS:
        return []
    # Imported here, so that a passing run does not pay for it.
    from gatekeeper.measure.segments.finder import Finder

    most = max(min(_MOST_ROWS, _MOST_CELLS // max(described, 1)) // split.height, 2)
    finder: Finder = _once(context, split, partial(Finder, context, split, most=most))
    return finder.find_worse(rule)


def is_sealed(name: str, context: Context) -> bool:
    """Say whether a server keeps the split secret. Even a search's duration would tell of it."""
    settings = context.policy.settings
    return context.served and name in settings.datasets and name not in (settings.open or ())


def _once(context: Context, key: object, make: Callable[[], Any]) -> Any:
    made = context.shared(_make_cache)
    if key not in made:
        made[key] = make()
    return made[key]


def _make_cache(sources: object) -> dict[object, Any]:
    return {}
