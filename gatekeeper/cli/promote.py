"""`gatekeeper promote`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from gatekeeper.cli.attesting import Attestation, signing_options
from gatekeeper.cli.judging import JudgingCommand, deliver, judging_options, prepared
from gatekeeper.cli.remote import judged_remotely, server_option
from gatekeeper.cli.reports import Reports

if TYPE_CHECKING:
    from gatekeeper.verdict import Verdict


@click.command(cls=JudgingCommand)
@click.argument("candidate", type=click.Path(readable=False))
@judging_options
@server_option
@signing_options
@click.option(
    "--alias",
    metavar="NAME",
    help="On a pass, give a models:/ candidate this alias in its registry, and attach the report.",
)
def promote(
    candidate: str,
    policy: str,
    baseline: str | None,
    format_name: str,
    report_paths: tuple[Path, ...],
    plugin_paths: tuple[Path, ...],
    ledger: str | None,
    server: str | None,
    key_path: Path | None,
    attestation_path: Path | None,
    alias: str | None,
) -> int:
    """Check CANDIDATE, record the verdict, and on a pass make it the champion."""
    attestation = Attestation.asked(key_path, attestation_path)
    reports = Reports(report_paths, attestation)
    reports.spare([candidate, policy, baseline, ledger, *plugin_paths])

    def judge() -> "Verdict":
        if server is not None:
            return judged_remotely(
                server,
                candidate,
                policy,
                baseline,
                reports,
                promote=True,
                ledger=ledger,
                plugin=plugin_paths or None,
                sign=key_path,
                attestation=attestation_path,
                alias=alias,
            )
        from gatekeeper.cli.aliasing import AliasMove
        from gatekeeper.engine.governed.promotion import promote_run

        run = prepared(candidate, policy, baseline, plugin_paths, ledger, reports)
        move = None if alias is None else AliasMove(run, alias)
        verdict = attestation.around(promote_run, run) if attestation else promote_run(run)
        if move is None or not verdict.passed:
            return verdict
        return move.complete(verdict, attestation.text(verdict) if attestation else None)

    return deliver(judge, format_name, reports)
