"""`gatekeeper token`. It works on the ledger itself, so no token can make another."""

import click

from gatekeeper.cli.judging import echo
from gatekeeper.cli.ledger import answer, ledger_options, open_ledger
from gatekeeper.ledger.roles import ROLES, Role


@click.group(name="token")
def token_commands() -> None:
    """Create, list and revoke a server's access tokens."""


@token_commands.command()
@click.option(
    "--role",
    required=True,
    type=click.Choice(ROLES),
    help="A reader reads, a submitter also submits, an approver also promotes and rolls back.",
)
@click.option(
    "--name",
    required=True,
    metavar="WHO",
    help="The person or job that will hold the token. The ledger records this name.",
)
@ledger_options
def create(role: Role, name: str, location: str | None, format_name: str) -> None:
    """Print a new token. Only its hash is stored, so it cannot be shown again."""
    from gatekeeper.ledger import tokens
    from gatekeeper.ledger.provenance import provenance

    def created() -> dict[str, object]:
        ledger = open_ledger(location)
        token, holder = tokens.create(ledger, name, role, provenance())
        said = f"Created token {holder.id} for {holder.name}, {role}, in the ledger {ledger.name}."
        echo(f"{said} It is not shown again.", err=True)
        return {**vars(holder), "token": token}

    answer(created, lambda made: str(made["token"]), format_name)


@token_commands.command(name="list")
@ledger_options
def list_tokens(location: str | None, format_name: str) -> None:
    """List the tokens, with those that were revoked."""
    from gatekeeper.ledger import tokens
    from gatekeeper.report import ledger as texts

    answer(
        lambda: {"tokens": tokens.list_tokens(open_ledger(location))},
        texts.tokens_text,
        format_name,
    )


@token_commands.command()
@click.argument("which", metavar="ID|WHO", required=False)
@click.option(
    "--name",
    metavar="WHO",
    help="Revoke all of this name's tokens. It is the same as giving the name as WHO.",
)
@ledger_options
def revoke(which: str | None, name: str | None, location: str | None, format_name: str) -> None:
    """Revoke one token by its id, or all of a name's. It holds at once, on every server."""
    from gatekeeper.ledger import tokens
    from gatekeeper.ledger.provenance import provenance
    from gatekeeper.report import ledger as texts

    if (which is None) == (name is None):
        raise click.UsageError("Give one token's id, or one name.")
    answer(
        lambda: {"tokens": tokens.revoke(open_ledger(location), which or name or "", provenance())},
        texts.tokens_text,
        format_name,
    )
