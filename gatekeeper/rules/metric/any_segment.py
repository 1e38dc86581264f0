"""The keys of a rule with `per: any_segment`, and the source that such a rule is bound to."""

from dataclasses import dataclass, replace

from gatekeeper.api.rules import Draft, Reads
from gatekeeper.measure.bind import bind
from gatekeeper.measure.keys import MetricRuleKeys
from gatekeeper.measure.metric_rule import Computed, MetricRule
from gatekeeper.policy.schema import Settings
from gatekeeper.registry import Registry

ANY_SEGMENT = "any_segment"
_UNFIT = ("max_gap", "min_ratio", "reference", "min_share", "average_over")


@dataclass(frozen=True)
class Searched(Computed):
    """A metric computed in segments that the gate finds, among every column with no role."""

    def declare_reads(self, rule: MetricRule) -> Reads:
        return replace(super().declare_reads(rule), features=True)


def bind_metric_rule(
    draft: Draft[MetricRuleKeys], settings: Settings, registry: Registry
) -> MetricRule | None:
    """Bind a rule as `bind` does. One with `per: any_segment` gets the source `Searched`."""
    keys = draft.keys
    if ANY_SEGMENT not in keys.per:
        return bind(draft, settings, registry)
    before = len(draft.faults)
    _check_keys(draft)
    if len(draft.faults) > before:
        return None
    whole = replace(draft, keys=keys.model_copy(update={"per": (), "min_rows": None}))
    rule = bind(whole, settings, registry)
    if rule is None:
        return None
    if rule.computed is None or not rule.computed.metric.item.interval:
        cause = f"{keys.metric} has no interval from rows, so no segment could be shown to miss."
        draft.fault(cause, "per")
        return None
    # Said outright, so that nothing takes a pass for proof that the candidate is no worse.
    keys = keys.model_copy(update={"evidence": "unrefuted"})
    return replace(rule, keys=keys, source=Searched(**vars(rule.computed)))


def _check_keys(draft: Draft[MetricRuleKeys]) -> None:
    keys, said = draft.keys, f"`per: {ANY_SEGMENT}`"
    if draft.at == ("optimize",):
        cause = (
            f"{said} can find segments that are worse, but cannot show that a model is better, "
            "which 'optimize' must do. Move the rule to 'satisfice'."
        )
        draft.fault(cause, "per")
    if len(keys.per) > 1:
        draft.fault(
            f"{said} cannot be combined with another column. To search only some rows, use "
            "'where'.",
            "per",
        )
    for key in (key for key in _UNFIT if getattr(keys, key, None) is not None):
        draft.fault(
            f"'{key}' does not apply to {said}. Remove it, or name a column under 'per' instead.",
            key,
        )
    if len(keys.split or ()) > 1:
        draft.fault(f"{said} searches one split. Write a rule for each.", "split")
    if keys.evidence not in (None, "unrefuted"):
        draft.fault(
            f"{said} fails only when a segment is shown to be worse, and has no other kind of "
            "evidence. Remove 'evidence'.",
            "evidence",
        )
    if keys.test != "auto":
        draft.fault(
            f"{said} always uses its own test, which allows for the number of segments searched. "
            "Remove 'test'.",
            "test",
        )
