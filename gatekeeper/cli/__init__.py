"""The command line. Commands import the rest of the gate only when they run."""

import gc
import io
import os
import sys
from typing import NoReturn

import click

from gatekeeper.cli.commands import cli
from gatekeeper.cli.judging import as_error, echo
from gatekeeper.cli.terminal import expect_stdout, fill_closed_streams
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.common.passwords import mask_passwords

ERROR = 2


def _explain(error: BaseException) -> GatekeeperError:
    if isinstance(error, OSError):  # click prints --help and --version by itself
        try:
            expect_stdout()
        except GatekeeperError as lost:
            return lost
    return as_error(error)


def main() -> NoReturn:
    """Run the command, and exit with its code.

    Exit 1 means that a model failed, so no other trouble may end in it, as click's would.
    """
    # Start-up makes many objects and no garbage; collecting through them is a tenth of a small run.
    gc.set_threshold(200_000, 20, 20)
    fill_closed_streams()
    # A notebook names a backend of its own. Where that is not installed, Matplotlib cannot load.
    if "MPLBACKEND" in os.environ:
        os.environ["MPLBACKEND"] = "agg"
    try:
        code = cli.main(prog_name="gatekeeper", standalone_mode=False) or 0
    except click.ClickException as error:
        shown = io.StringIO()
        error.show(shown)
        echo(mask_passwords(shown.getvalue()).removesuffix("\n"), err=True)
        code = ERROR
    except (Exception, KeyboardInterrupt) as error:
        from gatekeeper.report.text import wrap_text

        known = _explain(error)
        said = (wrap_text(mask_passwords(str(fault)), "error: ", 2) for fault in known.faults)
        echo("\n".join(said), err=True)
        code = ERROR
    gc.freeze()
    sys.exit(code)
