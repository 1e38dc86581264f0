"""Finds a baseline that is so far below chance that its classes must be flipped or renumbered."""

import math

import numpy as np

from gatekeeper.api import Floats, Ints
from gatekeeper_builtin.sanity.samples import count_pairs, sample_by_class, sample_rows

_STANDARD_ERRORS = 3.3
"""A baseline that guesses falls this far below chance once in 2,000 test sets."""
_FIX = "Any model would beat it. Give the baseline the same classes and numbering as the labels."


def find_below_chance(
    y_true: Ints,
    classes: tuple[str, ...],
    y_pred: Ints | None = None,
    y_score: Floats | None = None,
    group: Ints | None = None,
) -> str | None:
    """The baseline is far below chance, as when its classes are flipped or renumbered."""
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
    return found and f"the baseline is far below chance: {found}. {_FIX}"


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
    if 0.5 - auc <= _STANDARD_ERRORS * math.sqrt(max(variance, 0)):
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
    if right < min(share * chance, chance - _STANDARD_ERRORS * error):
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
