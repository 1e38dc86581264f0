"""What the page shows below the verdict, in order. Every list is cut to a length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from gatekeeper.report import standings, summary
from gatekeeper.report.alignment import count_columns
from gatekeeper.report.html import candidates, curves, distributions, intervals
from gatekeeper.report.html.plot import Figure
from gatekeeper.results import charts as pictures
from gatekeeper.results.selection import Selection
from gatekeeper.results.verdict import RuleResult, Verdict

T = TypeVar("T")
MOST_ROWS = 300
_MOST_COLUMNS = 24
_MOST_FIGURES = 12
_MOST_STRIPS = 12
_MOST_REASONS = 50
_PAGE_WIDTH = 112
"""In characters of a printed table."""


@dataclass(frozen=True)
class Table:
    rows: Sequence[Sequence[str]]
    """The first holds the headings."""
    title: str = ""
    note: str = ""

    @property
    def is_too_wide(self) -> bool:
        """Whether its columns would not fit side by side on paper."""
        columns = zip(*self.rows, strict=True)
        parts = ([*heading.split(), *cells] for heading, *cells in columns)
        return sum(max(map(_count_width, each), default=0) + 2 for each in parts) > _PAGE_WIDTH


@dataclass(frozen=True)
class Section:
    title: str
    tables: Sequence[Table] = ()
    words: Sequence[str] = ()
    matrices: Sequence[pictures.Confusion] = ()
    figures: Sequence[Figure] = ()
    details: Sequence[Table] = ()
    """Tables that spell out the figures."""
    cuts: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.tables or self.matrices or self.figures or self.details)


def build_sections(verdict: Verdict) -> list[Section]:
    return [section for section in _sections(verdict) if section]


def limit_table(rows: Sequence[Sequence[str]], noun: str, title: str = "") -> Table:
    cuts = (
        summary.left_out(len(rows) - 1, MOST_ROWS, noun),
        summary.left_out(len(rows[0]), _MOST_COLUMNS, "column"),
    )
    shown = [row[:_MOST_COLUMNS] for row in rows[: MOST_ROWS + 1]]
    return Table(shown, title, " ".join(filter(None, cuts)))


def _sections(verdict: Verdict) -> Iterator[Section]:
    def drawn(kind: type[T]) -> list[T]:
        return [each for each in verdict.pictures if isinstance(each, kind)]

    if isinstance(verdict, Selection) and verdict.candidates:
        yield Section(
            "Candidates",
            tables=[limit_table(standings.cells(verdict), "candidate")],
            words=standings.words(verdict, _MOST_REASONS),
            figures=list(candidates.draw_selection(verdict)),
        )
    judged = sorted((r for r in verdict.rules if r.status != "error"), key=lambda r: not r.blocks)
    whole = [rule for rule in judged if not rule.details and not rule.compares_splits]
    yield Section(
        "Margins and limits",
        words=[f"A dot is what was measured, and a bar its {summary.headings(verdict).interval}."],
        figures=[each for rule in whole[:_MOST_STRIPS] for each in intervals.draw_rule(rule)],
        cuts=[summary.left_out(len(whole), _MOST_STRIPS, "rule")],
    )
    yield Section(
        "Predictions",
        matrices=drawn(pictures.Confusion),
        figures=[
            *map(curves.draw_class_rates, drawn(pictures.ClassRates)),
            *curves.draw_sweeps(drawn(pictures.Sweep)),
            *curves.draw_calibrations(drawn(pictures.Calibration)),
            *map(distributions.draw_outputs, drawn(pictures.Histogram)),
            *map(curves.draw_residuals, drawn(pictures.Residuals)),
        ],
    )
    sliced = [rule for rule in judged if rule.details and not rule.compares_splits]
    yield Section(
        "Slices",
        figures=[each for rule in sliced[:_MOST_FIGURES] for each in intervals.draw_rule(rule)],
        details=_details(verdict, sliced),
        cuts=[summary.left_out(len(sliced), _MOST_FIGURES, "rule")],
    )
    checks = [rule for rule in judged if rule.details and rule.compares_splits]
    yield Section(
        "Data",
        figures=list(map(distributions.draw_drifted, drawn(pictures.Drifted)[: 2 * _MOST_FIGURES])),
        details=_details(verdict, checks),
        cuts=[summary.left_out(len(checks), _MOST_FIGURES, "rule")],
    )
    chains = [
        each for chain in drawn(pictures.Chain) for each in intervals.draw_chain(chain, verdict)
    ]
    histories = map(distributions.draw_history, drawn(pictures.History)[:_MOST_FIGURES])
    yield Section("Generalization", figures=[*chains, *histories])
    latencies = drawn(pictures.Latency)[:_MOST_FIGURES]
    yield Section(
        "Latency", figures=[distributions.draw_latency(each, verdict) for each in latencies]
    )
    if parameters := standings.changed_parameters(verdict):
        title = "Parameters that differ" if verdict.baseline else "Parameters"
        yield Section(title, tables=[limit_table(parameters, "parameter")])


def _count_width(cell: str) -> int:
    """Return the characters' room that a cell needs. A long one wraps anywhere."""
    return 16 if len(cell) > 28 else count_columns(cell)


def _details(verdict: Verdict, rules: Sequence[RuleResult]) -> list[Table]:
    most = intervals.MOST_SLICES
    return [
        Table(summary.detail_cells(verdict, rule, most), f"{rule.id}: {summary.tally(rule, most)}")
        for rule in rules[:_MOST_FIGURES]
    ]
