"""`gatekeeper schema`."""

import json
from pathlib import Path

import click

from gatekeeper.cli.judging import echo
from gatekeeper.cli.options import plugin_option
from gatekeeper.cli.terminal import reserve_stdout


@click.command()
@click.argument("document", type=click.Choice(["policy", "manifest", "verdict"]), default="policy")
@plugin_option
def schema(document: str, plugin_paths: tuple[Path, ...]) -> None:
    """Print the JSON Schema of a policy, manifest or verdict.

    The default is the policy's.
    """
    from gatekeeper.registry import Registry
    from gatekeeper.scaffold.schemas import build_schema

    with reserve_stdout():
        registry = Registry()
        registry.load_files(plugin_paths)
        made = build_schema(document, registry)
    echo(json.dumps(made, indent=2), exact=True)
