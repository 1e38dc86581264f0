"""Decodes a model's outputs as classes, scores and probabilities."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np
import polars as pl

from gatekeeper.api import Floats, Ints, in_blocks
from gatekeeper.common import merging
from gatekeeper.common.errors import GatekeeperError, quote, quote_list
from gatekeeper.inputs.split import Outputs, Split
from gatekeeper.tables.categories import class_key
from gatekeeper.tables.numbers import find_stored_type

_ROUNDING = 1e-3
_OVERSHOOT = 1e-3
"""How far rounding may carry a probability past 0 or 1. Half precision steps by 0.00098."""
_NOT_PROBABILITIES = "This metric needs probabilities. Convert the scores, or use roc_auc."


def name_labelled_classes(split: Split) -> list[str]:
    """Return the classes in the labels, or none if the labels are absent or cannot be read.

    A rule that needs the labels raises their fault when it reads them.
    """
    with suppress(GatekeeperError):
        return split.truth.label_classes.names
    return []


class ClassDecoder:
    """Works out one model's predicted classes and class scores from the columns that it has."""

    def __init__(self, outputs: Outputs) -> None:
        self.split, self.aligned = outputs.split, outputs.aligned
        self._binary = outputs.split.task.binary

    @cached_property
    def scored_classes(self) -> list[str] | None:
        """The classes of `class_scores`, where they can be had without reading the scores."""
        aligned = self.aligned
        columns = aligned.class_score_columns
        if isinstance(columns, dict):
            return list(columns)
        if columns is None or not aligned.table.has(columns):
            return None
        listed = aligned.model.manifest.classes or aligned.settings.classes
        if listed:
            return list(listed)
        names, matrix = aligned.class_scores
        if names:
            return names
        positions = [str(position) for position in range(matrix.shape[1])]
        labels = name_labelled_classes(self.split)
        if not {class_key(label) for label in labels} <= set(positions):
            aligned.table.refuse(
                f"column {quote(columns)} holds lists of scores, but their order is unknown for "
                f"the classes ({quote_list(labels, 4)}). List their order in the manifest's "
                "'classes'."
            )
        return positions

    @cached_property
    def y_pred(self) -> Floats:
        """Classes come in as few bytes as hold them."""
        aligned = self.aligned
        if aligned.prediction_column:
            if aligned.threshold is not None:
                note = f"The {aligned.model.role} has no scores, so the threshold was not applied."
                self.split.truth.notes[note] = None
            return self.split.classes.coded(aligned.classes(aligned.prediction_column))
        if not (aligned.has_scores if self._binary else aligned.class_score_columns):
            aligned.required("prediction")
        if not self._binary:
            scored = np.sort(self._scored_positions)
            whole = len(scored) == self.y_score.shape[1]
            return scored[
                in_blocks(lambda part: (part if whole else part[:, scored]).argmax(1), self.y_score)
            ]
        if aligned.threshold is None:
            self._expect_probabilities(
                "Set 'threshold': 0.5 is the default only for probabilities."
            )
        return (self.y_score >= self._threshold()).view(np.int8)

    @cached_property
    def y_score(self) -> Floats:
        """One score for each row; in a multiclass task, one for each row and class."""
        aligned = self.aligned
        if self._one_score:
            return aligned.numbers(aligned.required("score"))
        matrix, positions = aligned.class_scores[1], self._scored_positions
        if self._binary:
            return aligned.reorder(np.ascontiguousarray(matrix[:, positions.tolist().index(1)]))
        classes = len(self.split.classes.names)
        if aligned.order is None and np.array_equal(positions, np.arange(classes)):
            return matrix
        scores = np.full((len(matrix), classes), min(0.0, merging.lowest(matrix.min())), order="F")
        for column, position in enumerate(positions):
            scores[:, position] = aligned.reorder(matrix[:, column])
        aligned.release_class_scores()
        return scores

    @cached_property
    def y_prob(self) -> Floats:
        self._expect_probabilities(_NOT_PROBABILITIES)
        scores = self.y_score if self._within_0_and_1 else self.y_score.clip(0, 1)
        if scores.ndim == 1:
            return scores
        total = scores.sum(axis=1)
        error = np.abs(total - 1)
        what = "and the other class scores do not add up to 1"
        self._refuse_rows(error > 0.05, lambda row: 0, what, _NOT_PROBABILITIES)
        if merging.highest(error.max()) <= _ROUNDING:
            return scores
        # Rounded probabilities must not gain from adding up to more than 1.
        scaled: Floats = scores / total[:, None]
        return scaled

    @cached_property
    def _within_0_and_1(self) -> bool:
        return bool(self.y_score.min() >= 0 and self.y_score.max() <= 1)

    @property
    def _one_score(self) -> bool:
        """Whether the scores are the single column `score`, and not one for each class."""
        alone = self._binary and self.aligned.class_score_columns is None
        return alone or not self.split.task.has_classes

    @cached_property
    def _scored_positions(self) -> Ints:
        """The class of each column of `class_scores`."""
        classes, table = self.split.classes, self.aligned.table
        names = self.scored_classes or self.aligned.class_scores[0] or []
        positions = classes.of(names)
        if len(set(positions)) < len(positions):
            table.refuse(f"'class_scores' names one class twice: {quote_list(names)}.")
        unscored = np.setdiff1d(classes.of(name_labelled_classes(self.split)), positions)
        if len(unscored):
            absent = quote_list(classes.names[position] for position in unscored)
            table.refuse(
                f"'class_scores' has no score for {absent}. Add every class of the labels."
            )
        return positions

    def _threshold(self) -> float:
        threshold = 0.5 if self.aligned.threshold is None else self.aligned.threshold
        if self.aligned.class_score_columns is None:
            single = (
                find_stored_type(self.aligned.table, self.aligned.required("score")) == pl.Float32
            )
            if single:  # or a score saved as 0.42 would fall short of 0.42
                return float(np.float32(threshold))
        return threshold

    def _expect_probabilities(self, fix: str) -> None:
        scores = self.y_score
        if not self._within_0_and_1:
            beyond = (scores < -_OVERSHOOT) | (scores > 1 + _OVERSHOOT)
            outside = beyond.reshape(len(scores), -1)
            what = "is outside [0, 1]"
            self._refuse_rows(outside.max(axis=1), lambda row: outside[row].argmax(), what, fix)

    def _refuse_rows(self, bad: Ints, class_at: Callable[[int], int], what: str, fix: str) -> None:
        if not bad.any():
            return
        columns = self.aligned.class_score_columns or self.aligned.required("score")
        if isinstance(columns, dict):
            wanted = 1 if self._binary else class_at(int(bad.argmax()))
            by_class = dict(zip(self._scored_positions, columns.values(), strict=True))
            columns = by_class.get(wanted) or next(iter(columns.values()))
        self.aligned.refuse_rows(bad, columns, what, fix)
