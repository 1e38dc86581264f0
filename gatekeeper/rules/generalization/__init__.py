"""The rule kind `generalization`."""

from dataclasses import replace

from gatekeeper.api import RuleKind
from gatekeeper.api.rules import Judgement, Reads
from gatekeeper.engine.context import Context
from gatekeeper.rules.generalization.keys import (
    TARGET,
    GeneralizationKeys,
    GeneralizationRule,
    bind_generalization,
)


def judge(rule: GeneralizationRule, context: Context) -> Judgement:
    """A metric may drop by at most `max_drop` from each split to the next."""
    # Imported here, so that a run with no such rule does not pay for it.
    from gatekeeper.rules.generalization.judging import judge

    return judge(rule, context)


def declare_reads(rule: GeneralizationRule) -> Reads:
    splits = tuple(name for name in rule.keys.splits if name != TARGET)
    alone = rule.measuring.on_splits(splits)
    return replace(alone.source.declare_reads(alone), together=splits)


KIND = RuleKind(
    "generalization",
    judge,
    keys=GeneralizationKeys,
    reads=declare_reads,
    sections={"generalization": "single"},
    bind=bind_generalization,
    late=True,  # its diagnosis depends on how the drift rules came out
)
