"""`gatekeeper export`, `audit` and `recheck`: what can be asked about a champion."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gatekeeper.cli.judging import JudgingCommand, deliver, output_options
from gatekeeper.cli.ledger import (
    Answer,
    answer,
    ledger_option,
    ledger_options,
    open_ledger,
    stage_option,
)
from gatekeeper.cli.options import ANY_PATH, plugin_option, policy_option
from gatekeeper.cli.remote import connect, server_option
from gatekeeper.cli.reports import Reports
from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.passwords import mask_passwords

if TYPE_CHECKING:
    from gatekeeper.results.verdict import Verdict


@click.command()
@click.argument("name")
@click.option(
    "--out",
    required=True,
    type=ANY_PATH,
    metavar="DIR",
    help="The folder to write to, which must be new or empty.",
)
@stage_option
@ledger_options
@server_option
def export(
    name: str,
    out: Path,
    stage: str | None,
    location: str | None,
    format_name: str,
    server: str | None,
) -> None:
    """Copy a champion's manifest and files out of the ledger.

    NAME is the model's name. Each file is checked against its recorded digest.
    """
    from gatekeeper.governance.export import list_contents, write_export
    from gatekeeper.report.ledger import export_text

    def ask() -> Answer:
        if server is not None:
            from gatekeeper.client import calls as client

            remote = connect(server, ledger=location)
            return write_export(*client.export(remote, mask_passwords(name), stage), out)
        from gatekeeper.ledger.blobs import read_part

        with open_ledger(location).reading() as reader:
            promotion = reader.require_champion(mask_passwords(name), stage).promotion
            return write_export(
                list_contents(promotion), lambda *part: read_part(reader.connection, *part), out
            )

    answer(ask, export_text, format_name, server)


@click.command()
@click.argument("name")
@click.option(
    "--report",
    "report_paths",
    multiple=True,
    type=ANY_PATH,
    help="Write the audit file: .html or .json. Repeatable.",
)
@ledger_options
@server_option
def audit(
    name: str,
    report_paths: tuple[Path, ...],
    location: str | None,
    format_name: str,
    server: str | None,
) -> int:
    """Write the audit file of the model NAME.

    It lists each champion with its evidence, approvers and waivers. Exits 1 if the ledger is not
    intact.
    """
    from gatekeeper.report.ledger import dossier_text

    def ask() -> Answer:
        for path in report_paths:
            if path.suffix.lower() not in (".html", ".json"):
                cause = "an audit file's suffix must be .html or .json."
                raise GatekeeperError(Fault(cause, str(path), code="usage"))
        reports = Reports(report_paths)
        reports.spare([location])
        reports.clear()
        if server is not None:
            from gatekeeper.client import calls as client

            dossier = client.audit(connect(server, ledger=location), mask_passwords(name))
        else:
            from gatekeeper.governance.dossier import gather_dossier

            dossier = gather_dossier(open_ledger(location), mask_passwords(name))
        for path in report_paths:
            _write_dossier(dossier, path)
        return dossier

    return int(answer(ask, dossier_text, format_name, server)["intact"] is False)


def _write_dossier(dossier: Answer, path: Path) -> None:
    from gatekeeper.report.html.audit import render

    text = json.dumps(dossier, indent=2) if path.suffix.lower() == ".json" else render(dossier)
    try:
        path.write_text(f"{text}\n", encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        cause = f"cannot write the audit file: {error.strerror}."
        raise GatekeeperError(Fault(cause, str(path), code="unwritable_output")) from error


@click.command(cls=JudgingCommand)
@click.argument("name")
@policy_option
@stage_option
@output_options
@plugin_option
@ledger_option
@server_option
def recheck(
    name: str,
    policy: str,
    stage: str | None,
    format_name: str,
    report_paths: tuple[Path, ...],
    plugin_paths: tuple[Path, ...],
    location: str | None,
    server: str | None,
) -> int:
    """Judge the champion again on the current test data.

    NAME is the model's name. The verdict is recorded in the ledger.
    """
    reports = Reports(report_paths)
    reports.spare([policy, location, *plugin_paths])

    def judge() -> "Verdict":
        if server is not None:
            from gatekeeper.client import calls as client

            reports.clear()
            remote = connect(server, ledger=location, plugin=plugin_paths or None)
            return client.recheck(remote, mask_passwords(name), policy, stage)
        from gatekeeper.engine.judging import list_input_paths, prepare
        from gatekeeper.governance import recheck as rechecking
        from gatekeeper.governance.session import Session
        from gatekeeper.policy.load import load_policy

        rules, drawn = load_policy(policy, plugin_paths), reports.illustrated
        context = prepare(None, rules, "trivial", illustrated=drawn, ledger=location)
        reports.spare(list_input_paths(context))
        reports.clear()
        return rechecking.recheck(Session(context), mask_passwords(name), stage)

    return deliver(judge, format_name, reports)
