"""Text that is read in batches gives the verdict, the faults and the fingerprints of memory."""

import gc
import sqlite3
import tempfile

import polars as pl
import pytest

from gatekeeper.common.resources import Resources, using
from gatekeeper.engine.judging import prepare
from gatekeeper.governance.champion import describe_rows
from gatekeeper.governance.fingerprints import fingerprint_answers, fingerprint_try
from gatekeeper.policy.load import load_policy
from tests.partitions.cases import TINY, compare, find_fault, make_tables

POLICY = {
    "task": "binary",
    "satisfice": [{"metric": "f1", "max_regression": 0.01, "per": "region"}],
}


def test_figures_agree_and_nothing_is_left(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    candidate, baseline = make_tables()
    # A column named like a number makes a header doubtful.
    candidate.rename({"amount": "2024"}).write_csv(tmp_path / "c.csv")
    baseline.write_ndjson(tmp_path / "b.jsonl")
    gc.disable()
    try:
        compare(tmp_path / "c.csv", POLICY, tmp_path / "b.jsonl")
        assert not list(scratch.iterdir())
    finally:
        gc.enable()


def test_a_fault_has_its_line_after_quoted_line_breaks(tmp_path):
    score = pl.when(pl.int_range(pl.len()) == 2900).then(pl.lit("high")).otherwise("score")
    table = make_tables()[0].with_columns(score=score, note=pl.lit("two\nlines"))
    table.write_csv(path := tmp_path / "c.csv")
    whole, parts = (find_fault(path, POLICY, "trivial", memory=each) for each in (None, TINY))
    assert f"c.csv, line {2 + 2 * 2900}:" in whole.cause
    assert parts.cause.startswith(whole.cause)


def test_a_query_whose_types_change_in_its_last_batch(tmp_path, monkeypatch):
    monkeypatch.setattr("gatekeeper.tables.queries._BATCH_ROWS", 700)
    rows = make_tables()[0].select("id", "label", "region", "score").rows()
    database = sqlite3.connect(tmp_path / "t.db")
    with database:
        database.execute("create table t (id, label, region, score)")
        database.executemany("insert into t values (?, ?, ?, ?)", [*rows, ("x", 1.0, "east", 1)])
    database.close()
    monkeypatch.setenv("ROWS_URL", f"sqlite:///{tmp_path}/t.db")
    (manifest := tmp_path / "m.yaml").write_text(
        "name: m\npredictions: {test: {sql: select * from t, connection: ROWS_URL}}"
    )
    compare(manifest, POLICY, "trivial")


@pytest.mark.parametrize("absent", [[], ["id"]])
def test_fingerprints_agree_although_text_shows_only_in_the_last_row(tmp_path, absent):
    is_last = pl.int_range(pl.len()) == pl.len() - 1
    late = {c: pl.when(is_last).then(pl.lit("x")).otherwise(c) for c in ("id", "team")}
    table = make_tables(rows=600)[0].with_columns(**late).drop(absent)
    table.drop("score").write_csv(tmp_path / "test.csv")
    table.select(pl.col("^(id|label|score)$")).write_csv(tmp_path / "c.csv")
    rules = [{"metric": "f1", "min": 0.1}]
    policy = {"task": "binary", "datasets": {"test": tmp_path / "test.csv"}, "satisfice": rules}

    def fingerprint(memory):
        context = prepare(tmp_path / "c.csv", load_policy(policy, ()), None)
        with using(Resources(memory)), context.sources.cleanup:
            model = context.require_candidate()
            context.sources.spilled.update(["test"] if memory else [])
            tried = [
                each(context, model, "test") for each in (fingerprint_try, fingerprint_answers)
            ]
            return tried, describe_rows(context, model)

    whole = fingerprint(None)
    assert len(whole[1]["test"]["columns"]) == 4
    assert fingerprint(10_000) == whole
