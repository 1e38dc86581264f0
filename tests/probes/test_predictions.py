"""What a model is handed, how its output is read, and when it is run at all."""

import hashlib
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

LATENCY = {"metric": "latency_p50", "max": "1s"}
QUICK = {"runs": 10, "warmup": 0}
NEVER = "raise RuntimeError('loaded')"


@pytest.mark.parametrize(
    "returned",
    [
        "X[:, 0]",
        "X",
        "(X[:, 0] > 0.5).tolist()",
        "(X[:, 0] > 0.5) * 1.0",
        "np.hstack([1 - X, X])",
        "{'score': X[:, 0]}",
        "[{'prediction': int(x > 0.5)} for x in X[:, 0]]",
        "{'class_scores': {1: X[:, 0], 0: 1 - X[:, 0]}}",
    ],
)
def test_the_ways_to_return_predictions(gate, model, returned):
    assert gate(model(f"return {returned}"), allow=["output_is_label"]).rules[0].value == 1


def test_column_names_meant_for_files_do_not_hide_a_models_output(gate, model):
    assert gate(model(), columns={"score": "p"}).passed
    assert gate(model("return {'p': X[:, 0], 'score': 1 - X[:, 0]}"), columns={"score": "p"}).passed


def test_drift_sees_the_scores_of_a_model_that_the_gate_ran(gate, model):
    verdict = gate(
        model("return {'class_scores': {0: 1 - X[:, 0], 1: X[:, 0]}}"),
        datasets={"dev": "test.csv", "test": "test.csv"},
        distribution=[{"check": "drift", "between": ["dev", "test"]}],
    )
    assert "score" in {detail.name for rule in verdict.rules for detail in rule.details}


def test_the_manifests_classes_name_numbered_ones(gate, model, data, write):
    write("test.csv", data.with_columns(label=pl.col("label").replace_strict([0, 1], ["z", "a"])))
    for returned in ("(X[:, 0] > 0.5).astype(int)", "np.hstack([1 - X, X])"):
        assert gate(model(f"return {returned}", classes=["z", "a"]), positive="a").passed


@pytest.mark.parametrize(
    ("returned", "task", "said"),
    [
        ("X[1:, 0]", "binary", "shape (31,) for a batch of 32 rows"),
        ("None", "binary", "returned None"),
        ("np.where(X[:, 0] > 0.9, np.nan, X[:, 0])", "binary", "missing or not finite"),
        ("np.hstack([X, X])", "regression", "2 numbers for each row"),
        ("[{'label': 1, 'score': 0.9} for _ in X]", "binary", "confidence in that label"),
        ("X if calls > 1 else np.hstack([X, X])", "binary", "from one batch to the next"),
    ],
)
def test_output_that_cannot_be_scored(refused, model, returned, task, said):
    rule = {"metric": "accuracy" if task == "binary" else "mse", "max": 1}
    assert said in refused(model(f"return {returned}"), rule, task=task)


def test_rows_keep_their_order_across_batches(gate, model, write):
    x = np.arange(150_000)
    write("big.parquet", pl.DataFrame({"x": x, "label": 2.0 * x}))
    rule = {"metric": "max_error", "max": 0}
    assert gate(
        model("return 2 * X"),
        rule,
        task="regression",
        datasets={"test": "big.parquet"},
        allow=["output_is_label"],
    )


def test_text_in_batches_of_a_set_size(gate, model, data, write):
    write("test.csv", data.with_columns(word=pl.col("label").replace_strict([0, 1], [None, "é"])))
    body = "assert len(X) <= 7; return [word == 'é' for word in X[:, 1]]"
    assert gate(model(body, keys={"batch_size": 7, "features": ["x", "word"]})).passed


@pytest.mark.parametrize("form", ["pandas", "polars"])
def test_csv_columns_arrive_typed_and_without_their_roles(gate, model, write, form):
    rows = [f"{i},{i % 2},{i},1,007,true,NA,{i},u{i}\n" for i in range(500)]
    write(
        "test.csv",
        "id,label,n,late,zip,flag,gap,code,user\n"
        + "".join(rows)
        + "500,0,500,0.5,12,False,2,9,u\n",
    )
    body = """
        last = {name: np.asarray(X[name]).tolist()[-1] for name in X.columns}
        open("seen", "w").write(repr(last))
        return np.asarray(X["n"]) % 2
    """
    candidate = model(body, keys={"input": form, "types": {"code": "text"}})
    assert gate(candidate, columns={"group": "user"}).passed
    seen = {"n": 500, "late": 0.5, "zip": "12", "flag": False, "gap": 2.0, "code": "9"}
    assert Path("seen").read_text() == repr(seen)


def test_list_columns_become_a_matrix(gate, model, data, write):
    write("test.parquet", data.with_columns(pair=pl.concat_list("x", "x")))
    candidate = model("assert X.shape[1] == 3; return X[:, 2]", keys={"features": ["x", "pair"]})
    assert gate(candidate, datasets={"test": "test.parquet"}).passed


@pytest.mark.parametrize("name", ["label", " LABEL"])
def test_the_label_cannot_be_a_feature(refused, model, name):
    assert "holds the label" in refused(model(keys={"features": ["x", name]}))


def test_a_record_that_holds_the_label_is_not_a_feature(gate, refused, model, data, write):
    write("test.parquet", data.select("x", truth=pl.struct("label")))
    policy = {"datasets": {"test": "test.parquet"}, "columns": {"label": "truth.label"}}
    assert gate(model("assert X.shape[1] == 1; return X"), **policy).passed
    assert "'truth' holds the label" in refused(model(keys={"features": ["truth"]}), **policy)


def test_the_model_gets_no_secrets(gate, refused, model, monkeypatch):
    hidden = ["GATEKEEPER_LEDGER", "GITHUB_TOKEN", "HF_TOKEN", "DATABASE_URL"]
    for name in [*hidden, "MODEL_DIR", "HF_HOME", "MLFLOW_ALLOW_MODEL_CODE_EXECUTION"]:
        monkeypatch.setenv(name, "value")
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    monkeypatch.setenv("HTTPS_PROXY", "http://user:password@proxy.invalid")
    candidate = model(setup="import json; json.dump(dict(os.environ), open('seen', 'w'))")
    assert gate(candidate, probes={"env": ["MODEL_DIR"], "threads": 3}).passed
    seen = json.loads(Path("seen").read_text())
    assert not seen.keys() & {*hidden, "HTTPS_PROXY"}
    assert (seen["MODEL_DIR"], seen["HF_HOME"], seen["OMP_NUM_THREADS"]) == ("value", "value", "3")
    assert seen.keys() >= {"MLFLOW_ALLOW_MODEL_CODE_EXECUTION", "ORT_DISABLE_TELEMETRY"}
    assert "GATEKEEPER_LEDGER" in refused(candidate, probes={"env": ["GATEKEEPER_LEDGER"]})


def test_a_model_is_loaded_only_when_needed(gate, model, data, write):
    write("saved.csv", data.select("id", score="x"))
    candidate = model(
        setup="import a_missing_library", predictions="saved.csv", keys={"files": ["m.py"]}
    )
    baseline = model(setup="open('loaded', 'w')", name="old")
    rules = {"metric": "accuracy", "min": 1}, {"metric": "model_size", "max": "1kB"}
    verdict = gate(candidate, *rules, baseline=baseline)
    assert verdict.passed
    digest = hashlib.sha256(Path("m.py").read_bytes()).hexdigest()
    assert {each.path: each.sha256 for each in verdict.inputs}["m.py"] == digest
    assert gate(model(), LATENCY, baseline=baseline, probes=QUICK).passed
    assert not Path("loaded").exists()


def test_both_models_are_run_once_for_all_rules(gate, model):
    count = "open('loads', 'a').write('.')"
    rules = [{"metric": name, "min_improvement": 0.1} for name in ("accuracy", "roc_auc")]
    verdict = gate(
        model(setup=count),
        *rules,
        baseline=model("return 1 - X", name="b", setup=count),
        allow=["baseline_below_chance"],
    )
    assert [(rule.value, rule.baseline_value) for rule in verdict.rules] == [(1, 0), (1, 0)]
    assert Path("loads").read_text() == ".."


@pytest.mark.parametrize("task", ["binary", None])
@pytest.mark.parametrize(
    ("column", "agrees"),
    [
        (pl.col("x").round(3).alias("score"), True),
        ((pl.col("x") > 0.5).alias("prediction"), True),
        ((pl.col("x") ** 1.1).alias("score"), False),
        ((pl.col("x") > 0.4).alias("prediction"), False),
    ],
)
def test_the_model_that_is_timed_is_the_one_that_was_scored(
    gate, refused, model, data, write, column, agrees, task
):
    write("saved.csv", data.select("id", column).reverse())
    candidate = model(predictions="saved.csv")
    if agrees:
        assert gate(candidate, LATENCY, probes=QUICK, task=task).passed
    else:
        assert "disagree with the candidate's model" in refused(candidate, LATENCY, task=task)


def test_a_baseline_run_for_one_split_must_agree_on_another(refused, model, data, write):
    write("saved.csv", data.select("id", score=1 - pl.col("x")))
    baseline = model(name="old", predictions={"dev": "saved.csv"})
    datasets = {"test": "test.csv", "dev": "test.csv"}
    rule = {"metric": "accuracy", "max_regression": 0.1}
    said = refused(model(), rule, baseline=baseline, datasets=datasets)
    assert "disagree with the baseline's model" in said


def test_with_no_dataset_probes_take_rows_from_the_predictions(gate, refused, model, data, write):
    write("saved.csv", data.with_columns(score="x"))
    candidate = model("assert X.shape[1] == 1; return X", predictions="saved.csv")
    assert gate(candidate, LATENCY, datasets=None, probes=QUICK).passed
    candidate = model("return 1 - X", predictions="saved.csv")
    assert "disagree" in refused(candidate, LATENCY, datasets=None)
    assert "there are none for the split 'test'" in refused(model(), LATENCY, datasets=None)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ({}, "one of 'path'"),
        ({"python": "m.py"}, "FILE.py:FUNCTION"),
        ({"python": "m.py:lode"}, "has no function 'lode'"),
        ({"path": "absent.onnx"}, "absent.onnx: there is no such file"),
        ({"path": "test.csv"}, "no runner reads 'test.csv'"),
        ({"python": "m.py:load", "feature": ["x"]}, "Did you mean 'features'?"),
        ({"python": "m.py:load", "features": ["y"]}, "there is no column 'y'"),
        ({"python": "m.py:load", "options": {"a": 1}}, "has no option 'a'"),
    ],
)
def test_faults_in_the_manifest(refused, model, source, said):
    model()
    assert said in refused({"name": "m", "model": source})
