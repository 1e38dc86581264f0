"""`gatekeeper rescore`."""

from pathlib import Path

import click

from gatekeeper.cli.judging import plugin_option
from gatekeeper.cli.ledger import Answer, answer, ledger_options
from gatekeeper.cli.remote import connected, server_option


@click.command()
@click.argument("manifest", type=click.Path(readable=False))
@click.option(
    "--policy",
    required=True,
    type=click.Path(readable=False),
    help="The policy file, or with a server, the name of one of its policies.",
)
@plugin_option
@ledger_options
@server_option
def rescore(
    manifest: str,
    policy: str,
    plugin_paths: tuple[Path, ...],
    location: str | None,
    format_name: str,
    server: str | None,
) -> None:
    """Record the champion's predictions for the policy's present rows.

    MANIFEST has the champion's name and version, and the new predictions.
    """
    from gatekeeper.ledger.texts import record_text

    def ask() -> Answer:
        if server is not None:
            from gatekeeper.remote import client
            from gatekeeper.remote.parcel import parcel_of

            remote = connected(server, ledger=location, plugin=plugin_paths or None)
            return client.rescore(remote, parcel_of(manifest), policy)
        from gatekeeper.engine.gate import prepare
        from gatekeeper.engine.governed import rescore as rescoring
        from gatekeeper.engine.governed.session import Session
        from gatekeeper.ledger import views
        from gatekeeper.policy.load import load_policy

        run = prepare(manifest, load_policy(policy, plugin_paths), "ledger", ledger=location)
        return views.whole(rescoring.rescore(Session(run)))

    answer(ask, record_text, format_name, server)
