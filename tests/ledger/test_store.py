import gzip
import json
import resource
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import make_url

import gatekeeper
from gatekeeper import GatekeeperError
from gatekeeper.ledger import tables, tokens, views
from gatekeeper.ledger.records import canonical, hash_text
from gatekeeper.report import ledger as texts
from tests.helpers import ROOT
from tests.ledger.builders import (
    POLICY,
    champion,
    edit,
    first,
    history,
    model,
    opened,
    problems,
    table,
)

RECORDS = "gatekeeper_records"


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        (
            f"UPDATE {RECORDS} SET body = replace(body, 'fail', 'pass') WHERE id = 3",
            "3 was changed",
        ),
        (f"UPDATE {RECORDS} SET kind = 'verdict' WHERE id = 2", "2 was changed"),
        (f"DELETE FROM {RECORDS} WHERE id = 1", "1 was removed"),
        (f"DELETE FROM {RECORDS} WHERE id = 3", "3 was removed"),
        (f"DELETE FROM {RECORDS}", "1 to 3 were removed"),
        ("DELETE FROM gatekeeper_uses WHERE position = 2", "uses disagrees"),
        ("UPDATE gatekeeper_blobs SET data = 'other'", "stored file"),
    ],
)
def test_verify_finds_what_was_edited_or_removed(ledger, statement, said):
    first(ledger)
    gatekeeper.check(model(2, 90), POLICY, ledger=ledger)
    edit(ledger, statement)
    assert said in problems(ledger)


def test_a_record_with_a_fresh_hash_breaks_the_chain_and_a_cut_one_needs_an_anchor():
    first("ledger.db")
    noted = gatekeeper.check(model(1, 60), POLICY, ledger="ledger.db").ledger.hash
    with opened("ledger.db").reading() as reader:
        one, two = reader.get(1), reader.get(2)
    assert not problems("ledger.db", noted)
    edit("ledger.db", f"DELETE FROM {RECORDS} WHERE id = 3")
    edit("ledger.db", "UPDATE gatekeeper_head SET record = 2, hash = :hash", hash=two.hash)
    assert not problems("ledger.db")
    assert "cut or rewritten" in problems("ledger.db", noted)
    body = canonical(one.body | {"actor": "someone-else"})
    statement = f"UPDATE {RECORDS} SET body = :body, hash = :hash WHERE id = 1"
    edit("ledger.db", statement, body=body, hash=hash_text(body))
    assert "2 does not follow" in problems("ledger.db")


@pytest.mark.parametrize(
    "statement", ["DELETE FROM gatekeeper_blobs", f"DELETE FROM {RECORDS} WHERE id = 2"]
)
def test_a_damaged_champion_is_never_compared_with(cli, statement):
    first("ledger.db")
    edit("ledger.db", statement)
    with pytest.raises(GatekeeperError, match="damaged"):
        gatekeeper.promote(model(2, 0), POLICY, ledger="ledger.db")
    done = cli("ledger", "verify", "--ledger", "ledger.db", "--format", "json")
    assert (done.returncode, json.loads(done.stdout)["ok"]) == (1, False)


def test_kills_and_a_full_disk_lose_nothing(ledger):
    place = ledger if "://" in ledger else Path(ledger).absolute()
    options = ["--kills", "16", "--records", "0", "--ledgers", place]
    command = [sys.executable, "-m", "benchmarks.ledger", *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("0 lost, 0 torn, 0 problems") == 2


def test_a_pass_that_cannot_be_recorded_is_an_error(write, cli):
    first("ledger.db")
    size = Path("ledger.db").stat().st_size
    candidate = model(2, 0) | {"predictions": write("2.csv", table(0)), "params": {"x": "x" * 9000}}
    done = cli(
        *("promote", write("2.json", candidate), "--policy", write("policy.json", POLICY)),
        *("--ledger", "ledger.db", "--format", "json"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
    )
    verdict = json.loads(done.stdout)
    assert (done.returncode, verdict["verdict"], verdict["ledger"]) == (2, "error", None)
    assert verdict["rules"][0]["status"] == "pass"
    assert (champion("ledger.db"), problems("ledger.db")) == ("1", "")


def test_the_migrations_make_the_tables_that_the_code_uses(ledger):
    with opened(ledger).database.writing() as connection:
        context = MigrationContext.configure(
            connection, opts={"version_table": tables.VERSION_TABLE}
        )
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == tables.REVISIONS[-1]


def test_a_ledger_of_the_first_format_opens_whole(write):
    """The fixture is never made again: it stands for the ledgers that users already have."""
    kept = Path(__file__).with_name("first-format.db.gz")
    ledger = write("ledger.db", gzip.decompress(kept.read_bytes()))
    assert (problems(ledger), champion(ledger)) == ("", "1")
    records = history(ledger)["records"]
    assert [each["kind"][0] for each in records] == list("rpvpv")
    assert all("churn" in texts.record_text(views.shown(opened(ledger), r["id"])) for r in records)
    # The ledger's last record rolled this model back.
    verdict = gatekeeper.promote(model(2, 30), POLICY, ledger=ledger, override=5, reason="Mended.")
    assert verdict.rules[0].baseline_value == 0.7
    assert (verdict.test_uses[0].position, verdict.test_uses[0].count) == (2, 2)
    assert (problems(ledger), champion(ledger)) == ("", "2")


def test_a_ledger_of_the_second_format_opens_whole(write):
    """A server wrote it, and it is never made again either."""
    kept = Path(__file__).with_name("second-format.db.gz")
    ledger = write("ledger.db", gzip.decompress(kept.read_bytes()))
    assert (problems(ledger), champion(ledger)) == ("", "1")
    assert [each["version"] for each in views.waiting(opened(ledger), 10)["records"]] == ["2"]
    assert [each["name"] for each in tokens.list_tokens(opened(ledger)) if each["revoked"]] == [
        "old-job"
    ]
    trail = views.trail(opened(ledger), 100)["records"]
    assert all(texts.record_text(views.shown(opened(ledger), each["id"])) for each in trail)
    assert gatekeeper.promote(model(3, 10), POLICY, ledger=ledger).rules[0].baseline_value == 0.7
    edit(ledger, "UPDATE gatekeeper_submissions SET person = 'another'")
    assert problems(ledger) == "The index of submissions disagrees with the records."


def test_a_first_format_that_cannot_be_written_is_still_read(postgres):
    first(postgres)
    with opened(postgres).database.writing() as connection:
        later = "tokens submissions tickets notices receivers deliveries sessions"
        for name in later.split():
            connection.exec_driver_sql(f"DROP TABLE gatekeeper_{name}")
        connection.exec_driver_sql("UPDATE gatekeeper_version SET version_num = '0001'")
    read_only = f"{postgres}?options=-cdefault_transaction_read_only%3Don"
    assert (problems(read_only), champion(read_only)) == ("", "1")
    assert tokens.list_tokens(opened(postgres)) == []


def test_what_is_not_a_ledger_of_ours_is_left_alone(write):
    first("newer.db")
    edit("newer.db", "UPDATE gatekeeper_version SET version_num = '9999'")
    for name, said in (("newer.db", "Upgrade"), (write("a.csv", table(0)), "not a database")):
        before = Path(name).read_bytes()
        with pytest.raises(GatekeeperError, match=said):
            first(name)
        assert Path(name).read_bytes() == before


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ci:hunter2@{}/db",
        "postgres://ci:hunter2%40x@{}/db",
        "postgresql://ci:x@hunter2@{}/db",
        "postgresql://ci:x/hunter2#?@{}/db",
        "postgresql://ci@{}/db?password=hunter2",
        "postgresql://{}/db?password=x@hunter2",
        "postgresql://ci:hunter2@{}x/db",
        "postgresql:/ci:hunter2@{}/db",
        "mysql://ci:hunter2@{}/db",
        "host={} password=hunter2",
    ],
)
def test_no_error_shows_a_password(url, closed_port):
    with pytest.raises(GatekeeperError) as caught:
        first(url.format(f"127.0.0.1:{closed_port}"))
    assert "hunter2" not in str(caught.getrepr(style="native")).split("test_no_error")[-1]
    assert not list(Path().iterdir())


def test_a_url_in_the_wrong_place_shows_no_password(write, cli, closed_port):
    url = f"postgresql://ci:hunter2@127.0.0.1:{closed_port}/db"
    policy = write("policy.json", POLICY)
    for words in (
        ("ledger", "verify", url),
        ("check", url, "--policy", policy, "--report", "r.md"),
    ):
        done = cli(*words)
        assert done.returncode == 2
        assert "hunter2" not in done.stdout + done.stderr
    assert "hunter2" not in Path("r.md").read_text()


def test_a_servers_password_is_neither_shown_nor_stored(postgres):
    url = make_url(postgres)
    said = first(postgres).model_dump_json() + json.dumps(views.shown(opened(postgres), 2))
    assert url.password not in said
    with pytest.raises(GatekeeperError, match="authentication failed") as caught:
        first(url.set(password="hunter2").render_as_string(hide_password=False))
    assert "hunter2" not in str(caught.value)


def test_libraries_are_loaded_only_when_needed(write):
    first("ledger.db")
    script = f"""
import sys, gatekeeper.cli
assert not {{"numpy", "pydantic", "sqlalchemy"}} & sys.modules.keys()
gatekeeper.check({write("a.csv", table(0))!r}, {POLICY}, "trivial")
assert "sqlalchemy" not in sys.modules
gatekeeper.check("a.csv", {POLICY}, "trivial", ledger="ledger.db")
assert "sqlalchemy" in sys.modules and "alembic" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
