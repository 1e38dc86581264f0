"""What the release before stages wrote opens whole. Its files here are never made again.

A server promoted versions 1 and 2 of churn while 3 waited, and rolled back. A local run then
promoted and signed fraud.
"""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from sqlalchemy import insert

import gatekeeper
from gatekeeper.governance.dossier import gather_dossier
from gatekeeper.ledger import migrations, tables, views
from gatekeeper.report import ledger as texts
from gatekeeper.report.html import audit
from tests.ledger.builders import POLICY, champion, model, opened, problems
from tests.ledger.test_rescore import code

KEPT = Path(__file__).with_name("before-stages")


@pytest.fixture
def older(ledger, write, monkeypatch):
    """The kept ledger, as its own file or copied row by row into PostgreSQL, in its own format."""
    file = write("ledger.db", gzip.decompress((KEPT / "ledger.db.gz").read_bytes()))
    if ledger == "ledger.db":
        return ledger
    upgrade = command.upgrade
    with (
        closing(sqlite3.connect(file)) as source,
        opened(ledger).database._transaction(write=True) as connection,
        monkeypatch.context() as patch,
    ):
        patch.setattr(command, "upgrade", lambda config, _: upgrade(config, "0002"))
        migrations.upgrade(connection)
        connection.execute(tables.head.delete())
        source.row_factory = sqlite3.Row
        for (name,) in source.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            rows = [dict(row) for row in source.execute(f"SELECT * FROM {name}")]
            if rows and name != tables.VERSION_TABLE:
                connection.execute(insert(tables.metadata.tables[name]), rows)
    return ledger


def test_its_ledger_opens_whole_and_its_rollback_holds(older):
    assert (problems(older), champion(older)) == ("", "1")
    ledger = opened(older)
    trail = views.trail(ledger, 100)["records"]
    assert len(trail) == 16
    assert all(texts.record_text(views.shown(ledger, each["id"])) for each in trail)
    waiting = views.waiting(ledger, 10)["records"]
    assert [(each["version"], each["stale"]) for each in waiting] == [("3", True)]
    dossier = gather_dossier(ledger, "churn")
    assert [each["version"] for each in dossier["champions"]] == ["1", "2", "1"]
    assert "complaints" in audit.render(dossier)
    assert "fraud" in texts.models_text({"models": views.models(ledger)})
    assert code(lambda: gatekeeper.promote(model(2, 30), POLICY, ledger=older)) == "rolled_back"
    gatekeeper.promote(model(4, 10), POLICY | {"stage": "staging"}, "trivial", ledger=older)
    assert (problems(older), champion(older)) == ("", "1")


def test_its_verdict_and_attestation_open_whole(cli):
    written = json.loads((KEPT / "verdict.json").read_text())
    read = texts.load_verdict(written).model_dump(mode="json", exclude_unset=True)
    assert read == written
    files = ("--key", KEPT / "gatekeeper.pub", "--model", KEPT / "fraud.txt")
    assert cli("verify", KEPT / "attestation.json", *files).returncode == 0
