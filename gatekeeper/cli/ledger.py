"""`gatekeeper models`, `history`, `show`, `rollback` and `ledger verify`."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from gatekeeper.cli.judging import as_error, echo, echo_recorded
from gatekeeper.cli.options import F, format_option
from gatekeeper.cli.remote import connect, server_option
from gatekeeper.cli.terminal import expect_stdout
from gatekeeper.common.passwords import mask_passwords
from gatekeeper.ledger.address import DEFAULT, VARIABLE, parse_address

if TYPE_CHECKING:
    from gatekeeper.ledger.store import Ledger

Answer = dict[str, Any]

ledger_option = click.option(
    "--ledger",
    "location",
    metavar="URL",
    help=f"The ledger: a SQLite file or a PostgreSQL URL.  [default: {VARIABLE}, or {DEFAULT}]",
)
limit_option = click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=100,
    show_default=True,
    help="How many records to list.",
)
expects_option = click.option(
    "--expect",
    "expects",
    type=click.IntRange(min=0),
    metavar="ID",
    help="Do nothing unless the champion is still the one of this promotion, by its number in "
    "`gatekeeper history`. Give 0 if there should be no champion yet.",
)
stage_option = click.option(
    "--stage",
    metavar="NAME",
    help="The stage, such as production. Needed only if the model has a champion in several.",
)


def ledger_options(command: F) -> F:
    return ledger_option(format_option(command))


def open_ledger(location: str | None) -> "Ledger":
    from gatekeeper.ledger.store import Ledger

    return Ledger(parse_address(location))


def answer(
    ask: Callable[[], Answer],
    as_text: Callable[[Answer], str],
    format_name: str,
    server: str | None = None,
    show: Callable[[str], None] = echo,
) -> Answer:
    """Print what `ask` returns, as text or JSON.

    With `--format json`, stdout is one document even when there is no answer.
    """
    try:
        found = ask()
        if server is not None:
            _expect_readable(found, as_text, server)
    except Exception as error:
        known = as_error(error)
        if format_name == "json":
            errors = [
                {"code": fault.code, "message": mask_passwords(str(fault))}
                for fault in known.faults
            ]
            echo(json.dumps({"errors": errors}, indent=2))
        raise known from None
    show(json.dumps(found, indent=2) if format_name == "json" else as_text(found))
    return found


def _expect_readable(found: Answer, as_text: Callable[[Answer], str], server: str) -> None:
    try:
        as_text(found)
    except (LookupError, TypeError, ValueError, AttributeError):
        raise connect(server).not_ours() from None


@click.command()
@ledger_options
@server_option
def models(location: str | None, format_name: str, server: str | None) -> None:
    """List every model, with its champion in each stage."""
    from gatekeeper.report.ledger import models_text

    def ask() -> Answer:
        if server is not None:
            from gatekeeper.client import calls as client

            return client.models(connect(server, ledger=location))
        from gatekeeper.ledger import views

        return {"models": views.models(open_ledger(location))}

    answer(ask, models_text, format_name, server)


@click.command()
@click.argument("name")
@limit_option
@ledger_options
@server_option
def history(
    name: str, limit: int, location: str | None, format_name: str, server: str | None
) -> None:
    """Show a model's champion and its records, newest first.

    The champion is the promoted version, which a candidate must beat.
    """
    from gatekeeper.report.ledger import history_text

    def ask() -> Answer:
        if server is not None:
            from gatekeeper.client import calls as client

            return client.history(connect(server, ledger=location), mask_passwords(name), limit)
        from gatekeeper.ledger import views

        return views.history(open_ledger(location), mask_passwords(name), limit)

    answer(ask, history_text, format_name, server)


@click.command()
@click.argument("number", metavar="ID", type=int)
@ledger_options
@server_option
def show(number: int, location: str | None, format_name: str, server: str | None) -> None:
    """Show one record of the ledger, with its verdict."""
    from gatekeeper.report.ledger import record_text

    def ask() -> Answer:
        if server is not None:
            from gatekeeper.client import calls as client

            return client.shown(connect(server, ledger=location), number)
        from gatekeeper.ledger import views

        return views.shown(open_ledger(location), number)

    answer(ask, record_text, format_name, server)


@click.command()
@click.argument("name")
@click.option("--reason", required=True, help="The reason, which the ledger records.")
@click.option(
    "--to",
    type=int,
    metavar="ID",
    help="Go back to the promotion with this number, and not to the previous champion.",
)
@stage_option
@expects_option
@click.option("--keep-alias", is_flag=True, help="Leave the alias in the model registry as it is.")
@ledger_options
@server_option
def rollback(
    name: str,
    reason: str,
    to: int | None,
    stage: str | None,
    expects: int | None,
    keep_alias: bool,
    location: str | None,
    format_name: str,
    server: str | None,
) -> None:
    """Restore the previous champion of the model NAME.

    If `promote --alias` gave the champion an alias in the model registry, that moves back too.
    """
    from gatekeeper.report.ledger import record_text

    name = mask_passwords(name)

    def ask() -> Answer:
        if server is not None:
            from gatekeeper.client import calls as client
            from gatekeeper.governance.workflow import Decision

            remote = connect(server, ledger=location)
            return client.roll_back(remote, name, Decision(expects, reason), to, stage)
        from gatekeeper.governance import aliases
        from gatekeeper.governance.rollback import roll_back
        from gatekeeper.ledger import views
        from gatekeeper.ledger.provenance import provenance

        ledger, who = open_ledger(location), provenance()
        unfinished = (
            None if keep_alias else aliases.find_unfinished(ledger, name, stage, reason, to)
        )
        record = unfinished or roll_back(
            ledger, name, reason, who, to, stage=stage, expects=expects
        )
        return views.whole(record) | {"aliases": [] if keep_alias else aliases.move_back(record)}

    expect_stdout()
    answer(ask, record_text, format_name, server, echo_recorded)


@click.group(name="ledger")
def ledger_commands() -> None:
    """Check the ledger, the database of verdicts and promotions."""


@ledger_commands.command()
@click.option(
    "--head",
    metavar="HASH",
    help="A hash that an earlier run printed. It must still be in the chain, which shows that the "
    "ledger was not rewritten.",
)
@ledger_options
def verify(head: str | None, location: str | None, format_name: str) -> int:
    """Check every record and stored file against the hash chain.

    Exits 0 if the ledger is intact, 1 if it is not, and 2 if it cannot be read.
    """
    from gatekeeper.ledger import views
    from gatekeeper.ledger.audit import audit
    from gatekeeper.report import ledger as texts

    found = answer(
        lambda: views.describe_audit(audit(open_ledger(location), head)),
        texts.audit_text,
        format_name,
    )
    return 0 if found["ok"] else 1
