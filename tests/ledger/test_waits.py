"""The ledger behind a real PgBouncer, and beside clients and databases that fall silent."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from gatekeeper.ledger import database, tokens
from gatekeeper.ledger import postgres as backend
from gatekeeper.ledger.address import parse_address
from gatekeeper.ledger.database import Unavailable
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.ledger.store import Ledger
from tests.daemons import pgbouncer
from tests.ledger.builders import problems

pytestmark = pytest.mark.services
WHO = Provenance("operator")


def served(url):
    return Ledger(parse_address(url), served=True)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(database, "_SERVED_LOCK_SECONDS", 1)
    monkeypatch.setattr(backend, "_GRACE_SECONDS", 1)


def test_many_clients_share_two_connections_of_a_pooler(postgres):
    def work(number):
        ledger = served(pooled)
        token, holder = tokens.create(ledger, f"job {number}", "reader", WHO)
        # psycopg would prepare a statement on its sixth use.
        with ledger.reading() as reader:
            assert all(reader.get(holder.id) for _ in range(8))
        return all(tokens.find_holder(ledger, token) == holder for _ in range(8))

    with pgbouncer(postgres) as (pooled, _), ThreadPoolExecutor(6) as threads:
        assert all(threads.map(work, range(12)))
        assert problems(pooled) == ""


def test_a_vanished_writer_loses_its_lock_and_writes_nothing(postgres, monkeypatch):
    ledger = served(postgres)
    tokens.create(ledger, "first", "reader", WHO)
    monkeypatch.setattr(backend, "IDLE_WRITER_SECONDS", 1)
    with pytest.raises(Unavailable), ledger.writing(WHO) as vanished:
        monkeypatch.undo()
        vanished.append("reload", None, {})
        _, holder = tokens.create(served(postgres), "second", "reader", WHO)
    assert (holder.id, problems(postgres)) == (2, "")


def test_a_read_of_a_locked_table_gives_up(postgres, impatient):
    ledger = served(postgres)
    token, holder = tokens.create(ledger, "first", "reader", WHO)
    with psycopg.connect(postgres) as other:
        other.execute("LOCK TABLE gatekeeper_tokens")
        with pytest.raises(Unavailable):
            tokens.find_holder(ledger, token)
    assert tokens.find_holder(ledger, token) == holder


def test_a_read_from_a_frozen_database_gives_up(postgres, impatient):
    with pgbouncer(postgres) as (pooled, process):
        ledger = served(pooled)
        token, holder = tokens.create(ledger, "first", "reader", WHO)
        with pytest.raises(Unavailable), ledger.reading() as reader:
            process.suspend()
            try:
                reader.end()
            finally:
                process.resume()
        assert tokens.find_holder(ledger, token) == holder
