"""The task `multilabel`: each row has any number of classes.

A cell is a list of 0 and 1 with a place for each class, or else the names of the row's classes.
Metrics get a matrix of 0 and 1 with a column for each class.
"""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from gatekeeper.api import Bools, Floats, Ints, Task
from gatekeeper.common import limits, memory, merging
from gatekeeper.common.errors import quote, quote_list
from gatekeeper.inputs.classes import Classes
from gatekeeper.inputs.split import Outputs, Split
from gatekeeper.tables.categories import class_key, code_categories, read_strings, recode
from gatekeeper.tables.lists import parse_list
from gatekeeper.tables.numbers import number_lists
from gatekeeper.tables.table import Table

_SEPARATORS = re.compile(r"[,;|]")
_SPACED_NUMBERS = re.compile(r"\s*\d+(\s+\d+)+\s*")
_FLAGS = {"0": 0, "1": 1, "false": 0, "true": 1}
_NO_CLASS = "Write [] for a row with no class."


@dataclass(frozen=True)
class _Sets:
    """A column of lists, with the items of all rows end to end."""

    items: list[str]
    """The distinct items, sorted."""
    codes: Ints
    """The place in `items` of each item of each row."""
    lengths: Ints
    """How many items each row has."""

    @property
    def flags(self) -> Ints:
        """For each of `items`, the 0 or 1 that it spells, or else -1."""
        return np.array([_FLAGS.get(item.lower(), -1) for item in self.items], np.int8)

    @property
    def width(self) -> int | None:
        """The length of the lists, if all are lists of 0 and 1 with one length."""
        least, most = merging.extremes(self.lengths)
        flags = merging.everywhere((self.flags >= 0).all())
        return int(most) if flags and least == most > 1 else None

    @property
    def rows(self) -> Ints:
        """The row of each of `codes`."""
        return np.arange(len(self.lengths)).repeat(self.lengths)

    def count_in_rows(self, wanted: Bools) -> Ints:
        """Count each row's items that are `wanted`, which has an entry for each of `items`."""
        rows = self.rows[wanted[self.codes]] if wanted.any() else np.arange(0)
        return np.bincount(rows, minlength=len(self.lengths))


def read_label_sets(table: Split) -> Ints:
    """Each row is of any number of classes."""
    labels = _tabulate(table.truth.table, table.truth.label_name, table)
    if not merging.anywhere(labels.any()):
        table.truth.table.refuse("no label has any class. Use a split that has real labels.")
    return labels


def number_classes(split: Split) -> Classes:
    """Number the policy's `classes` or else those of the labels. No model can add one."""
    table, name, listed = split.truth.table, split.truth.label_name, split.truth.settings.classes
    sets = _read_sets(table, name)
    if width := sets.width:
        names = list(listed or map(str, range(width)))
    else:
        seen = merging.list_all(sets.items, limits.CLASSES + 1)
        if seen and all(item.lower() in _FLAGS for item in seen) and not listed:
            usual = int(np.bincount(sets.lengths).argmax())
            odd = sets.lengths != usual
            fix = "Give each row a 0 or a 1 for every class, or list the names under 'classes'."
            table.refuse_rows(odd, table.column(name), f"lacks {usual} places", fix)
        spaced = [item for item in seen if " " in item]
        if spaced and not listed and merging.highest(sets.lengths.max()) == 1:
            table.refuse(
                f"no row of {quote(name)} has more than one class, so it is unclear whether "
                f"{quote(spaced[0])} is one class or several. Put ';' between a row's classes, or "
                "list the names under 'classes'."
            )
        names = list(listed or seen)
    if not 0 < len(names) <= limits.CLASSES:
        cause = f"column {quote(name)} has {len(names):,} classes."
        table.refuse(f"{cause} It must have from 1 to {limits.CLASSES:,}.")
    return Classes(tuple(names), {class_key(each): at for at, each in enumerate(names)}, False)


def _read_predictions(outputs: Outputs) -> Ints:
    aligned = outputs.aligned
    if not aligned.column_of("prediction") and aligned.has_scores:
        return (outputs.y_prob >= 0.5).view(np.int8)
    name = aligned.required("prediction")
    if outputs.split.truth.masked:  # the classes are sealed with the labels
        _read_sets(aligned.table, name)
        return aligned.table.column(name).hash().rank("dense").to_numpy().astype(np.intp)
    return aligned.reorder(_tabulate(aligned.table, name, outputs.split))


def _read_scores(outputs: Outputs) -> Floats:
    aligned, table = outputs.aligned, outputs.aligned.table
    if aligned.class_score_columns:
        names, matrix = aligned.class_scores
    else:
        names, matrix = None, number_lists(table, table.column(aligned.required("score")))
    if outputs.split.truth.masked:
        return aligned.reorder(matrix)
    classes, truth = outputs.split.classes, outputs.split.truth
    if names is None and not _read_sets(truth.table, truth.label_name).width:
        if not truth.settings.classes:
            table.refuse(
                "the order of the scores is unknown. List the classes in that order under "
                "'classes'."
            )
        names = list(classes.names)
    places = np.arange(matrix.shape[1]) if names is None else classes.of(names)
    if sorted(places) != list(range(len(classes.names))) or len(places) != matrix.shape[1]:
        table.refuse(f"it must have one score for each class: {quote_list(classes.names)}.")
    return aligned.reorder(matrix[:, np.argsort(places)])


def _read_probabilities(outputs: Outputs) -> Floats:
    scores = outputs.y_score
    if scores.min() < 0 or scores.max() > 1:
        fix = "Convert them to probabilities, or add a column of predictions."
        outputs.aligned.table.refuse(f"its scores are outside [0, 1]. {fix}")
    return scores


def _tabulate(table: Table, name: str, split: Split) -> Ints:
    """Return a column of lists as a matrix of 0 and 1, in the table's own order."""
    sets, classes = _read_sets(table, name), split.classes
    count, column = len(classes.names), table.column(name)
    memory.require(2 * table.height * count, f"tabulating {count:,} classes", table.name)
    labels = _read_sets(split.truth.table, split.truth.label_name)
    if labels.width or (sets.width == count > 2):
        odd = (sets.lengths != count) | (sets.count_in_rows(sets.flags < 0) > 0)
        fix = "Give each row a 0 or a 1 for every class. Scores go in the column 'score'."
        table.refuse_rows(odd, column, f"is not a list of {count} zeros and ones", fix)
        if not (labels.width or split.truth.settings.classes):
            table.refuse(
                "it is unknown which class each 0 or 1 stands for. List the classes in that order "
                "under 'classes'."
            )
        return recode(sets.codes, sets.flags).reshape(-1, count)
    places = np.array([classes.index.get(item, -1) for item in sets.items], np.intp)
    fix = "Spell classes as the labels do, or list every one under the policy's 'classes'."
    table.refuse_rows(sets.count_in_rows(places < 0) > 0, column, "has an unknown class", fix)
    matrix = np.zeros((table.height, count), np.int8)
    matrix[sets.rows, places[sets.codes]] = 1
    return matrix


def _read_sets(table: Table, name: str) -> _Sets:
    def read() -> _Sets:
        column = table.column(name)
        if table.separator is None:  # in CSV, an empty cell is a row with no class
            table.refuse_rows(column.is_null().to_numpy(), column, "is missing", _NO_CLASS)
        if isinstance(column.dtype, pl.Struct):
            table.refuse(f"column {quote(name)} holds records. Give each row a list.")
        if isinstance(column.dtype, pl.List | pl.Array):
            lists = column.arr.to_list() if isinstance(column.dtype, pl.Array) else column
            return _number_items(table, lists)
        places: dict[str, int] = {}
        rows = [places.setdefault(cell, len(places)) for cell in read_strings(table, name)]
        lists = pl.Series(name, list(map(_split_cell, places)), pl.List(pl.String))
        return _number_items(table, lists.gather(rows))

    return table.derived(("sets", name), read)


def _number_items(table: Table, lists: pl.Series) -> _Sets:
    """Code the items of `lists` by their standard spellings, and leave out blank ones."""
    flat = lists.explode(empty_as_null=False, keep_nulls=False)
    if flat.has_nulls() or (flat.dtype.is_float() and flat.is_nan().any()):
        gaps = lists.list.eval(pl.element().cast(pl.String).fill_null("NaN") == "NaN").list.any()
        table.refuse_rows(gaps.fill_null(False).to_numpy(), lists, "has a missing item", _NO_CLASS)
    found, lengths = code_categories(table, flat), lists.list.len().fill_null(0).to_numpy()
    items, places = np.unique(np.array([*map(class_key, found.names)], object), return_inverse=True)
    codes, sizes = found.compact, lengths.astype(np.intp)
    if (blank := codes < 0).any():
        sizes -= np.bincount(np.arange(len(sizes)).repeat(sizes)[blank], minlength=len(sizes))
        codes = codes[~blank]
    return _Sets(items.tolist(), recode(codes, places), sizes)


def _split_cell(cell: str) -> list[str]:
    items = cell.split() if _SPACED_NUMBERS.fullmatch(cell) else parse_list(cell)
    if items is None:
        items = _SEPARATORS.split(cell.strip().removeprefix("[").removesuffix("]"))
    return list(map(str, items))


MULTILABEL = Task(
    "multilabel",
    read_label_sets,
    outputs={"y_pred": _read_predictions, "y_score": _read_scores, "y_prob": _read_probabilities},
    label_type="set",
    classes=number_classes,
)
