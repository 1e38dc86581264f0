"""The verdict as a table in a notebook."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple
from html import escape

from gatekeeper.report import standings
from gatekeeper.report.summary import (
    describe_allowed,
    describe_weakened,
    headings,
    headline,
    make_row,
    needs_words,
    notes,
    visible,
)
from gatekeeper.results.selection import Selection
from gatekeeper.results.verdict import Verdict


def render(verdict: Verdict) -> str:
    parts = [f"<p><strong>{verdict.word.upper()}</strong> {escape(headline(verdict))}</p>"]
    if isinstance(verdict, Selection) and verdict.candidates:
        parts.append(_table(*standings.cells(verdict)))
        parts.append(_paragraphs([*standings.words(verdict), standings.confirmation(verdict)]))
    if verdict.rules:
        parts.append(_table(*map(astuple, [headings(verdict), *map(make_row, verdict.rules)])))
    words = [f"{rule.id}: {rule.message} {rule.advice or ''}" for rule in needs_words(verdict)]
    words += [*(error.message for error in verdict.errors), *notes(verdict)]
    words += describe_weakened(verdict)
    return "".join(parts) + _paragraphs([*words, *describe_allowed(verdict)])


def _paragraphs(texts: Iterable[str]) -> str:
    return "".join(f"<p>{escape(visible(text))}</p>" for text in texts if text)


def _table(heading: Sequence[str], *rows: Sequence[str]) -> str:
    body = "".join(_row(row, "td") for row in rows)
    return f"<table><thead>{_row(heading, 'th')}</thead><tbody>{body}</tbody></table>"


def _row(row: Sequence[str], tag: str) -> str:
    cells = (f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in row)
    return f"<tr>{''.join(cells)}</tr>"
