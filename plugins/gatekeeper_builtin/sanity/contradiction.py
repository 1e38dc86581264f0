"""Finds scores that contradict a model's predictions, or that are its confidence in them."""

import numpy as np

from gatekeeper.api import Floats, Ints
from gatekeeper_builtin.sanity.samples import (
    STANDARD_ERRORS,
    count_pairs,
    sample_by_class,
    sample_rows,
)

_FEWEST_ROWS = 3
"""Fewer rows than this may have been rounded or overridden."""
_FEWEST_CONFIDENT = 50
"""On fewer rows, an honest model may give none a low score."""
_MOST_MISORDERED = 0.35
"""Of pairs of rows. Unrelated scores misorder half; a threshold for each group, far fewer."""


def find_contradiction(y_pred: Ints, y_score: Floats, role: str) -> str | None:
    """A model's scores contradict its own predictions, as when the class order is wrong."""
    if y_score.ndim == 1:
        return _compare_binary(y_pred, y_score, role)
    rows = sample_rows(len(y_pred))
    predicted, scores = y_pred[rows].astype(np.intp), y_score[rows]
    tied = scores[np.arange(len(rows)), predicted] == scores.max(axis=1)
    top = np.where(tied, predicted, scores.argmax(axis=1))
    if tied.all() or not _is_beyond_costs(top, predicted, scores.shape[1]):
        return None
    return (
        f"the {role}'s top score contradicts its prediction on {1 - tied.mean():.0%} of rows, in "
        "a way that costs for each class do not explain. The scores are probably in another class "
        "order: list that order under 'classes' in the manifest, or correct 'class_scores'."
    )


def find_confidences(
    y_true: Ints, y_score: Floats, role: str, y_pred: Ints | None = None, by_class: bool = False
) -> str | None:
    """A model's scores are those of the class that it predicts, and not of the positive class."""
    # With predictions, `find_contradiction` has surer evidence.
    if y_pred is not None or y_score.ndim > 1 or by_class:
        return None
    rows = sample_rows(len(y_true))
    label, score = y_true[rows], y_score[rows]
    score = score / 100 if score.max() > 1 else score
    # A sigmoid that was applied twice ends at 0.73, and keeps the order of the rows.
    if len(rows) < _FEWEST_CONFIDENT or not 0.5 <= score.min() < 0.75 < score.max() <= 1:
        return None
    share = label.mean()
    # Where nearly every row is positive, an honest model's scores are all high too.
    if score.mean() - share <= STANDARD_ERRORS * np.sqrt((score * (1 - score)).mean() / len(rows)):
        return None
    # Low scores mark negatives, on any scale. Low confidence marks rows that could go either way.
    lowest, even = label[score <= np.quantile(score, 0.2)], min(share, 0.5)
    error = 2 * np.sqrt(even * (1 - even) / len(lowest))
    # The second bound keeps a table with too few positives to tell from being refused.
    if lowest.mean() <= max(even - error, even / 2 + error):
        return None
    return (
        f"the {role}'s scores are all in the upper half of their scale, yet {1 - share:.0%} of the "
        "labels are negative, and the lowest scores do not pick those out. The score may be that "
        "of the predicted class. Save the score of the positive class on every row."
    )


def _compare_binary(y_pred: Ints, y_score: Floats, role: str) -> str | None:
    """Any threshold puts the predicted positives above the predicted negatives."""
    negative, positive = sample_by_class(y_pred, y_score)
    if not len(negative) or not len(positive):
        return None
    above = len(negative) - np.searchsorted(negative, positive, side="right")
    misfits = min(int((above + np.arange(len(positive))).min()), len(positive))
    if misfits < _FEWEST_ROWS:  # under the threshold that fits best
        return None
    misordered = above.mean() / len(negative)
    low, high = min(negative[0], positive[0]), max(negative[-1], positive[-1])
    in_upper_half = any(scale / 2 <= low and high <= scale for scale in (1, 100))
    if misordered <= (0.02 if in_upper_half else _MOST_MISORDERED):
        return None
    likely = "the predicted class" if in_upper_half else "the other class, or of the predicted one"
    return (
        f"the {role}'s scores contradict its predictions: a predicted negative outscores a "
        f"predicted positive in {misordered:.0%} of such pairs. The score may be that of {likely}. "
        "Save the score of the positive class on every row."
    )


def _is_beyond_costs(top: Ints, predicted: Ints, classes: int) -> bool:
    """Return whether predictions leave the top class in a way that costs cannot explain.

    Costs move a row only from its top class to a dearer one, so the moves never form a cycle.
    A wrong class order forms one, or else renames the classes exactly.
    """
    tops, predictions, counts = (each.tolist() for each in count_pairs(top, predicted, classes))
    cells = dict(zip(zip(tops, predictions, strict=True), counts, strict=True))
    both_ways = sum(min(n, cells.get((b, a), 0)) for (a, b), n in cells.items() if a != b)
    if both_ways >= max(0.2 * len(top), 2 * _FEWEST_ROWS):
        return True
    totals = np.bincount(top)
    moves = {a: b for (a, b), n in cells.items() if a != b and 2 * n > totals[a]}
    renamed = len(cells) == len(set(tops)) == len(set(predictions)) > 1
    if not renamed:
        # Drop the moves that nothing leads to, until only cycles are left.
        while starts := moves.keys() - moves.values():
            moves = {a: b for a, b in moves.items() if a not in starts}
    return sum(cells[move] for move in moves.items()) >= 2 * _FEWEST_ROWS
