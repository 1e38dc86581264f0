"""The keys of a generalization rule, and its chain of links from split to split."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated

from pydantic import PlainValidator, WithJsonSchema

from gatekeeper.api.rules import Draft, Rule
from gatekeeper.common.errors import quote, quote_list, suggest_name
from gatekeeper.documents.fields import Amount, Names, Quantity, quantity
from gatekeeper.measure.bind import bind
from gatekeeper.measure.metric_rule import MetricRule
from gatekeeper.measure.nested import NamedMetricKeys, as_metric_draft
from gatekeeper.policy.schema import Evidence, Settings
from gatekeeper.registry import Registry

TARGET = "target"
CHAIN = (TARGET, "train", "dev", "test", "live")


Drops = Quantity | tuple[Quantity, ...] | dict[str, Quantity]


def _drops(raw: object) -> Drops:
    if isinstance(raw, Mapping):
        return {str(link): quantity(drop) for link, drop in raw.items()}
    return tuple(map(quantity, raw)) if isinstance(raw, list | tuple) else quantity(raw)


class GeneralizationKeys(NamedMetricKeys):
    max_drop: Annotated[
        Drops,
        PlainValidator(_drops),
        WithJsonSchema({"type": ["number", "string", "array", "object"]}),
    ]
    target: Amount | None = None
    splits: Names = ("train", "dev", "test")
    evidence: Evidence = "observed"


@dataclass(frozen=True)
class Link:
    earlier: str
    later: str
    rule: MetricRule
    """The link as a comparison, with the earlier split in the baseline's place."""


@dataclass(frozen=True)
class GeneralizationRule(Rule[GeneralizationKeys]):
    links: tuple[Link, ...]
    measuring: MetricRule
    """The metric alone, to measure each split with."""

    @property
    def stages(self) -> list[str]:
        return [self.links[0].earlier, *(link.later for link in self.links)]

    @property
    def result_ids(self) -> list[str]:
        return [link.rule.id for link in self.links]


def bind_generalization(
    draft: Draft[GeneralizationKeys], settings: Settings, registry: Registry
) -> GeneralizationRule | None:
    keys = draft.keys
    pairs = _pairs(draft)
    drops = _drop_of_each(draft, [later for _, later in pairs])
    links = []
    for (earlier, later), drop in zip(pairs, drops, strict=False):
        bounds = {"min": keys.target, "max_regression": drop, "evidence": keys.evidence}
        inner = as_metric_draft(draft, **bounds)
        rule = bind(inner, settings, registry)
        if rule is None:
            return None
        if rule.computed is None:
            cause = f"'metric' must be computed from each split's rows, and {keys.metric} is not."
            draft.fault(cause, "metric")
            return None
        # The target was given as 'min' only to have it checked against the metric's range.
        rule = replace(rule.with_keys(min=None), id=f"{draft.id}.{later}", splits=(later,))
        links.append(Link(earlier, later, rule))
    if not links:
        return None
    alone = replace(links[0].rule, margin=None)
    return GeneralizationRule(draft.id, keys.severity, keys, tuple(links), alone, kind=draft.kind)


def _pairs(draft: Draft[GeneralizationKeys]) -> list[tuple[str, str]]:
    keys = draft.keys
    chain = [name for name in keys.splits if name != TARGET]
    known = [name for name in chain if name in CHAIN]
    if TARGET in keys.splits and keys.target is None and draft.whole:
        draft.fault(
            "'splits' includes 'target', so add the key 'target' with the value that you aim for, "
            "such as human performance.",
            "splits",
        )
    elif len(set(chain)) < len(chain) or known != sorted(known, key=CHAIN.index):
        cause = f"'splits' must name each split once, in the order {', '.join(CHAIN[1:])}."
        draft.fault(cause, "splits")
    elif len(chain) + (keys.target is not None) < 2 and draft.whole:
        draft.fault(
            "this check compares each split with the one before it, so it needs two. Add a split "
            "to 'splits', or add a 'target'.",
            "splits",
        )
    return list(pairwise([TARGET, *chain] if keys.target else chain))


def _drop_of_each(draft: Draft[GeneralizationKeys], links: list[str]) -> list[Quantity]:
    drops = draft.keys.max_drop
    if isinstance(drops, Quantity):
        return [drops] * len(links)
    if isinstance(drops, tuple):
        if len(drops) == len(links):
            return list(drops)
        cause = f"'max_drop' must have one number for each link: {quote_list(links)}."
    elif unknown := [name for name in drops if name not in links]:
        hint = suggest_name(unknown[0], links, "The links are")
        cause = f"'max_drop' names {quote(unknown[0])}, which is not a link of this chain. {hint}"
    elif absent := [name for name in links if name not in drops]:
        cause = f"'max_drop' has no number for {quote_list(absent)}. Give one for each link."
    else:
        return [drops[name] for name in links]
    if draft.whole:
        draft.fault(cause, "max_drop")
    return []
