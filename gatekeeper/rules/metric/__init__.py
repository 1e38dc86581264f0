"""The rules under `optimize` and `satisfice`: a number must meet limits, or beat the baseline's."""

from gatekeeper.api import RuleKind
from gatekeeper.measure.bind import natural_id
from gatekeeper.measure.keys import MetricRuleKeys
from gatekeeper.rules.metric.any_segment import bind_metric_rule
from gatekeeper.rules.metric.explain import explain_comparison
from gatekeeper.rules.metric.judge import judge_metric_rule
from gatekeeper.rules.metric.weakening import find_laxer_keys

KIND = RuleKind(
    "metric",
    judge_metric_rule,
    keys=MetricRuleKeys,
    reads=lambda rule: rule.source.declare_reads(rule),
    sections={"optimize": "single", "satisfice": "list"},
    bind=bind_metric_rule,
    explain=explain_comparison,
    default_id=natural_id,
    weakened=find_laxer_keys,
)
