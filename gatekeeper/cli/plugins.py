"""`gatekeeper plugins`."""

import json
from pathlib import Path
from typing import Any

import click

from gatekeeper.cli.judging import echo
from gatekeeper.cli.options import format_option, plugin_option
from gatekeeper.cli.terminal import reserve_stdout


@click.command()
@plugin_option
@format_option
def plugins(plugin_paths: tuple[Path, ...], format_name: str) -> None:
    """List the plugins, and the metrics and tests that they add.

    Each is shown with where it comes from and the options that it takes.
    """
    from gatekeeper.registry import Registry
    from gatekeeper.registry.catalogue import catalogue

    with reserve_stdout():
        registry = Registry()
        registry.load_files(plugin_paths)
        listed = catalogue(registry)
    if format_name == "json":
        echo(json.dumps({"plugins": listed}, indent=2), exact=True)
    else:
        echo("\n\n".join(map(_described, listed)))


def _described(plugin: dict[str, Any]) -> str:
    from gatekeeper.report.text import wrap_text

    lines = [click.style(wrap_text(f"{plugin['name']}, from {plugin['origin']}"), bold=True)]
    if plugin["error"]:
        lines.append(wrap_text(plugin["error"], "  failed to load: ", 4))
    for kind in dict.fromkeys(item["kind"] for item in plugin["provides"]):
        lines.append(f"  {kind}s")
        for item in (item for item in plugin["provides"] if item["kind"] == kind):
            lines.append(wrap_text(item["summary"] or "-", f"    {item['name']:<22} ", 27))
            options = [f"{o['name']}: {o['type']} ({o['default']})" for o in item["options"]]
            lines += [wrap_text(option, " " * 27 + "option ", 29) for option in options]
            if item["clash"]:
                lines.append(wrap_text("Given twice, so no rule can use it.", " " * 27))
    return "\n".join(lines)
