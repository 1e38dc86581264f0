"""What a server keeps of a pass, and under which name."""

import io

import polars as pl
import pytest

from gatekeeper.governance.snapshot import restore
from tests.ledger.builders import opened, problems, table

WRITERS = {
    "t.csv": pl.DataFrame.write_csv,
    "semicolons.csv": lambda frame, file: frame.write_csv(file, separator=";"),
    "t.parquet": pl.DataFrame.write_parquet,
    "t.jsonl": pl.DataFrame.write_ndjson,
}


def send(gate, name, file, wrong, **fields):
    data = io.BytesIO()
    WRITERS[file](table(wrong).drop("label").with_columns(email=pl.lit("a@example.com")), data)
    manifest = {"name": name, "version": wrong, "predictions": {"test": file, "spare": "junk.csv"}}
    return gate.send(manifest, {file: data.getvalue(), "junk.csv": b"email\nb\n"}, **fields)


def kept_columns(gate, number, folder):
    with opened(gate.ledger).reading() as reader:
        restore(record := reader.linked(number), reader, folder)
    (path,) = (folder / each for each in record["files"])
    if path.suffix == ".parquet":
        return pl.read_parquet(path).columns
    return path.read_text().splitlines()[0].replace(";", ",").split(",")


@pytest.mark.parametrize("file", WRITERS)
def test_a_pass_keeps_only_the_columns_that_are_read(gate, name, file, tmp_path):
    submitted = send(gate, name, file, 40, policy="prod", baseline="trivial")
    approved = gate.approve(submitted).json()["ledger"]
    again = send(gate, name, file, 40, policy="prod", role="approver", to="promotions")
    assert (approved["promoted"], again.json()["ledger"]["already_champion"]) == (True, True)
    assert gate.approve(submitted).json()["ledger"]["already_champion"]
    assert send(gate, name, file, 1, policy="prod").json()["verdict"] == "pass"
    better = send(gate, name, file, 1, policy="prod", role="approver", to="promotions").json()
    numbers = submitted.json()["ledger"]["id"], approved["promotion"], better["ledger"]["promotion"]
    for number in numbers:
        assert kept_columns(gate, number, tmp_path / str(number)) == ["id", "prediction"]
    with opened(gate.ledger).reading() as reader:
        first, second = map(reader.linked, (numbers[0], approved["id"]))
    assert (first["digests"], first["uses"]) == (second["digests"], second["uses"])
    assert not problems(gate.ledger)


def test_another_spelling_is_the_same_model_and_the_same_person(gate, name):
    own = gate.submit(name, 1, 30, gate.token("Release-Manager\u3164", "submitter"))
    assert gate.approve(own).status_code == 403
    assert gate.approve(own, "second approver").json()["ledger"]["promoted"]
    twin = f"{name.upper()}\u200b "
    assert gate.submit(twin, 2, 35, policy="prod", baseline="trivial").status_code == 403
    assert gate.history(twin)["champion"]["version"] == "1"
