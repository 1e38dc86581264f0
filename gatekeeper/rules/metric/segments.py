"""Judges `per: any_segment`: the rule fails if the search shows a segment to break it."""

from functools import partial

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.common.formatting import count_noun
from gatekeeper.engine.context import Context
from gatekeeper.inputs.sanity import expect_baseline_rows
from gatekeeper.inputs.split import Split
from gatekeeper.measure.metric_rule import MetricRule
from gatekeeper.measure.segments.finder import Finder, as_one_test
from gatekeeper.measure.spilling import run_whole
from gatekeeper.models.manifest import Model
from gatekeeper.results.verdict import RuleResult
from gatekeeper.rules.metric.explain import is_sealed
from gatekeeper.stats.segments.bins import FEWEST_ROWS
from gatekeeper.stats.segments.search import SHARE_OF_WHOLE


def judge_any_segment(rule: MetricRule, candidate: Model, context: Context) -> RuleResult:
    """Return the rule's result, with the figures of its worst segment if it fails."""
    name = rule.splits[0]
    what = f"`per: any_segment`, in rule {quote(rule.id)},"
    return run_whole(context, name, partial(_judge, rule, name, candidate, context), what)


def _judge(rule: MetricRule, name: str, candidate: Model, context: Context) -> RuleResult:
    compared = name in rule.reads.compared
    if compared:
        context.require_baseline()
    elif context.baseline:
        expect_baseline_rows(context.sources, name, candidate, context.baseline, rule.reads.slices)
    baselines = [context.baseline] if compared and context.baseline else []
    result = _search(rule, context.sources.split(name, candidate, *baselines), context)
    # A higher confidence would only refute less, so a later try keeps this result.
    return result.model_copy(update={"rejudge": lambda _: result})


def _search(rule: MetricRule, split: Split, context: Context) -> RuleResult:
    test, finder = as_one_test(rule), Finder(context, split)
    whole = finder.judge(test, (1 - context.confidence) / 2 * SHARE_OF_WHOLE)
    refuted, fewest = whole.status == "fail", rule.keys.min_rows or FEWEST_ROWS
    if not refuted and whole.status != "pass":
        return whole
    if not refuted and (whole.rows or 0) < 2 * fewest:
        said = f"Its {whole.rows:,} rows cannot be divided into segments of {fewest:,} or more."
        update = {"status": "inconclusive", "message": said, "advice": "Add rows."}
        return whole.model_copy(update=update)
    if not finder.columns:
        split.truth.table.refuse(
            f"rule {quote(rule.id)} has no column to make segments of, so it would check nothing. "
            "Add columns that describe the rows. Ids, labels and a model's outputs are not used.",
            "no_segment_columns",
        )
    if not refuted and finder.find_contributions(test) is None:
        raise GatekeeperError(
            f"Rule {quote(rule.id)} cannot search for segments by {rule.keys.metric}, because "
            "that metric cannot be broken down by row. Use another metric, or name the column "
            "under 'per'.",
            code="metric_not_searchable",
        )
    breaches = finder.find_breaches(test, beyond_whole=refuted)
    if not breaches:
        searched = count_noun(len(finder.columns), "column")
        said = f"No segment of one or two of {searched} is shown to break the rule."
        said = f"On all rows: {whole.message}" if refuted else said
        return whole.model_copy(update={"message": said})
    worst = breaches[0]
    verb = "segment breaks" if len(breaches) == 1 else "segments break"
    also = ", as do all the rows together" if refuted else ""
    # A server may show a rule's figures, and those of a segment would tell of sealed rows.
    shown = whole if is_sealed(split.name, context) else worst.result
    return shown.model_copy(
        update={
            "status": "fail",
            "message": f"{len(breaches)} {verb} the rule{also}. {worst.result.message}",
            "advice": f"Improve the model's {rule.keys.metric} where {worst.segment.where}.",
            "segments": [each.segment for each in breaches],
        }
    )
