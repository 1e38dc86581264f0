"""The task `multilabel`: each row has any number of classes.

A cell is a list of 0 and 1 with a place for each class, or else the names of the row's classes.
Metrics get a matrix of 0 and 1 with a column for each class.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain

import numpy as np
import polars as pl

from gatekeeper.api import Floats, Ints, Task
from gatekeeper.common import limits, memory, merging
from gatekeeper.common.errors import quote, quote_list
from gatekeeper.inputs.classes import Classes
from gatekeeper.inputs.split import Outputs, Split
from gatekeeper.tables.categories import class_key, read_strings
from gatekeeper.tables.lists import parse_list
from gatekeeper.tables.numbers import number_lists
from gatekeeper.tables.table import Table

_SEPARATORS = re.compile(r"[,;|]")
_SPACED_NUMBERS = re.compile(r"\s*\d+(\s+\d+)+\s*")
_FLAGS = {"0": 0, "1": 1, "false": 0, "true": 1}


@dataclass(frozen=True)
class _Sets:
    """A column of lists, with each distinct list held once."""

    lists: list[list[str]]
    codes: Ints
    """For each row, its place in `lists`."""

    @cached_property
    def items(self) -> set[str]:
        return set(chain.from_iterable(self.lists))

    @cached_property
    def flags(self) -> dict[str, int]:
        """Those of `items` that spell 0 or 1, with their values."""
        return {item: _FLAGS[item.lower()] for item in self.items if item.lower() in _FLAGS}

    @property
    def width(self) -> int | None:
        """The length of the lists, if all are lists of 0 and 1 with one length."""
        least, most = merging.extremes(self.lengths)
        flags = merging.everywhere(len(self.flags) == len(self.items))
        return int(most) if flags and least == most > 1 else None

    @cached_property
    def lengths(self) -> Ints:
        return np.array([len(each) for each in self.lists])

    def mark_rows(self, bad: list[bool]) -> Ints:
        rows: Ints = np.array(bad)[self.codes]
        return rows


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
        seen = merging.list_all(sorted(sets.items), limits.CLASSES + 1)
        if seen and all(item.lower() in _FLAGS for item in seen) and not listed:
            usual = int(np.bincount(sets.lengths[sets.codes]).argmax())
            odd = sets.lengths[sets.codes] != usual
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
        return _read_sets(aligned.table, name).codes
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
        others = sets.items - sets.flags.keys()
        odd = [len(each) != count or not others.isdisjoint(each) for each in sets.lists]
        fix = "Give each row a 0 or a 1 for every class. Scores go in the column 'score'."
        table.refuse_rows(
            sets.mark_rows(odd), column, f"is not a list of {count} zeros and ones", fix
        )
        if not (labels.width or split.truth.settings.classes):
            table.refuse(
                "it is unknown which class each 0 or 1 stands for. List the classes in that order "
                "under 'classes'."
            )
        flags = np.fromiter(map(sets.flags.get, chain.from_iterable(sets.lists)), np.int8)
        return flags.reshape(-1, count)[sets.codes]
    places = [[classes.index.get(item, -1) for item in each] for each in sets.lists]
    fix = "Spell classes as the labels do, or list every one under the policy's 'classes'."
    unknown = sets.mark_rows([-1 in each for each in places])
    table.refuse_rows(unknown, column, "has an unknown class", fix)
    matrix = np.zeros((len(places), count), np.int8)
    for row, each in enumerate(places):
        matrix[row, each] = 1
    return matrix[sets.codes]


def _read_sets(table: Table, name: str) -> _Sets:
    def read() -> _Sets:
        column = table.column(name)
        if table.separator is None:  # in CSV, an empty cell is a row with no class
            fix = "Write [] for a row with no class."
            table.refuse_rows(column.is_null().to_numpy(), column, "is missing", fix)
        if isinstance(column.dtype, pl.Struct):
            table.refuse(f"column {quote(name)} holds records. Give each row a list.")
        places: dict[object, int] = {}
        cells = read_strings(table, name)
        codes = [
            places.setdefault(c if isinstance(c, str) else tuple(map(str, c)), len(places))
            for c in cells
        ]
        spell = cache(class_key)
        return _Sets([_split_cell(cell, spell) for cell in places], np.array(codes))

    return table.derived(("sets", name), read)


def _split_cell(cell: object, spell: Callable[[str], str]) -> list[str]:
    if isinstance(cell, str) and _SPACED_NUMBERS.fullmatch(cell):
        cell = tuple(cell.split())
    items = cell if isinstance(cell, tuple) else parse_list(str(cell))
    if items is None:
        items = _SEPARATORS.split(str(cell).strip().removeprefix("[").removesuffix("]"))
    return list(filter(None, map(spell, map(str, items))))


MULTILABEL = Task(
    "multilabel",
    read_label_sets,
    outputs={"y_pred": _read_predictions, "y_score": _read_scores, "y_prob": _read_probabilities},
    label_type="set",
    classes=number_classes,
)
