"""JSON Schemas of the documents, made from the models that validate them."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from gatekeeper.measure.data import keys as data_rules
from gatekeeper.models.manifest import Manifest
from gatekeeper.policy.schema import MetricRuleKeys, PolicyKeys
from gatekeeper.registry import METRICS, PROBES, STAT_TESTS, Registry
from gatekeeper.results.selection import Selection
from gatekeeper.rules.generalization import GeneralizationKeys, LearningCurveKeys
from gatekeeper.scaffold.glossary import GLOSSARY

Schema = dict[str, Any]
_DataRule = data_rules.DriftKeys | data_rules.LeakageKeys | data_rules.StratificationKeys
_NULL = {"type": "null"}


class _Policy(PolicyKeys):
    optimize: MetricRuleKeys | None = None
    satisfice: tuple[MetricRuleKeys, ...] = ()
    distribution: tuple[_DataRule, ...] = ()
    generalization: GeneralizationKeys | None = None
    learning_curve: LearningCurveKeys | None = None


class _Manifest(Manifest):
    metrics: dict[str, Any] | str | None = None


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema_of(document: str, registry: Registry) -> Schema:
    made = _policy(registry) if document == "policy" else _DOCUMENTS[document]()
    made.pop("description", None)
    return {"$schema": _Untitled.schema_dialect, **made, "title": f"Gatekeeper {document}"}


def _policy(registry: Registry) -> Schema:
    schema = _Policy.model_json_schema(schema_generator=_Untitled)
    parts = schema["$defs"]
    for check, keys in data_rules.KEYS.items():
        parts[keys.__name__]["properties"]["check"] = {"const": check}
    ways = parts["LeakageKeys"]["properties"]
    ways["by"] = {"anyOf": [ways["by"]["items"], ways["by"]]}
    for part in (schema, *parts.values()):
        for key, entry in part["properties"].items():
            part["properties"][key] = _described(key, _never_empty(entry))
    schema["properties"]["baseline"]["examples"] = ["ledger", "trivial"]
    # Suggested and not required, since a policy may bring plugins of its own.
    metrics = sorted(registry.provided(METRICS))
    rule = parts["MetricRuleKeys"]["properties"]
    rule["metric"]["examples"] = [*metrics, *sorted(registry.provided(PROBES))]
    rule["test"]["examples"] = sorted(registry.provided(STAT_TESTS))
    parts["GeneralizationKeys"]["properties"]["metric"]["examples"] = metrics
    return schema


def _never_empty(entry: Schema) -> Schema:
    """In a policy, a key with no value is an error."""
    entry = {k: v for k, v in entry.items() if (k, v) not in (("default", None), ("default", []))}
    choices = [choice for choice in entry.pop("anyOf", ()) if choice != _NULL]
    return entry | (choices[0] if len(choices) == 1 else {"anyOf": choices} if choices else {})


def _described(key: str, entry: Schema) -> Schema:
    # pydantic leaves the bounds of a number that may also be text under names of its own.
    bounds = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
    return {bounds.get(k, k): v for k, v in entry.items()} | (
        {"description": GLOSSARY[key]} if key in GLOSSARY else {}
    )


def _manifest() -> Schema:
    schema = _Manifest.model_json_schema(schema_generator=_Untitled)
    for part in (schema, *schema["$defs"].values()):
        for key, entry in part["properties"].items():
            part["properties"][key] = _described(key, _never_empty(entry))
    return schema


def _verdict() -> Schema:
    """That of `check`, with the further keys that `select` gives."""
    schema = Selection.model_json_schema(mode="serialization", schema_generator=_Untitled)
    schema["required"] = ["schema", "verdict", "rules", "inputs", "errors"]
    return schema


_DOCUMENTS = {"manifest": _manifest, "verdict": _verdict}
