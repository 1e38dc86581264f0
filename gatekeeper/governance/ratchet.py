"""Warns of a margin that lets quality slide: each champion may be a little worse than the last."""

from gatekeeper.common.errors import quote
from gatekeeper.measure.metric_rule import MetricRule, list_metric_rules
from gatekeeper.policy.load import Policy


def ratchet_warnings(policy: Policy) -> list[str]:
    rules = list_metric_rules(policy)
    return [
        f"Warning: rule {quote(rule.id)} allows a regression from each champion to the next, and "
        f"has no absolute floor, so {rule.keys.metric} can ratchet down. Add {_name_limits(rule)}."
        for rule in rules
        if rule.margin
        and rule.margin.gain < 0
        and not any(_is_floor(other, rule) for other in rules)
    ]


def _list_limits(rule: MetricRule) -> tuple[str, ...]:
    """Return the keys that could be the rule's floor. Only a table may show a mark's direction."""
    return {"higher": ("min",), "lower": ("max",), None: ("min", "max")}[rule.scale.better]


def _name_limits(rule: MetricRule) -> str:
    return " or ".join(map(quote, _list_limits(rule)))


def _is_floor(other: MetricRule, rule: MetricRule) -> bool:
    return (
        any(getattr(other.keys, key) is not None for key in _list_limits(rule))
        and (other is rule or other.severity == "block")
        and _measure(other) == _measure(rule)
        and set(rule.splits) <= set(other.splits)
        and rule.keys.per in ((), other.keys.per)
    )


def _measure(rule: MetricRule) -> tuple[object, ...]:
    options = {k: v for k, v in rule.keys.options.items() if k != "better"}
    return rule.keys.metric, options, rule.keys.where, rule.keys.weight
