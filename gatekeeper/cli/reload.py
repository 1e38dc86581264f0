"""`gatekeeper reload`."""

import click

from gatekeeper.cli.judging import echo_recorded
from gatekeeper.cli.ledger import answer
from gatekeeper.cli.options import format_option
from gatekeeper.cli.remote import connect, server_option
from gatekeeper.cli.terminal import expect_stdout


@click.command()
@server_option
@format_option
def reload(server: str | None, format_name: str) -> None:
    """Make a server read its policies again.

    It needs an approver's token, and is recorded in the ledger.
    """
    from gatekeeper.client import calls as client
    from gatekeeper.report.ledger import record_text

    expect_stdout()
    answer(lambda: client.reload(connect(server)), record_text, format_name, server, echo_recorded)
