"""The rules under `optimize` and `satisfice`: a number must meet limits, or beat the baseline's."""

from gatekeeper.api import RuleKind
from gatekeeper.api.rules import Judgement, RuleResult
from gatekeeper.engine.context import Context
from gatekeeper.measure.bind import natural_id
from gatekeeper.measure.keys import MetricRuleKeys
from gatekeeper.measure.metric_rule import MetricRule
from gatekeeper.rules.metric.any_segment import Searched, bind_metric_rule
from gatekeeper.rules.metric.explain import explain_comparison
from gatekeeper.rules.metric.judge import judge_metric_rule
from gatekeeper.rules.metric.weakening import find_laxer_keys


def judge(rule: MetricRule, context: Context) -> Judgement | RuleResult:
    """A metric, probe or reported number must meet its limits, or its margin over the baseline."""
    if not isinstance(rule.source, Searched):
        return judge_metric_rule(rule, context)
    # Imported here, so that other runs do not pay for the search.
    from gatekeeper.rules.metric.segments import judge_any_segment

    return judge_any_segment(rule, context)


KIND = RuleKind(
    "metric",
    judge,
    keys=MetricRuleKeys,
    reads=lambda rule: rule.source.declare_reads(rule),
    sections={"optimize": "single", "satisfice": "list"},
    bind=bind_metric_rule,
    explain=explain_comparison,
    default_id=natural_id,
    weakened=find_laxer_keys,
)
