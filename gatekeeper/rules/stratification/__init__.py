"""The rule kind `stratification`."""

from gatekeeper.api import RuleKind
from gatekeeper.api.rules import Judgement, Reads, Rule
from gatekeeper.engine.context import Context
from gatekeeper.measure.data.keys import name_by_splits
from gatekeeper.rules.stratification.keys import StratificationKeys, bind_stratification


def judge(rule: Rule[StratificationKeys], context: Context) -> Judgement:
    """Each class must have the same share of two splits."""
    # Imported here, so that a run with no such rule does not pay for it.
    from gatekeeper.rules.stratification.judging import judge

    return judge(rule, context)


def declare_reads(rule: Rule[StratificationKeys]) -> Reads:
    return Reads(tables=rule.keys.between, together=rule.keys.between, features=True)


KIND = RuleKind(
    "stratification",
    judge,
    keys=StratificationKeys,
    reads=declare_reads,
    sections={"distribution": "checks"},
    bind=bind_stratification,
    default_id=name_by_splits,
)
