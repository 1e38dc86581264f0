"""The options `--memory` and `--scheduler`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.common.resources import Resources, using


def resource_options(command: Callable[..., int]) -> Callable[..., int]:
    """Add the options to a command, and run it with the resources that they give."""

    @click.option(
        "--memory",
        metavar="SIZE",
        callback=_parse_size,
        help="Use at most this much memory, such as 2GiB. Larger tables are spilled to disk.",
    )
    @click.option(
        "--scheduler",
        metavar="ADDRESS",
        help="Measure the rows on this Dask cluster, such as tcp://127.0.0.1:8786.",
    )
    @wraps(command)
    def run(memory: float | None, scheduler: str | None, **options: Any) -> int:
        with using(Resources(memory, scheduler or None)):
            return command(**options)

    return run


def _parse_size(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    from gatekeeper.documents.sizes import parse_memory

    try:
        return parse_memory(text)
    except GatekeeperError as error:
        raise click.BadParameter(str(error)) from None
