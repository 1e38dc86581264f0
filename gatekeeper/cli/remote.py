"""`--server`: the same commands, with the judging and the ledger elsewhere."""

import os
from typing import TYPE_CHECKING

import click

from gatekeeper.cli.options import F
from gatekeeper.cli.reports import Reports
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.common.submission import BASELINES

if TYPE_CHECKING:
    from gatekeeper.client.connection import Server
    from gatekeeper.governance.workflow import Decision
    from gatekeeper.results.verdict import Verdict

VARIABLE = "GATEKEEPER_SERVER"

_INSTEAD = {
    "ledger": "The server keeps the ledger.",
    "plugin": "The server loads only the plugins that its policies name.",
    **dict.fromkeys(
        ("sign", "attestation"), "Only the machine that judged a model can sign its verdict."
    ),
    "alias": "The server has no access to a model registry.",
}


def server_option(command: F) -> F:
    return click.option(
        "--server",
        metavar="URL",
        envvar=VARIABLE,
        help="Use this Gatekeeper server, with the token in GATEKEEPER_TOKEN. You can also set "
        f"{VARIABLE}.",
    )(command)


def connect(url: str | None, **local_options: object) -> "Server":
    """Return a connection to the server, after refusing options that it cannot honour.

    `local_options` are those that only a local run can honour, each None unless given.
    """
    from gatekeeper.client.connection import Server

    if url is None:
        raise GatekeeperError(f"This needs a server. Name it with --server or {VARIABLE}.")
    for name in (name for name, value in local_options.items() if value is not None):
        source = VARIABLE if os.environ.get(VARIABLE) == url else "--server"
        raise GatekeeperError(f"--{name} cannot be used with {source}. {_INSTEAD[name]}")
    return Server(url)


def judge_remotely(
    url: str,
    candidate: str | None,
    policy: str,
    baseline: str | None,
    reports: Reports,
    *,
    promote: bool,
    on: str | None = None,
    decision: "Decision | None" = None,
    **local_options: object,
) -> "Verdict":
    from gatekeeper.client.calls import submit
    from gatekeeper.client.upload import collect_upload

    if candidate is None:
        raise GatekeeperError(
            "A server needs a candidate to judge. Give a manifest or a table of predictions."
        )
    upload = collect_upload(candidate)
    reports.spare(upload.named)
    reports.clear()
    server = connect(url, **local_options)
    if baseline not in (None, *BASELINES):
        raise GatekeeperError(
            "On a server, the policy sets the baseline, and a submission cannot choose another. "
            "Leave out --baseline, or for a first model use `--baseline trivial`."
        )
    return submit(server, upload, policy, baseline, promote=promote, on=on, decision=decision)
