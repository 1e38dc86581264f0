"""`gatekeeper init` and `gatekeeper policies`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gatekeeper.cli.judging import echo
from gatekeeper.cli.options import ANY_PATH
from gatekeeper.cli.terminal import raise_on_termination, reserve_stdout, show_progress
from gatekeeper.common.errors import quote, quote_list
from gatekeeper.scaffold.templates import summary, template, templates

if TYPE_CHECKING:
    from gatekeeper.scaffold.guess import Guess

# Spelt out, since `gatekeeper.api` would load numpy for `--help`.
TASKS = (
    "binary",
    "multiclass",
    "regression",
    "ranking",
    "clustering",
    "per_example",
    "multilabel",
    "text",
    "retrieval",
)
_MANIFEST = "candidate.json"
_MOST_SHOWN = 6


def _template_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return [name for name in templates() if name.startswith(typed)]


@click.command()
@click.argument("table", required=False, type=ANY_PATH)
@click.option(
    "--template",
    "ready",
    metavar="NAME",
    shell_complete=_template_names,
    help="Take the rules from a ready policy. With no TABLE, copy it.",
)
@click.option(
    "--task", type=click.Choice(TASKS), metavar="TASK", help=f"One of {', '.join(TASKS)}."
)
@click.option("--label", metavar="COLUMN", help="The column of true values.")
@click.option("--prediction", metavar="COLUMN", help="The column of predicted classes or numbers.")
@click.option(
    "--score", metavar="COLUMN", help="The column of scores, or of each example's mark (its grade)."
)
@click.option(
    "--better",
    type=click.Choice(["higher", "lower"]),
    help="Whether a higher or a lower mark is better.",
)
@click.option("--positive", metavar="CLASS", help="The positive class.")
@click.option(
    "--class",
    "classes",
    multiple=True,
    metavar="NAME",
    help="If each row has a list of scores, give this once for each class, in the list's order.",
)
@click.option(
    "--id", multiple=True, metavar="COLUMN", help="The column that identifies a row. Repeatable."
)
@click.option(
    "--group", metavar="COLUMN", help="The column that related rows share, such as a user's id."
)
@click.option("--item", metavar="COLUMN", help="For retrieval, the column of document ids.")
@click.option(
    "--qrels",
    type=ANY_PATH,
    metavar="TABLE",
    help="For retrieval, the table of relevance judgements.",
)
@click.option("--time", metavar="COLUMN", help="The column with each row's date, time or step.")
@click.option("--weight", metavar="COLUMN", help="The column of sampling weights.")
@click.option(
    "--per", metavar="COLUMN", help="Add a rule that must hold for each value of this column."
)
@click.option("--dev", type=ANY_PATH, metavar="TABLE", help="Predictions for the dev split.")
@click.option("--name", help="The model's name.  [default: the table's]")
@click.option(
    "--manifest",
    type=ANY_PATH,
    default=_MANIFEST,
    show_default=True,
    help="Where to write the manifest.",
)
@click.option(
    "--policy",
    type=ANY_PATH,
    default="policy.yaml",
    show_default=True,
    help="Where to write the policy.",
)
def init(
    table: Path | None,
    ready: str | None,
    per: str | None,
    dev: Path | None,
    name: str | None,
    manifest: Path,
    policy: Path,
    **told: Any,
) -> None:
    """Write a first manifest and policy for your predictions.

    TABLE is a file of predictions, or an evaluation tool's output. The task and the columns are
    guessed, and each guess is explained. Use an option to correct one. No file is overwritten.
    """
    if table is None and (ready is None or dev or name or any(told.values())):
        raise click.UsageError(
            "Give a TABLE of predictions. To copy a ready policy without one, give only "
            "--template NAME."
        )
    if table and manifest == Path(_MANIFEST) and table.resolve() == manifest.resolve():
        manifest = Path("manifest.json")  # an evaluation tool's output has taken the usual name
    from gatekeeper.report.text import wrap_text
    from gatekeeper.scaffold.guess import Told
    from gatekeeper.scaffold.start import start_from_table, start_from_template

    if table is None:
        assert ready is not None
        start_from_template(ready, policy, per)
        echo(wrap_text(f"Wrote {policy}. Its comments say what to adapt. Then:"))
        echo(_command("validate", policy))
        return
    tables = ({"dev": dev} if dev else {}) | {"test": table}
    with raise_on_termination(), reserve_stdout(), show_progress():
        guess = start_from_table(
            tables, Told(**told), manifest, policy, name=name, ready=ready, per=per
        )
    check = ("check", manifest, "--policy", policy)
    blocks = [
        wrap_text(f"Wrote {manifest} and {policy}, from these guesses:"),
        _guesses(guess),
        *map(wrap_text, [*guess.notes, *_rivals(guess, manifest)]),
        "If one is wrong, change it in the policy. Next:",
        "\n".join([*([_command(*check, "--on", "dev")] if dev else []), _command(*check)]),
        wrap_text(
            "That compares the second run in the file with the first."
            if guess.baseline
            else "Marks have no trivial baseline, so that checks only the policy's limit."
            if "better" in guess.choices
            else "This task has no trivial baseline, so that checks only the policy's limit."
            if guess.choices["task"].value in ("multilabel", "text", "retrieval")
            else "That compares the model with the best constant prediction."
        )
        + "\nTo compare with another model, add --baseline and its table or manifest.",
        "Tune on dev, and spend test once: each new try on test needs stronger evidence\n"
        "wherever a ledger counts them. "
        + ("`--on dev` uses no try." if dev else "Add dev predictions, and use `--on dev`."),
    ]
    echo("\n\n".join(blocks))


def _guesses(guess: "Guess") -> str:
    from gatekeeper.report.text import wrap_text
    from gatekeeper.scaffold.guess import ROLES, SETTINGS

    lines = []
    for key in (k for k in ("task", *ROLES, *SETTINGS, "qrels", "better") if k in guess.choices):
        choice = guess.choices[key]
        value = choice.value
        if isinstance(value, dict):
            value = [
                name if name == column else f"{name}: {column}" for name, column in value.items()
            ]
        if isinstance(value, list):
            more = len(value) - _MOST_SHOWN
            value = ", ".join(value[:_MOST_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
        lines.append(wrap_text(f"{value} ({choice.why})", f"  {key:<13}"))
    return "\n".join(lines)


def _rivals(guess: "Guess", manifest: Path) -> list[str]:
    if not guess.rivals:
        return []
    return [
        f"Other models may be in {quote_list(guess.rivals, 4)}. To make one the baseline, copy "
        f"{manifest} and put {quote(guess.rivals[0])}, say, under its 'columns'."
    ]


def _command(*words: str | Path) -> str:
    """Format a command on one line, however long, so that it can be pasted."""
    from gatekeeper.report.summary import visible

    safe = [f"./{w}" if isinstance(w, Path) and str(w)[0] == "-" else str(w) for w in words]
    return visible(f"  gatekeeper {shlex.join(safe)}")


@click.command()
@click.argument("name", required=False, shell_complete=_template_names)
def policies(name: str | None) -> None:
    """List the ready policies, or print the one called NAME."""
    if name is not None:
        echo(template(name).removesuffix("\n"), exact=True)
        return
    from gatekeeper.report.text import wrap_text

    echo("\n".join(wrap_text(summary(each), f"{each:<12}") for each in templates()))
