"""`gatekeeper rescore`."""

from pathlib import Path

import click

from gatekeeper.cli.ledger import Answer, answer, ledger_options
from gatekeeper.cli.options import plugin_option, policy_option
from gatekeeper.cli.remote import connect, server_option


@click.command()
@click.argument("manifest", type=click.Path(readable=False))
@policy_option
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
    """Record the champion's predictions for new test data.

    Run this when the policy's test rows have changed, so that candidates can be compared with the
    champion again. MANIFEST has the champion's name and version, and the new predictions.
    """
    from gatekeeper.report.ledger import record_text

    def ask() -> Answer:
        if server is not None:
            from gatekeeper.client import calls as client
            from gatekeeper.client.upload import collect_upload

            remote = connect(server, ledger=location, plugin=plugin_paths or None)
            return client.rescore(remote, collect_upload(manifest), policy)
        from gatekeeper.engine.judging import prepare
        from gatekeeper.governance import rescore as rescoring
        from gatekeeper.governance.session import Session
        from gatekeeper.ledger import views
        from gatekeeper.policy.load import load_policy

        context = prepare(manifest, load_policy(policy, plugin_paths), "ledger", ledger=location)
        return views.whole(rescoring.rescore(Session(context)))

    answer(ask, record_text, format_name, server)
