"""The rule kind `learning_curve`."""

from gatekeeper.api import RuleKind
from gatekeeper.api.rules import Judgement, Reads
from gatekeeper.engine.context import Context
from gatekeeper.rules.learning_curve.keys import (
    LearningCurveKeys,
    LearningCurveRule,
    bind_learning_curve,
)


def judge(rule: LearningCurveRule, context: Context) -> Judgement:
    """Training may not have gone on past its best step by more than `max_drop`."""
    # Imported here, so that a run with no such rule does not pay for it.
    from gatekeeper.rules.learning_curve.judging import judge

    return judge(rule, context)


def declare_reads(rule: LearningCurveRule) -> Reads:
    return Reads(manifest=True)


KIND = RuleKind(
    "learning_curve",
    judge,
    keys=LearningCurveKeys,
    reads=declare_reads,
    sections={"learning_curve": "single"},
    bind=bind_learning_curve,
    late=True,
)
