"""`gatekeeper check`."""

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
@click.argument("candidate", required=False, type=click.Path(readable=False))
@judging_options
@server_option
@signing_options
def check(
    candidate: str | None,
    policy: str,
    baseline: str | None,
    format_name: str,
    report_paths: tuple[Path, ...],
    plugin_paths: tuple[Path, ...],
    ledger: str | None,
    server: str | None,
    key_path: Path | None,
    attestation_path: Path | None,
) -> int:
    """Judge CANDIDATE, a manifest, a table of predictions or models:/NAME/3, against a policy."""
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
                promote=False,
                ledger=ledger,
                plugin=plugin_paths or None,
                sign=key_path,
                attestation=attestation_path,
            )
        from gatekeeper.engine.gate import decide

        run = prepared(candidate, policy, baseline, plugin_paths, ledger, reports)
        return attestation.around(decide, run) if attestation else decide(run)

    return deliver(judge, format_name, reports)
