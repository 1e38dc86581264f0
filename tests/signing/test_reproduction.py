"""The model that is sized, signed or promoted is the one that made the predictions."""

import json
import os
import py_compile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gatekeeper
from gatekeeper.inputs import sources

SIZE = {"metric": "model_size", "max": "1MB"}


@pytest.fixture
def improved(project, write):
    """The saved predictions differ from the model's in a few rows."""
    rows = pl.read_csv("test.csv")
    write(
        "saved.csv", rows.select("label", prediction=pl.col("label") ^ (pl.col("a") > 2).cast(int))
    )


def codes(action, *arguments, **options):
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        action(*arguments, **options)
    return [fault.code for fault in caught.value.faults]


def test_sizing_promoting_and_signing_run_the_model(improved, sign):
    policy, wrong = json.loads(Path("policy.json").read_text()), ["predictions_not_reproduced"]
    assert gatekeeper.check("saved.json", policy).predictions is None
    sized = policy | {"satisfice": [*policy["satisfice"], SIZE]}
    assert codes(gatekeeper.check, "saved.json", sized) == wrong
    assert codes(gatekeeper.promote, "saved.json", policy, ledger="ledger.db") == wrong
    assert sign().returncode == 2 and not Path("attestation.json").exists()


def test_verify_says_whether_the_predictions_are_a_claim(sign, verify, write):
    assert json.loads(sign("saved.json", "--format", "json").stdout)["predictions"] == "reproduced"
    assert "claim" not in verify().stdout
    write("model.bin", "weights that no runner reads")
    write("bin.json", {"name": "churn", "model": "model.bin", "predictions": "saved.csv"})
    assert "are a claim" in sign("bin.json").stdout
    assert "are a claim" in verify("model.bin").stdout.splitlines()[0]


def test_a_table_that_is_replaced_during_the_run_is_an_error(project, monkeypatch):
    read = sources.read_table

    def read_and_replace(source, registry):
        found = read(source, registry)
        Path("other").write_bytes(source.path.read_bytes())
        Path("other").replace(source.path)
        return found

    monkeypatch.setattr(sources, "read_table", read_and_replace)
    assert codes(gatekeeper.check, "saved.json", "policy.json") == ["input_changed"]


@pytest.fixture
def ship(write):
    """Promote a function of an array, whose inputs nobody names, with the saved score `score`."""
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"a": rng.random(300), "b": rng.random(300)})
    rows = rows.with_columns(label=(pl.col("a") + rng.normal(0, 0.2, 300) > 0.5).cast(int))
    policy = {
        "task": "binary",
        "datasets": {"test": rows},
        "satisfice": [{"metric": "roc_auc", "min": 0.7}],
    }

    def promote(returns):
        write("f.py", f"def load():\n    return lambda rows: {returns}\n")
        saved = rows.select("label", score="a")
        manifest = {"name": "m", "model": {"python": "f.py:load"}, "predictions": saved}
        return gatekeeper.promote(manifest, policy, ledger="ledger.db")

    return promote


def test_leaving_the_inputs_unnamed_does_not_spare_a_model_the_run(ship):
    assert codes(ship, "rows[:, 1]") == ["features_needed"]
    assert ship("rows[:, 0]").predictions == "reproduced"


def test_a_model_that_gives_only_classes_does_not_confirm_scores(ship):
    assert ship("(rows[:, 0] > 0.5).astype(int)").predictions == "claimed"


def test_cached_bytecode_is_not_run_in_place_of_the_source(ship, write):
    helper = Path(write("helper.py", "AT = 0\n"))
    before = helper.stat()
    py_compile.compile(str(helper))
    helper.write_text("AT = 1\n")
    os.utime(helper, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert codes(ship, "rows[:, __import__('helper').AT]") == ["features_needed"]


def test_a_file_that_appears_in_a_signed_folder_stops_the_promotion(sign, cli, write):
    code = "def load():\n    open('m/run.log', 'w').close()\n    return lambda rows: rows[:, 0]\n"
    write("m/f.py", code)
    model = {"python": "m/f.py:load", "features": ["a"], "files": ["m"]}
    write("m.json", {"name": "m", "model": model})
    write("p.json", {"satisfice": [{"metric": "load_time", "max": "60s"}]})
    options = ("--ledger", "ledger.db", "--format", "json")
    done = cli("promote", "m.json", "--policy", "p.json", "--sign", "gatekeeper.key", *options)
    verdict = json.loads(done.stdout)
    assert [error["code"] for error in verdict["errors"]] == ["input_changed"]
    assert not verdict["ledger"]["promoted"]
