"""`gatekeeper split`."""

from pathlib import Path

import click

from gatekeeper.cli.judging import echo
from gatekeeper.cli.options import ANY_PATH
from gatekeeper.cli.terminal import raise_on_termination, show_progress

SEED = click.IntRange(0, 2**32 - 1)


def _share(context: click.Context, parameter: click.Parameter, text: str) -> float:
    from gatekeeper.documents.fields import quantity

    try:
        share = quantity(text)
    except ValueError as error:
        raise click.BadParameter(f"it {error}") from error
    if share.unit not in (None, "percent") or not 0 <= share.value < 1:
        raise click.BadParameter("it must be a share below 1, such as 0.2 or 20%.")
    return share.value


@click.command()
@click.argument("table", type=ANY_PATH)
@click.option(
    "--out", required=True, type=ANY_PATH, metavar="FOLDER", help="The folder for the splits."
)
@click.option(
    "--dev",
    default="20%",
    callback=_share,
    metavar="SHARE",
    show_default=True,
    help="The share of the rows that go to dev. Give 0 for no dev split.",
)
@click.option(
    "--test",
    default="20%",
    callback=_share,
    metavar="SHARE",
    show_default=True,
    help="The share of the rows that go to test.",
)
@click.option("--label", metavar="COLUMN", help="The column to stratify by.  [default: label]")
@click.option(
    "--stratify/--no-stratify",
    default=None,
    help="Give each class the same share of every split.  [default: if the labels are classes]",
)
@click.option("--group", metavar="COLUMN", help="Keep the rows of each group in one split.")
@click.option("--time", metavar="COLUMN", help="Train on the earliest rows, test on the latest.")
@click.option("--seed", type=SEED, default=0, show_default=True, help="The seed of the shuffle.")
@click.option("--force", is_flag=True, help="Replace the splits that are in the folder.")
def split(
    table: Path,
    out: Path,
    dev: float,
    test: float,
    label: str | None,
    stratify: bool | None,
    group: str | None,
    time: str | None,
    seed: int,
    force: bool,
) -> None:
    """Divide a table into train, dev and test.

    The parts are written in the format of TABLE.
    """
    from gatekeeper.experiments.holdout import Holdout, split_table
    from gatekeeper.report.summary import visible

    holdout = Holdout(dev, test, seed, label, stratify, group, time)
    with raise_on_termination(), show_progress():
        said = split_table(table, holdout, out, force=force)
    echo("\n".join(map(visible, said)))
