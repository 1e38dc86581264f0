"""The rule kinds `monotonic` and `invariant`, which run the model on changed rows."""

from gatekeeper.api import RuleKind
from gatekeeper.api.rules import Reads, RuleResult
from gatekeeper.engine.context import Context
from gatekeeper.rules.behaviour.keys import (
    BehaviourRule,
    InvariantKeys,
    MonotonicKeys,
    bind_behaviour,
)


def judge_monotonic(rule: BehaviourRule, context: Context) -> RuleResult:
    """As one input rises and the others stay, the model's output must move only one way."""
    # Imported here, so that a run with no such rule does not pay for it.
    from gatekeeper.rules.behaviour.judging import judge
    from gatekeeper.rules.behaviour.searches import find_reversals

    return judge(rule, context, find_reversals)


def judge_invariant(rule: BehaviourRule, context: Context) -> RuleResult:
    """When one input changes and the others stay, the model's output must not change."""
    from gatekeeper.rules.behaviour.judging import judge
    from gatekeeper.rules.behaviour.searches import find_changes

    return judge(rule, context, find_changes)


def declare_reads(rule: BehaviourRule) -> Reads:
    keys = rule.keys
    return Reads(
        tables=(keys.split,),
        labels=False,
        slices=rule.chosen_by,
        columns=(keys.column,),
        features=True,
        model=True,
    )


KINDS = [
    RuleKind(
        name,
        function,
        keys=keys,
        reads=declare_reads,
        sections={"behaviour": "checks"},
        bind=bind_behaviour,
        default_id=lambda keys: "_".join([keys.check, *keys.column.split()]),
    )
    for name, function, keys in (
        ("monotonic", judge_monotonic, MonotonicKeys),
        ("invariant", judge_invariant, InvariantKeys),
    )
]
