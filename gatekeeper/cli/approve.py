"""`gatekeeper waiting` and `approve`: an approver's work on a server."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from gatekeeper.cli.judging import JudgingCommand, deliver, output_options
from gatekeeper.cli.ledger import answer, format_option, limit_option
from gatekeeper.cli.remote import connect, server_option
from gatekeeper.cli.reports import Reports

if TYPE_CHECKING:
    from gatekeeper.results.verdict import Verdict


@click.command()
@limit_option
@server_option
@format_option
def waiting(limit: int, server: str | None, format_name: str) -> None:
    """List the submissions to a server that passed, and await approval."""
    from gatekeeper.client import calls as client
    from gatekeeper.report.ledger import waiting_text

    answer(lambda: client.waiting(connect(server), limit), waiting_text, format_name, server)


@click.command(cls=JudgingCommand)
@click.argument("number", metavar="ID", type=int)
@output_options
@server_option
def approve(
    number: int, format_name: str, report_paths: tuple[Path, ...], server: str | None
) -> int:
    """Judge someone else's submission to a server again, and on a pass promote it."""
    reports = Reports(report_paths)

    def judge() -> "Verdict":
        from gatekeeper.client import calls as client

        reports.clear()
        return client.approve(connect(server), number)

    return deliver(judge, format_name, reports)
