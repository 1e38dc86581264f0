"""Reads the rules in a policy file's sections. The plugins' rule kinds say what those are."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Literal

from pydantic import create_model

from gatekeeper.api import RuleKind
from gatekeeper.api.rules import CheckKeys, Draft
from gatekeeper.common.errors import Fault, GatekeeperError, quote
from gatekeeper.documents.fields import Section
from gatekeeper.documents.parse import Document
from gatekeeper.documents.validate import validate
from gatekeeper.policy.schema import Settings
from gatekeeper.registry import RULES, Registry

Sections = dict[str, list[RuleKind]]
"""For each top-level key that holds rules, the kinds that may be written under it."""


def find_sections(registry: Registry) -> Sections:
    """Collect the sections of every rule kind, and refuse kinds that cannot share one."""
    sections: Sections = {}
    for provided in registry.find_all(RULES):
        for name in provided.item.sections:
            kinds = sections.setdefault(name, [])
            kinds.append(provided.item)
            shared = all(kind.sections[name] == "checks" for kind in kinds)
            if name in Settings.model_fields or (len(kinds) > 1 and not shared):
                raise GatekeeperError(
                    f"The {provided.title} of {provided.plugin} cannot use the section "
                    f"{quote(name)}, which is taken. Give it a section of its own.",
                    code="plugin_unfit",
                )
    return sections


def read_drafts(document: Document, sections: Sections, faults: list[Fault]) -> list[Draft[Any]]:
    """Validate one file's rules, each against the keys of its kind, and append every fault."""
    shapes = tuple((name, kinds[0].sections[name]) for name, kinds in sections.items())
    rest = {k: v for k, v in document.content.items() if k not in Settings.model_fields}
    written = validate(_make_outline(shapes), rest, document, (), faults)
    drafts: list[Draft[Any]] = []

    def add(kind: RuleKind, content: object, *at: str | int) -> None:
        before = len(faults)
        if keys := validate(kind.keys, content, document, at, faults):
            # A section that holds one rule names it, so that a child's replaces its parent's.
            named = {"id": keys.id or at[0]} if len(at) == 1 else {}
            keys = keys.model_copy(update=named)
            drafts.append(Draft(kind, keys, document, at, faults, len(faults) == before))

    for name, layout in shapes:
        content, kinds = getattr(written, name, None), {k.name: k for k in sections[name]}
        if layout == "single" and content is not None:
            add(sections[name][0], content, name)
        for index, entry in enumerate(content or () if layout != "single" else ()):
            if layout == "list":
                add(sections[name][0], entry, name, index)
                continue
            check = entry
            if isinstance(entry, Mapping):
                check = {key: value for key, value in entry.items() if key == "check"}
            if found := validate(_make_check(tuple(kinds)), check, document, (name, index), faults):
                add(kinds[found.check], entry, name, index)
    return drafts


@cache
def _make_outline(shapes: tuple[tuple[str, str], ...]) -> type[Section]:
    """Make a model of a policy's top-level keys, so that a misspelt one gets a suggestion."""
    fields: dict[str, Any] = dict.fromkeys(Settings.model_fields, (Any, None))
    for name, layout in shapes:
        fields[name] = (Any, None) if layout == "single" else (tuple[Any, ...], ())
    return create_model("Outline", __base__=Section, **fields)


@cache
def _make_check(names: tuple[str, ...]) -> type[CheckKeys]:
    choices: Any = Literal[names]
    return create_model("Check", __base__=CheckKeys, check=(choices, ...))
