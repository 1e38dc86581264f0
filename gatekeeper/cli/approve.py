"""`gatekeeper waiting`, `approve` and `reject`: an approver's work."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from gatekeeper.cli.judging import JudgingCommand, deliver, echo_recorded, output_options
from gatekeeper.cli.ledger import (
    Answer,
    answer,
    expects_option,
    ledger_options,
    limit_option,
    open_ledger,
)
from gatekeeper.cli.options import F, format_option
from gatekeeper.cli.remote import connect, server_option
from gatekeeper.cli.reports import Reports
from gatekeeper.cli.terminal import expect_stdout

if TYPE_CHECKING:
    from gatekeeper.results.verdict import Verdict


def approval_options(command: F) -> F:
    reason = click.option(
        "--reason", help="The reason for the promotion, which the ledger records."
    )
    override = click.option(
        "--override",
        type=int,
        metavar="ID",
        help="Promote the model although the record with this number rolled it back or rejected "
        "it. Needs --reason.",
    )
    return expects_option(reason(override(command)))


@click.command()
@limit_option
@server_option
@format_option
def waiting(limit: int, server: str | None, format_name: str) -> None:
    """List the submissions that passed and await approval."""
    from gatekeeper.client import calls as client
    from gatekeeper.report.ledger import waiting_text

    answer(lambda: client.waiting(connect(server), limit), waiting_text, format_name, server)


@click.command(cls=JudgingCommand)
@click.argument("number", metavar="ID", type=int)
@approval_options
@output_options
@server_option
def approve(
    number: int,
    expects: int | None,
    reason: str | None,
    override: int | None,
    format_name: str,
    report_paths: tuple[Path, ...],
    server: str | None,
) -> int:
    """Approve a submission to a server, and promote it.

    The server judges it again first, and you cannot approve your own. `gatekeeper waiting` lists
    the numbers. Exits 3 if it passed, but its policy asks for more approvers.
    """
    reports = Reports(report_paths)

    def judge() -> "Verdict":
        from gatekeeper.client import calls as client
        from gatekeeper.governance.workflow import Decision

        reports.clear()
        return client.approve(connect(server), number, Decision(expects, reason, override))

    return deliver(judge, format_name, reports)


@click.command()
@click.argument("number", metavar="ID", type=int)
@click.option("--reason", required=True, help="The reason, which the ledger records.")
@expects_option
@ledger_options
@server_option
def reject(
    number: int,
    reason: str,
    expects: int | None,
    location: str | None,
    format_name: str,
    server: str | None,
) -> None:
    """Reject the candidate of a recorded verdict.

    ID is the verdict's number in `gatekeeper history`. After this, only `--override` can promote
    that candidate.
    """
    from gatekeeper.governance.workflow import Decision
    from gatekeeper.report.ledger import record_text

    decision = Decision(expects, reason)

    def ask() -> Answer:
        if server is not None:
            from gatekeeper.client import calls as client

            return client.reject(connect(server, ledger=location), number, decision)
        from gatekeeper.governance import rejection
        from gatekeeper.ledger import views
        from gatekeeper.ledger.provenance import provenance

        return views.whole(rejection.reject(open_ledger(location), number, decision, provenance()))

    expect_stdout()
    answer(ask, record_text, format_name, server, echo_recorded)
