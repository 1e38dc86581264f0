"""A policy and its parents to one checked list of rules."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from gatekeeper.common import limits, pinned
from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.documents.parse import Document, Key
from gatekeeper.documents.validate import open_document, raise_faults, validate
from gatekeeper.measure import bind as metric_rule
from gatekeeper.measure.bind import CLASSIFICATION, Computed, MetricRule
from gatekeeper.measure.data import keys as data_rules
from gatekeeper.policy.allow import find_unknown_codes
from gatekeeper.policy.rule import Draft, Rule, inherit
from gatekeeper.policy.schema import MetricRuleKeys, PolicyKeys, RuleKeys, Settings
from gatekeeper.policy.waivers import TEST_USES, unknown_rules
from gatekeeper.policy.weakening import Terms, find_weakenings
from gatekeeper.registry import Registry
from gatekeeper.results.verdict import Weakening
from gatekeeper.rules import generalization
from gatekeeper.rules.generalization import (
    GeneralizationKeys,
    GeneralizationRule,
    LearningCurveKeys,
)

K = TypeVar("K", bound=RuleKeys)
Lineage = list[tuple[Document, PolicyKeys]]

_BINDERS: dict[type[RuleKeys], Callable[[Draft[Any], Settings, Registry], Rule | None]] = {
    MetricRuleKeys: metric_rule.bind,
    data_rules.DriftKeys: data_rules.bind_drift,
    data_rules.LeakageKeys: data_rules.bind_leakage,
    data_rules.StratificationKeys: data_rules.bind_stratification,
    GeneralizationKeys: generalization.bind_generalization,
    LearningCurveKeys: generalization.bind_learning_curve,
}


@dataclass(frozen=True)
class Policy:
    settings: Settings
    rules: tuple[Rule, ...]
    documents: tuple[Document, ...]
    """The policy's parents, oldest first, and then the policy."""
    registry: Registry
    weakened: tuple[Weakening, ...] = ()
    """Where the policy may be laxer than its parents."""


def load_policy(source: object, plugins: Iterable[Path] = ()) -> Policy:
    """Read a policy from a path or a dict. All of its faults are raised together."""
    faults: list[Fault] = []
    lineage = _lineage(open_document(source, "policy"), faults)
    settings = _settings(lineage)
    registry = Registry()
    try:
        registry.load_files([*plugins, *settings.plugins])
    except GatekeeperError as error:
        raise GatekeeperError(*error.faults, *faults) from error
    drafts: list[Draft[Any]] = []
    terms: list[Terms] = []
    for depth, (document, keys) in enumerate(lineage, start=1):
        faults += find_unknown_codes(document, keys.allow or (), registry)
        drafts = inherit(drafts, _drafts(document, keys, faults), _natural_id)
        terms.append(Terms(document, _settings(lineage[:depth]), tuple(drafts)))
    # Generalization comes late, since its diagnosis depends on how the drift rules came out.
    late = (GeneralizationKeys, LearningCurveKeys)
    drafts.sort(key=lambda draft: (isinstance(draft.keys, late), draft.id != "optimize"))
    rules = tuple(filter(None, (_BINDERS[type(d.keys)](d, settings, registry) for d in drafts)))
    _check_settings(lineage, settings, rules, faults)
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


def _drafts(document: Document, keys: PolicyKeys, faults: list[Fault]) -> list[Draft[Any]]:
    """One file's rules, each validated against the keys of its kind."""

    def drafted(model: type[K], content: object, *at: str | int) -> list[Draft[K]]:
        before = len(faults)
        rule = validate(model, content, document, at, faults)
        return [Draft(rule, document, at, faults, len(faults) == before)] if rule else []

    def single(model: type[K], section: str) -> list[Draft[K]]:
        """A section that holds one rule names it, so that a child's replaces its parent's."""
        content = getattr(keys, section)
        found = [] if content is None else drafted(model, content, section)
        for draft in found:
            draft.keys = draft.keys.model_copy(update={"id": draft.keys.id or section})
        return found

    drafts: list[Draft[Any]] = [*single(MetricRuleKeys, "optimize")]
    for index, content in enumerate(keys.satisfice):
        drafts += drafted(MetricRuleKeys, content, "satisfice", index)
    for index, content in enumerate(keys.distribution):
        kind = content
        if isinstance(content, Mapping):
            kind = {key: value for key, value in content.items() if key == "check"}
        if named := validate(data_rules.CheckKeys, kind, document, ("distribution", index), faults):
            drafts += drafted(data_rules.KEYS[named.check], content, "distribution", index)
    drafts += single(GeneralizationKeys, "generalization")
    drafts += single(LearningCurveKeys, "learning_curve")
    return drafts


def _id_faults(lineage: Lineage, settings: Settings, rules: Iterable[Rule]) -> Iterator[Fault]:
    """A waiver of a rule that is not there, or a rule that has a reserved id."""
    ids = [each for rule in rules for each in _result_ids(rule)]
    if settings.max_test_uses:
        if TEST_USES in ids:
            cause = f"the id '{TEST_USES}' is that of the setting's own rule. Choose another."
            yield lineage[-1][0].fault((TEST_USES,), cause)
        ids.append(TEST_USES)
    for document, keys in lineage:
        yield from unknown_rules(document, keys.waivers, ids)


def _result_ids(rule: Rule) -> list[str]:
    if isinstance(rule, GeneralizationRule):
        return [link.rule.id for link in rule.links]
    return [rule.id]


def _natural_id(keys: Any) -> str:
    if isinstance(keys, data_rules.PairKeys):
        return data_rules.natural_id(keys)
    return metric_rule.natural_id(keys)


def _lineage(document: Document, faults: list[Fault]) -> Lineage:
    lineage: Lineage = []
    seen = [Path(document.name).resolve()] if document.sha256 else []
    while True:
        faults += document.repeats
        keys = validate(PolicyKeys, document.content, document, (), faults) or PolicyKeys()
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
    """A child's setting replaces its parent's; mappings merge, and plugins and waivers add up."""
    settings = Settings()
    for _, keys in lineage:
        update = {}
        for name in keys.model_fields_set & Settings.model_fields.keys():
            old, new = getattr(settings, name), getattr(keys, name)
            if name in ("plugins", "waivers"):
                new = old + new
            elif name == "datasets":
                new = old | new
            elif hasattr(old, "model_copy"):
                new = old.model_copy(update={k: getattr(new, k) for k in new.model_fields_set})
            update[name] = new
        settings = settings.model_copy(update=update)
    return settings


def _check_settings(
    lineage: Lineage, settings: Settings, rules: tuple[Rule, ...], faults: list[Fault]
) -> None:
    def fault(key: Key, cause: str) -> None:
        setters = [document for document, _ in lineage if key[0] in document.content]
        document = setters[-1] if setters else lineage[-1][0]
        faults.append(document.fault(key if setters else (), cause))

    task = settings.task
    computed = [r for r in rules if isinstance(r, MetricRule) and isinstance(r.source, Computed)]
    computed += [r.measuring for r in rules if isinstance(r, GeneralizationRule)]
    written = any("task" in document.content for document, _ in lineage)
    if computed and task is None and not written:
        cause = (
            f"'task' is needed to compute {computed[0].keys.metric}. Add `task: binary`, or "
            "multiclass, regression, ranking, clustering or per_example."
        )
        fault(("task",), cause)
    for key in ("positive", "threshold"):
        if getattr(settings, key) is not None and task not in ("binary", None):
            fault((key,), f"'{key}' applies to `task: binary`, not {task}. Remove it.")
    if settings.classes and task not in (*CLASSIFICATION, None):
        fault(("classes",), f"'classes' does not apply to {task}. Remove it.")
