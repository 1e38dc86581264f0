"""The verdict as JUnit XML: a test for each rule, and a red one exactly where the gate blocks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from gatekeeper.report import standings, summary
from gatekeeper.report.alignment import align_cells
from gatekeeper.results.selection import Selection
from gatekeeper.results.verdict import RuleResult, Verdict

_MOST_DETAILS = 50
_MOST_ERRORS = 100
_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


@dataclass(frozen=True)
class _Case:
    name: str
    outcome: str | None
    """The element that marks it, or None if it passes."""
    status: str
    lines: Sequence[str]
    """The first is the message."""


def render(verdict: Verdict) -> str:
    cases = list(_cases(verdict))
    counts = {key: str(sum(c.outcome == tag for c in cases)) for key, tag in _COUNTED.items()}
    counts = {"tests": str(len(cases)), **counts}
    # The version is left out, so that a CI server can follow a rule from one version to the next.
    name = f"gatekeeper.{verdict.candidate.name}" if verdict.candidate else "gatekeeper"
    root = ElementTree.Element("testsuites", {"name": "gatekeeper", **counts})
    suite = _add(root, "testsuite", name=name, **counts)
    properties = _add(suite, "properties")
    facts = {"verdict": verdict.verdict, "candidate": verdict.candidate}
    for key, value in (facts | {"baseline": verdict.baseline}).items():
        if value is not None:
            _add(properties, "property", name=key, value=str(value))
    for case, unique in zip(cases, _unique([case.name for case in cases]), strict=True):
        element = _add(suite, "testcase", classname=name, name=unique, time="0")
        if case.outcome == "skipped":
            _add(element, "skipped", message=case.lines[0])
        if case.outcome in ("failure", "error"):
            _add(element, case.outcome, case.lines, message=case.lines[0], type=case.status)
        else:
            _add(element, "system-out", case.lines)
    top = f"{verdict.word.upper()} {summary.headline(verdict)}"
    _add(suite, "system-out", [top, *summary.notes(verdict)])
    ElementTree.indent(root)
    # On stdout, GitHub would run a line that starts with `::`. To a parser these are the same.
    body = re.sub(r"(?m)^( *):", r"\1&#58;", ElementTree.tostring(root, "unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}'


def _cases(verdict: Verdict) -> Iterator[_Case]:
    for rule in verdict.rules:
        yield _of_rule(verdict, rule)
    if isinstance(verdict, Selection) and verdict.candidates:
        # A dropped candidate is no failure, unless all are: then there is no rule to carry it.
        nobody = not any(each.eligible for each in verdict.candidates)
        lines = [summary.headline(verdict), *align_cells(standings.cells(verdict))]
        lines += standings.words(verdict)
        yield _Case("select", "failure" if nobody else None, "fail", lines)
    told = "\n".join(rule.message for rule in verdict.rules if rule.status == "error")
    untold = [error.message for error in verdict.errors if error.message not in told]
    if untold or (verdict.verdict == "error" and not told):
        lines = untold[:_MOST_ERRORS] or [summary.headline(verdict)]
        lines.append(summary.left_out(len(untold), _MOST_ERRORS, "error"))
        yield _Case("could not judge", "error", "error", lines)


def _of_rule(verdict: Verdict, rule: RuleResult) -> _Case:
    if rule.status == "error":
        return _Case(rule.id, "error", rule.status, [summary.clip_text(rule.message)])
    row, headings = summary.make_row(rule), summary.headings(verdict)
    lines = summary.explanation(rule) or [rule.status]
    if row.status == "warn":
        lines[0] = f"Warning ({rule.status}): {lines[0]}"
    for key in ("value", "baseline", "interval", "needs"):
        if getattr(row, key):
            lines.append(f"{getattr(headings, key)}: {getattr(row, key)}")
    if rule.details:
        lines.append(f"{summary.tally(rule, _MOST_DETAILS)}:")
        lines += align_cells(summary.detail_cells(verdict, rule, _MOST_DETAILS))
    outcome = "failure" if rule.blocks else "skipped" if rule.status == "waived" else None
    return _Case(rule.id, outcome, rule.status, lines)


def _unique(names: Sequence[str]) -> Iterator[str]:
    """Number any repeated names.

    GitLab keeps only the first test of a name, which could hide a failure.
    """
    taken: set[str] = set()
    for name in map(summary.visible, names):
        unique, count = name, 1
        while unique in taken:
            count += 1
            unique = f"{name} ({count})"
        taken.add(unique)
        yield unique


def _add(
    parent: ElementTree.Element, tag: str, lines: Sequence[str] = (), /, **attributes: str
) -> ElementTree.Element:
    """Add an XML element.

    All text passes through here, since XML cannot hold a control character even escaped.
    """
    shown = {key: summary.visible(value) for key, value in attributes.items()}
    element = ElementTree.SubElement(parent, tag, shown)
    element.text = "\n".join(summary.visible(line) for line in lines if line) or None
    return element
