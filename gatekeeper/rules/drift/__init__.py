"""The rule kind `drift`."""

from gatekeeper.api import RuleKind
from gatekeeper.api.rules import Judgement, Reads
from gatekeeper.engine.context import Context
from gatekeeper.measure.data.keys import name_by_splits
from gatekeeper.rules.drift.keys import DriftKeys, DriftRule, bind_drift


def judge(rule: DriftRule, context: Context) -> Judgement:
    """No column may differ between two splits by more than `max`, beyond chance."""
    # Imported here, so that a run with no such rule does not pay for it.
    from gatekeeper.rules.drift.judging import judge

    return judge(rule, context)


def declare_reads(rule: DriftRule) -> Reads:
    splits = rule.keys.between
    return Reads(tables=splits, together=splits, outputs=("y_pred", "y_score"), features=True)


KIND = RuleKind(
    "drift",
    judge,
    keys=DriftKeys,
    reads=declare_reads,
    sections={"distribution": "checks"},
    bind=bind_drift,
    default_id=name_by_splits,
)
