"""A model's audit file as one page, which runs and fetches nothing."""

from typing import Any

from gatekeeper.report import html, summary
from gatekeeper.report.html.sections import MOST_ROWS
from gatekeeper.report.ledger import load_verdict, what


def render(dossier: dict[str, Any]) -> str:
    """Return the page for a document of `gatekeeper audit`."""
    champions = [each | _describe_evidence(each) for each in dossier["champions"]]
    records = [each | {"what": what(each)} for each in dossier["records"]]
    template = html.environment().get_template("audit.html")
    return template.render(dossier, champions=champions, records=records, style=html.style())


def _describe_evidence(champion: dict[str, Any]) -> dict[str, Any]:
    verdict = load_verdict(champion["verdict"])
    return {
        "verdict": verdict,
        "rules": summary.rule_cells(verdict, MOST_ROWS),
        "left_out": summary.left_out(len(verdict.rules), MOST_ROWS, "rule"),
        "eased": [*summary.describe_allowed(verdict), *summary.describe_weakened(verdict)],
    }
