"""`gatekeeper serve`."""

import gc
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import click

from gatekeeper.cli.ledger import ledger_option
from gatekeeper.cli.options import ANY_PATH, F
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.common.formatting import figure
from gatekeeper.ledger.address import parse_address
from gatekeeper.server.limits import Limits

_EXTRA = ("fastapi", "jwt", "prometheus_client", "python_multipart", "uvicorn")
_MOST = {"seconds": 86_400, "bytes": 2**40}


def _amount_option(flag: str, unit: str, default: str, said: str) -> Callable[[F], F]:
    """Return an option that takes a number with its unit, as a policy does."""

    def parsed(text: str) -> float:
        from gatekeeper.documents.fields import quantity

        amount = quantity(text)
        if amount.unit not in (None, unit) or not 0 < amount.value <= _MOST[unit]:
            most = figure(_MOST[unit], unit)
            raise ValueError(f"must be {unit} above 0 and up to {most}, such as {default}.")
        return amount.value

    metavar = "SIZE" if unit == "bytes" else "TIME"
    return click.option(
        flag, type=parsed, default=default, show_default=True, metavar=metavar, help=said
    )


def _size_option(flag: str, default: int, said: str) -> Callable[[F], F]:
    return _amount_option(flag, "bytes", figure(default, "bytes"), said)


@click.command()
@click.option(
    "--policies",
    required=True,
    type=ANY_PATH,
    metavar="DIR",
    help="A folder of policies. prod.yaml is served as 'prod'.",
)
@ledger_option
@click.option(
    "--config",
    type=ANY_PATH,
    metavar="FILE",
    help="A file that sets the server's public address, OpenID Connect issuers and webhooks.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="The port to listen on. With 0, a free one is chosen and written to the log.",
)
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    default=Limits.workers,
    show_default=True,
    help="How many processes judge submissions.",
)
@click.option(
    "--max-in-flight",
    type=click.IntRange(min=1),
    default=Limits.in_flight,
    show_default=True,
    help="The most submissions that may be queued or being judged at once. It also limits each "
    "token, counting its unfinished uploads. Further ones get HTTP 429.",
)
@_size_option(
    "--max-upload",
    Limits.upload_bytes,
    "The largest upload for one submission. A larger one gets HTTP 413.",
)
@_size_option(
    "--max-unpacked",
    Limits.unpacked_bytes,
    "The largest size of one submission after it is decompressed.",
)
@_size_option(
    "--max-memory",
    Limits.memory_bytes,
    "The most memory that one worker may use. A submission that needs more gets HTTP 413.",
)
@_amount_option(
    "--timeout",
    "seconds",
    f"{Limits.seconds:g}s",
    "The time limit for each step of a submission: uploading, waiting and judging.",
)
def serve(
    policies: Path,
    location: str | None,
    config: Path | None,
    host: str,
    port: int,
    workers: int,
    max_in_flight: int,
    max_upload: float,
    max_unpacked: float,
    max_memory: float,
    timeout: float,
) -> None:
    """Run a server that judges a team's submissions.

    It holds the policies, the labelled test sets and the ledger, so that submitters can neither
    read the labels nor edit the rules.
    """
    if not all(map(find_spec, _EXTRA)):
        raise GatekeeperError("The server needs `pip install 'model-gatekeeper[server]'`.")
    from gatekeeper.server.config import load_config
    from gatekeeper.server.serve import serve

    # The threshold that `main` set suits a short run, and would let a server's garbage pile up.
    gc.collect()
    gc.freeze()
    gc.set_threshold(700, 10, 10)
    limits = Limits(
        upload_bytes=int(max_upload),
        unpacked_bytes=int(max_unpacked),
        memory_bytes=int(max_memory),
        in_flight=max_in_flight,
        workers=workers,
        seconds=timeout,
    )
    serve(policies, parse_address(location), host, port, limits, load_config(config))
