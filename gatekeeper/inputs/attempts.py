"""Pairs two plain tables of marks by question, where each row is one attempt at a question."""

from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from gatekeeper.api import Attempt, Evaluation, Mark
from gatekeeper.common import memory
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.inputs.aligned import Aligned, align
from gatekeeper.models.manifest import Model
from gatekeeper.policy.schema import Settings
from gatekeeper.tables.categories import as_text
from gatekeeper.tables.evaluation import EvaluationTable
from gatekeeper.tables.numbers import numbers
from gatekeeper.tables.table import Table

_COUNTERS = ("epoch", "attempt", "repeat", "repetition", "trial", "rollout")
"""Names of the column that shows a group's rows to be attempts, and not different questions."""


def pair_questions(
    models: Sequence[Model], tables: Sequence[Table], settings: Settings
) -> tuple[Aligned, ...] | None:
    """Align two models' tables with one row for each question, if their attempts cannot be paired.

    Returns None if rows are to be paired as usual. That includes a table whose questions have
    uneven numbers of attempts, since the absent ones may be those that failed.
    """
    group, columns = settings.columns.group, settings.columns
    if not (settings.traits.marks and group and len(tables) == 2):
        return None
    first, second = (_count_attempts(each, group) for each in tables)
    has_keys = all(any(map(each.has, (*columns.id_names, columns.label_name))) for each in tables)
    if first is None or second is None or (first == second and has_keys):
        return None
    pooled = [
        _pool(table, group, Aligned(model, table, table, None, settings).column_of("score"))
        for model, table in zip(models, tables, strict=True)
    ]
    by_question = columns.model_copy(update={"id": None, "group": None})
    settings = settings.model_copy(update={"columns": by_question})
    return tuple(
        align(model, table, pooled[0], settings, owned=False)
        for model, table in zip(models, pooled, strict=True)
    )


def _count_attempts(table: Table, group: str) -> int | None:
    """Return how many numbered attempts each question has, or None if that is not one number."""
    counter = next(filter(table.has, _COUNTERS), None)
    if isinstance(table, EvaluationTable) or counter is None or not table.has(group):
        return None
    questions, numbered = (as_text(table, table.stored(name)) for name in (group, counter))
    keys = pl.DataFrame({"question": questions, "attempt": numbered})
    attempts = numbered.n_unique()
    whole = table.height == questions.n_unique() * attempts and not questions.has_nulls()
    return attempts if whole and not keys.is_duplicated().any() else None


def _pool(table: Table, group: str, score: str | None) -> EvaluationTable:
    """Make a row of each question. Numbers that vary in it are marks, and the rest describe it."""
    names = [name for name in table.headers if name and table.headers.count(name) == 1]
    memory.require(100 * table.height * len(names), "collecting its attempts", table.name)
    questions = as_text(table, table.stored(group))
    marks, details = {}, {}
    for series in table.columns([name for name in names if name != "id"], stored=True):
        if series.dtype.is_nested():
            continue
        versions = pl.DataFrame({"question": questions, "cell": series}).n_unique()
        if score and series.name == table.header_of(score):
            marks[series.name] = numbers(table, series).tolist()
        elif versions == questions.n_unique():
            details[series.name] = series.to_list()
        else:
            with suppress(GatekeeperError):  # text, such as the answers
                marks[series.name] = numbers(table, series).tolist()
    attempts = [
        Attempt(
            question,
            {name: cells[row] for name, cells in marks.items()},
            details={name: cells[row] for name, cells in details.items()},
        )
        for row, question in enumerate(questions)
    ]
    return EvaluationTable(table.name, Evaluation(attempts, dict.fromkeys(marks, Mark())))
