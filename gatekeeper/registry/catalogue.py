"""What each plugin provides, as plain data for listings and the manual."""

import inspect
from typing import Annotated, Any, Literal, get_args, get_origin

from gatekeeper.api import Column
from gatekeeper.registry import KINDS, TASKS, Provided, Registry

_TRAITS = ("better", "tasks", "suffixes")
_BOUNDS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}


def catalogue(registry: Registry) -> list[dict[str, Any]]:
    items = [
        (provided.plugin, _item(kind.noun, provided, registry, clash=len(rivals) > 1))
        for kind in KINDS
        for rivals in registry.provided(kind).values()
        for provided in rivals
    ]
    return [
        {
            "name": plugin.name,
            "origin": plugin.origin,
            "error": registry.broken.get(plugin),
            "provides": [item for owner, item in items if owner == plugin],
        }
        for plugin in dict.fromkeys([*registry.plugins.values(), *registry.broken])
    ]


def _item(kind: str, provided: Provided[Any], registry: Registry, *, clash: bool) -> dict[str, Any]:
    item = provided.item
    options = [
        {"name": name, "type": _spelt(parameter.annotation), "default": _default(parameter)}
        for name, parameter in item.options.items()
    ]
    traits = {name: getattr(item, name) for name in _TRAITS if hasattr(item, name)}
    if getattr(item, "variants", None):
        traits["tasks"] = item.all_tasks
    if traits.get("tasks", ()) is None:
        traits["tasks"] = tuple(registry.provided(TASKS))
    return {
        "kind": kind,
        "name": item.name,
        "summary": item.summary,
        "options": options,
        "clash": clash,
        **traits,
    }


def _default(parameter: inspect.Parameter) -> str:
    if parameter.default is parameter.empty:
        return "required"
    return "optional" if parameter.default is None else f"default {parameter.default}"


def _spelt(annotation: Any) -> str:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return " or ".join(map(str, parts))
    if origin is Annotated and isinstance(mark := parts[-1], Column):
        return f"{'float or ' * mark.or_number}column of the {mark.of}"
    if origin is Annotated:
        limits = [
            f"{sign} {getattr(rule, name)}"
            for rule in parts[1:]
            for name, sign in _BOUNDS.items()
            if getattr(rule, name, None) is not None
        ]
        return f"{_spelt(parts[0])} {' and '.join(limits)}".strip()
    if type(None) in parts:
        return " or ".join(_spelt(part) for part in parts if part is not type(None))
    if annotation is inspect.Parameter.empty:
        return "any"
    return str(getattr(origin or annotation, "__name__", annotation))
