"""`gatekeeper unchanged`."""

from pathlib import Path

import click

from gatekeeper.cli.judging import as_error, echo
from gatekeeper.cli.ledger import ledger_option
from gatekeeper.cli.options import plugin_option


@click.command()
@click.argument("candidate", type=click.Path(readable=False))
@click.option("--policy", required=True, type=click.Path(readable=False), help="The policy file.")
@plugin_option
@ledger_option
def unchanged(
    candidate: str, policy: str, plugin_paths: tuple[Path, ...], location: str | None
) -> int:
    """Tell whether a candidate is the baseline itself.

    Exits 0 if CANDIDATE has the same files as the policy's baseline, 1 if not, and 2 if it cannot
    be read. CI uses this to let through a change that brings no new model. No model is run or
    judged.
    """
    from gatekeeper.engine.judging import prepare
    from gatekeeper.governance.unchanged import is_unchanged
    from gatekeeper.policy.load import load_policy

    try:
        same = is_unchanged(prepare(candidate, load_policy(policy, plugin_paths), ledger=location))
    except BaseException as error:  # even a plugin's sys.exit(0) must not skip the gate
        raise as_error(error) from None
    if same:
        echo("The candidate is already the baseline, so there is nothing to judge or promote.")
    else:
        echo("The candidate is not the baseline, so it must be judged.")
    return 0 if same else 1
