"""A kind of rule: `{check: largest_class, max: 90%}`, under a section `predictions`."""

import numpy as np

from gatekeeper.api import RuleKind, hookimpl
from gatekeeper.api.rules import CheckKeys, Name, Number, Reads, Rule, RuleContext, RuleResult


class LargestClassKeys(CheckKeys):
    max: Number
    split: Name = "test"


def largest_class(rule: Rule[LargestClassKeys], context: RuleContext) -> RuleResult:
    """No one class may take more than `max` of the candidate's predictions."""
    keys = rule.keys
    predictions = context.rows(keys.split).outputs[0].y_pred
    share = float(np.unique(predictions, return_counts=True)[1].max() / len(predictions))
    return rule.result(
        "pass" if share <= keys.max else "fail",
        split=keys.split,
        rows=len(predictions),
        value=share,
        max=keys.max,
        requirement=f"<= {keys.max:g}",
        message=f"The commonest prediction is given for {share:.1%} of the rows.",
    )


def declare_reads(rule: Rule[LargestClassKeys]) -> Reads:
    return Reads(judged=(rule.keys.split,), outputs=("y_pred",), labels=False)


@hookimpl
def gatekeeper_rules() -> list[RuleKind]:
    sections = {"predictions": "checks"}
    return [
        RuleKind(
            "largest_class",
            largest_class,
            keys=LargestClassKeys,
            reads=declare_reads,
            sections=sections,
        )
    ]
