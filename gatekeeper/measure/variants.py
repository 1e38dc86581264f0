"""The same rule asked another way, for work that looks at a model before the gate does."""

from dataclasses import replace

from gatekeeper.api.rules import Draft
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.documents.validate import raise_faults
from gatekeeper.measure.bind import bind
from gatekeeper.measure.metric_rule import MetricRule, list_metric_rules
from gatekeeper.policy.load import Policy


def find_goal(policy: Policy) -> MetricRule:
    """Return the policy's `optimize` rule, or else its nearest parent's, whatever its id."""
    written = [d.content["optimize"] for d in policy.documents if "optimize" in d.content]
    for rule in list_metric_rules(policy) if written else ():
        if rule.id == str(written[-1].get("id", "optimize")):
            return rule
    cause = "there is no 'optimize' rule to rank by. Add one, such as `optimize: {metric: f1}`."
    raise GatekeeperError(policy.documents[-1].fault((), cause))


def drop_intervals(rule: MetricRule) -> MetricRule:
    """Return the rule as judged by its value alone, so that no time goes on intervals."""
    source = rule.source
    if computed := rule.computed:
        metric = replace(computed.metric, item=replace(computed.metric.item, interval=False))
        source = replace(computed, metric=metric, test=computed.auto, test_options={})
    return replace(rule.with_keys(evidence="observed"), source=source)


def on_rows(rule: MetricRule, policy: Policy, split: str) -> MetricRule:
    """Return the rule on the rows of `split`, even if it was written for fold scores."""
    if rule.folds is None:
        return rule.on_splits((split,))
    options = dict(rule.folds.metric_options)
    metric = rule.folds.metric
    if "better" in rule.keys.options and (
        policy.settings.traits.marks or (metric and metric.better is None)
    ):
        options["better"] = rule.keys.options["better"]
    keys = rule.keys.model_copy(update={"split": (split,), "test": "auto", "options": options})
    at = ("optimize",) if rule.margin and rule.margin.strict else ("satisfice",)
    draft = Draft(rule.kind, keys, policy.documents[-1], at, [], whole=True, id=rule.id)
    bound = bind(draft, policy.settings, policy.registry)
    raise_faults(draft.faults)
    assert bound is not None
    return bound
