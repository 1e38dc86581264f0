"""A policy and its parents to one checked list of rules."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gatekeeper.api.rules import Draft, Reads, Rule
from gatekeeper.common import limits, pinned
from gatekeeper.common.errors import Fault, GatekeeperError, quote
from gatekeeper.documents.parse import Document
from gatekeeper.documents.validate import open_document, raise_faults, validate
from gatekeeper.policy.allow import find_unknown_codes
from gatekeeper.policy.derive import find_cycle
from gatekeeper.policy.inheritance import inherit
from gatekeeper.policy.schema import Settings
from gatekeeper.policy.sections import find_sections, read_drafts
from gatekeeper.policy.waivers import TEST_USES, unknown_rules
from gatekeeper.policy.weakening import Terms, find_weakenings
from gatekeeper.registry import RULES, TASKS, Registry
from gatekeeper.results.verdict import Weakening

Lineage = list[tuple[Document, Settings]]


@dataclass(frozen=True)
class Policy:
    settings: Settings
    rules: tuple[Rule[Any], ...]
    documents: tuple[Document, ...]
    """The policy's parents, oldest first, and then the policy."""
    registry: Registry
    weakened: tuple[Weakening, ...] = ()
    """Where the policy may be laxer than its parents."""


def load_policy(
    source: object, plugins: Iterable[Path] = (), registry: Registry | None = None
) -> Policy:
    """Read a policy from a path or a dict. All of its faults are raised together."""
    faults: list[Fault] = []
    lineage = _lineage(open_document(source, "policy"), faults)
    settings = _settings(lineage)
    registry = registry or Registry()
    try:
        registry.load_files([*plugins, *settings.plugins])
    except GatekeeperError as error:
        raise GatekeeperError(*error.faults, *faults) from error
    settings = _find_task(lineage, settings, registry, faults)
    sections = find_sections(registry)
    drafts: list[Draft[Any]] = []
    terms: list[Terms] = []
    for depth, (document, keys) in enumerate(lineage, start=1):
        faults += find_unknown_codes(document, keys.allow or (), registry)
        drafts = inherit(drafts, read_drafts(document, sections, faults))
        terms.append(Terms(document, _settings(lineage[:depth]), tuple(drafts)))
    # A rule that has its section's name, such as `optimize`, leads unless its kind is late.
    drafts.sort(key=lambda d: (d.kind.late, d.kind.late or d.id not in d.kind.sections))
    rules = tuple(filter(None, (_bind(draft, settings, registry) for draft in drafts)))
    _check_settings(lineage, settings, rules, registry, faults)
    if not faults:  # a rule that is at fault has no id yet, so its waiver would seem wrong too
        faults += _id_faults(lineage, settings, rules)
    if not faults and all(rule.severity != "block" for rule in rules):
        cause = (
            "there is no blocking rule, so every model would pass. Add 'optimize', or a "
            "'satisfice' rule without `severity: warn`."
        )
        document = lineage[-1][0]
        faults.append(Fault(cause, document.name, 1 if document.sha256 else None))
    raise_faults(faults)
    documents = tuple(document for document, _ in lineage)
    return Policy(settings, rules, documents, registry, find_weakenings(terms))


def _id_faults(lineage: Lineage, settings: Settings, rules: Iterable[Rule[Any]]) -> Iterator[Fault]:
    """Yield a fault for a waiver of a rule that is not there, and for a rule with a reserved id."""
    ids = [each for rule in rules for each in rule.result_ids]
    if settings.max_test_uses:
        if TEST_USES in ids:
            cause = (
                f"the id '{TEST_USES}' is reserved for the setting of that name. Choose another id."
            )
            yield lineage[-1][0].fault((TEST_USES,), cause)
        ids.append(TEST_USES)
    for document, keys in lineage:
        yield from unknown_rules(document, keys.waivers, ids)


def _lineage(document: Document, faults: list[Fault]) -> Lineage:
    lineage: Lineage = []
    seen = [Path(document.name).resolve()] if document.sha256 else []
    while True:
        faults += document.repeats
        own = {k: v for k, v in document.content.items() if k in Settings.model_fields}
        keys = validate(Settings, own, document, (), faults) or Settings()
        lineage.insert(0, (document, keys))
        if keys.extends is None:
            return lineage
        cause = None
        if keys.extends.resolve() in seen:
            cause = f"'extends' makes a cycle: it leads back to {keys.extends}."
        elif len(seen) >= limits.EXTENDS_DEPTH:
            cause = f"'extends' goes deeper than the limit of {limits.EXTENDS_DEPTH} policies."
        elif not pinned.is_file(keys.extends):
            cause = f"'extends' names {keys.extends}, which is not a file."
        if cause:
            raise_faults([*faults, document.fault(("extends",), cause)])
        seen.append(keys.extends.resolve())
        document = open_document(keys.extends, "policy")


def _settings(lineage: Lineage) -> Settings:
    """Merge the settings of a policy and its parents.

    A child's setting replaces its parent's; mappings merge, and plugins and waivers add up.
    """
    settings = Settings()
    for _, keys in lineage:
        update = {}
        for name in keys.model_fields_set:
            old, new = getattr(settings, name), getattr(keys, name)
            if name in ("plugins", "waivers"):
                new = old + new
            elif name in ("datasets", "derive"):
                new = (old or {}) | (new or {})
            elif hasattr(old, "model_copy") and new is not None:
                new = old.model_copy(update={k: getattr(new, k) for k in new.model_fields_set})
            update[name] = new
        settings = settings.model_copy(update=update)
    return settings


def _bind(draft: Draft[Any], settings: Settings, registry: Registry) -> Rule[Any] | None:
    """Return the rule, or None if its kind found a fault that leaves nothing to check further."""
    with registry.find(RULES, draft.kind.name).running():
        rule = draft.kind.bind(draft, settings, registry) if draft.kind.bind else draft.to_rule()
        if rule is None and not draft.faults:  # or the rule would silently go unchecked
            raise TypeError("its `bind` returned no rule, and recorded no fault")
        if rule is not None and not isinstance(rule.reads, Reads):
            raise TypeError("its `reads` must return a `Reads`")
        return rule


def _place_fault(lineage: Lineage, key: str, cause: str) -> Fault:
    """Make a fault at the last file that sets `key`, or else at the policy itself."""
    setters = [document for document, _ in lineage if key in document.content]
    return setters[-1].fault((key,), cause) if setters else lineage[-1][0].fault((), cause)


def _find_task(
    lineage: Lineage, settings: Settings, registry: Registry, faults: list[Fault]
) -> Settings:
    """Return the settings with the task that they name, or with none if there is no such task."""
    try:
        if settings.task is not None:
            return settings.with_task(registry.find(TASKS, settings.task).item)
    except GatekeeperError as error:
        faults.append(_place_fault(lineage, "task", str(error)))
    return settings.model_copy(update={"task": None})


def _check_settings(
    lineage: Lineage,
    settings: Settings,
    rules: tuple[Rule[Any], ...],
    registry: Registry,
    faults: list[Fault],
) -> None:
    task, traits = settings.task, settings.traits
    judging = [rule for rule in rules if rule.reads.judged]
    if judging and not any("task" in document.content for document, _ in lineage):
        first, *others = registry.provided(TASKS)
        cause = (
            f"'task' is needed to compute {getattr(judging[0].keys, 'metric', judging[0].id)}. "
            f"Add `task: {first}`, or {', '.join(others[:-1])} or {others[-1]}."
        )
        faults.append(_place_fault(lineage, "task", cause))
    for key in ("positive", "threshold"):
        if getattr(settings, key) is not None and task and not traits.binary:
            cause = f"'{key}' applies to `task: binary`, not {task}. Remove it."
            faults.append(_place_fault(lineage, key, cause))
    if settings.columns.item and task and not traits.has_items:
        cause = f"'item' applies to `task: retrieval`, not {task}. Remove it from 'columns'."
        faults.append(_place_fault(lineage, "columns", cause))
    if settings.after_canary and settings.after is None:
        cause = "'after_canary' needs 'after', the stage in which the canary runs."
        faults.append(_place_fault(lineage, "after_canary", cause))
    if settings.derive and (name := find_cycle(settings.derive)):
        cause = f"the derived column {quote(name)} is made from itself. Give it a new name."
        faults.append(_place_fault(lineage, "derive", cause))
    if settings.classes and task and not traits.names_classes:
        cause = f"'classes' does not apply to {task}. Remove it."
        faults.append(_place_fault(lineage, "classes", cause))
