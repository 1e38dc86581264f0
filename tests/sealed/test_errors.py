"""Errors and data checks help with the submitter's own file, and tell nothing of the labels."""

import numpy as np
import polars as pl
import pytest

from gatekeeper import GatekeeperError
from gatekeeper.engine.gate import decide
from gatekeeper.engine.governed.promotion import promote_run
from gatekeeper.engine.sealed.redaction import safe_fault
from gatekeeper.errors import Fault
from gatekeeper.ledger.provenance import Provenance
from tests.sealed.rows import dataset, relabelled, scored

ACCURACY = [{"metric": "accuracy", "min": 0.5}]
PLUGIN = """
from gatekeeper.api import Metric, Undefined, Unfit, hookimpl

def nosy(y_true, y_pred, *, how: str):
    raise {"crash": ValueError, "unfit": Unfit, "undefined": Undefined}[how](f"saw {y_true[0]}")

@hookimpl
def gatekeeper_metrics():
    return [Metric("nosy", nosy, better="lower")]
"""


def test_a_submitted_label_column_confirms_nothing(vault):
    test = dataset()
    kept = vault(ACCURACY, test)
    for ids in (["id"], []):
        told = set()
        for guess in (test["label"], 1 - test["label"]):
            table = scored(test).select(*ids, "score").with_columns(guess.alias("label"))
            verdict = kept.check(table)
            told.add(kept.told(verdict))
        assert len(told) == 1
    assert "paired by id alone" in verdict.errors[0].message


def test_a_fault_in_a_json_dataset_quotes_no_cell(vault):
    test = dataset().with_columns(w=pl.lit("secret"))
    kept = vault({"satisfice": ACCURACY, "datasets": {"test": "test.json"}}, test)
    test.write_json(kept.path.with_name("test.json"))
    file = str(kept.path.with_name("test.json"))
    fault = Fault("column 'w' is not a number: 'secret'.", file, code="invalid_values")
    assert "secret" not in str(safe_fault(fault, kept.folder / "upload", set()))
    assert kept.check(scored(test)).verdict != "error"


def test_errors_do_not_tell_how_the_dataset_is_sorted(vault):
    test = dataset(label=["a", "b", "c"] * 100)
    scores = pl.DataFrame({"id": test["id"], **{name: [1 / 3] * 300 for name in "abc"}})
    outside = scores.with_columns(
        scores["a"].clone().scatter(0, 7), scores["b"].clone().scatter(1, 8)
    )
    policy = {
        "task": "multiclass",
        "columns": {"class_scores": ["a", "b", "c"]},
        "satisfice": [{"metric": "log_loss", "max": 2}],
    }
    for table, said in ((scores.tail(20), "'r0000', 'r0001'"), (outside, "outside [0, 1]")):
        told = set()
        for descending in (False, True):
            kept = vault(policy, test.sort("label", descending=descending))
            told.add(kept.told(kept.check(table)))
        assert len(told) == 1 and said in told.pop()


def test_a_fault_of_the_submitters_own_is_worded_as_locally(vault):
    test = dataset()
    kept, table = vault(ACCURACY, test), scored(test)
    table = table.with_columns(table["score"].clone().scatter(4, None))
    with pytest.raises(GatekeeperError) as local:
        kept.locally(table)
    verdict = kept.check(table)
    assert [error.message for error in verdict.errors] == [str(local.value)]
    assert verdict.verdict == "error" and verdict.test_uses == []


@pytest.mark.parametrize(
    "outputs, manifest",
    [
        ({"prediction": ["zebra"] * 300}, {}),
        ({"prediction": ["PLANTED-3"] * 300}, {}),
        ({"p": ["[0.5, 0.5]"] * 300}, {"columns": {"class_scores": "p"}}),
        ({"cat": [0.5] * 300, "dog": [0.5] * 300}, {"columns": {"class_scores": ["cat", "dog"]}}),
    ],
)
def test_errors_do_not_list_rare_labels(vault, outputs, manifest):
    test = dataset(label=["cat"] * 295 + [f"planted-{n}" for n in range(5)])
    kept = vault({"task": "multiclass", "satisfice": ACCURACY}, test)
    table = pl.DataFrame({"id": test["id"], **outputs})
    with pytest.raises(GatekeeperError, match="planted"):
        kept.locally(table, **manifest)
    verdict = kept.check(table, **manifest)
    assert verdict.verdict == "error" and "planted" not in verdict.model_dump_json()


@pytest.mark.parametrize("how", ["crash", "unfit", "undefined"])
@pytest.mark.parametrize("file", ["nosy.py", "builtin.py"])
def test_a_plugins_words_stay_on_the_server(vault, tmp_path, caplog, how, file):
    (tmp_path / file).write_text(PLUGIN)
    test = dataset(label=np.arange(300) + 4242.5)
    rule = {"metric": "nosy", "options": {"how": how}, "max": 1}
    policy = {"task": "regression", "plugins": [str(tmp_path / file)], "satisfice": [rule]}
    verdict = vault(policy, test).check(test.select("id", prediction="x"))
    assert not verdict.passed and "4242.5" not in verdict.model_dump_json()
    assert len(verdict.test_uses) == 1
    assert how == "undefined" or "saw 4242.5" in caplog.text


def test_a_fault_in_the_champions_table_quotes_none_of_it(vault):
    test = dataset()
    kept = vault({"satisfice": [{"metric": "accuracy", "max_regression": 0.5}]}, test)
    assert promote_run(kept.run(scored(test), "trivial")).ledger.promoted
    fewer = test.head(250)
    fewer.write_csv(kept.path.parent / "test.csv")
    verdict = kept.check(scored(fewer), "ledger")
    assert "server's log" in verdict.errors[0].message
    assert "r02" not in verdict.model_dump_json()


def test_data_checks_quote_no_label_and_pair_no_rows(vault):
    train = dataset(label=["cat"] * 150 + ["dog"] * 150)
    test = relabelled(train, range(200, 300), [f"planted-{n // 2}" for n in range(100)])
    checks = [
        {"check": c, "between": ["train", "test"]} for c in ("drift", "leakage", "stratification")
    ]
    kept = vault({"task": "multiclass", "distribution": checks}, test, train=train)
    local, verdict = kept.locally({}), kept.check({})
    assert [(r.status, r.value) for r in verdict.rules] == [
        (r.status, r.value) for r in local.rules
    ]
    for planted in ("planted", "r0000", "line 2"):
        assert planted in local.model_dump_json() and planted not in verdict.model_dump_json()


def test_drift_does_not_quote_the_median_label(vault):
    dev, test = dataset(label=np.arange(300.0)), dataset(label=np.arange(300.0) + 7000)
    policy = {
        "task": "regression",
        "distribution": [{"check": "drift", "between": ["dev", "test"]}],
    }
    kept = vault(policy, test, dev=dev)
    assert "median rose" in kept.locally({}).rules[0].message
    assert "'label': the values are sealed (Kolmogorov" in kept.check({}).rules[0].message


def test_a_raised_fault_of_a_dataset_is_not_shown(vault):
    kept = vault(ACCURACY, dataset())
    fault = Fault("row 3 is 'planted'", str(kept.path.parent / "test.csv"))
    assert "planted" not in str(kept.seal.shown(GatekeeperError(fault)))
    assert str(kept.seal.shown(GatekeeperError("Name it."))) == "Name it."


def test_an_upload_cannot_name_the_test_set_or_bring_a_model(vault, tmp_path):
    test = dataset()
    kept = vault(ACCURACY, test)
    path = kept.upload({}, columns={"prediction": "label"})
    path.write_text(path.read_text().replace("{}", '"../policies/test.csv"'))
    with pytest.raises(GatekeeperError, match="not uploaded"):
        kept.seal.run(path, kept.ledger, Provenance("ci"))
    (path.parent / "serve.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    verdict = decide(kept.run({}, model="serve.py:load"))
    assert "no predictions" in verdict.errors[0].message and not (tmp_path / "ran").exists()
