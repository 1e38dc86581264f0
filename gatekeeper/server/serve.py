"""Starts a server, and stops it cleanly."""

import os
import signal
import socket
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.ledger.address import Address
from gatekeeper.server import webhooks
from gatekeeper.server.app import create_app
from gatekeeper.server.config import Config
from gatekeeper.server.jobs import Setup
from gatekeeper.server.limits import Limits
from gatekeeper.server.logs import log, start_logging
from gatekeeper.server.service import Service

_BACKLOG = 2048


def serve(
    policies: Path, ledger: Address, host: str, port: int, limits: Limits, config: Config
) -> None:
    """Serve until SIGTERM or Ctrl-C, and then finish the work that is in flight."""
    start_logging()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _bound(host, port) as listener, TemporaryDirectory(prefix="gatekeeper-server-") as folder:
        scratch = Path(folder).resolve()
        service = Service(
            Setup(policies=policies.resolve(), ledger=ledger, limits=limits, scratch=scratch),
            config,
        )
        try:
            # Out of reach fails before the slow start, and faulty policies create no ledger.
            new = not service.ledger.database.exists()
            service.pool.start()
            service.reloader.record_start()
            options = uvicorn.Config(
                create_app(service),
                log_config=None,
                access_log=False,
                server_header=False,
                ws="none",
                backlog=_BACKLOG,
                timeout_graceful_shutdown=int(3 * limits.seconds) + 1,
            )
            server = uvicorn.Server(options)
            # uvicorn raises the signal again once it has stopped, which must not kill the process.
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, server.handle_exit)
            with webhooks.sending(config, service.ledger.database, service.metrics):
                _listen(listener, host, port)
                address, port = listener.getsockname()[:2]
                log(
                    "listening",
                    url=f"http://{f'[{address}]' if ':' in address else address}:{port}",
                    pid=os.getpid(),
                    policies=sorted(service.pool.policies),
                    ledger=service.ledger.database.name,
                    new_ledger=new,
                )
                server.run([listener])
        except KeyboardInterrupt:
            pass
        finally:
            service.pool.close()
    log("stopped")


def _bound(host: str, port: int) -> socket.socket:
    """Bind the socket at once, so that a busy port is found before the workers start."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # asyncio turns Nagle's delay off only if the protocol is stated.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        if not host.strip():  # as from an empty variable, and it would mean every interface
            raise ValueError("the host is empty")
        listener.bind((host, port))
    except (OSError, TypeError, ValueError) as error:
        listener.close()
        raise _unbound(host, port, error) from error
    return listener


def _listen(listener: socket.socket, host: str, port: int) -> None:
    try:
        listener.listen(_BACKLOG)
    except OSError as error:
        raise _unbound(host, port, error) from error


def _unbound(host: str, port: int, error: Exception) -> GatekeeperError:
    cause = getattr(error, "strerror", None) or error
    return GatekeeperError(
        f"Cannot listen on {quote(host)}, port {port}: {cause}. Choose another --host or --port."
    )
