"""The rule kind `leakage`."""

from gatekeeper.api import RuleKind
from gatekeeper.api.rules import Judgement, Reads, Rule
from gatekeeper.engine.context import Context
from gatekeeper.measure.data.keys import name_by_splits
from gatekeeper.rules.leakage.keys import LeakageKeys, bind_leakage


def judge(rule: Rule[LeakageKeys], context: Context) -> Judgement:
    """Two splits may not share ids, rows or groups, or overlap in time."""
    # Imported here, so that a run with no such rule does not pay for it.
    from gatekeeper.rules.leakage.judging import judge

    return judge(rule, context)


def declare_reads(rule: Rule[LeakageKeys]) -> Reads:
    return Reads(tables=rule.keys.between, together=rule.keys.between, features=True)


KIND = RuleKind(
    "leakage",
    judge,
    keys=LeakageKeys,
    reads=declare_reads,
    sections={"distribution": "checks"},
    bind=bind_leakage,
    default_id=name_by_splits,
)
