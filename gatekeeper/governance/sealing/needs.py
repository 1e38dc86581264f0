"""What a policy's rules ask of its datasets."""

from collections.abc import Iterator
from typing import cast

from gatekeeper.common.errors import GatekeeperError, quoted
from gatekeeper.measure.bind import Computed, MetricRule
from gatekeeper.measure.data.keys import DriftRule, LeakageRule, StratificationRule
from gatekeeper.policy.rule import Rule
from gatekeeper.policy.schema import Settings
from gatekeeper.rules.generalization import TARGET, GeneralizationRule, LearningCurveRule

DataRule = DriftRule | LeakageRule | StratificationRule

_FROM_LABELS = {"y_true", "confusion", "classes", "train"}


def measurings(rule: Rule) -> Iterator[tuple[MetricRule, Computed, str]]:
    """Yield each split on whose rows a rule computes a metric, with the rule and the metric."""
    if isinstance(rule, GeneralizationRule):
        measuring, splits = rule.measuring, tuple(s for s in rule.keys.splits if s != TARGET)
    elif isinstance(rule, MetricRule):
        measuring, splits = rule, rule.splits
    else:
        return
    if isinstance(measuring.source, Computed):
        yield from ((measuring, measuring.source, split) for split in splits)


def splits_read(rule: Rule) -> set[str]:
    """Return the splits whose rows a rule reads, or raise if its kind does not declare them."""
    if type(rule) in (DriftRule, LeakageRule, StratificationRule):
        return set(cast(DataRule, rule).keys.between)
    if type(rule) not in (MetricRule, GeneralizationRule, LearningCurveRule):
        cause = f"Rule {quoted(rule.id)} is of a kind that does not declare what it reads."
        raise GatekeeperError(f"{cause} A server cannot seal it.", code="undeclared_reads")
    found = list(measurings(rule))
    scaled = any("train" in source.metric.item.inputs for _, source, _ in found)
    return {*(split for _, _, split in found), *["train"] * scaled}


def sealed_splits(settings: Settings) -> set[str]:
    return settings.datasets.keys() - set(settings.open or ())


def reads_labels(source: Computed) -> bool:
    return bool(_FROM_LABELS & source.metric.item.inputs.keys())
