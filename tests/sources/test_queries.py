from pathlib import Path

import pytest
from sqlalchemy import create_engine, make_url

from gatekeeper.common.source import TableSource
from gatekeeper.tables import queries
from gatekeeper.tables.source import read_table
from tests.ledger.conftest import postgres  # noqa: F401
from tests.sources.rows import SECRET, accuracy, judge, make_rows, refusal


def query(sql):
    return {"sql": sql, "connection": "WAREHOUSE"}


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, monkeypatch):
    url = "sqlite:///w.db" if request.param == "sqlite" else request.getfixturevalue("postgres")
    monkeypatch.setenv("WAREHOUSE", url)
    engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        connection.exec_driver_sql("create table t (id int, label int, prediction numeric)")
        connection.exec_driver_sql(
            f"insert into t values {', '.join(map(str, make_rows(70).rows()))}"
        )
    engine.dispose()
    return make_url(url)


def test_a_query_is_a_table_whose_digest_follows_its_rows(database, monkeypatch):
    whole = judge(query("select * from t where 'a:b' like '%:b' order by id; \n"))
    assert whole.rules[0].value == pytest.approx(0.7)
    assert "WAREHOUSE" in whole.inputs[0].path
    assert (database.password or "w.db") not in whole.model_dump_json()
    assert judge(query("select * from t order by 1")).inputs[0].sha256 == whole.inputs[0].sha256
    assert judge(query("select * from t where id > 0")).inputs[0].sha256 != whole.inputs[0].sha256
    monkeypatch.setattr(queries, "_BATCH_ROWS", 30)
    late = "select id, case when id > 80 then id / 2.0 end as late from t order by id"
    table, _ = read_table(TableSource(**query(late)))
    assert table.column("late").to_list() == [None] * 81 + [n / 2 for n in range(81, 100)]


def test_a_query_can_change_nothing(database):
    for sql in (
        "delete from t returning *",
        "select * from t; commit; delete from t",
        "with gone as (delete from t returning *) select * from gone",
        "select * into u from t",
        "vacuum into 'copy.db'",
        "attach 'copy.db' as other",
        "select * from absent",
        "select id, label as id from t",
    ):
        assert refusal(query(sql)).code == "invalid_query"
    assert refusal(query("select * from t where id < 0")).code == "empty_table"
    assert accuracy(query("select * from t")) == 0.7
    assert not Path("copy.db").exists()


def test_sqlite_cells_of_mixed_types_keep_their_values(monkeypatch):
    Path("w.db").touch()
    monkeypatch.setenv("WAREHOUSE", "sqlite:///w.db")
    table, _ = read_table(TableSource(**query("select 1 a, 1 b union all select 0.5, 'x'")))
    assert [each.to_list() for each in table.all_columns()] == [[1, 0.5], ["1", "x"]]


def test_sqlite_can_unpack_json(monkeypatch):
    Path("w.db").touch()
    monkeypatch.setenv("WAREHOUSE", "sqlite:///w.db")
    table, _ = read_table(TableSource(**query("select value from json_each('[3, 4]')")))
    assert table.column("value").to_list() == [3, 4]
    assert refusal(query("update sqlite_master set name = 'x'")).code == "invalid_query"


@pytest.mark.parametrize(
    "url",
    [
        "",
        SECRET,
        "sqlite:///absent.db",
        f"mysql://u:{SECRET}@127.0.0.1/db",
        f"postgresql://u:a@{SECRET}@127.0.0.1/db",
    ],
)
def test_a_faulty_connection_is_never_shown(url, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", url)
    assert refusal(query("select 1")).code == "invalid_connection"
    assert not Path("absent.db").exists()
