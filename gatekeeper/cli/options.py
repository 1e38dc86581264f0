"""Options and argument types that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])
ANY_PATH = click.Path(path_type=Path, readable=False)


def make_format_option(formats: Sequence[str]) -> Callable[[F], F]:
    """Return a `--format` option that offers `formats`, with text as its default."""
    return click.option(
        "--format",
        "format_name",
        type=click.Choice(formats),
        default="text",
        show_default=True,
        help="The format of the output.",
    )


format_option = make_format_option(["text", "json"])
policy_option = click.option(
    "--policy",
    required=True,
    type=click.Path(readable=False),
    help="The policy file, or with a server, the name of one of its policies.",
)
plugin_option = click.option(
    "--plugin",
    "plugin_paths",
    multiple=True,
    type=ANY_PATH,
    metavar="FILE.py",
    help="Load a one-file plugin. Repeatable.",
)
