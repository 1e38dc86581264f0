"""`gatekeeper crossval`."""

import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gatekeeper.cli.judging import echo
from gatekeeper.cli.options import ANY_PATH, plugin_option
from gatekeeper.cli.split import SEED
from gatekeeper.cli.terminal import raise_on_termination, reserve_stdout, show_progress
from gatekeeper.common.errors import GatekeeperError, quote_list

if TYPE_CHECKING:
    from gatekeeper.experiments.crossval import Findings


@click.command()
@click.argument("estimator")
@click.option(
    "--policy",
    required=True,
    type=ANY_PATH,
    help="The policy that names the training data and the metrics.",
)
@click.option(
    "--out", required=True, type=ANY_PATH, metavar="FOLDER", help="The folder for the candidates."
)
@click.option("--grid", type=ANY_PATH, help="YAML or JSON: a list of values for each parameter.")
@click.option(
    "--name", default="model", show_default=True, help="The prefix of each candidate's name."
)
@click.option(
    "--folds", type=click.IntRange(2), default=10, show_default=True, help="How many folds to make."
)
@click.option(
    "--repeats",
    type=click.IntRange(1),
    default=1,
    show_default=True,
    help="How many times to cross-validate, with new folds each time.",
)
@click.option(
    "--stratify/--no-stratify",
    default=True,
    help="Keep each class's share in every fold.  [default: stratify]",
)
@click.option(
    "--ignore-time",
    is_flag=True,
    help="Shuffle the rows into folds even though the policy names a time column.",
)
@click.option(
    "--seed", type=SEED, help="The seed of the folds and the estimator.  [default: the policy's]"
)
@click.option(
    "--input",
    "container",
    type=click.Choice(["pandas", "polars", "numpy"]),
    default="pandas",
    show_default=True,
    help="The kind of table that the estimator is given.",
)
@click.option(
    "--refit",
    type=click.Choice(["best", "all"]),
    default="best",
    show_default=True,
    help="Which settings to fit on the whole training split.",
)
@click.option(
    "--jobs",
    type=click.IntRange(1),
    default=1,
    show_default=True,
    help="How many fits to run in parallel.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the fits on this Dask cluster.")
@click.option("--force", is_flag=True, help="Replace the folder's candidates of this name.")
@plugin_option
def crossval(
    policy: Path, out: Path, refit: str, force: bool, plugin_paths: tuple[Path, ...], **rest: Any
) -> None:
    """Cross-validate an estimator over a grid of parameters.

    Each setting is written as a candidate for `gatekeeper select`. ESTIMATOR is FILE.py:NAME or
    MODULE:NAME: a scikit-learn-style estimator, or a class or function that makes one. Put
    preprocessing in a Pipeline, so that it is fitted inside each fold.
    """
    _expect_installed("crossval", "sklearn", "joblib", "cloudpickle", rest["container"])
    if rest["scheduler"] is not None:
        _expect_installed("dask", "distributed")
    from gatekeeper.experiments.crossval import Search, cross_validate
    from gatekeeper.policy.load import load_policy
    from gatekeeper.report.summary import visible

    search = Search(refit_all=refit == "all", **rest)
    with raise_on_termination(), reserve_stdout(), show_progress():
        findings = cross_validate(search, load_policy(policy, plugin_paths), out, force=force)
    manifests = f"{shlex.quote(str(out / search.name))}-*.json"
    command = f"gatekeeper select {manifests} --policy {shlex.quote(str(policy))}"
    echo(f"{_described(findings)}\nNext: {visible(command)}")


def _expect_installed(extra: str, *modules: str) -> None:
    if missing := [name for name in modules if find_spec(name) is None]:
        raise GatekeeperError(
            f"crossval cannot import {quote_list(missing)}. Run "
            f"`pip install 'model-gatekeeper[{extra}]'`."
        )


def _described(findings: "Findings") -> str:
    from gatekeeper.common.formatting import count_noun
    from gatekeeper.report.text import ranking_shown, wrap_text

    top = (
        f"Scored {count_noun(len(findings.ranking.candidates), 'setting')} on {findings.manner}, "
        f"from {count_noun(findings.rows, 'training row')}. Features: "
        f"{quote_list(findings.features, 12)}."
    )
    end = f"Refitted on all the training rows: {quote_list(findings.refitted, 4)}."
    return "\n\n".join([wrap_text(top), ranking_shown(findings.ranking), wrap_text(end)])
