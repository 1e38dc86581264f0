"""Compares two models row by row. A passing `check` pays for this, so it is kept to one pass."""

from dataclasses import dataclass

import numpy as np

from gatekeeper.api.arrays import Array
from gatekeeper.common import merging
from gatekeeper.inputs.marks import Marks, MarkScale, find_marked_rows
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
        counts = [np.count_nonzero(ours > theirs), np.count_nonzero(ours < theirs), len(ours)]
        worse, better, rows = merging.total(np.array(counts)).tolist()
        return Changes(split=split, by=self.by, rows=rows, regressed=worse, improved=better)


def find_losses(rule: MetricRule, split: Split) -> Losses | None:
    """Return each row's loss, or None if the task has no plain one, as in a ranking.

    `rule`, from `complete_rule`, says which column holds the marks, and which way is better.
    """
    task = split.task
    if task.marks or (rule.computed and rule.computed.marks):
        side = find_mark_side(rule)
        return (
            Losses("mark", [-side * read_marks(rule, o) for o in split.outputs]) if side else None
        )
    if task.has_classes:
        return Losses("correctness", [o.y_pred != split.y_true for o in split.outputs])
    if task.label_type == "quantity":
        return Losses("error", [np.abs(o.y_pred - split.y_true) for o in split.outputs])
    return None


def find_mark_side(rule: MetricRule) -> int:
    """Return 1 if a higher mark is better, -1 if a lower one is, and 0 if that is not known.

    The metric's own direction may not be the marks': fewer negative flips are better.
    """
    source = rule.computed
    assert source is not None
    if "y_correct" in source.metric.item.inputs:
        return 1
    return {"higher": 1, "lower": -1, None: 0}[source.marks.better if source.marks else None]


def read_marks(rule: MetricRule, outputs: Outputs) -> Array:
    """Return one model's marks as `rule` reads them, with NaN in rows that get none."""
    source = rule.computed
    assert source is not None
    marked = find_marked_rows(outputs.split, source.score_column)
    rows = None if marked is None else np.flatnonzero(marked)
    return Marks(outputs.aligned, source.score_column, rows, source.marks or MarkScale(), {}).values
