"""`gatekeeper validate`."""

from pathlib import Path

import click

from gatekeeper.cli.judging import echo
from gatekeeper.cli.options import ANY_PATH, plugin_option
from gatekeeper.cli.terminal import reserve_stdout
from gatekeeper.common.errors import Fault, GatekeeperError


@click.command()
@click.argument("paths", metavar="POLICY...", nargs=-1, required=True, type=ANY_PATH)
@plugin_option
def validate(paths: tuple[Path, ...], plugin_paths: tuple[Path, ...]) -> None:
    """Check policies for mistakes, without reading any data.

    Each POLICY is loaded with its parents and plugins. Exits 0 if all are valid. Otherwise it lists
    every mistake, and exits 2.
    """
    from gatekeeper.common.formatting import count_noun
    from gatekeeper.policy.load import load_policy
    from gatekeeper.report.text import wrap_text

    faults: list[Fault] = []
    for path in paths:
        try:
            with reserve_stdout():
                rules = load_policy(path, plugin_paths).rules
        except GatekeeperError as error:
            faults += error.faults
            continue
        names = (rule.id + (" (warns)" if rule.severity == "warn" else "") for rule in rules)
        echo(
            wrap_text(
                f"{path}, with {count_noun(len(rules), 'rule')}: {', '.join(names)}", "VALID  "
            )
        )
    if faults:
        raise GatekeeperError(*dict.fromkeys(faults))
