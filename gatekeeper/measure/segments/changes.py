"""Compares two models row by row. A passing `check` pays for this, so it is kept to one pass."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from gatekeeper.api.arrays import Array
from gatekeeper.inputs.split import Outputs, Split
from gatekeeper.inputs.view import make_view
from gatekeeper.measure.metric_rule import MetricRule
from gatekeeper.results.verdict import Changes, Measure


@dataclass(frozen=True)
class Losses:
    """How badly each model does on each row: the candidate, and then any baseline."""

    by: Measure
    values: list[Array]

    def count_changes(self, split: str) -> Changes:
        """Count the rows on which the candidate is worse than the baseline, and better."""
        ours, theirs = self.values
        worse, better = (int(np.count_nonzero(each)) for each in (ours > theirs, ours < theirs))
        return Changes(split=split, by=self.by, rows=len(ours), regressed=worse, improved=better)


def find_losses(rule: MetricRule, split: Split) -> Losses | None:
    """Return each row's loss, or None if the task has no plain one, as in a ranking.

    `rule` says which column holds the marks, and which way is better.
    """
    task = split.task
    if task.marks and (side := find_mark_side(rule)):
        return Losses("mark", [-side * read_marks(rule, o) for o in split.outputs])
    if task.has_classes:
        return Losses("correctness", [o.y_pred != split.y_true for o in split.outputs])
    if task.label_type == "quantity":
        return Losses("error", [np.abs(o.y_pred - split.y_true) for o in split.outputs])
    return None


def find_mark_side(rule: MetricRule) -> int:
    """Return 1 if a higher mark is better, -1 if a lower one is, and 0 if the rule does not say.

    The metric's own direction may not be the marks': fewer negative flips are better.
    """
    assert rule.computed is not None
    metric = rule.computed.metric.item
    if {"y_correct", "attempts"} & metric.inputs.keys():
        return 1
    follows = metric.averages_column or metric.better is None
    return rule.scale.side if follows and rule.scale.better and "y_score" in metric.inputs else 0


def read_marks(rule: MetricRule, outputs: Outputs) -> Array:
    """Return one model's marks as `rule` reads them, with its stand-in for any that is missing."""
    source = rule.computed
    assert source is not None
    marks: Array = make_view(outputs, _refuse_train, source.score_column, scale=source.marks)[
        "y_score"
    ]
    return marks


def _refuse_train() -> NoReturn:
    raise AssertionError("marks do not depend on the train split")
