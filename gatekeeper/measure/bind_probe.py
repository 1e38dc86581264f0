"""A rule whose number comes from a probe."""

from gatekeeper.api.rules import Draft
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.measure.keys import ROW_KEYS, MetricRuleKeys
from gatekeeper.measure.metric_rule import Probed
from gatekeeper.measure.requirements import Scale
from gatekeeper.policy.options import validate_options
from gatekeeper.policy.schema import Settings
from gatekeeper.registry import METRICS, PROBES, Registry


def bind_probe(
    draft: Draft[MetricRuleKeys], settings: Settings, registry: Registry
) -> tuple[Probed, Scale] | None:
    keys = draft.keys
    try:
        probe = registry.find(PROBES, keys.metric)
    except GatekeeperError as error:
        draft.fault(str(error), "metric")
        return None
    for rival in registry.provided(METRICS).get(keys.metric, ()):
        cause = f"{quote(keys.metric)} is a metric of {rival.plugin} and a probe of {probe.plugin}."
        draft.fault(f"{cause} Rename one.", "metric")
    for key in keys.model_fields_set & {*ROW_KEYS, "average_over"}:
        draft.fault(
            f"{keys.metric} measures the model, not rows, so '{key}' does not apply. Remove it.",
            key,
        )
    if keys.test != "auto":
        draft.fault(f"{keys.metric} has a test of its own. Remove 'test'.", "test")
    item = probe.item
    own = ["batch_size"] if item.timed or item.live else []
    (options,) = validate_options(draft, keys.options, [item], own)
    size = keys.options.get("batch_size", settings.probes.batch_size)
    if type(size) is not int or size < 1:
        cause = f"'batch_size' must be a whole number above 0, not {quote(size)}."
        draft.fault(cause, "options", "batch_size")
    return Probed(probe, options, size), Scale(item.better, item.bounds, item.unit)
