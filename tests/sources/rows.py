"""Tables with known accuracy, and a short way to judge them."""

import io

import polars as pl
import pytest

import gatekeeper
from gatekeeper.common.errors import GatekeeperError

SECRET = "dummy-secret-never-shown"
POLICY = {"task": "binary", "satisfice": [{"metric": "accuracy", "min": 0.1}]}


def make_rows(right, start=0):
    """Return 100 rows, of which the first `right` are predicted rightly."""
    labels = [n % 2 for n in range(100)]
    predictions = [label if n < right else 1 - label for n, label in enumerate(labels)]
    return pl.DataFrame(
        {"id": range(start, start + 100), "label": labels, "prediction": predictions}
    )


def encode(rows, writer):
    buffer = io.BytesIO()
    getattr(rows, f"write_{writer}")(buffer)
    return buffer.getvalue()


def judge(table, **settings):
    return gatekeeper.check({"name": "m", "predictions": {"test": table}}, POLICY | settings)


def accuracy(table, **settings):
    return pytest.approx(judge(table, **settings).rules[0].value)


def refusal(table, **settings):
    with pytest.raises(GatekeeperError) as caught:
        judge(table, **settings)
    assert SECRET not in str(caught.value)
    return caught.value.faults[0]


def write_delta(folder):
    """Write versions with an accuracy of 0.9, then 0.6 (overwritten), then 0.5 (rows deleted)."""
    deltalake = pytest.importorskip("deltalake")
    make_rows(90).write_delta(folder, delta_write_options={"partition_by": ["label"]})
    make_rows(60).write_delta(folder, mode="overwrite")
    deltalake.DeltaTable(folder).delete("id < 20")


def write_iceberg(warehouse, **properties):
    """Write the same three versions, and return the table and their snapshots' ids."""
    sql = pytest.importorskip("pyiceberg.catalog.sql")
    catalog = sql.SqlCatalog("c", uri="sqlite:///catalog.db", warehouse=warehouse, **properties)
    catalog.create_namespace("db")
    table = catalog.create_table("db.t", make_rows(90).to_arrow().schema)
    ids = []
    for change, argument in (
        (table.append, make_rows(90).to_arrow()),
        (table.overwrite, make_rows(60).to_arrow()),
        (table.delete, "id < 20"),
    ):
        change(argument)
        ids.append(table.current_snapshot().snapshot_id)
    return table, ids
