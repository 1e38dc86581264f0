"""The verdict for a terminal or a CI log: 80 columns, and nothing said by colour alone."""

import re
import textwrap
from itertools import accumulate

import click

from gatekeeper.report import standings
from gatekeeper.report.alignment import align_cells, count_columns
from gatekeeper.report.summary import (
    headline,
    make_title,
    needs_words,
    notes,
    rule_cells,
    visible,
)
from gatekeeper.results.selection import Ranking, Selection
from gatekeeper.results.verdict import RuleResult, Verdict

WIDTH = 80
_WIDEST = 22
_USUAL_REQUIREMENT = 16
_MOST_ERRORS = 20
_COLOURS = {"pass": "green", "fail": "red", "error": "red", "waived": "cyan"}


def render(verdict: Verdict) -> str:
    """Return the verdict as text. `click.echo` drops its colour codes unless it writes to a
    terminal.
    """
    word = verdict.word.upper()
    top = wrap_text(headline(verdict), f"{word}  ")
    blocks = [top.replace(word, _painted(word, verdict.word), 1)]
    if isinstance(verdict, Selection) and verdict.candidates:
        blocks += [ranking_shown(verdict), wrap_text(standings.confirmation(verdict))]
    if any(rule.status != "error" for rule in verdict.rules):
        blocks.append(_table(rule_cells(verdict, len(verdict.rules))))
    blocks += [wrap_text(error.message, "error: ", 2) for error in verdict.errors[:_MOST_ERRORS]]
    if len(verdict.errors) > _MOST_ERRORS:
        blocks.append(f"... and {len(verdict.errors) - _MOST_ERRORS} more errors.")
    blocks += [_explained(rule) for rule in needs_words(verdict)]
    blocks.append("\n".join(wrap_text(note) for note in notes(verdict)))
    # GitHub runs its older form of command wherever it stands in a line.
    return "\n\n".join(filter(None, blocks)).replace("##[", "## [")


def _table(rows: list[list[str]]) -> str:
    """Lay out a table of each rule's status, id, figures and requirement."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    widths[1], widths[-1] = (min(widths[at], _WIDEST) for at in (1, -1))
    gap = 2 if sum(widths) + 2 * (len(widths) - 1) <= WIDTH else 1
    # A few long requirements give way first, and then the rules' ids.
    for at, least in ((-1, _USUAL_REQUIREMENT), (1, len(rows[0][1]))):
        excess = max(sum(widths) + gap * (len(widths) - 1) - WIDTH, 0)
        widths[at] = min(widths[at], max(widths[at] - excess, least))
    starts = list(accumulate((width + gap for width in widths[:-1]), initial=0))
    return "\n".join(_row(cells, starts) for cells in rows)


def _row(cells: list[str], starts: list[int]) -> str:
    """Lay out one row.

    Each cell is under its heading. Where the one before is in its way, it goes a line down.
    """
    status, lines = cells[0], [cells[0]]
    for at, (cell, start) in enumerate(zip(cells[1:], starts[1:], strict=True)):
        if at and start + len(cell) > WIDTH:
            start = max(WIDTH - len(cell), starts[1])
        if cell and len(lines[-1]) >= start:
            lines.append("")
        if cell:
            lines[-1:] = wrap_text(cell, lines[-1].ljust(start), starts[1]).split("\n")
    return _painted(status, status) + "\n".join(lines)[len(status) :]


def ranking_shown(ranking: Ranking) -> str:
    words = "\n".join(map(wrap_text, standings.words(ranking)))
    return "\n\n".join([*_side_by_side(standings.cells(ranking)), words])


def _side_by_side(rows: list[list[str]]) -> list[str]:
    """Lay out a table that may be wider than the terminal.

    Columns that do not fit go to a further table, which repeats the rank and the name.
    """
    widths = [max(map(count_columns, column)) for column in zip(*rows, strict=True)]
    tables = [[0, 1, 2]]
    for at in range(3, len(widths)):
        if sum(widths[each] + 2 for each in tables[-1]) + widths[at] > WIDTH:
            tables.append([0, 1])
        tables[-1].append(at)
    return ["\n".join(align_cells([[row[at] for at in used] for row in rows])) for used in tables]


def wrap_text(text: str, lead: str = "", indent: int | None = None) -> str:
    """Wrap text to the terminal's width, after `lead`.

    GitHub runs a log line that starts with `::`, even an indented one, so those are marked.
    """
    later = " " * (len(lead) if indent is None else indent) or "  "
    width = WIDTH - 2 * ("::" in text)
    lines = textwrap.wrap(
        visible(text), width, initial_indent=lead, subsequent_indent=later, break_on_hyphens=False
    )
    return "\n".join(re.sub(r"^(\s*)(?=::)", r"\1> ", line) for line in lines)


def _explained(rule: RuleResult) -> str:
    label, subject = make_title(rule)
    title = click.style(wrap_text(subject, f"{label} "), bold=True)
    advice = [wrap_text(rule.advice, "  Next: ")] if rule.advice else []
    return "\n".join([title, wrap_text(rule.message, "  "), *advice])


def _painted(text: str, status: str) -> str:
    return click.style(text, fg=_COLOURS.get(status, "yellow"), bold=True) if text else ""
