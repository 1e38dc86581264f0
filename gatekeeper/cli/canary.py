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
    """Judge the live rows in TABLE. It is valid however often it is run.

    The policy's `arms` divide split traffic. With --baseline, TABLE is a shadow of that table, and
    their rows pair by id. Exits 0 if shown good, 1 if shown bad, and 3 if that is not yet known.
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
