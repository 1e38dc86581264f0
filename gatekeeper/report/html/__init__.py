"""The verdict as one page that a reviewer can sign off from. It runs and fetches nothing."""

import re
from datetime import UTC, datetime
from functools import cache
from importlib import resources
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from gatekeeper.common.software import list_versions
from gatekeeper.report import standings, summary
from gatekeeper.report.html.sections import MOST_ROWS, Table, build_sections, limit_table
from gatekeeper.results.charts import Plugins
from gatekeeper.results.selection import Selection
from gatekeeper.results.verdict import Verdict

_MOST_SAID = 40
_UNBREAKABLE = re.compile(r"[ -~]{0,12}|\[?[-+]?\d[\w.,+% -]{0,24}(?<=[\dsB%])\]?", re.ASCII)
"""A cell that stays on one line: a number, an interval or a short word."""
_CODE = re.compile(r"(?<![^ (])`([^`]+)`(?![^ .,:;)])")


@cache
def environment() -> Environment:
    """Return the template environment.

    A server's pages extend the report's template, and are escaped and clipped as it is.
    """
    found = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.tests["unbreakable"] = _UNBREAKABLE.fullmatch
    found.filters["mark_code"] = _mark_code
    return found


def style() -> Markup:
    return Markup((resources.files(__name__) / "page.css").read_text("utf-8"))


def render(verdict: Verdict) -> str:
    page = environment().get_template("page.html")
    return page.render(contents(verdict), style=style(), written=datetime.now(UTC).date())


def contents(verdict: Verdict, software: dict[str, str] | None = None) -> dict[str, Any]:
    """Return what the template needs, but for its style sheet.

    `software` has the versions that judged a stored verdict. By default they are this process's.
    """
    rules = None
    if any(rule.status != "error" for rule in verdict.rules):
        cut = summary.left_out(len(verdict.rules), MOST_ROWS, "rule")
        rules = Table(summary.rule_cells(verdict, MOST_ROWS), note=cut)
    digests = [("path", "sha256"), *((each.label, each.sha256) for each in verdict.inputs)]
    return {
        "verdict": verdict,
        "summary": summary,
        "most": _MOST_SAID,
        "literal": _has_backticks(verdict),
        "confirmation": standings.confirmation(verdict) if isinstance(verdict, Selection) else "",
        "rules": rules,
        "sections": build_sections(verdict),
        "inputs": limit_table(digests, "input"),
        "versions": Table(
            [("what", "version"), *_versions(verdict, software or list_versions()).items()]
        ),
    }


def _shown(value: object) -> object:
    """Make a value safe to show. Every value passes through here, and is then escaped."""
    return value if isinstance(value, Markup) else summary.clip_text(summary.visible(str(value)))


def _mark_code(message: object) -> Markup:
    """Return a message with what stands between backticks, such as a command, set as code."""
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(_shown(message)))))


def _has_backticks(verdict: Verdict) -> bool:
    """Say whether a user's name has backticks, which the messages that quote it must then keep."""
    names = [verdict.candidate, verdict.baseline, *(rule.id for rule in verdict.rules)]
    names += [each.name for rule in verdict.rules for each in rule.details]
    names += [each.name for each in verdict.candidates] if isinstance(verdict, Selection) else []
    return any("`" in str(name) for name in names)


def _versions(verdict: Verdict, software: dict[str, str]) -> dict[str, str]:
    versions = dict(software)
    for each in verdict.pictures:
        if isinstance(each, Plugins):
            versions |= {f"plugin {name}": version for name, version in each.versions.items()}
    machine = summary.describe_machine(verdict)
    return versions | {f"probes' {key}": value for key, value in machine.items()}
