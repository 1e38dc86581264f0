"""PostgreSQL connections and transactions that work through a pooler, and never wait for ever.

Nothing here outlives a transaction: PgBouncer may give the next one another server connection.
"""

import time
from typing import Any

from sqlalchemy import URL, Engine, NullPool, create_engine, event
from sqlalchemy.exc import ArgumentError

from gatekeeper.common.errors import GatekeeperError

IDLE_WRITER_SECONDS = 20
"""How long a silent writer keeps its lock. The next writer waits longer, so it gets through."""
_IDLE_READER_SECONDS = 600
_READ_LOCK_SECONDS = 30
_GRACE_SECONDS = 10
_CONNECT_SECONDS = 10
_WRITER_LOCK = int.from_bytes(b"gatekeep")


def make_engine(url: URL, patience: int, *, pooled: bool) -> Engine:
    """Return an engine whose calls fail if the database is silent for longer than it may take."""
    # A prepared statement belongs to one server connection.
    options: dict[str, Any] = {"prepare_threshold": None}
    if "connect_timeout" not in url.query:
        options["connect_timeout"] = _CONNECT_SECONDS
    pool = {"pool_pre_ping": True, "pool_timeout": 10} if pooled else {"poolclass": NullPool}
    try:
        engine = create_engine(url, connect_args=options, **pool)
    except ImportError:
        cause = "A PostgreSQL ledger needs `pip install 'model-gatekeeper[postgres]'`."
    except (ArgumentError, ValueError):
        cause = "The options of the ledger's URL cannot be read. Check its host and port."
    else:
        _limit_silence(engine, patience + 2 * _GRACE_SECONDS)
        return engine
    raise GatekeeperError(cause)


def make_opening(patience: int, *, write: bool) -> str:
    """Return the statements that start a transaction, as one text to save round trips."""
    limits = {
        "lock_timeout": patience if write else min(patience, _READ_LOCK_SECONDS),
        "statement_timeout": patience + _GRACE_SECONDS,
        "idle_in_transaction_session_timeout": (
            IDLE_WRITER_SECONDS if write else _IDLE_READER_SECONDS
        ),
    }
    # Whatever the server's default, a writer must see what it waited for.
    level = "READ COMMITTED" if write else "REPEATABLE READ READ ONLY"
    statements = [f"SET TRANSACTION ISOLATION LEVEL {level}"]
    statements += [f"SET LOCAL {name} = '{seconds}s'" for name, seconds in limits.items()]
    if write:
        statements += [
            "SELECT set_config('synchronous_commit', 'on', true) "
            "WHERE current_setting('synchronous_commit') = 'off'",
            f"SELECT pg_advisory_xact_lock({_WRITER_LOCK})",
        ]
    return "; ".join(statements)


def _limit_silence(engine: Engine, seconds: float) -> None:
    """Make the engine's connections give up on an answer after `seconds`.

    The database's own timeouts cannot help when it is frozen, or when a proxy holds the request.
    """
    import psycopg

    def watch(exchange: Any) -> Any:
        deadline = time.monotonic() + seconds
        try:
            wanted = next(exchange)
            while time.monotonic() < deadline:
                wanted = exchange.send((yield wanted))
        except StopIteration as finished:
            return finished.value
        raise TimeoutError

    class Limited(psycopg.Connection[Any]):
        def wait(self, gen: Any, *args: Any, **options: Any) -> Any:
            try:
                return super().wait(watch(gen), *args, **options)
            except TimeoutError:
                self.pgconn.finish()
                raise psycopg.OperationalError(f"no answer came in {seconds:g} seconds") from None

    def connect(_dialect: Any, _record: Any, args: Any, options: Any) -> Any:
        return Limited.connect(*args, **options)

    event.listen(engine, "do_connect", connect)
