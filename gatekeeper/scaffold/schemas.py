"""JSON Schemas of the documents, made from the models that validate them."""

from functools import reduce
from operator import or_
from typing import Any

from pydantic import create_model
from pydantic.json_schema import GenerateJsonSchema

from gatekeeper.models.manifest_keys import Manifest
from gatekeeper.policy.schema import Settings
from gatekeeper.policy.sections import find_sections
from gatekeeper.registry import METRICS, PROBES, STAT_TESTS, TASKS, Registry
from gatekeeper.results.selection import Selection
from gatekeeper.scaffold.glossary import GLOSSARY

Schema = dict[str, Any]
_NULL = {"type": "null"}


class _Manifest(Manifest):
    metrics: dict[str, Any] | str | None = None


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def build_schema(document: str, registry: Registry) -> Schema:
    made = _policy(registry) if document == "policy" else _DOCUMENTS[document]()
    made.pop("description", None)
    return {"$schema": _Untitled.schema_dialect, **made, "title": f"Gatekeeper {document}"}


def _policy(registry: Registry) -> Schema:
    sections = find_sections(registry)
    fields: dict[str, Any] = {}
    for name, kinds in sections.items():
        keys: Any = reduce(or_, (kind.keys for kind in kinds))
        single = kinds[0].sections[name] == "single"
        fields[name] = (keys | None, None) if single else (tuple[keys, ...], ())
    model = create_model("Policy", __base__=Settings, **fields)
    schema = model.model_json_schema(schema_generator=_Untitled)
    parts = schema["$defs"]
    for part in (schema, *parts.values()):
        for key, entry in part["properties"].items():
            part["properties"][key] = _described(key, _never_empty(entry))
    schema["properties"]["baseline"]["examples"] = ["ledger", "trivial"]
    schema["properties"]["task"]["enum"] = list(registry.provided(TASKS))
    for kind in (kind for kinds in sections.values() for kind in kinds):
        # pydantic adds the module to the name of a model where two have the same one.
        named = {
            kind.keys.__name__,
            f"{kind.keys.__module__}.{kind.keys.__name__}".replace(".", "__"),
        }
        own = next(part for name, part in parts.items() if name in named)["properties"]
        if "check" in own:
            own["check"] = _described("check", {"const": kind.name})
        if "metric" in own:  # suggested and not required, since a policy may bring its own plugins
            own["metric"]["examples"] = sorted(registry.provided(METRICS))
        if "metric" in own and "test" in own:
            own["metric"]["examples"] += sorted(registry.provided(PROBES))
            own["test"]["examples"] = sorted(registry.provided(STAT_TESTS))
    return schema


def _never_empty(entry: Schema) -> Schema:
    """Remove null from what a key may be.

    In a policy, a key with no value is an error.
    """
    entry = {k: v for k, v in entry.items() if (k, v) not in (("default", None), ("default", []))}
    choices = [choice for choice in entry.pop("anyOf", ()) if choice != _NULL]
    return entry | (choices[0] if len(choices) == 1 else {"anyOf": choices} if choices else {})


def _described(key: str, entry: Schema) -> Schema:
    # pydantic leaves the bounds of a number that may also be text under names of its own.
    bounds = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
    usual = {"description": GLOSSARY[key]} if key in GLOSSARY else {}
    return usual | {bounds.get(k, k): v for k, v in entry.items()}


def _manifest() -> Schema:
    schema = _Manifest.model_json_schema(schema_generator=_Untitled)
    for part in (schema, *schema["$defs"].values()):
        for key, entry in part["properties"].items():
            part["properties"][key] = _described(key, _never_empty(entry))
    return schema


def _verdict() -> Schema:
    """Return the schema of a verdict, with the further keys that `select` gives."""
    schema = Selection.model_json_schema(mode="serialization", schema_generator=_Untitled)
    schema["required"] = ["schema", "verdict", "rules", "inputs", "errors"]
    return schema


_DOCUMENTS = {"manifest": _manifest, "verdict": _verdict}
