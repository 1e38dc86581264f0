"""`gatekeeper canary`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from gatekeeper.cli.judging import JudgingCommand, deliver, judging_options
from gatekeeper.cli.ledger import expects_option
from gatekeeper.cli.reports import Reports

if TYPE_CHECKING:
    from gatekeeper.results.canary import Canary


class CanaryCommand(JudgingCommand):
    @staticmethod
    def blank() -> "Canary":
        from gatekeeper.results.canary import Canary

        return Canary(verdict="error")


@click.command(cls=CanaryCommand)
@click.argument("table", type=click.Path(readable=False))
@judging_options
@click.option("--name", help="The model that is live, if the ledger has several in the stage.")
@expects_option
def canary(
    table: str,
    policy: str,
    baseline: str | None,
    format_name: str,
    report_paths: tuple[Path, ...],
    plugin_paths: tuple[Path, ...],
    ledger: str | None,
    name: str | None,
    expects: int | None,
) -> int:
    """Judge a model on live traffic.

    TABLE holds the requests so far. The error rate holds however often you run this as the table
    grows. For split traffic, the policy's `arms` say which model served each row. For a shadow,
    give the live model's table as --baseline, and the rows are paired by id.

    Exits 0 if the model is shown to be good, 1 if it is shown to be bad, 2 if it could not be
    judged, and 3 if more traffic is needed.
    """
    reports = Reports(report_paths)
    reports.spare([table, policy, baseline, ledger, *plugin_paths])

    def judge() -> "Canary":
        from gatekeeper.engine.judging import list_input_paths
        from gatekeeper.live.run import prepare_live, run_canary
        from gatekeeper.policy.load import load_policy

        context = prepare_live(table, load_policy(policy, plugin_paths), baseline, ledger)
        reports.spare(list_input_paths(context))
        reports.clear()
        return run_canary(context, name, expects)

    return deliver(judge, format_name, reports, CanaryCommand.blank)
