"""`gatekeeper crossval`, against scikit-learn's own cross-validation."""

import json
import re
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import recall_score
from sklearn.model_selection import (
    GroupKFold,
    RepeatedStratifiedKFold,
    StratifiedGroupKFold,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from tests.helpers import ROOT
from tests.manual import follow

MODEL = """
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

def make():
    return make_pipeline(StandardScaler(), LogisticRegression())
"""
FEATURES = ["a", "b"]
COMMAND = ["crossval", "--policy", "policy.json", "--out", "out", "--folds", 3]


def examples(seed, rows=90):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, rows))
    label = np.where(a + rng.normal(size=rows) > 0.3, "ill", "well")
    return pl.DataFrame({"id": range(rows), "a": a, "b": b * 100, "label": label})


TRAIN, TEST = examples(0), examples(1)


@pytest.fixture
def project(write):
    def project(train=TRAIN, test=TEST, metric="roc_auc", **policy):
        write("model.py", MODEL)
        write("grid.yaml", "logisticregression__C: [1e-3, 1]")
        policy = {
            "task": "binary",
            "positive": "ill",
            "datasets": {"train": write("train.csv", train), "test": write("test.csv", test)},
            "optimize": {"metric": metric, "split": "folds"},
            **policy,
        }
        write("policy.json", {key: value for key, value in policy.items() if value is not None})

    return project


def scores(name, metric):
    return pl.read_csv(f"out/{name}.folds.csv")[metric].to_list()


def manifest(name):
    return json.loads(Path(f"out/{name}.json").read_text())


def test_the_manuals_iris_example(run, monkeypatch):
    printed = follow("selection.md").splitlines()
    page = (ROOT / "docs" / "selection.md").read_text()
    shown = re.search(r"```text\n(.*?)```", page, re.DOTALL)[1]
    assert all(line in printed for line in shown.splitlines() if line != "...")
    monkeypatch.chdir("iris")
    candidates = sorted(map(str, Path("candidates").glob("knn-*.json")))
    found = json.loads(run("select", *candidates, "--policy=policy.yaml", "--format=json").out)
    leader = found["candidates"][0]
    assert (found["winner"], leader["params"]) == (leader["name"], {"n_neighbors": 3})
    assert round(leader["value"], 4) == 0.9714
    assert {round(rule["value"], 4) for rule in found["rules"] if rule["split"] == "test"} == {
        0.9778
    }


def test_fold_scores_and_the_refit_are_scikit_learns(run, project):
    project(metric="log_loss", satisfice=[{"metric": "accuracy", "split": "folds", "min": 0.1}])
    assert (
        run(*COMMAND, "model.py:make", "--grid", "grid.yaml", "--repeats", 2, "--seed", 5).code == 0
    )
    x, y = TRAIN.select(FEATURES).to_pandas(), TRAIN["label"].to_numpy()
    folds = RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=5)
    for name, c in [("model-1", 1e-3), ("model-2", 1)]:
        model = make_pipeline(StandardScaler(), LogisticRegression(C=c))
        assert scores(name, "accuracy") == pytest.approx(cross_val_score(model, x, y, cv=folds))
        loss = -cross_val_score(model, x, y, cv=folds, scoring="neg_log_loss")
        assert scores(name, "log_loss") == pytest.approx(loss)
        assert manifest(name)["params"] == {"logisticregression__C": c}
        assert manifest(name)["metrics"]["fit_seconds"] > 0
    held_out = TEST.select(FEATURES).to_pandas()
    expected = model.fit(x, y).predict_proba(held_out)[:, 0]
    assert pl.read_csv("out/model-2.test.csv")["score"].to_list() == pytest.approx(expected)
    assert joblib.load("out/model-2.joblib").predict_proba(held_out)[:, 0] == pytest.approx(
        expected
    )
    assert "predictions" not in manifest("model-1")


@pytest.mark.parametrize("container", ["numpy", "polars"])
def test_margins_face_the_positive_class(run, project, container):
    project()
    assert run(*COMMAND, "sklearn.svm:LinearSVC", "--input", container).code == 0
    folds = RepeatedStratifiedKFold(n_splits=3, n_repeats=1, random_state=0)
    x, y = TRAIN.select(FEATURES).to_numpy(), TRAIN["label"].to_numpy()
    assert scores("model-1", "roc_auc") == pytest.approx(
        cross_val_score(LinearSVC(), x, y, cv=folds, scoring="roc_auc")
    )


def test_grouped_regression_with_no_ids(run, project):
    table = TRAIN.select("b", score="a", user=pl.format("u{}", pl.col("id") // 6))
    project(
        table,
        table[:30],
        "mae",
        task="regression",
        positive=None,
        columns={"label": "score", "group": "user"},
    )
    assert run(*COMMAND, "sklearn.linear_model:Ridge").code == 0
    folds = GroupKFold(3, shuffle=True, random_state=0)
    x, y, user = (table[name].to_numpy() for name in ("b", "score", "user"))
    expected = -cross_val_score(
        Ridge(), x[:, None], y, groups=user, cv=folds, scoring="neg_mean_absolute_error"
    )
    assert scores("model-1", "mae") == pytest.approx(expected)
    # These features do not predict the label, so the model is judged but does not beat trivial.
    assert run("select", "out/model-1.json", "--policy", "policy.json").code == 1


def test_grouped_classes_with_weights_and_a_threshold(run, project):
    table = TRAIN.with_columns(user=pl.format("u{}", pl.col("id") // 6), w=1 + pl.col("id") % 4)
    project(table, table[:30], "recall", columns={"group": "user", "weight": "w"}, threshold=0.3)
    assert run(*COMMAND, "model.py:make").code == 0
    x, (y, user, w) = (
        table.select(FEATURES).to_numpy(),
        (table[n].to_numpy() for n in ("label", "user", "w")),
    )
    expected = []
    for train, held_out in StratifiedGroupKFold(3, shuffle=True, random_state=0).split(x, y, user):
        model = make_pipeline(StandardScaler(), LogisticRegression()).fit(x[train], y[train])
        ill = model.predict_proba(x[held_out])[:, 0] >= 0.3
        expected.append(recall_score(y[held_out] == "ill", ill, sample_weight=w[held_out]))
    assert scores("model-1", "recall") == pytest.approx(expected)


def test_text_gaps_and_the_users_own_class(run, project, write):
    def saved(table):
        town = pl.when(pl.col("id") % 7 > 0).then(pl.lit("x") + (pl.col("id") % 3).cast(pl.String))
        gappy = (
            pl.when(pl.col("id") % 3 > 0).then(pl.lit("NA")).otherwise(pl.col("b").cast(pl.String))
        )
        return table.with_columns(town=town, b=gappy)

    project(saved(TRAIN), saved(TEST))
    write(
        "own.py",
        """
        from sklearn.compose import make_column_transformer
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.impute import SimpleImputer
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import OneHotEncoder

        class Forest(RandomForestClassifier):
            pass

        text = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
        columns = make_column_transformer((text, ["town"]), (SimpleImputer(), ["a", "b"]))
        model = make_pipeline(columns, Forest(3))
        """,
    )
    assert run(*COMMAND, "own.py:model").code == 0
    first = scores("model-1", "roc_auc")
    assert run(*COMMAND, "own.py:model", "--force").code == 0
    assert scores("model-1", "roc_auc") == first, "the forest is seeded"
    Path("own.py").unlink()
    del sys.modules["gatekeeper_estimator"]
    predicted = joblib.load("out/model-1.joblib").predict(pd.read_csv("test.csv"))
    assert predicted.tolist() == pl.read_csv("out/model-1.test.csv")["prediction"].to_list()


def test_the_test_split_has_no_say(run, project):
    found = []
    for test in (TEST, TEST.with_columns(pl.col("a") * -50, pl.col("label").reverse())):
        project(test=test)
        run(*COMMAND, "model.py:make", "--force")
        found.append(
            (scores("model-1", "roc_auc"), joblib.load("out/model-1.joblib")[-1].coef_.tolist())
        )
    assert found[0] == found[1]


def test_reruns_never_mix(run, project):
    project()
    run(*COMMAND, "model.py:make", "--grid", "grid.yaml", "--refit", "all")
    assert all("test" in manifest(name)["predictions"] for name in ("model-1", "model-2"))
    assert "--force" in run(*COMMAND, "model.py:make").err
    run(*COMMAND, "model.py:make", "--force")
    assert not list(Path("out").glob("model-2*"))
    run(*COMMAND, "model.py:make", "--name", "other", "--seed", 1)
    done = run("select", "out/model-1.json", "out/other-1.json", "--policy", "policy.json")
    assert (done.code, "do not match" in done.err) == (2, True)


@pytest.mark.services
def test_a_dask_cluster_and_more_cores_give_the_same_scores(run, project, write):
    project()
    arguments = [*COMMAND, "model.py:make", "--grid", "grid.yaml", "--force"]
    run(*arguments)
    expected = scores("model-2", "roc_auc")
    assert run(*arguments, "--jobs", 2).code == 0
    assert scores("model-2", "roc_auc") == expected
    write("model.py", MODEL + ON_WORKERS)
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        done = run(*arguments, "--scheduler", cluster.scheduler_address)
        assert done.code == 0, done.err
        assert client.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] > 0
    assert scores("model-2", "roc_auc") == expected


ON_WORKERS = """
class StandardScaler(StandardScaler):
    def fit(self, x, y=None):
        from distributed import get_worker

        get_worker()
        return super().fit(x, y)
"""


def test_a_cluster_that_has_stopped_is_an_error(run, project, monkeypatch):
    project()
    monkeypatch.setattr("gatekeeper.experiments.fitting._CONNECT_SECONDS", 0.3)
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        address = cluster.scheduler_address
    done = run(*COMMAND, "model.py:make", "--scheduler", address)
    assert (done.code, "no Dask scheduler" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("policy", "arguments", "said"),
    [
        ({}, ["model.py"], "FILE.py:NAME"),
        ({}, ["absent.py:make"], "cannot be imported"),
        ({}, ["model.py:mak"], "Did you mean 'make'"),
        ({}, ["model.py:StandardScaler"], "not an estimator"),
        (
            {},
            ["model.py:make", "--grid", "short.yaml"],
            "line 1: the estimator has no parameter 'C'. Did you mean 'logisticregression__C'",
        ),
        (
            {},
            ["model.py:make", "--grid", "negative.yaml"],
            "Fold 1 of model-2 (logisticregression__C=-1) failed",
        ),
        ({}, ["model.py:make", "--folds", 91], "91 folds"),
        ({}, ["model.py:make", "--folds", 45], "roc_auc is undefined"),
        ({}, ["model.py:make", "--name", "../x"], "--name '../x'"),
        ({}, ["sklearn.linear_model:Ridge"], "failed"),
        ({"metric": "log_loss"}, ["sklearn.svm:LinearSVC"], "needs probabilities"),
        ({"optimize": {"metric": "f1"}}, ["model.py:make"], "Add `split: folds`"),
        ({"columns": {"time": "a"}}, ["model.py:make"], "--ignore-time"),
        ({"columns": {"features": ["a", "label"]}}, ["model.py:make"], "cannot be a feature"),
        ({"datasets": {"test": "test.csv"}}, ["model.py:make"], "needs the training split"),
        (
            {"datasets": {"train": "test.csv", "test": "test.csv"}},
            ["model.py:make"],
            "gatekeeper split",
        ),
        ({"test": TEST.drop("b")}, ["model.py:make"], "no column 'b' for a feature"),
        ({"train": pl.concat([TRAIN, TRAIN])}, ["model.py:make"], "repeats an id"),
    ],
)
def test_bad_input_writes_nothing(run, project, write, policy, arguments, said):
    project(**policy)
    write("short.yaml", "C: [1]")
    write("negative.yaml", "logisticregression__C: [1, -1]")
    done = run(*COMMAND, *arguments)
    assert (done.code, said in done.err) == (2, True), done.err
    assert not Path("out").exists()
