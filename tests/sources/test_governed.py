"""Sources in reports, in the ledger and on a server."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import gatekeeper
from gatekeeper.cli.reports import Reports
from gatekeeper.client.upload import collect_upload
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.common.source import TableSource
from gatekeeper.inputs.sources import Sources
from gatekeeper.policy.schema import Settings
from gatekeeper.registry import Registry
from tests.sealed.conftest import vault  # noqa: F401
from tests.sources.rows import POLICY, accuracy, encode, judge, make_rows, refusal, write_delta

QUERY = {"sql": "select * from t", "connection": "WAREHOUSE"}
KINDS = [
    "format",
    "query",
    *(pytest.param(k, marks=pytest.mark.services) for k in ("csv", "parquet")),
]


def store(kind, rows, request):
    """Put `rows` in place of any earlier ones, and return their source."""
    if kind == "format":
        rows.write_csv(path := Path("t.dat").absolute())
        return {"path": str(path), "format": "csv"}
    if kind != "query":
        return request.getfixturevalue("s3").put(f"t.{kind}", encode(rows, kind))
    request.getfixturevalue("monkeypatch").setenv("WAREHOUSE", "sqlite:///w.db")
    with closing(sqlite3.connect("w.db")) as database, database:
        database.executescript("drop table if exists t; create table t (id, label, prediction)")
        database.executemany("insert into t values (?, ?, ?)", rows.rows())
    return QUERY


def promote(table):
    gatekeeper.promote({"name": "m", "predictions": table}, POLICY, ledger="l.db")


def champions_accuracy(rows):
    policy = {"task": "binary", "optimize": {"metric": "accuracy"}}
    verdict = gatekeeper.check({"name": "m", "predictions": rows}, policy, "ledger", ledger="l.db")
    return pytest.approx(verdict.rules[0].baseline_value)


def code_of(function, *arguments):
    with pytest.raises(GatekeeperError) as caught:
        function(*arguments)
    return caught.value.faults[0].code


@pytest.mark.parametrize("kind", KINDS)
def test_a_champion_outlives_its_source(kind, request):
    promote(store(kind, make_rows(70), request))
    store(kind, make_rows(99), request)
    assert champions_accuracy(make_rows(90)) == 0.7


@pytest.mark.services
def test_a_champion_outlives_its_delta_table():
    write_delta("t")
    promote({"path": "t", "version": 1})
    shutil.rmtree("t")
    assert champions_accuracy(make_rows(90)) == 0.6


@pytest.mark.parametrize("kind", KINDS)
def test_a_server_reads_its_policys_source_again_when_it_changes(kind, request, vault):  # noqa: F811
    rows, values = make_rows(70), []
    source = store(kind, rows.with_columns(prediction=0), request)
    served = vault(POLICY | {"datasets": {"test": source}})
    for labels in (rows["label"], rows["prediction"]):
        store(kind, rows.with_columns(label=labels), request)
        values.append(served.check(rows.drop("label")).rules[0].value)
    assert values == pytest.approx([0.7, 1])


def test_a_server_opens_nothing_that_a_submission_names(vault, listener, monkeypatch):  # noqa: F811
    monkeypatch.setenv("AWS_ENDPOINT_URL", listener.url)
    served = vault(POLICY, make_rows(70))
    path = served.upload(make_rows(70))
    (path.parent / "t/_delta_log").mkdir(parents=True)
    for source in ("t", "s3://bucket/t.csv", QUERY):
        for manifest in ({"predictions": source}, {"predictions": "test.csv", "folds": source}):
            path.write_text(json.dumps({"name": "m", **manifest}))
            assert code_of(served.seal.run, path, served.ledger) == "source_not_allowed"
    assert code_of(collect_upload, str(path)) == "source_not_allowed"
    assert listener.asked == []


def test_a_manifest_connects_only_where_it_may(request, monkeypatch):
    store("query", make_rows(70), request)
    assert accuracy(QUERY, connections=["WAREHOUSE"]) == 0.7
    assert accuracy(make_rows(70), datasets={"test": QUERY}, connections=["OTHER"]) == 0.7
    assert refusal(QUERY, connections=["OTHER"]).code == "source_not_allowed"
    for name in ("GATEKEEPER_LEDGER", "WAREHOUSE"):
        monkeypatch.setenv(name, f"postgresql://gate@/ledger?host={Path.cwd()}")
    sources = Sources(Settings(), Registry())
    assert code_of(sources.table, TableSource(**QUERY), "a table") == "source_not_allowed"


@pytest.mark.services
def test_a_report_in_a_store_is_never_stale_and_spares_inputs(s3):
    reports = Reports([Path(s3.put("gate.json", b"{}")), Path(f"{s3.url}/out/gate.html")])
    reports.clear()
    assert s3.list_keys() == []
    reports.write(judge(make_rows(70)))
    assert json.loads(s3.get("gate.json"))["verdict"] == "pass"
    assert b"<html" in s3.get("out/gate.html")
    table = s3.put("t.json", encode(make_rows(70), "json"))
    for address in (table, "s3://no-such-bucket/gate.json"):
        with pytest.raises(GatekeeperError):
            (reports := Reports([Path(address)])).clear()
            reports.write(judge(make_rows(70)))
    assert accuracy(table) == 0.7
