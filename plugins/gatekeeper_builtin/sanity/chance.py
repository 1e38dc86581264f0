"""Finds a baseline that is so far below chance that its outputs must have been saved wrongly."""

import math

import numpy as np

from gatekeeper.api import Floats, Ints
from gatekeeper_builtin.sanity.samples import (
    MOST_ROWS,
    STANDARD_ERRORS,
    count_pairs,
    sample_by_class,
    sample_rows,
)

_FIX = "Any model would beat it. Give the baseline the same classes and numbering as the labels."
_OTHER_SCALE = 5
"""A model that follows the labels closely is not this many times as large or small as they are."""


def find_below_chance(
    y_true: Floats,
    task: str,
    classes: tuple[str, ...] = (),
    y_pred: Floats | None = None,
    y_score: Floats | None = None,
    group: Ints | None = None,
) -> str | None:
    """The baseline is far below chance, as when its outputs are flipped or renumbered."""
    found = None
    if classes:
        found = _check_classes(y_true, classes, y_pred, y_score, group)
    elif task == "regression" and y_pred is not None:
        rows = sample_rows(len(y_true))
        found = _check_numbers(y_true[rows], y_pred[rows])
    elif task == "ranking" and y_score is not None and group is not None:
        chosen = np.zeros(group.max() + 1, bool)  # whole queries, of about 10,000 rows in all
        chosen[sample_rows(len(chosen), max(100, MOST_ROWS * len(chosen) // len(group)))] = True
        rows = np.flatnonzero(chosen[group])
        found = _check_ranking(y_true[rows], y_score[rows], group[rows])
    return found and f"the baseline is far below chance: {found}"


def _check_numbers(y_true: Floats, y_pred: Floats) -> str | None:
    """Describe predictions that follow the labels, but with the other sign or on another scale."""
    if len(y_true) < 10 or not np.ptp(y_true) or not np.ptp(y_pred):
        return None
    correlation = np.corrcoef(y_true, y_pred)[0, 1]
    # Two unrelated series often drift together, but their steps from row to row do not.
    steps = np.corrcoef(np.diff(y_true), np.diff(y_pred))[0, 1] * np.sign(correlation)
    strength = abs(correlation) if abs(correlation) > 0.95 else min(steps, abs(correlation))
    if not strength * math.sqrt(len(y_true)) > STANDARD_ERRORS:
        return None
    fix = "Any model would beat it. Save its predictions in the labels' own sign and units."
    # A forecast may get a trend backwards, but negating it would then make it worse still.
    if correlation < -0.3 and np.abs(y_true + y_pred).sum() < np.abs(y_true - y_pred).sum():
        return f"its predictions have a correlation of {correlation:.2f} with the labels. {fix}"
    size = np.abs(y_pred).mean() / np.abs(y_true).mean()
    if correlation > 0.5 and not 1 / _OTHER_SCALE < size < _OTHER_SCALE:
        return (
            f"its predictions follow the labels, but are {size:.2g} times their size, as if a "
            f"logarithm or a scaler had not been undone. {fix}"
        )
    return None


def _check_ranking(y_true: Floats, y_score: Floats, group: Ints) -> str | None:
    """Describe scores that fall as relevance rises, in more queries than bad luck explains."""

    def centre(values: Floats) -> Floats:
        centred: Floats = values - (np.bincount(group, values) / np.bincount(group))[group]
        return centred

    label, score = centre(y_true), centre(y_score)
    spread = np.sqrt(np.bincount(group, label**2) * np.bincount(group, score**2))
    each = np.bincount(group, label * score)[spread > 0] / spread[spread > 0]
    # With no skill, a query's correlation has a variance of 1 / (rows - 1), whatever its values.
    error = math.sqrt((1 / (np.bincount(group)[spread > 0] - 1)).sum())
    if each.sum() >= min(-0.1 * len(each), -STANDARD_ERRORS * error):
        return None
    return (
        f"within a query, its scores have a correlation of {each.mean():.2f} with relevance. Any "
        "model would beat it. The best item needs the highest score: negate ranks and distances."
    )


def _check_classes(
    y_true: Ints,
    classes: tuple[str, ...],
    y_pred: Ints | None,
    y_score: Floats | None,
    group: Ints | None,
) -> str | None:
    """Describe classes that are flipped or renumbered."""
    # Rows of a few groups can err together, so there the shortfall has to be larger.
    share = 0.5 if group is not None and group.max() < 100 else 0.84
    found = None
    if y_score is not None and y_score.ndim == 1:
        found = _rank_binary(y_true, y_score, share, "its scores have an AUC")
    if len(classes) == 2 and y_pred is not None:
        # With rare positives, flipped predictions are nearly all wrong, yet near 0.5 when balanced.
        share = 1.0 if np.count_nonzero(y_true == y_pred) < len(y_true) / 5 else share
        found = found or _rank_binary(y_true, y_pred, share, "it has a balanced accuracy")
    else:
        rows = sample_rows(len(y_true))
        if y_pred is not None:
            found = _compare_classes(y_true[rows], y_pred[rows], len(classes), share)
        elif y_score is not None and y_score.ndim == 2:
            found = _compare_classes(y_true[rows], y_score[rows].argmax(1), len(classes), share)
    return found and f"{found}. {_FIX}"


def _rank_binary(y_true: Ints, values: Floats, share: float, what: str) -> str | None:
    """Describe an AUC under `share` of 0.5, if a Mann-Whitney test rules out bad luck."""
    negative, positive = sample_by_class(y_true, values)
    pairs, size = len(negative) * len(positive), len(negative) + len(positive)
    if not pairs:
        return None
    below = sum(int(np.searchsorted(negative, positive, side).sum()) for side in ("left", "right"))
    auc = below / 2 / pairs
    if auc >= share / 2:
        return None
    ties = np.unique(np.concatenate([negative, positive]), return_counts=True)[1].astype(float)
    variance = (size + 1 - (ties**3 - ties).sum() / (size * (size - 1))) / (12 * pairs)
    if 0.5 - auc <= STANDARD_ERRORS * math.sqrt(max(variance, 0)):
        return None
    return f"{what} of {auc:.3f}, where guessing gives 0.5"


def _compare_classes(y_true: Ints, y_pred: Ints, classes: int, share: float) -> str | None:
    """Describe an accuracy under `share` of chance, or classes that stand for other classes."""
    size = len(y_true)
    labelled, predicted = (np.bincount(each, minlength=classes) for each in (y_true, y_pred))
    hits = np.bincount(y_true[y_true == y_pred], minlength=classes)
    lucky = labelled * predicted / size
    right, chance = hits.sum() / size, lucky.sum() / size
    error = math.sqrt(chance * (1 - chance) / size)
    if right < min(share * chance, chance - STANDARD_ERRORS * error):
        return f"its accuracy is {right:.3f}, where guessing gives {chance:.3f}"
    # A partly wrong numbering, such as 0, 1, 10, 11, 2, can leave the accuracy above chance.
    guess, label, counts = count_pairs(y_pred, y_true, classes)
    of_guess, of_label = (np.unique(each, return_index=True)[1] for each in (guess, label))
    commonest = np.intersect1d(of_guess, of_label)
    guess, label, counts = guess[commonest], label[commonest], counts[commonest]
    expected = predicted[guess] * labelled[label] / size
    # Minus the log of Chernoff's bound on the chance of so large a count.
    surprise = counts * np.log(counts / expected) - counts + expected
    stands_for = (counts * share > expected) & (surprise > 2 * math.log(classes) + 2)
    stands_for &= (guess != label) & (hits[guess] <= lucky[guess]) & (2 * counts > predicted[guess])
    if stands_for.sum() < 2 or counts[stands_for].sum() < size / 10:
        return None
    return f"{stands_for.sum()} of the classes that it predicts each match another class instead"
