"""Reads a model's marks on chosen rows, and decides what becomes of those that are missing."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gatekeeper.api import Bools, Floats, Ints, Mark
from gatekeeper.common import memory, merging
from gatekeeper.common.errors import quote, quote_list
from gatekeeper.common.formatting import count_noun, figure
from gatekeeper.inputs.absent import ABSENT
from gatekeeper.inputs.aligned import Aligned, name_rows
from gatekeeper.inputs.split import Split
from gatekeeper.policy.allow import DIFFERENT_QUESTIONS, offer_to_allow
from gatekeeper.tables.evaluation import Attempts, EvaluationTable
from gatekeeper.tables.numbers import numbers


@dataclass(frozen=True)
class MarkScale:
    """What a rule knows of the scale of its marks."""

    better: Literal["higher", "lower"] | None = None
    bounds: tuple[float, float] | None = None
    further: bool = False
    """It is a further column of the rule, which the rule's options do not describe."""


def find_column(aligned: Aligned, column: str | None) -> str:
    """Return the header of a rule's marks: its option `column`, or else the model's score."""
    name = column or aligned.required("score")
    aligned.table.require(name, f"the {aligned.model.role}'s score")
    return aligned.table.header_of(name) or name


def find_stated(aligned: Aligned, column: str | None) -> Mark | None:
    """Return what an evaluation tool says of a rule's marks, or None if no tool wrote them."""
    table = aligned.table
    return (
        table.marks.get(find_column(aligned, column))
        if isinstance(table, EvaluationTable)
        else None
    )


def expect_same_marks(split: Split, column: str | None) -> None:
    """Refuse to compare two runs of an evaluation tool on marks that mean different things."""
    ours, *others = split.truth.models
    for theirs in others:
        mark, other = find_stated(ours, column), find_stated(theirs, column)
        if mark is None or other is None:
            continue
        name, other_name = find_column(ours, column), find_column(theirs, column)
        named = ours.model.manifest.columns.score or theirs.model.manifest.columns.score
        if name != other_name and not named:
            ours.table.refuse(
                f"its main mark is {quote(name)}, but that of {theirs.table.name} is "
                f"{quote(other_name)}. Choose one with `columns: {{score: NAME}}` in the policy.",
                "different_marks",
            )
        if mark.method != other.method and DIFFERENT_QUESTIONS not in (ours.settings.allow or ()):
            method, other_method = (each.method or "the mean of attempts" for each in (mark, other))
            ours.table.refuse(
                f"its mark {quote(name)} is {method[:300]}, but in {theirs.table.name} it is "
                f"{other_method[:300]}. Run both models with the same settings. "
                f"{offer_to_allow(DIFFERENT_QUESTIONS)}",
                DIFFERENT_QUESTIONS,
            )


def find_marked_rows(split: Split, column: str | None) -> Bools | None:
    """Say which rows get a mark, where a tool gives it to only some. None means all rows.

    A row counts if any model has the mark there, so that none can leave out a hard question. Every
    row of the policy's own dataset counts. Marks that cannot be compared are an error.
    """
    expect_same_marks(split, column)
    found = []
    for aligned in split.truth.models:
        attempts = _find_attempts(aligned, find_column(aligned, column))
        if attempts is None or split.truth.owned:
            return None
        found.append(aligned.reorder(attempts.counts) > 0)
    marked: Bools = np.any(found, axis=0)
    return None if marked.all() else marked


def find_further_scale(aligned: Aligned, column: str, scale: MarkScale | None) -> MarkScale:
    """Return the scale of a further column that a rule on marks reads, such as a denominator.

    It has a worst mark only if its tool gives it the opposite direction to the rule's marks, as
    for cost per success. In any other case, filling a gap could help the model.
    """
    stated = find_stated(aligned, column)
    if stated and scale and {stated.better, scale.better} == {"higher", "lower"}:
        return MarkScale(stated.better, stated.bounds, further=True)
    return MarkScale(further=True)


def read_with_gaps(aligned: Aligned, column: str | None) -> Floats:
    """Read a column as numbers in the order of the labels, with NaN where a cell is empty."""
    table, name = aligned.table, find_column(aligned, column)
    values = table.derived(("gaps", name), lambda: numbers(table, table.stored(name)))
    table.refuse_rows(np.isinf(values), table.stored(name), "is infinite", "Correct these.")
    if table.headers[-1] == ABSENT:
        values = np.where(table.column(ABSENT).to_numpy(), np.nan, values)
    return aligned.reorder(values)


def expect_marks(aligned: Aligned, column: str | None) -> None:
    """Raise the faults in a model's marks that its own table shows, whichever rows a rule reads."""
    name = find_column(aligned, column)
    read_with_gaps(aligned, name)
    if aligned.settings.missing != "worst":
        attempts = _find_attempts(aligned, name)
        rows = None if attempts is None else np.flatnonzero(aligned.reorder(attempts.counts))
        Marks(aligned, name, rows, MarkScale(), {})


class Marks:
    """One model's marks in one column, in the order of the labels.

    Only `rows` (by default, all) are checked, since a rule never sees the others.
    """

    def __init__(
        self,
        aligned: Aligned,
        column: str | None,
        rows: Ints | None,
        scale: MarkScale,
        notes: dict[str, None],
    ) -> None:
        self._aligned, self._name = aligned, find_column(aligned, column)
        self._attempts = _find_attempts(aligned, self._name)
        self._rows, self._worst = rows, math.nan
        self.values = read_with_gaps(aligned, self._name)
        """Each row's mark: the mean of its attempts, if it has several."""
        lacking = self._list_rows(np.isnan(self.values))
        if count := int(merging.total(len(lacking))):
            self._worst = self._find_worst(lacking, scale)
            if self._attempts is not None:
                self.values = aligned.reorder(
                    self._attempts.reduce(self._fill(self._attempts.values))
                )
            self.values = self._fill(self.values)
            said = f"The {aligned.model.role} lacks a mark for {quote(self._name)} in "
            notes[f"{said}{count_noun(count, 'row')}. It counts as {figure(self._worst)}."] = None
        if scale.bounds:
            self._expect_within(*scale.bounds)

    def tabulate_attempts(self) -> Floats | None:
        """Return a row of attempts' marks for each question, padded with NaN. None if not known."""
        if (attempts := self._attempts) is None:
            return None
        counts = attempts.counts[:, None]
        memory.require(16 * len(counts) * int(counts.max()), "listing its attempts")
        matrix = np.full((len(counts), max(int(counts.max()), 1)), np.nan)
        matrix[:, 0] = self._worst  # for a question that only the other model got this mark for
        matrix[np.arange(matrix.shape[1]) < counts] = self._fill(attempts.values)
        return self._aligned.reorder(matrix)

    def read_sizes(self) -> Floats | None:
        """Return the words or bytes of each row, if its mark is an amount for each of them."""
        stated = find_stated(self._aligned, self._name)
        return read_with_gaps(self._aligned, stated.size) if stated and stated.size else None

    def _list_rows(self, mask: Bools) -> list[int]:
        rows = np.flatnonzero(mask) if self._rows is None else np.sort(self._rows[mask[self._rows]])
        listed: list[int] = rows.tolist()
        return listed

    def _describe(self, rows: list[int]) -> str:
        names = quote_list(name_rows(self._aligned.truth, rows[:5]), 5)
        return f"{count_noun(len(rows), 'row')} ({names}{', ...' if rows[5:] else ''})"

    def _fill(self, values: Floats) -> Floats:
        return np.where(np.isnan(values), self._worst, values)

    def _find_worst(self, lacking: list[int], scale: MarkScale) -> float:
        """Return the mark that stands in for a missing one, or refuse if there can be none."""
        table = self._aligned.table
        cause = f"column {quote(self._name)} is missing in {self._describe(lacking)}"
        if lacking and self._aligned.settings.missing != "worst":
            table.refuse(
                f"{cause}, which usually means that those examples ended in an error. Leaving "
                "them out could inflate the score. Run them again, or add `missing: worst` to the "
                "policy to give them the worst mark.",
                "missing_marks",
            )
        seen = self.values[~np.isnan(self.values)]
        low, high = scale.bounds or (
            (0, 1) if merging.everywhere(np.isin(seen, (0, 1)).all()) else (-math.inf, math.inf)
        )
        worst = {"higher": low, "lower": high, None: math.nan}[scale.better]
        if lacking and not math.isfinite(worst):
            fix = (
                ", or give the rule `options: {bounds: [LOWEST, HIGHEST], better: higher}` "
                "or `lower`"
            )
            table.refuse(
                f"{cause}, and `missing: worst` cannot fill them in, since the worst possible "
                f"mark is not known. Run those examples again{'' if scale.further else fix}.",
                "worst_unknown",
            )
        return worst

    def _expect_within(self, low: float, high: float) -> None:
        rounding = 1e-6 * (high - low if math.isfinite(high - low) else 1)
        if outside := self._list_rows(
            (self.values < low - rounding) | (self.values > high + rounding)
        ):
            self._aligned.table.refuse(
                f"the marks in column {quote(self._name)} must run from {figure(low)} to "
                f"{figure(high)} for this rule, and do not in {self._describe(outside)}. Correct "
                "the marks, or the rule's metric, column or bounds.",
                "marks_out_of_range",
            )


def _find_attempts(aligned: Aligned, name: str) -> Attempts | None:
    return aligned.table.attempts.get(name) if isinstance(aligned.table, EvaluationTable) else None
