"""Connections and transactions, on SQLite or PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, inspect, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.common.passwords import mask_passwords
from gatekeeper.ledger import postgres, tables
from gatekeeper.ledger.address import VARIABLE, Address

_LOCK_SECONDS = 120
_SERVED_LOCK_SECONDS = 30
_FIRST_MODEL = "For a first model, `gatekeeper promote --baseline trivial` starts one."


class Unavailable(GatekeeperError):
    """The trouble is with the ledger, and not with what was asked of it."""


class Database:
    """Nothing is created until the first write.

    No connection outlives its transaction, unless it is `served`: a server pools them.
    """

    def __init__(self, address: Address, *, served: bool = False) -> None:
        self._patience = _SERVED_LOCK_SECONDS if served else _LOCK_SECONDS
        self._path = address.path
        self._secrets: list[str] = []
        self._current = self._unwritable = False
        if address.path is not None:
            self.name = str(address.path)
            self._engine = _sqlite(address.path, self._patience)
            return
        url = _parsed(address.url or "")
        hidden = [values for key, values in url.normalized_query.items() if "password" in key]
        self._secrets = [each for group in ([url.password], *hidden) for each in group if each]
        self.name = str(URL.create("postgresql", None, None, url.host, url.port, url.database))
        self._engine = postgres.make_engine(url, self._patience, pooled=served)

    def exists(self) -> bool:
        """Say whether there is a ledger here. One of an earlier format is migrated."""
        if self._current or self._unwritable:
            return True
        with self._explained("read"):
            if self._path is not None and not self._path.exists():
                return False
        with self._transaction(write=False) as connection:
            revision = self._revision(connection)
        if revision is not None and revision != tables.REVISIONS[-1]:
            try:
                self._migrate()
            except Unavailable:
                # A backup or an auditor's read-only login can still be read as it is.
                self._unwritable = True
                return True
        self._current = revision is not None
        return self._current

    def require(self, start: str = _FIRST_MODEL) -> None:
        if not self.exists():
            raise GatekeeperError(
                f"There is no ledger at {self.name}. Name an existing one with --ledger or "
                f"{VARIABLE}. {start}"
            )

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Yield a connection with one consistent view of the ledger."""
        self.require()
        with self._transaction(write=False) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Yield a connection as the only writer.

        If the block ends without an error, the writes are on disk.
        """
        if not self.exists() or self._unwritable:
            self._migrate()
            self._unwritable = False
        with self._transaction(write=True) as connection:
            yield connection

    def _migrate(self) -> None:
        from gatekeeper.ledger.migrations import upgrade

        if self._path is not None:
            with self._explained("written"):
                self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._transaction(write=True) as connection:
            # Another process may have got there while this one waited for the lock.
            if self._revision(connection) != tables.REVISIONS[-1]:
                upgrade(connection)

    def _revision(self, connection: Connection) -> str | None:
        present = set(inspect(connection).get_table_names())
        found = None
        if tables.VERSION_TABLE in present:
            query = f"SELECT version_num FROM {tables.VERSION_TABLE}"
            found = connection.exec_driver_sql(query).scalar()
        if found is None and present & tables.metadata.tables.keys():
            raise GatekeeperError(
                f"The ledger {self.name} is damaged: it no longer records which format it has. "
                "Restore a backup."
            )
        if found is None and present and self._path is not None:
            raise GatekeeperError(
                f"{self.name} is a database, but not a Gatekeeper ledger. Check --ledger, or name "
                "a new file."
            )
        if found is not None and found not in tables.REVISIONS:
            raise GatekeeperError(
                f"The ledger {self.name} has the format {quote(found)}, which is newer than this "
                "release. Upgrade Gatekeeper."
            )
        return found

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[Connection]:
        with self._explained("written" if write else "read"), self._engine.begin() as connection:
            if self._path is not None:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            else:
                connection.exec_driver_sql(postgres.make_opening(self._patience, write=write))
            yield connection

    @contextmanager
    def _explained(self, done: str) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, sqlite3.Error, OSError, UnicodeError) as error:
            cause = getattr(error, "orig", None) or getattr(error, "strerror", None) or error
            said = mask_passwords(str(cause))
            for secret in self._secrets:
                said = said.replace(secret, "***")
            said = said.partition("\n")[0].rstrip(".")
            # The cause is left behind, since a traceback of the driver's could show the URL.
            raise Unavailable(f"The ledger {self.name} cannot be {done}: {said}.") from None


def _sqlite(path: Path, patience: int) -> Engine:
    absolute = path.absolute()

    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(absolute, timeout=patience, isolation_level=None)
        # A rollback journal and not WAL, so that the one file is the whole ledger when it is
        # copied or cached. With a journal, only EXTRA makes a commit outlast a power cut.
        connection.execute("PRAGMA synchronous = EXTRA")
        connection.text_factory = lambda data: data.decode(errors="replace")
        return connection

    return create_engine("sqlite://", creator=connect, poolclass=NullPool)


def _parsed(text: str) -> URL:
    try:
        return make_url(text)
    except (ArgumentError, ValueError):
        raise GatekeeperError(
            "The ledger's URL cannot be read. Write it as postgresql://USER@HOST:PORT/DATABASE."
        ) from None
