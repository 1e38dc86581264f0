"""`explain`: where a candidate is worse. It shows labels, so with a ledger it counts as a try."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from gatekeeper.api import Undefined
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.engine.context import Context
from gatekeeper.engine.judging import judge_policy
from gatekeeper.inputs.split import Split
from gatekeeper.measure.marks import complete_rule
from gatekeeper.measure.metric_rule import TEST, MetricRule, list_metric_rules
from gatekeeper.measure.rows.measurer import RowMeasurer
from gatekeeper.measure.segments.changes import Losses, find_losses
from gatekeeper.measure.segments.finder import Finder, as_one_test, bind_metric, name_plain_metric
from gatekeeper.measure.segments.rows import describe_rows, rank_rows
from gatekeeper.results.explanation import Explanation
from gatekeeper.results.verdict import Verdict, raise_errors

_MOST_ROWS = 10
_A_LOOK = (
    "These are the test set's rows and labels. A model that is changed to suit them will look "
    "better on test than it is, so tune with `explain --on dev`."
)


def explain_run(
    context: Context,
    *,
    on: str | None = None,
    metric: str | None = None,
    columns: Sequence[str] = (),
    table: bool = False,
) -> Explanation:
    """Explain the run's candidate on test, or `on` a split that is there to be tuned on.

    With a ledger, a look at test is recorded as `check` records it, and so uses the same try.
    `metric` and `columns` replace the policy's metric and the default columns. With `table`, the
    result holds every row that changed.
    """
    candidate, rule = context.require_candidate(), _choose_rule(context, metric)
    if on not in (None, TEST):
        from gatekeeper.governance.rehearsal import expect_rehearsable

        expect_rehearsable(context, str(on))
        context = replace(context, rehearsal=on)
    explain = partial(_explain, rule, columns, only=metric is not None, table=table)
    if context.champion_of is None and (context.rehearsal or not context.needs_ledger):
        return explain(context)
    from gatekeeper.governance.session import judge_and_record

    made = []

    def judge(ready: Context) -> Verdict:
        made.append(explain(ready))
        return Verdict(verdict="fail") if ready.rehearsal else judge_policy(ready)

    verdict = judge_and_record(context, [candidate], judge)
    if verdict.ledger is None:  # nothing is shown of a look that could not be counted
        raise_errors(verdict)
    counted = [
        f"The ledger counts this use of {use.split} as try {use.try_number}."
        for use in verdict.test_uses
    ]
    return made[0].model_copy(
        update={"ledger": verdict.ledger, "notes": [*made[0].notes, *counted]}
    )


def _choose_rule(context: Context, metric: str | None) -> MetricRule:
    """Return a rule on all rows: on `metric`, or else the policy's first comparison or limit."""
    rules = [
        rule
        for rule in list_metric_rules(context.policy)
        if rule.computed and (rule.scale.better or rule.computed.marks)
        if "class" not in rule.keys.per
        if metric in (None, rule.keys.metric)
    ]
    rules.sort(key=lambda rule: (rule.id != "optimize", rule.margin is None, rule.reads.compared))
    if not rules and context.policy.settings.task:
        name = metric or name_plain_metric(context.policy.settings.traits)
        rules = [bind_metric(context, name)] if name else []
    if not rules or rules[0].computed is None:
        raise GatekeeperError(
            "There is no metric by which to compare the rows. The policy needs a 'task', and a "
            "rule (or --metric) whose metric is computed from rows and is better when higher or "
            "when lower, such as accuracy or mae.",
            code="nothing_to_explain",
        )
    rule = as_one_test(rules[0])
    return replace(rule.with_keys(where=None), margin=None)


def _explain(
    rule: MetricRule, columns: Sequence[str], context: Context, *, only: bool, table: bool
) -> Explanation:
    candidate, baseline = context.require_candidate(), context.baseline
    name, models = context.rehearsal or TEST, [candidate, *filter(None, [baseline])]
    with context.sources.cleanup:
        rule = complete_rule(replace(rule, splits=(name,)), context, candidate, ranks=True)
        assert rule.computed is not None
        split = context.sources.split(name, *models)
        try:
            whole = context.shared(RowMeasurer).measure(rule, rule.computed, split, trivial=False)
        except Undefined as why:
            cause = f"There is nothing to explain on {quote(name)}: {why}."
            raise GatekeeperError(cause, code="nothing_to_explain") from None
        finder = Finder(replace(context, trivial=False), split, columns)
        segments = finder.find_worse(rule, only=only)
        losses = _find_losses(rule, split, finder)
        if not segments and finder.find_contributions(rule) is None:
            said = (
                f"{rule.keys.metric} cannot be broken down by row, so segments cannot be searched "
                "for."
            )
            context.sources.notes[f"{said} Try another with --metric."] = None
        changes = losses.count_changes(name) if losses and baseline else None
        worst = every = None
        if losses:
            worst = describe_rows(rule, split, losses, rank_rows(split, losses, _MOST_ROWS))
        if losses and table:
            every = describe_rows(rule, split, losses, rank_rows(split, losses, None))
    value, baseline_value = (
        None if each is None or not math.isfinite(each[0]) else float(each[0])
        for each in (whole.value, whole.baseline)
    )
    return Explanation(
        candidate=candidate.identity,
        baseline=baseline.identity if baseline else None,
        split=name,
        total_rows=split.height,
        metric=rule.keys.metric,
        value=value,
        baseline_value=baseline_value,
        by=losses.by if losses else None,
        regressed=changes.regressed if changes else None,
        improved=changes.improved if changes else None,
        rows=[] if worst is None else worst.to_dicts(),
        segments=segments,
        columns=[column.name for column in finder.columns],
        notes=[*context.sources.notes, *([_A_LOOK] if name == TEST else [])],
        table=every,
    )


def _find_losses(rule: MetricRule, split: Split, finder: Finder) -> Losses | None:
    """Return the task's plain loss or, where it has none, what each row takes from the metric."""
    with suppress(GatekeeperError):
        if losses := find_losses(rule, split):
            return losses
    parts = finder.find_contributions(rule)
    if parts is None:
        return None
    return Losses("metric", [(-rule.scale.side * each).round(9) for each in parts.models])
