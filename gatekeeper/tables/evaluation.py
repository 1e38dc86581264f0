"""Turns an evaluation tool's attempts into a table with one row for each question."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from gatekeeper.api import Attempt, Evaluation, Floats, Mark
from gatekeeper.common import memory
from gatekeeper.common.errors import Fault, GatekeeperError, quote, quote_list
from gatekeeper.tables.table import Table

QUESTION, UNIT = "question_hash", "question_unit"
STORED_KEY, STORED_VERSION = "gatekeeper_evaluation", 1


@dataclass(frozen=True)
class Attempts:
    """Every attempt's mark of one kind, in the order of the questions."""

    values: Floats
    """NaN where an error prevented the mark."""
    counts: Floats
    """How many of `values` belong to each question. 0 if it never gets this mark."""
    reduced: Floats | None = None
    """Each question's mark, if the tool does not take the mean. NaN if any attempt lacks one."""

    @property
    def rows(self) -> Floats:
        """The question that each of `values` belongs to."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @property
    def has_errors(self) -> bool:
        return bool(np.isnan(self.values).any())

    def list_by_question(self) -> pl.Series:
        """Return a sorted list of marks for each question."""
        parts = np.split(self.values, np.cumsum(self.counts)[:-1])
        return pl.Series([np.sort(each).tolist() for each in parts], dtype=pl.List(pl.Float64))

    def reduce(self, values: Floats) -> Floats:
        """Return each question's mark: the tool's own, or the mean of its attempts' `values`."""
        if self.reduced is not None:
            return self.reduced
        totals = np.bincount(self.rows, values, minlength=len(self.counts))
        return np.where(self.counts > 0, totals / np.maximum(self.counts, 1), np.nan)


class EvaluationTable(Table):
    """The table of an evaluation tool's results, with what the tool knows about its marks."""

    def __init__(self, name: str, evaluation: Evaluation, run: str | None = None) -> None:
        self._evaluation = evaluation
        self.runs = list(dict.fromkeys(attempt.run for attempt in evaluation.attempts))
        """The prompts or models in the file. This table holds one: by default, the last."""
        self.run = self.runs[-1] if run is None and self.runs else run
        self.marks: Mapping[str, Mark] = evaluation.marks
        self.parts = evaluation.parts
        questions = _collect_questions(a for a in evaluation.attempts if a.run == self.run)
        self._questions = list(questions.values())
        firsts = [attempts[0] for attempts in questions.values()]
        self.attempts = {mark: _gather(mark, questions.values()) for mark in self.marks}
        units = [first.unit or key for key, first in zip(questions, firsts, strict=True)]
        self.shares_units = len(set(units)) < len(units)
        own: dict[str, Sequence[Any] | Floats] = {"id": list(questions)}
        own |= {mark: each.reduce(each.values) for mark, each in self.attempts.items()}
        own |= {QUESTION: [first.question for first in firsts], UNIT: units}
        own["attempts"] = [len(attempts) for attempts in questions.values()]
        details = dict.fromkeys(chain.from_iterable(first.details for first in firsts))
        headers = [*own, *(key for key in details if key not in own)]

        def make_column(header: str) -> pl.Series:
            if header in self.attempts:
                return pl.Series(header, own[header], nan_to_null=True)
            cells = own.get(header) or [first.details.get(header) for first in firsts]
            return _make_series(header, cells)

        def fetch(indexes: Sequence[int]) -> list[pl.Series]:
            return [self.derived(("column", i), lambda: make_column(headers[i])) for i in indexes]  # noqa: B023

        super().__init__(name, headers, len(firsts), fetch)
        self.id_names = ("id",)

    def choose_run(self, run: str | None, *, earlier: bool) -> "EvaluationTable":
        """Return the table of one run, which `run` gives by its name or its number from 1.

        Of exactly two runs, the default is the second, or the first if `earlier` is True.
        """
        numbered = {str(number): name for number, name in enumerate(self.runs, start=1)}
        if run is None and len(self.runs) <= 2:
            run = self.runs[0 if earlier else -1]
        elif run not in self.runs and run in numbered:
            run = numbered[run]
        if run not in self.runs:
            cause = (
                f"it holds the results of {quote_list(self.runs)}"
                f"{'' if run is None else ', and not of ' + quote(run)}. Choose one with "
                f"`run: NUMBER` in a manifest, from 1 to {len(self.runs)}."
            )
            raise GatekeeperError(Fault(cause, self.name, code="run_unknown"))
        if run == self.run:
            return self
        return self.derived(("run", run), lambda: EvaluationTable(self.name, self._evaluation, run))

    def add_questions(self, whole: Table, rows: list[int]) -> "EvaluationTable":
        """Return this table with the questions in some `rows` of `whole`, all without a mark."""
        added = []
        for row, name in zip(rows, whole.column("id").gather(rows), strict=True):
            unknown = [Attempt(str(name), dict.fromkeys(self.marks))]
            known = whole._questions[row] if isinstance(whole, EvaluationTable) else unknown
            added += [replace(a, marks=dict.fromkeys(a.marks), run=self.run or "") for a in known]
        attempts = [*self._evaluation.attempts, *added]
        return EvaluationTable(self.name, replace(self._evaluation, attempts=attempts), self.run)

    def encode(self, details: Collection[str]) -> bytes:
        """Return every run's attempts as JSON for a ledger, with only the `details` named."""
        sizes = {mark.size for mark in self.marks.values()}

        def keep(attempt: Attempt) -> dict[str, Any]:
            kept = {
                key: value
                for key, value in attempt.details.items()
                if key in details or key in sizes or key in self.parts
            }
            marks = {"marks": dict(attempt.marks), "reduced": dict(attempt.reduced)}
            return vars(attempt) | {"details": kept} | marks

        stored = {
            STORED_KEY: STORED_VERSION,
            "marks": {n: vars(m) | {"options": dict(m.options)} for n, m in self.marks.items()},
            "parts": self.parts,
            "attempts": list(map(keep, self._evaluation.attempts)),
        }
        return json.dumps(stored, default=str).encode()

    def list_details_read(self) -> set[str]:
        """Return the columns that have been read from any of the file's runs."""
        runs = (each for each in self._derived.values() if isinstance(each, EvaluationTable))
        return self.headers_read.union(*(each.headers_read for each in runs))


def _collect_questions(attempts: Iterable[Attempt]) -> dict[str, list[Attempt]]:
    """Group attempts by id. Different questions that share an id get their hash added to it."""
    by_id: dict[str, dict[str | None, list[Attempt]]] = {}
    for attempt in attempts:
        by_id.setdefault(attempt.id, {}).setdefault(attempt.question, []).append(attempt)
    return {
        name if len(versions) == 1 else f"{name} #{(question or '')[:12]}": found
        for name, versions in by_id.items()
        for question, found in versions.items()
    }


def _gather(mark: str, questions: Collection[list[Attempt]]) -> Attempts:
    given = [[a.marks[mark] for a in attempts if mark in a.marks] for attempts in questions]
    memory.require(100 * len(given), f"reading the mark {quote(mark)}")
    values = np.array(list(chain.from_iterable(given)), dtype=float)
    counts = np.array([len(each) for each in given], dtype=np.intp)
    found = Attempts(np.where(np.isfinite(values), values, np.nan), counts)
    if not any(mark in attempts[0].reduced for attempts in questions):
        return found
    reduced = np.array([attempts[0].reduced.get(mark) for attempts in questions], dtype=float)
    whole = np.isfinite(reduced + found.reduce(found.values))
    return replace(found, reduced=np.where(whole, reduced, np.nan))


def _make_series(name: str, cells: Any) -> pl.Series:
    """Make a column. Cells of mixed types, lists and objects become text, so none is at fault."""
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds in ({bool}, {str}):
        return pl.Series(name, cells)
    if kinds <= {int, float} and all(abs(cell or 0) < 2**63 for cell in cells):
        return pl.Series(name, cells, pl.Int64 if kinds == {int} else pl.Float64, strict=False)
    text = [c if c is None or isinstance(c, str) else json.dumps(c, default=str) for c in cells]
    return pl.Series(name, text, pl.String)
