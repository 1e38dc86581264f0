"""The verdict for a pull request: what blocks comes first, and the long tables are folded."""

import re
from collections.abc import Iterator, Sequence
from html import escape

from gatekeeper.report import standings, summary
from gatekeeper.results.selection import Selection
from gatekeeper.results.verdict import Verdict

MOST_BYTES = 65_000  # a comment on GitHub holds 65,536 characters
_MOST_ROWS = 100
_MOST_DETAILS = 12
_MOST_COLUMNS = 16
_MOST_SAID = 20
_CUT = "Some of this report was left out, to fit. The JSON verdict has it all."

# Forges make links, mentions and emoji of these after Markdown is read, and spare only code.
_LIVE = re.compile(r"@\w|#\d|(?<!\d):[\w+-]+:|://|www\.")
_WORD = re.compile(r"[\w@#:/.+-]+")
# Only what could be markup is escaped, so that `log_loss` and `[0.1, 0.2]` read well unrendered.
_MARKUP = re.compile(r"[\\`*~$|]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[]|\[(?=\[)")
_HTML = re.compile(r"&|[<>](?!=? )")
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+#>=:\[]))")


def render(verdict: Verdict, most_bytes: int = MOST_BYTES) -> str:
    """Return the verdict as Markdown, within `most_bytes`.

    A block that does not fit is left out whole, so that what remains is still well formed.
    """
    kept, cut, room = [], False, most_bytes - len(_CUT)
    for block in filter(None, _blocks(verdict)):
        size = len(block.encode()) + 2
        if size <= room:
            kept.append(block)
            room -= size
        else:
            cut = True
    return "\n\n".join([*kept, _CUT] if cut else kept)


def _blocks(verdict: Verdict) -> Iterator[str]:
    yield f"## {verdict.word.upper()}: {_text(summary.clip_text(summary.headline(verdict)))}"
    for error in verdict.errors[:_MOST_SAID]:
        yield f"**Error:** {_text(summary.clip_text(error.message))}"
    yield summary.left_out(len(verdict.errors), _MOST_SAID, "error")
    explained = summary.needs_words(verdict)
    for rule in explained[:_MOST_SAID]:
        label, subject = summary.make_title(rule)
        yield f"**{label}** {_text(subject)}\n\n{_bullets(summary.explanation(rule))}".rstrip()
    yield summary.left_out(len(explained), _MOST_SAID, "explanation")
    if isinstance(verdict, Selection) and verdict.candidates:
        yield from _ranking(verdict)
    if any(rule.status != "error" for rule in verdict.rules):
        yield _table(summary.rule_cells(verdict, _MOST_ROWS))
        yield summary.left_out(len(verdict.rules), _MOST_ROWS, "rule")
    yield _bullets(summary.notes(verdict))
    for rule in sorted(verdict.rules, key=lambda rule: not rule.blocks):
        if rule.details:
            title = f"{rule.id}: {summary.tally(rule, _MOST_DETAILS)}"
            yield _folded(title, summary.detail_cells(verdict, rule, _MOST_DETAILS))
    if parameters := standings.changed_parameters(verdict):
        yield _folded("Parameters that differ" if verdict.baseline else "Parameters", parameters)
    if verdict.inputs:
        digests = [(each.label, each.sha256) for each in verdict.inputs]
        yield _folded("Inputs", [("path", "sha256"), *digests])


def _ranking(selection: Selection) -> Iterator[str]:
    cells = standings.cells(selection)
    yield _table([row[:_MOST_COLUMNS] for row in cells[: _MOST_ROWS + 1]])
    yield summary.left_out(len(selection.candidates), _MOST_ROWS, "candidate")
    yield summary.left_out(len(cells[0]), _MOST_COLUMNS, "column")
    yield _bullets(standings.words(selection, _MOST_SAID))
    yield _text(standings.confirmation(selection))


def _folded(title: str, rows: Sequence[Sequence[str]]) -> str:
    body = [_table(rows[: _MOST_ROWS + 1]), summary.left_out(len(rows) - 1, _MOST_ROWS, "row")]
    top = f"<details><summary>{escape(summary.visible(title))}</summary>"
    return "\n\n".join([top, *filter(None, body), "</details>"])


def _table(rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(map(_text, row))} |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])


def _bullets(texts: Sequence[str]) -> str:
    items = (_text(summary.clip_text(text)).lstrip() for text in texts)
    return "\n".join("- " + _BLOCK_START.sub(r"\1\\", item) for item in items)


def _text(text: str) -> str:
    """Escape `text` so that Markdown shows exactly that."""
    text, pieces, done = summary.visible(text), [], 0
    for word in _WORD.finditer(text):
        if _LIVE.search(word[0]):
            pieces += [_escaped(text[done : word.start()]), f"`{word[0]}`"]
            done = word.end()
    return "".join([*pieces, _escaped(text[done:])])


def _escaped(text: str) -> str:
    return _HTML.sub(lambda match: escape(match[0]), _MARKUP.sub(r"\\\g<0>", text))
