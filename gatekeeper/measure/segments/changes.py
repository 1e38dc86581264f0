"""Compares two models row by row. A passing `check` pays for this, so it is kept to one pass."""

from dataclasses import dataclass

import numpy as np

from gatekeeper.api.arrays import Array
from gatekeeper.inputs.split import Outputs, Split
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
    if task.marks and rule.scale.better:
        return Losses("mark", [-rule.scale.side * read_marks(rule, o) for o in split.outputs])
    if task.has_classes:
        return Losses("correctness", [o.y_pred != split.y_true for o in split.outputs])
    if task.label_type == "quantity":
        return Losses("error", [np.abs(o.y_pred - split.y_true) for o in split.outputs])
    return None


def read_marks(rule: MetricRule, outputs: Outputs) -> Array:
    """Return one model's marks, from the column that `rule` judges."""
    column = rule.reads.marks
    return outputs.y_score if column is None else outputs.numbers(column)
