"""One model's table for one split, in the row order of the table that holds the truth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from gatekeeper.api import Bools, Floats, Ints, in_blocks
from gatekeeper.common.errors import quote, quote_list
from gatekeeper.common.formatting import count_noun
from gatekeeper.inputs.items import QueryTable, match_queries
from gatekeeper.models.manifest import Model
from gatekeeper.policy.allow import DIFFERENT_QUESTIONS, offer_to_allow
from gatekeeper.policy.schema import OutputColumns, Settings
from gatekeeper.tables.categories import (
    Categories,
    categories,
    class_key,
    read_classes,
    read_strings,
)
from gatekeeper.tables.evaluation import QUESTION, EvaluationTable
from gatekeeper.tables.lists import spell_lists
from gatekeeper.tables.numbers import number_columns, number_lists, numbers, read_finite
from gatekeeper.tables.pairing import drop_zeros, has_ids, pair_by_id, read_ids
from gatekeeper.tables.table import Table


@dataclass(frozen=True)
class Aligned:
    """A model's table of outputs, paired row by row with the table that holds the labels."""

    model: Model
    table: Table
    truth: Table
    order: Ints | None
    """For each row of `truth`, its row in `table`. None if they are in the same order."""
    settings: Settings
    made: OutputColumns | None = None
    """Set if the gate ran the model to make `table`: the names that its outputs have there."""

    def reorder(self, values: Floats) -> Floats:
        """Reorder an array from the order of the model's table to the order of the labels."""
        if self.order is None:
            return values
        return in_blocks(lambda rows: values[rows], self.order)

    def column_of(self, role: str) -> str | None:
        """Return the column for `prediction` or `score`, or None if the default one is absent."""
        named = getattr(self.model.manifest.columns, role) or getattr(self.settings.columns, role)
        if self.made is not None:
            named = getattr(self.made, role)
        if named:
            self.table.require(named, f"the {self.model.role}'s {role}")
        elif role == "prediction" and role in (self.class_score_columns, self.column_of("score")):
            return None  # the column of that name has been given another role
        name = named or role
        if name == "score" and isinstance(self.table, EvaluationTable):
            return name if name in self.table.marks else next(iter(self.table.marks), None)
        return name if self.table.has(name) else None

    def required(self, role: str) -> str:
        """Return the column for `prediction` or `score`.

        If there is none, raise an error that says how to name it.
        """
        fix = f"Name it with `columns: {{{role}: NAME}}` in the manifest or the policy."
        name = self.column_of(role) or role
        self.table.require(name, f"the {self.model.role}'s {role}", fix)
        return name

    def resolve(self, name: str) -> str:
        """Return the column that a rule means by `name`, whether or not the table has it.

        The name may be a role, or hold `{prediction}`, as in `{prediction}-lo-80`.
        """
        own, shared = self.model.manifest.columns, self.settings.columns
        if name in ("lower", "upper"):
            name = getattr(own, name) or getattr(shared, name) or name
        return name.replace("{prediction}", own.prediction or shared.prediction or "prediction")

    def numbers(self, name: str) -> Floats:
        """Read a column as finite numbers, in the order of the labels."""
        values = self.reorder(read_finite(self.table, name))
        if self.order is not None:
            self.table.release(("finite", name))
        return values

    def classes(self, name: str) -> Categories:
        """Read a column as classes, in the order of the labels."""
        found = read_classes(self.table, name)
        return Categories(self.reorder(found.compact), found.values)

    @property
    def threshold(self) -> float | None:
        own = self.model.manifest.threshold
        return self.settings.threshold if own is None else own

    @property
    def has_scores(self) -> bool:
        return bool(self.class_score_columns or self.column_of("score"))

    @property
    def prediction_column(self) -> str | None:
        """The column of predicted classes, or None if they are to come from the scores."""
        return (
            None if self.threshold is not None and self.has_scores else self.column_of("prediction")
        )

    @property
    def class_score_columns(self) -> str | dict[str, str] | None:
        if self.made is not None:
            return self.made.class_scores
        own = self.model.manifest.columns
        return own.class_scores or (None if own.score else self.settings.columns.class_scores)

    @cached_property
    def class_scores(self) -> tuple[list[str] | None, Floats]:
        """The classes in column order, if anything names them, and the scores in table order."""
        columns, table = self.class_score_columns, self.table
        if columns is None:
            table.refuse(
                f"the {self.model.role} has no class scores. Map each class to its column with "
                "`columns: {class_scores: {CLASS: COLUMN, ...}}`, or name one list column."
            )
        if isinstance(columns, dict):
            for name, column in columns.items():
                table.require(column, f"the score of class {quote(name)}")
            return list(columns), number_columns(table, list(columns.values()))
        table.require(columns, "the class scores")
        series = table.column(columns)
        if isinstance(series.dtype, pl.Struct):
            names = series.struct.fields
            return names, number_columns(table, [f"{columns}.{name}" for name in names])
        matrix = number_lists(table, series)
        listed = self.model.manifest.classes or self.settings.classes
        if listed and len(listed) != matrix.shape[1]:
            table.refuse(
                f"column {quote(columns)} holds {matrix.shape[1]} scores in each row, but "
                f"'classes' names {len(listed)}: {quote_list(listed)}."
            )
        return list(listed) if listed else None, matrix

    def release_class_scores(self) -> None:
        """Free the matrix once it has been copied into another order."""
        self.__dict__.pop("class_scores", None)

    def refuse_rows(self, bad: Bools, name: str, what: str, fix: str) -> None:
        """Do as `Table.refuse_rows` does, for a mask that is in the order of the labels."""
        if bad.any():
            own = bad if self.order is None else bad[np.argsort(self.order)]
            self.table.refuse_rows(own, self.table.column(name), what, fix)

    def expect_same(self, name: str, fix: str, *, numeric: bool) -> None:
        """Raise an error if this table also has the labels' column `name`, with other values."""
        if self.table is self.truth or not self.table.has(name):
            return
        if self.order is None and self.table.stored(name).equals(self.truth.stored(name)):
            return
        # A reference text is not a class, so its case and its spelling of numbers count.
        traits = self.settings.traits
        is_label = name == self.settings.columns.label_name
        is_text = is_label and traits.label_type == "other" and not traits.marks
        if numeric:
            ours = self.reorder(numbers(self.table, self.table.stored(name)))
            theirs = read_finite(self.truth, name)
            # One file may have been saved with fewer digits than the other.
            same = np.abs(ours - theirs) <= 1e-6 * (np.abs(theirs) + np.abs(theirs).mean())
        elif is_text or any(
            isinstance(t.stored(name).dtype, pl.List | pl.Array) for t in (self.table, self.truth)
        ):
            cells = (spell_lists(read_strings(t, name)) for t in (self.table, self.truth))
            same = self.reorder(next(cells)) == next(cells)
        else:
            own, true = categories(self.table, name), categories(self.truth, name)
            codes = self.reorder(own.compact)
            if own.values.equals(true.values):
                same = codes == true.compact
            else:
                index: dict[str, int] = {}
                keys = (
                    [index.setdefault(class_key(n).casefold(), len(index)) for n in names]
                    for names in (drop_zeros(e.values.to_frame()).to_series() for e in (own, true))
                )
                own_keys, true_keys = (np.array([*each, -1]) for each in keys)
                same = own_keys[codes] == true_keys[true.compact]
        self.refuse_rows(~same, name, f"differs from {self.truth.name}", fix)


def align(model: Model, table: Table, truth: Table, settings: Settings, *, owned: bool) -> Aligned:
    """Pair the rows of `table` with those of `truth`, by id or else by position.

    `owned` says that `truth` is the policy's dataset, so any labels in `table` are ignored.
    """
    if isinstance(table, QueryTable) and table is not truth:
        return Aligned(model, match_queries(table, truth, model, settings), truth, None, settings)
    id_names = settings.columns.id_names
    has_own = read_ids(truth, id_names) is not None
    if not has_own and read_ids(table, id_names) is None and settings.columns.id:
        truth.require(id_names[0], "the id")
    if table is truth:
        return Aligned(model, table, truth, None, settings)
    label = settings.columns.label_name
    labelled = truth.has(label) and table.has(label)
    numeric = settings.traits.label_type in ("quantity", "grade")
    if has_own and has_ids(table, id_names):
        aligned = Aligned(model, table, truth, pair_by_id(truth, table, id_names), settings)
        _expect_same_questions(aligned)
        if labelled and not owned:
            fix = (
                "Both models must be judged on the same labels. Put the labels in one table, and "
                "name it under the policy's 'datasets'."
            )
            aligned.expect_same(label, fix, numeric=numeric)
        return aligned
    add_ids = (
        f"Give both tables the column {quote(id_names[0])}, or name their id column with "
        "`columns: {id: NAME}`."
    )
    if not labelled:
        table.refuse(
            f"its rows cannot be paired with those of {truth.name}: they share no id, and no "
            f"label {quote(label)} to check the order by. {add_ids}"
        )
    if table.height != truth.height:
        table.refuse(
            f"it has {count_noun(table.height, 'row')} and {truth.name} has {truth.height:,}, and "
            f"they share no id. Every row must be predicted. {add_ids}"
        )
    aligned = Aligned(model, table, truth, None, settings)
    fix = f"With no id, rows pair by position, so they must be in the same order. {add_ids}"
    aligned.expect_same(label, fix, numeric=numeric)
    return aligned


def _expect_same_questions(aligned: Aligned) -> None:
    """Refuse two runs of an evaluation tool whose questions differ, by their hashes."""
    tables = aligned.table, aligned.truth
    if DIFFERENT_QUESTIONS in (aligned.settings.allow or ()) or not all(
        each.has(QUESTION) for each in tables
    ):
        return
    ours, theirs = (each.column(QUESTION).cast(pl.String) for each in tables)
    ours = ours if aligned.order is None else ours.gather(aligned.order)
    if rows := (ours != theirs).fill_null(False).arg_true().to_list():
        aligned.table.refuse(
            f"its questions are not those of {aligned.truth.name}: the input or the target differs "
            f"in {count_noun(len(rows), 'row')} ({quote_list(name_rows(aligned.truth, rows), 5)}). "
            f"Run both models on the same questions. {offer_to_allow(DIFFERENT_QUESTIONS)}",
            DIFFERENT_QUESTIONS,
        )


def name_rows(table: Table, rows: list[int]) -> list[str]:
    """Name some rows by their ids or, if the table has none, by where they are."""
    if not table.id_names:
        return [table.place(row) for row in rows]
    ids = pl.DataFrame(table.columns(table.id_names, stored=True))[rows]
    return [", ".join(map(str, each)) for each in ids.rows()]
