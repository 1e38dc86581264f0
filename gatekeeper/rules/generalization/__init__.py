"""The rules about how a metric holds up: from split to split, and from step to step."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, Any

from pydantic import Field, PlainValidator, WithJsonSchema

from gatekeeper.common.errors import listing, nearest, quoted
from gatekeeper.documents.fields import Amount, Name, Names, Quantity, quantity
from gatekeeper.measure import bind as metric_rule
from gatekeeper.measure.bind import Computed, MetricRule
from gatekeeper.measure.requirements import Better, Scale, check_requirements
from gatekeeper.policy.rule import Draft, Rule
from gatekeeper.policy.schema import Evidence, MetricRuleKeys, RuleKeys, Settings
from gatekeeper.registry import METRICS, Registry

TARGET = "target"
CHAIN = (TARGET, "train", "dev", "test", "live")

# Training logs have their own names for metrics, such as sparse_categorical_accuracy.
_LOGGED: dict[str, Better] = {
    **dict.fromkeys(("loss", "error", "err", "crossentropy", "logloss", "perplexity"), "lower"),
    **dict.fromkeys(("acc", "accuracy", "auc", "auroc"), "higher"),
}

Drops = Quantity | tuple[Quantity, ...] | dict[str, Quantity]


def _drops(raw: object) -> Drops:
    if isinstance(raw, Mapping):
        return {str(link): quantity(drop) for link, drop in raw.items()}
    return tuple(map(quantity, raw)) if isinstance(raw, list | tuple) else quantity(raw)


class _MetricKeys(RuleKeys):
    metric: Name
    options: dict[str, Any] = Field(default_factory=dict)


class GeneralizationKeys(_MetricKeys):
    max_drop: Annotated[
        Drops,
        PlainValidator(_drops),
        WithJsonSchema({"type": ["number", "string", "array", "object"]}),
    ]
    target: Amount | None = None
    splits: Names = ("train", "dev", "test")
    evidence: Evidence = "observed"


class LearningCurveKeys(_MetricKeys):
    max_drop: Amount


@dataclass(frozen=True)
class Link:
    earlier: str
    later: str
    rule: MetricRule
    """The link as a comparison, with the earlier split in the baseline's place."""


@dataclass(frozen=True)
class GeneralizationRule(Rule):
    keys: GeneralizationKeys
    links: tuple[Link, ...]
    measuring: MetricRule
    """The metric alone, to measure each split with."""


@dataclass(frozen=True)
class LearningCurveRule(Rule):
    keys: LearningCurveKeys
    better: Better


def bind_generalization(
    draft: Draft[GeneralizationKeys], settings: Settings, registry: Registry
) -> Rule | None:
    keys = draft.keys
    pairs = _pairs(draft)
    drops = _drop_of_each(draft, [later for _, later in pairs])
    links = []
    for (earlier, later), drop in zip(pairs, drops, strict=False):
        bounds = {"min": keys.target, "max_regression": drop, "evidence": keys.evidence}
        inner = _as_metric_rule(draft, **bounds)
        rule = metric_rule.bind(inner, settings, registry)
        _pass_on(inner, draft)
        if rule is None:
            return None
        if not isinstance(rule.source, Computed):
            cause = f"'metric' must be computed from each split's rows, and {keys.metric} is not."
            draft.fault(cause, "metric")
            return None
        # The target was given as 'min' only to have it checked against the metric's range.
        unlimited = rule.keys.model_copy(update={"min": None})
        rule = replace(rule, id=f"{draft.id}.{later}", keys=unlimited, splits=(later,))
        links.append(Link(earlier, later, rule))
    if not links:
        return None
    alone = replace(links[0].rule, margin=None)
    return GeneralizationRule(draft.id, keys.severity, keys, tuple(links), alone)


def bind_learning_curve(
    draft: Draft[LearningCurveKeys], settings: Settings, registry: Registry
) -> Rule | None:
    keys = draft.keys
    for option in keys.options.keys() - {"better"}:
        cause = f"a logged metric has no option {quoted(option)}. It takes only 'better'."
        draft.fault(cause, "options", option)
    known = registry.provided(METRICS).get(keys.metric)
    last_word = re.split(r"[\W_]", keys.metric.lower())[-1]
    better = keys.options.get("better", known[0].item.better if known else _LOGGED.get(last_word))
    if better not in ("higher", "lower"):
        cause = f"the good direction of {keys.metric} is not known."
        draft.fault(f"{cause} Add `options: {{better: higher}}` or `lower`.", "metric")
        return None
    inner = _as_metric_rule(draft, max_regression=keys.max_drop)
    check_requirements(inner, Scale(better, known[0].item.bounds) if known else Scale(better))
    _pass_on(inner, draft)
    return LearningCurveRule(draft.id, keys.severity, keys, better)


def _pairs(draft: Draft[GeneralizationKeys]) -> list[tuple[str, str]]:
    keys = draft.keys
    chain = [name for name in keys.splits if name != TARGET]
    known = [name for name in chain if name in CHAIN]
    if TARGET in keys.splits and keys.target is None and draft.whole:
        draft.fault("'splits' lists the target, so give its level under 'target'.", "splits")
    elif len(set(chain)) < len(chain) or known != sorted(known, key=CHAIN.index):
        cause = f"'splits' must name each split once, in the order {', '.join(CHAIN[1:])}."
        draft.fault(cause, "splits")
    elif len(chain) + (keys.target is not None) < 2 and draft.whole:
        draft.fault("a chain needs two links. Add a split, or a 'target'.", "splits")
    return list(pairwise([TARGET, *chain] if keys.target else chain))


def _drop_of_each(draft: Draft[GeneralizationKeys], links: list[str]) -> list[Quantity]:
    drops = draft.keys.max_drop
    if isinstance(drops, Quantity):
        return [drops] * len(links)
    if isinstance(drops, tuple):
        if len(drops) == len(links):
            return list(drops)
        cause = f"'max_drop' must have one number for each link: {listing(links)}."
    elif unknown := [name for name in drops if name not in links]:
        hint = nearest(unknown[0], links, "The links are")
        cause = f"'max_drop' names {quoted(unknown[0])}, which is not a link of this chain. {hint}"
    elif absent := [name for name in links if name not in drops]:
        cause = f"'max_drop' has no number for {listing(absent)}. Give one for each link."
    else:
        return [drops[name] for name in links]
    if draft.whole:
        draft.fault(cause, "max_drop")
    return []


def _as_metric_rule(draft: Draft[_MetricKeys], **bounds: Any) -> Draft[MetricRuleKeys]:
    """The draft as a `satisfice` rule, so that its metric and amounts get the same checks."""
    own = draft.keys
    keys = MetricRuleKeys(metric=own.metric, options=own.options, severity=own.severity)
    return Draft(keys.model_copy(update=bounds), draft.document, draft.at, [], draft.whole)


def _pass_on(inner: Draft[MetricRuleKeys], draft: Draft[Any]) -> None:
    """Report the inner draft's faults under the keys that the user wrote."""
    for fault in inner.faults:
        for theirs, ours in (("'max_regression:", "max_drop"), ("'min:", TARGET)):
            if theirs in fault.cause:
                draft.fault(fault.cause.replace(theirs, f"'{ours}:"), ours)
                break
        else:
            draft.faults.append(fault)
