import os
import uuid
from contextlib import contextmanager

import pytest
from sqlalchemy import make_url

SERVER = "GATEKEEPER_TEST_POSTGRES"


@pytest.fixture(autouse=True)
def _own_folder(write, monkeypatch):
    monkeypatch.delenv("GATEKEEPER_LEDGER", raising=False)
    monkeypatch.setenv("GATEKEEPER_ACTOR", "release-job")


@pytest.fixture
def postgres():
    with make_database() as url:
        yield url


@contextmanager
def make_database():
    """Yield the URL of an empty database."""
    if not (server := os.environ.get(SERVER)):
        pytest.skip(f"no PostgreSQL: set {SERVER}, or run `.ci/with-postgres make test`")
    import psycopg

    name = f"ledger_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield make_url(server).set(database=name).render_as_string(hide_password=False)
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def ledger(request):
    return "ledger.db" if request.param == "sqlite" else request.getfixturevalue("postgres")
