"""What a policy's rules ask of its datasets."""

from collections.abc import Iterator

from gatekeeper.policy.data_rules import DriftRule, LeakageRule, StratificationRule
from gatekeeper.policy.generalization import TARGET, GeneralizationRule
from gatekeeper.policy.load import Policy
from gatekeeper.policy.metric_rule import CLASSIFICATION, Computed, MetricRule
from gatekeeper.policy.rule import Rule

DataRule = DriftRule | LeakageRule | StratificationRule

_FROM_LABELS = {"y_true", "confusion", "classes", "train"}


def measurings(rule: Rule) -> Iterator[tuple[MetricRule, Computed, str]]:
    """Each split on whose rows a rule computes a metric."""
    if isinstance(rule, GeneralizationRule):
        measuring, splits = rule.measuring, tuple(s for s in rule.keys.splits if s != TARGET)
    elif isinstance(rule, MetricRule):
        measuring, splits = rule, rule.splits
    else:
        return
    if isinstance(measuring.source, Computed):
        yield from ((measuring, measuring.source, split) for split in splits)


def all_measurings(policy: Policy) -> list[tuple[MetricRule, Computed, str]]:
    return [each for rule in policy.rules for each in measurings(rule)]


def splits_read(rule: Rule) -> list[str]:
    if isinstance(rule, DataRule):
        return list(rule.keys.between)
    found = list(measurings(rule))
    scaled = any("train" in source.metric.item.inputs for _, source, _ in found)
    return [*(split for _, _, split in found), *["train"] * scaled]


def reads_labels(source: Computed) -> bool:
    return bool(_FROM_LABELS & source.metric.item.inputs.keys())


def slice_columns(rule: MetricRule, task: str | None) -> tuple[str, ...]:
    """The columns of `per`, less the `class` that stands for each class against the rest."""
    return tuple(name for name in rule.keys.per if name != "class" or task not in CLASSIFICATION)
