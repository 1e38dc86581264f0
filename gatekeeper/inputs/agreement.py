"""Whether a manifest's predictions are what its model gives, on a sample of rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gatekeeper.api import Bools, Floats, Ints
from gatekeeper.api.arrays import Array
from gatekeeper.inputs.aligned import Aligned
from gatekeeper.tables.categories import class_key

SAMPLE_ROWS = 256
DISAGREEMENT = "predictions_not_reproduced"
_Shape = Literal["two classes", "classes", "numbers"]
_TIE = 1e-4


@dataclass(frozen=True)
class _Said:
    """One side's outputs on the sample."""

    numbers: dict[str, Floats]
    """Scores by class, or the numbers of a task that has no classes."""
    classes: Array | None = None
    derived: bool = False
    """The classes follow from the scores."""
    tied: Bools | bool = False


def expect_agreement(saved: Aligned, made: Aligned, rows: Ints) -> bool:
    """Raise `GatekeeperError` if they differ. Return False if saved scores could not be compared.

    `made` is the model's output on `rows` of the table that `saved` is aligned with.
    """
    shape = _find_shape(saved, made)
    theirs, ours = _said(saved, rows, shape), _said(made, np.arange(len(rows)), shape)
    shared = [key for key in theirs.numbers if key in ours.numbers]
    pairs = [(theirs.numbers[key], ours.numbers[key]) for key in shared]
    differs = [~(np.abs(a - b) <= _tolerance(a, b)) for a, b in pairs]
    if theirs.classes is not None and ours.classes is not None and not (pairs and theirs.derived):
        pairs.append((theirs.classes, ours.classes))
        differs.append((theirs.classes != ours.classes) & ~np.logical_or(theirs.tied, ours.tied))
    role = saved.model.role
    if not pairs:
        saved.table.refuse(
            f"it shares no output with the {role}'s model, so the gate cannot tell that these are "
            "that model's predictions. Set the policy's 'task', or remove them from the manifest."
        )
    for (in_file, from_model), bad in zip(pairs, differs, strict=True):
        if bad.any():
            at = int(bad.argmax())
            place = saved.table.place(int(saved.reorder(np.arange(saved.table.height))[rows[at]]))
            saved.table.refuse(
                f"these predictions disagree with the {role}'s model in {bad.sum():,} of "
                f"{len(rows):,} sampled rows: {place} has {_shown(in_file[at])} where the model "
                f"gives {_shown(from_model[at])}. Save them again from this model, or remove them "
                "from the manifest so that the gate makes them.",
                DISAGREEMENT,
            )
    return bool(shared or not theirs.numbers)


def _find_shape(saved: Aligned, made: Aligned) -> _Shape:
    """Say what the outputs are, from the task or, for a policy that names none, from themselves."""
    task = saved.settings.traits
    if saved.settings.task:
        return "two classes" if task.binary else "classes" if task.has_categories else "numbers"
    ours, theirs = made.column_of("prediction"), saved.column_of("prediction")
    if ours and made.table.column(ours).dtype.is_float() and not made.class_score_columns:
        two_classes = theirs and set(map(_key, saved.classes(theirs).names[:3])) <= {"0", "1"}
        return "two classes" if two_classes and made.classes(ours).codes.max() > 1 else "numbers"
    return "classes" if len(_class_scores(made, np.arange(1))) > 2 else "two classes"


def _said(aligned: Aligned, rows: Ints, shape: _Shape) -> _Said:
    names = {role: name for role in ("prediction", "score") if (name := aligned.column_of(role))}
    if shape == "numbers":
        return _Said({role: aligned.numbers(name)[rows] for role, name in names.items()})
    if aligned.made and aligned.settings.task is None and "score" in names:
        names.pop("prediction", None)  # with no task, an unnamed number was given both roles
    scores = _class_scores(aligned, rows)
    positive = _key(aligned.settings.positive or "1")
    if shape == "two classes":
        if not scores and "score" in names:
            scores = {positive: aligned.numbers(names["score"])[rows]}
        elif scores and positive not in scores and aligned.settings.task is None:
            scores[positive] = list(scores.values())[-1]
    by_threshold = shape == "two classes" and positive in scores
    if "prediction" in names and not (by_threshold and aligned.threshold is not None):
        found = aligned.classes(names["prediction"])
        classes = np.array([_key(name) for name in found.names])[found.codes[rows]]
        binary = shape == "two classes" and aligned.settings.task is not None
        return _Said(scores, _sided(classes == positive) if binary else classes)
    if by_threshold:
        above = scores[positive] - (0.5 if aligned.threshold is None else aligned.threshold)
        sides = _sided(above >= 0) if aligned.settings.task else np.where(above >= 0, "1", "0")
        return _Said(scores, sides, True, np.abs(above) < _TIE)
    if len(scores) < 2:
        return _Said(scores)
    matrix = np.column_stack(list(scores.values()))
    lead = np.diff(np.sort(matrix)[:, -2:])[:, 0]
    return _Said(scores, np.array(list(scores))[matrix.argmax(axis=1)], True, lead < _TIE)


def _class_scores(aligned: Aligned, rows: Ints) -> dict[str, Floats]:
    if aligned.class_score_columns is None:
        return {}
    names, matrix = aligned.class_scores
    sample = matrix[aligned.reorder(np.arange(len(matrix)))[rows]]
    keys = map(_key, names or map(str, range(matrix.shape[1])))
    return dict(zip(keys, sample.T, strict=True))


def _tolerance(saved: Floats, made: Floats) -> Floats:
    """Return how far a saved number may be from the model's.

    It allows for single precision, another batch size, and the digits that a file dropped.
    """
    spread = made.std()
    rounding = next((0.5 / 10**d for d in range(9) if (saved.round(d) == saved).all()), 0.0)
    if rounding > max(0.005, 0.05 * spread):  # so coarse that the file would score differently
        rounding = 0.0
    tolerance: Floats = rounding + 1e-3 * spread + 1e-5 * np.abs(made)
    return tolerance


def _key(name: str) -> str:
    return class_key(name).casefold()


def _sided(positive: Bools) -> Array:
    return np.where(positive, "the positive class", "the negative class")


def _shown(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)
