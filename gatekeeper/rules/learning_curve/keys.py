"""The keys of a learning-curve rule."""

import re
from dataclasses import dataclass

from gatekeeper.api.rules import Draft, Rule
from gatekeeper.common.errors import quote
from gatekeeper.documents.fields import Amount
from gatekeeper.measure.nested import NamedMetricKeys, as_metric_draft
from gatekeeper.measure.requirements import Better, Scale, check_requirements
from gatekeeper.policy.schema import Settings
from gatekeeper.registry import METRICS, Registry

# Training logs have their own names for metrics, such as sparse_categorical_accuracy.
_LOGGED: dict[str, Better] = {
    **dict.fromkeys(("loss", "error", "err", "crossentropy", "logloss", "perplexity"), "lower"),
    **dict.fromkeys(("acc", "accuracy", "auc", "auroc"), "higher"),
}


class LearningCurveKeys(NamedMetricKeys):
    max_drop: Amount


@dataclass(frozen=True)
class LearningCurveRule(Rule[LearningCurveKeys]):
    better: Better


def bind_learning_curve(
    draft: Draft[LearningCurveKeys], settings: Settings, registry: Registry
) -> LearningCurveRule | None:
    keys = draft.keys
    for option in keys.options.keys() - {"better"}:
        cause = f"a logged metric has no option {quote(option)}. It takes only 'better'."
        draft.fault(cause, "options", option)
    known = registry.provided(METRICS).get(keys.metric)
    last_word = re.split(r"[\W_]", keys.metric.lower())[-1]
    better = keys.options.get("better", known[0].item.better if known else _LOGGED.get(last_word))
    if better not in ("higher", "lower"):
        cause = f"the gate does not know whether higher or lower is better for {keys.metric}."
        draft.fault(f"{cause} Add `options: {{better: higher}}` or `lower`.", "metric")
        return None
    inner = as_metric_draft(draft, max_regression=keys.max_drop)
    bounds = [each.item.bounds for each in (known or [])[:1] if not each.item.overridable]
    check_requirements(inner, Scale(better, bounds[0]) if bounds else Scale(better))
    return LearningCurveRule(draft.id, keys.severity, keys, better, kind=draft.kind)
