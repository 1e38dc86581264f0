"""The report formats, by name and by file suffix."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gatekeeper.results.verdict import Verdict

STDOUT_FORMATS = ("text", "json", "markdown", "junit", "github")
FORMAT_OF_SUFFIX = {".json": "json", ".md": "markdown", ".xml": "junit", ".html": "html"}


def render(verdict: "Verdict", format_name: str) -> str:
    """Return a verdict as a report. A format is imported only when it is asked for."""
    match format_name:
        case "text":
            from gatekeeper.report.text import render
        case "json":
            from gatekeeper.report.json import render
        case "markdown":
            from gatekeeper.report.markdown import render
        case "junit":
            from gatekeeper.report.junit import render
        case "github":
            from gatekeeper.report.github import render
        case _:
            from gatekeeper.report.html import render
    return render(verdict)
