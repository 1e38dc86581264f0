"""`gatekeeper explain`."""

import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gatekeeper.cli.ledger import Answer, answer
from gatekeeper.cli.options import ANY_PATH, format_option, plugin_option
from gatekeeper.cli.startup import tune
from gatekeeper.cli.terminal import raise_on_termination, reserve_stdout, show_progress
from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.paths import expect_output

if TYPE_CHECKING:
    import polars as pl

    from gatekeeper.results.explanation import Explanation

_WRITERS: dict[str, Callable[["pl.DataFrame", Path], None]] = {
    ".csv": lambda table, path: table.write_csv(path),
    ".tsv": lambda table, path: table.write_csv(path, separator="\t"),
    ".parquet": lambda table, path: table.write_parquet(path),
    ".jsonl": lambda table, path: table.write_ndjson(path),
    ".json": lambda table, path: table.write_json(path),
}


@click.command()
@click.argument("candidate", type=click.Path(readable=False))
@click.option("--policy", required=True, type=click.Path(readable=False), help="The policy file.")
@click.option(
    "--baseline",
    type=click.Path(readable=False),
    metavar="X",
    help="The model to compare with: a manifest, a table, models:/NAME/3 or 'ledger' (the "
    "champion). Give 'trivial' to compare with none.",
)
@click.option(
    "--on",
    metavar="SPLIT",
    help="Explain this split, such as dev, instead of test. This does not count as a try on the "
    "test set.",
)
@click.option(
    "--metric", metavar="NAME", help="Compare segments by this metric.  [default: the policy's]"
)
@click.option(
    "--by",
    "columns",
    multiple=True,
    metavar="COLUMN",
    help="Use only this column to make segments. Repeatable.",
)
@click.option(
    "--out",
    type=ANY_PATH,
    help=f"Write every row that changed to this file: {', '.join(_WRITERS)}.",
)
@format_option
@plugin_option
@click.option(
    "--ledger",
    metavar="URL",
    help="The ledger in which explaining test counts as a try: a SQLite file or a PostgreSQL "
    "URL. You can also set GATEKEEPER_LEDGER.",
)
def explain(
    candidate: str,
    policy: str,
    baseline: str | None,
    on: str | None,
    metric: str | None,
    columns: tuple[str, ...],
    out: Path | None,
    format_name: str,
    plugin_paths: tuple[Path, ...],
    ledger: str | None,
) -> None:
    """Show where a model is worse than the baseline.

    It lists the rows that changed, and the segments (groups of similar rows) that got worse. With
    no baseline, it shows where CANDIDATE is worst. It gives no verdict: it exits 0, or 2 on an
    error.
    """
    tune()
    from gatekeeper.engine.judging import list_input_paths, prepare
    from gatekeeper.governance.explaining import explain_run
    from gatekeeper.policy.load import load_policy
    from gatekeeper.report.explanation import render

    made: list[Explanation] = []

    def ask() -> Answer:
        with raise_on_termination(), reserve_stdout(), show_progress():
            context = prepare(candidate, load_policy(policy, plugin_paths), baseline, ledger=ledger)
            if out is not None:
                _expect_writable(out, list_input_paths(context))
            found = explain_run(context, on=on, metric=metric, columns=columns, table=bool(out))
            if out is not None:
                _write(found.table, out)
        made.append(found)
        return found.model_dump(mode="json")

    answer(ask, lambda _: render(made[0]), format_name)


def _expect_writable(out: Path, inputs: Iterable[Path]) -> None:
    expect_output(out)
    if out.suffix.lower() not in _WRITERS:
        cause = f"--out writes a table, so end its name with one of {', '.join(_WRITERS)}."
        raise GatekeeperError(Fault(cause, str(out), code="unknown_format"))
    for path in inputs:
        with suppress(OSError):
            if out.resolve().is_relative_to(path.resolve()) or out.samefile(path):
                cause = "this is an input, or lies within one. Choose another --out."
                raise GatekeeperError(Fault(cause, str(out), code="output_is_input"))


def _write(table: "pl.DataFrame | None", out: Path) -> None:
    """Write the table whole or not at all."""
    if table is None:
        cause = "The metric gives no figure for each row, so --out has nothing to write."
        raise GatekeeperError(cause, code="nothing_to_explain")
    if table["id"].dtype.is_nested():
        taken = set(table.columns) - {"id"}
        names = [f"id_{name}" if name in taken else name for name in table["id"].struct.fields]
        table = table.with_columns(table["id"].struct.rename_fields(names)).unnest("id")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=out.parent) as folder:
            _WRITERS[out.suffix.lower()](table, draft := Path(folder, out.name))
            draft.replace(out)
    except OSError as error:
        cause = f"cannot be written: {error.strerror or error}."
        raise GatekeeperError(Fault(cause, str(out), code="unwritable")) from error
