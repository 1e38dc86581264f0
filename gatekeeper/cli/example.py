"""`gatekeeper example`."""

from pathlib import Path

import click

from gatekeeper.cli.judging import echo
from gatekeeper.cli.options import ANY_PATH
from gatekeeper.scaffold.examples import EXAMPLES, copy_example


@click.command()
@click.argument("name", required=False, type=click.Choice(list(EXAMPLES)), metavar="[NAME]")
@click.option(
    "--out", type=ANY_PATH, metavar="FOLDER", help="The folder to create.  [default: NAME]"
)
def example(name: str | None, out: Path | None) -> None:
    """Copy a worked example into a new folder.

    With no NAME, list the examples. The one called `ci` holds the templates for CI systems.
    """
    if name is None:
        from gatekeeper.report.text import wrap_text

        echo("\n".join(wrap_text(about, f"{each:<9}") for each, about in EXAMPLES.items()))
        return
    folder = out or Path(name)
    copy_example(name, folder)
    echo(f"Copied the example to {folder}/")
