"""A classifier's scores: which columns hold them, and which class each is for."""

import re
import sys
from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from gatekeeper.api import Bools, Floats
from gatekeeper.common.errors import quote, quote_list, suggest_name
from gatekeeper.scaffold import columns as looks
from gatekeeper.scaffold.columns import Column, fold_class, split_words
from gatekeeper.scaffold.guess import Guess
from gatekeeper.tables.categories import natural_order

_POSITIVE = frozenset(["1", "yes", "y", "pos", "positive", "spam", "fraud", "anomaly", "malignant"])
_NEGATING = frozenset(["not", "non", "no", "neg", "negative", "false"])
_CLEARLY_RARER = 0.45
_DECIDES = 0.95
"""The scores that a prediction was made from separate its two classes at least this well."""


def scored_classes(guess: Guess, label: Column) -> dict[str, str]:
    """Map each class to a column that is named after it, as `prob_cat` is, if all have one."""
    free = {_plain(c.name): c for c in guess.free if c is not label}
    first = next(iter(label.classes.values()), None)
    names = sorted(free)
    fractional = [name for name in names if free[name].fractional]
    for before, after in () if first is None else dict.fromkeys(_affixes(first, list(free))):
        if not any(_between(before, after, fractional)):
            continue
        family = {fold_class(middle): free[name] for name, middle in _between(before, after, names)}
        own = {name: family.pop(_plain(key), None) for key, name in label.classes.items()}
        found = {name: c for name, c in own.items() if c and c.numbers is not None}
        if len(found) < len(own) or not any(c.fractional for c in found.values()):
            continue  # whole numbers are the labels one-hot, or several models' predictions
        raw = not {"logit", "logits", "margin", "decision", "score", "scores"}.isdisjoint(
            split_words(f"{before} {after}")
        )
        # A class may have a column and yet be absent from these labels.
        unseen = {c.name[len(before) : len(c.name) - len(after)]: c for c in family.values()}
        for columns in (found, found | unseen):
            if _sum_to_one(list(columns.values())):
                return {name: column.name for name, column in columns.items()}
        if raw and (len(found) > 2 or not all(c.probabilities for c in found.values())):
            return {name: column.name for name, column in found.items()}
    return {}


def _plain(name: str) -> str:
    return re.sub(r"[\s_-](?=\w)(?<!^-)", "_", name.lower())


def _affixes(spelling: str, names: list[str]) -> Iterator[tuple[str, str]]:
    for word in dict.fromkeys([_plain(spelling), _plain(fold_class(spelling))]):
        for name in names:
            for at in dict.fromkeys([name.rfind(word), name.find(word)]):
                if at >= 0:
                    yield name[:at], name[at + len(word) :]


def _between(before: str, after: str, names: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each of the sorted names that has these two ends, with what lies between them."""
    start, stop = (bisect_left(names, before + end) for end in ("", chr(sys.maxunicode)))
    for name in names[start:stop]:
        if name.endswith(after) and name != before + after:
            yield name, name[len(before) : len(name) - len(after)]


def _sum_to_one(columns: list[Column]) -> bool:
    values = [c.numbers for c in columns if c.numbers is not None and c.probabilities]
    return len(values) == len(columns) and _whole(np.sum(values, axis=0))


def _whole(totals: Floats) -> bool:
    return not (np.abs(totals - 1) > 0.05).any()


def choose_scores(
    guess: Guess, label: Column, prediction: Column | None, unnamed: list[Column]
) -> None:
    """Choose `score` or `class_scores`, and in a binary task the positive class."""
    binary = guess.choices["task"].value == "binary"
    told = guess.given("score")
    named = guess.outputs
    lists = [c for c in ([told] if told else named or unnamed) if c.lists is not None]
    lists.sort(key=lambda column: not column.says(looks.PROBABILITY))
    if not told and (scored := scored_classes(guess, label)):
        guess.choose("class_scores", scored, "each is named after its class")
        guess.probabilities = _sum_to_one([guess.column(n, "score") for n in scored.values()])
    elif lists:
        _choose_list(guess, label, prediction, lists[0])
    elif binary:
        found = [c for c in named if c.numbers is not None and not _is_classes(c, label)]
        found = found or [c for c in unnamed if c.fractional and c.probabilities]
        found.sort(key=lambda column: not column.probabilities)
        if told or found:
            _choose_score(guess, label, prediction, [told] if told else found)
    elif unused := [c.name for c in named if c.fractional]:
        guess.notes.append(
            f"Not used: {quote_list(unused, 4)}. Scores count only if each class has a column "
            "named after it. If these are such, map them under 'class_scores' in the policy."
        )
    if binary and "positive" not in guess.choices:
        key, why = _expected_positive(guess, label) or _rarer(label)
        guess.choose("positive", label.classes[key], why)


def _is_classes(column: Column, label: Column) -> bool:
    return bool(column.classes) and column.classes.keys() <= label.classes.keys() | {"0", "1"}


def _choose_list(guess: Guess, label: Column, prediction: Column | None, column: Column) -> None:
    matrix = column.lists
    assert matrix is not None
    width = matrix.shape[1]
    if guess.told.classes:
        guess.choose("classes", list(guess.told.classes), "")
    elif not label.classes.keys() <= set(map(str, range(width))):
        # Only the model's own predictions, or else the usual order, can say which is which.
        keys = sorted(label.classes, key=lambda key: natural_order(label.classes[key]))
        best = [_usual_place(matrix, (prediction or label).rows_of(key)) for key in keys]
        why = "the order in which the highest score is the prediction"
        if prediction and sorted(best) == list(range(width)):
            keys = [key for _, key in sorted(zip(best, keys, strict=True))]
        elif best == list(range(width)):
            why = "alphabetical order, which the labels bear out"
        else:
            guess.refuse(
                f"column {quote(column.name)} holds lists of {width} scores, but nothing says "
                f"which is for which class ({quote_list(label.classes.values(), 4)}). Give their "
                "order with --class NAME, once for each."
            )
        guess.choose("classes", [label.classes[key] for key in keys], why)
    elif width > 2 and not guess.told.task:
        guess.choose("task", "multiclass", f"each row has {width} scores")
    order = "" if "classes" in guess.choices else ", for the classes 0, 1 and so on"
    guess.choose("class_scores", column.name, f"it holds a list of scores{order}")
    guess.probabilities = bool(matrix.min() >= 0) and _whole(matrix.sum(axis=1))


def _usual_place(matrix: Floats, rows: Bools) -> int:
    return int((matrix[rows].mean(axis=0) - matrix.mean(axis=0)).argmax()) if rows.any() else -1


def _choose_score(
    guess: Guess, label: Column, prediction: Column | None, found: list[Column]
) -> None:
    """Choose the column of scores.

    One column of scores must be the positive class's, so it may decide which that is.
    """
    expected = _expected_positive(guess, label)
    if expected:
        found.sort(key=lambda column: _class_named(column, label) not in (None, expected[0]))
    score, told = found[0], guess.told
    if score.numbers is None:
        guess.choose("score", score.name, "")  # the gate's own reader says what is wrong with it
        return
    name, evidence = quote(score.name), _class_scored(score, label, prediction)
    if not told.score and _is_confidence(score, label, prediction):
        guess.notes.append(
            f"Not used: {name}, which does not rise with one class. It may be the confidence in "
            "whichever class was predicted. If it is the positive class's, say so with --score."
        )
        return
    if evidence and expected and evidence[0] != expected[0]:
        if told.positive and not told.score:
            guess.refuse(
                f"{name} is the score of {quote(label.classes[evidence[0]])} ({evidence[1]}), not "
                f"of {quote(told.positive)}. Save the positive class's score, or pass --score "
                "COLUMN if this column is right after all."
            )
        if not told.positive:
            usual = quote(label.classes[expected[0]])
            guess.notes.append(f"The positive class is not {usual}, since {name} is not its score.")
    key, why = (expected if told.positive else evidence or expected) or _scores_higher(score, label)
    if _separation(score.numbers, label.rows_of(key)) < 0.5:
        guess.notes.append(
            f"{name} is lower, not higher, on rows of {quote(label.classes[key])}. Either the "
            "model is worse than chance, or this is the other class's score: then change "
            "'positive', or save the right score."
        )
    if prediction is None:
        alike = [c for c in found[1:] if c.probabilities == score.probabilities]
        guess.rivals = [c.name for c in alike if not _sum_to_one([score, c])]
    why_score = "by its name" if score.named_as_output else "the only column left"
    guess.choose(
        "score", score.name, f"the first of {len(found)} like it" if found[1:] else why_score
    )
    guess.choose("positive", label.classes[key], why)
    guess.probabilities = score.probabilities
    if score.name == score.table.header_of("prediction"):
        why = f"so that {name} is read as scores, and not as classes"
        guess.choose("threshold", 0.5 if score.probabilities else 0.0, why)


def _is_confidence(score: Column, label: Column, prediction: Column | None) -> bool:
    assert score.numbers is not None
    never_low = score.probabilities and np.nanmin(score.numbers) >= 0.5
    if prediction is None or len(prediction.classes) < 2:
        return bool(never_low)
    if _class_named(score, label):
        return False
    apart = _separation(score.numbers, prediction.rows_of(next(iter(label.classes))))
    return (bool(never_low) and 0 < apart < 1) or 1 - _DECIDES < apart < _DECIDES


def _class_scored(
    score: Column, label: Column, prediction: Column | None
) -> tuple[str, str] | None:
    """Return the class that a score is for, without assuming that the model is good."""
    assert score.numbers is not None
    if prediction and len(prediction.classes) > 1:
        for key in label.classes:
            if _separation(score.numbers, prediction.rows_of(key)) >= _DECIDES:
                return key, f"it is predicted where {quote(score.name)} is high"
    named = _class_named(score, label)
    return (named, f"{quote(score.name)} is named after it") if named else None


def _class_named(score: Column, label: Column) -> str | None:
    name = f" {' '.join(score.words)} "
    spellings = [(s, key) for key, spelt in label.classes.items() for s in (spelt, key)]
    # `score_2` and `model_1` are more often the second model than the score of the class 2.
    numbered = not score.says(looks.PROBABILITY | {"class"}) or "model" in score.words
    spellings = [(s, k) for s, k in spellings if not (numbered and s.lstrip("-").isdigit())]
    hits = [(len(s), key) for s, key in spellings if f" {' '.join(split_words(s))} " in name]
    hits = [(size, key) for size, key in hits if key != "-1" or "-1" in score.name]
    named = max(hits)[1] if hits else None
    negated = _NEGATING & set(score.words) - set(split_words(label.classes[named]) if named else ())
    named = named or (_conventional(label) if negated else None)
    if named and negated:
        return next(key for key in label.classes if key != named)
    return named


def _conventional(label: Column) -> str | None:
    if label.classes.keys() in ({"0", "1"}, {"-1", "1"}):
        return "1"
    found = [key for key in label.classes if key in _POSITIVE - {"1"}]
    plain = [key for key in label.classes if _NEGATING.isdisjoint(split_words(key))]
    return next((keys[0] for keys in (found, plain) if len(keys) == 1), None)


def _expected_positive(guess: Guess, label: Column) -> tuple[str, str] | None:
    told = guess.told.positive
    if told is not None and fold_class(told) not in label.classes:
        hint = suggest_name(told, label.classes.values(), "They are")
        guess.refuse(f"the positive class {quote(told)} is not in the labels. {hint}")
    key = _conventional(label) if told is None else fold_class(told)
    return None if key is None else (key, "by convention")


def _rarer(label: Column) -> tuple[str, str]:
    share, key = min((float(label.rows_of(key).mean()), key) for key in label.classes)
    if share < _CLEARLY_RARER:
        return key, f"the rarer class, with {share:.0%} of the rows"
    return min(label.classes), "neither is rare, so the first in alphabetical order"


def _scores_higher(score: Column, label: Column) -> tuple[str, str]:
    values = score.numbers
    assert values is not None
    key = max(label.classes, key=lambda key: _separation(values, label.rows_of(key)))
    return key, (
        f"its rows have the higher {quote(score.name)}. Check this one: a model that is worse "
        "than chance would look the same"
    )


def _separation(values: Floats, rows: Bools) -> float:
    """Return the chance that one of these rows outscores one of the others."""
    others = np.sort(values[~rows])
    if not len(others) or not rows.any():
        return 0.5
    own = np.sort(values[rows])
    below = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
    return float(below.mean() / (2 * len(others)))
