"""The `gatekeeper` command and its subcommands."""

import click

from gatekeeper.cli.approve import approve, reject, waiting
from gatekeeper.cli.canary import canary
from gatekeeper.cli.champions import audit, export, recheck
from gatekeeper.cli.check import check
from gatekeeper.cli.completion import completion
from gatekeeper.cli.crossval import crossval
from gatekeeper.cli.example import example
from gatekeeper.cli.explain import explain
from gatekeeper.cli.init import init, policies
from gatekeeper.cli.keys import keygen, verify
from gatekeeper.cli.ledger import history, ledger_commands, models, rollback, show
from gatekeeper.cli.plugins import plugins
from gatekeeper.cli.promote import promote
from gatekeeper.cli.reload import reload
from gatekeeper.cli.rescore import rescore
from gatekeeper.cli.schema import schema
from gatekeeper.cli.select import select
from gatekeeper.cli.serve import serve
from gatekeeper.cli.split import split
from gatekeeper.cli.tokens import token_commands
from gatekeeper.cli.unchanged import unchanged
from gatekeeper.cli.validate import validate


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="model-gatekeeper")
def cli() -> None:
    """Promote a model only when it is shown to be better.

    Exits 0 on a pass, 1 when a rule blocks, and 2 when it could not judge.
    """


cli.add_command(approve)
cli.add_command(audit)
cli.add_command(canary)
cli.add_command(check)
cli.add_command(completion)
cli.add_command(crossval)
cli.add_command(example)
cli.add_command(explain)
cli.add_command(export)
cli.add_command(history)
cli.add_command(init)
cli.add_command(keygen)
cli.add_command(ledger_commands)
cli.add_command(models)
cli.add_command(plugins)
cli.add_command(policies)
cli.add_command(promote)
cli.add_command(recheck)
cli.add_command(reject)
cli.add_command(reload)
cli.add_command(rescore)
cli.add_command(rollback)
cli.add_command(schema)
cli.add_command(select)
cli.add_command(serve)
cli.add_command(show)
cli.add_command(split)
cli.add_command(token_commands)
cli.add_command(unchanged)
cli.add_command(validate)
cli.add_command(verify)
cli.add_command(waiting)
