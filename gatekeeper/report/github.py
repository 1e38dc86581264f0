"""The verdict for GitHub Actions: annotations for the log, and a summary for the job's page."""

from collections.abc import Sequence
from dataclasses import dataclass

from gatekeeper.common.errors import quote_list
from gatekeeper.report import markdown, standings, summary
from gatekeeper.results.selection import Selection
from gatekeeper.results.verdict import RuleResult, Verdict

_MOST_SHOWN = 10  # of each level, in one step
_SUMMARY_BYTES = 1024**2  # GitHub drops the whole of a larger summary
_IN_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_DATA | str.maketrans({":": "%3A", ",": "%2C"})


@dataclass(frozen=True)
class _Annotation:
    title: str
    lines: Sequence[str]
    file: str | None = None
    line: int | None = None


def render(verdict: Verdict) -> str:
    """Return the verdict as GitHub workflow commands.

    Every line is one command of ours, so no user's text can start another.
    """
    errors = [_Annotation("Could not judge", [e.message], e.file, e.line) for e in verdict.errors]
    explained = summary.needs_words(verdict)
    errors += [_of_rule(rule) for rule in explained if rule.blocks]
    top = _Annotation("Gatekeeper", [f"{verdict.word.upper()} {summary.headline(verdict)}"])
    top = _Annotation(top.title, [*top.lines, *summary.describe_changes(verdict)])
    if not verdict.passed and not errors:
        why = []
        if isinstance(verdict, Selection) and verdict.candidates:
            why = standings.words(verdict, _MOST_SHOWN)
        errors.append(_Annotation(top.title, [*top.lines, *why]))
    warnings = [_of_rule(r) for r in explained if summary.make_row(r).status == "warn"]
    warnings[:0] = [_Annotation("Weakened", [said]) for said in summary.describe_weakened(verdict)]
    waived = [_of_rule(rule) for rule in explained if rule.status == "waived"]
    waived[:0] = [_Annotation("Allowed", [said]) for said in summary.describe_allowed(verdict)]
    levels = {"error": errors, "warning": warnings, "notice": [top, *waived]}
    return "\n".join(
        _command(level, each) for level, found in levels.items() for each in _within_limit(found)
    )


def step_summary(verdict: Verdict, written: int) -> str:
    """Return what to append to a summary that already holds so many bytes. Empty if it is full."""
    lead = "\n\n" if written else ""
    room = _SUMMARY_BYTES - written - len(lead) - 1
    text = markdown.render(verdict, room)
    return f"{lead}{text}\n" if len(text.encode()) <= room else ""


def _of_rule(rule: RuleResult) -> _Annotation:
    # The log shows the message without its title, so the message names the rule too.
    title = " ".join(summary.make_title(rule))
    first, *rest = summary.explanation(rule) or [rule.status]
    return _Annotation(title, [f"{rule.id}: {first}", *rest])


def _within_limit(found: list[_Annotation]) -> list[_Annotation]:
    """Keep as many annotations as GitHub shows, with a last one that names the rest."""
    if len(found) <= _MOST_SHOWN:
        return found
    shown, rest = found[: _MOST_SHOWN - 1], found[_MOST_SHOWN - 1 :]
    names = quote_list((each.lines[0] for each in rest), 30)
    return [*shown, _Annotation(f"{len(rest):,} more", [f"Also {names}. See the step summary."])]


def _command(level: str, annotation: _Annotation) -> str:
    given = {"file": annotation.file, "line": annotation.line, "title": annotation.title}
    properties = ",".join(
        f"{key}={summary.clip_text(summary.visible(str(value)), 255).translate(_IN_PROPERTY)}"
        for key, value in given.items()
        if value is not None
    )
    message = "\n".join(summary.clip_text(summary.visible(line)) for line in annotation.lines)
    return f"::{level} {properties}::{message.translate(_IN_DATA)}"
