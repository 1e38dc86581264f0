"""The command line. Commands import the rest of the gate only when they run."""

import gc
import io
import sys
from typing import NoReturn

import click

from gatekeeper.cli.approve import approve, waiting
from gatekeeper.cli.check import check
from gatekeeper.cli.completion import completion
from gatekeeper.cli.crossval import crossval
from gatekeeper.cli.init import init, policies
from gatekeeper.cli.keys import keygen, verify
from gatekeeper.cli.ledger import history, ledger_commands, rollback, show
from gatekeeper.cli.plugins import plugins
from gatekeeper.cli.promote import promote
from gatekeeper.cli.schema import schema
from gatekeeper.cli.select import select
from gatekeeper.cli.serve import serve
from gatekeeper.cli.split import split
from gatekeeper.cli.tokens import token_commands
from gatekeeper.cli.validate import validate
from gatekeeper.errors import GatekeeperError
from gatekeeper.passwords import masked

ERROR = 2


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="model-gatekeeper")
def cli() -> None:
    """Promote a model only when it is shown to be better.

    Exits 0 on a pass, 1 when a rule blocks, and 2 when it could not judge.
    """


cli.add_command(approve)
cli.add_command(check)
cli.add_command(completion)
cli.add_command(crossval)
cli.add_command(history)
cli.add_command(init)
cli.add_command(keygen)
cli.add_command(ledger_commands)
cli.add_command(plugins)
cli.add_command(policies)
cli.add_command(promote)
cli.add_command(rollback)
cli.add_command(schema)
cli.add_command(select)
cli.add_command(serve)
cli.add_command(show)
cli.add_command(split)
cli.add_command(token_commands)
cli.add_command(validate)
cli.add_command(verify)
cli.add_command(waiting)


def main() -> NoReturn:
    """Exit 1 means that a model failed, so no other trouble may end in it, as click's would."""
    # Start-up makes many objects and no garbage; collecting through them is a tenth of a small run.
    gc.set_threshold(200_000, 20, 20)
    try:
        code = cli.main(prog_name="gatekeeper", standalone_mode=False) or 0
    except click.ClickException as error:
        shown = io.StringIO()
        error.show(shown)
        click.echo(masked(shown.getvalue()), err=True, nl=False)
        code = ERROR
    except (Exception, KeyboardInterrupt) as error:
        from gatekeeper.cli.judging import as_error
        from gatekeeper.report.text import wrapped

        known: GatekeeperError = as_error(error)
        said = (wrapped(masked(str(fault)), "error: ", 2) for fault in known.faults)
        click.echo("\n".join(said), err=True)
        code = ERROR
    gc.freeze()
    sys.exit(code)
