"""The command line. Commands import the rest of the gate only when they run."""

import gc
import io
import sys
from typing import NoReturn

import click

from gatekeeper.cli.commands import cli
from gatekeeper.errors import GatekeeperError
from gatekeeper.passwords import masked

ERROR = 2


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
