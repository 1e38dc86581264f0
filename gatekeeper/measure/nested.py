"""Lets a rule of another kind have its metric and amounts checked as a metric rule's are."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field

from gatekeeper.api.rules import Draft, RuleKeys
from gatekeeper.documents.fields import Name
from gatekeeper.measure.keys import MetricRuleKeys

_OWN_KEYS = {"max_regression": "max_drop", "min": "target"}


class NamedMetricKeys(RuleKeys):
    metric: Name
    options: dict[str, Any] = Field(default_factory=dict)


@dataclass
class _NestedDraft(Draft[MetricRuleKeys]):
    def spell(self, key: str) -> str:
        return _OWN_KEYS.get(key, key)


def as_metric_draft(draft: Draft[NamedMetricKeys], **bounds: Any) -> Draft[MetricRuleKeys]:
    """Return the draft as a `satisfice` rule with `bounds`. Its faults name the user's own keys."""
    own = draft.keys
    keys = MetricRuleKeys(metric=own.metric, options=own.options, severity=own.severity)
    keys = keys.model_copy(update=bounds)
    return _NestedDraft(draft.kind, keys, draft.document, draft.at, draft.faults, draft.whole)
