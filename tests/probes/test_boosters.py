"""Boosters with categories and missing values give their own library's predictions."""

import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import gatekeeper
from gatekeeper.inputs.sources import Sources
from gatekeeper.models.features import Signature, portable, select_features
from gatekeeper.models.manifest import load_model
from gatekeeper.models.process.batches import batches
from gatekeeper.policy.schema import Settings
from gatekeeper.registry import Registry
from gatekeeper.testing import SampleModel, check_plugin
from gatekeeper_builtin.runners import RUNNERS

LIBRARIES = ["xgboost", "lightgbm", pytest.param("catboost", marks=pytest.mark.services)]
CATEGORIES = ["store", "zip code", "city"]


def make_rows(library):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {
            "price": rng.normal(size=300).round(2),
            "store": pd.Categorical(rng.choice([3, 1, 20, 7], 300), [20, 3, 7, 1]),
            "zip code": pd.Categorical(rng.choice(["10115", "80331", "20095"], 300)),
            "city": pd.Categorical(rng.choice(["Bonn", "Ulm, Donau", "Kiel"], 300)),
        }
    )
    y = x["store"].isin([3, 20]) * 1 + (x["zip code"] == "80331") + (x["city"] == "Kiel")
    y = (y + x["price"] / 2 > 1).astype(int)
    x.loc[::17, "price"] = np.nan
    if library != "catboost":  # which refuses a missing category
        x.loc[::23, "store"] = x.loc[::19, "city"] = np.nan
    return x, y


def make_classifier(library, categories=CATEGORIES):
    if library == "sklearn":
        return HistGradientBoostingClassifier(max_iter=5)
    module = pytest.importorskip(library)
    if library == "xgboost":
        return module.XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1)
    if library == "lightgbm":
        return module.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1, min_data_per_group=5)
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return module.CatBoostClassifier(5, cat_features=tuple(categories), **quiet)


def wrap(library, wrapper):
    if wrapper == "renamed":
        columns = make_column_transformer(("passthrough", ["city"]), remainder="passthrough")
        model = make_classifier(library, [0, 2, 3])
        return make_pipeline(columns.set_output(transform="pandas"), model)
    model = make_classifier(library)
    return {
        "alone": model,
        "pipeline": make_pipeline(model),
        "search": GridSearchCV(model, {"max_depth": [3]}, cv=2),
        "calibrated": CalibratedClassifierCV(model, cv=2),
        "voting": VotingClassifier([("trees", model)], voting="soft"),
    }[wrapper]


def expect_scores(path, x, expected):
    """Take a CSV and a Parquet file through the gate's own steps, in this process to be quick."""
    turned = x[x.columns[::-1]]
    turned.to_csv("rows.csv", index=False)
    turned.to_parquet("rows.parquet")
    sources = Sources(Settings(), Registry())
    artifact = sources.artifact(load_model({"name": "m", "model": path}, "candidate"))
    loaded = artifact.runner.item.call({"path": Path(path), "input": None, "threads": 1}.get, {})
    signature = Signature(loaded.input, loaded.features, loaded.width, loaded.types)
    for name in ("rows.csv", "rows.parquet"):
        rows = select_features(sources.table(Path(name), name), artifact, signature, Settings())
        for part in (slice(None), slice(0, 1), slice(5, 6)):
            (batch,) = batches(portable(rows[part], loaded.input), loaded.input, 1)
            made = (loaded.outputs or loaded.predict)(batch)
            scores = made["class_scores"][:, 1] if isinstance(made, dict) else made
            assert scores == pytest.approx(expected[part], abs=1e-6)


@pytest.mark.parametrize(
    "wrapper", ["alone", "pipeline", "renamed", "search", "calibrated", "voting"]
)
@pytest.mark.parametrize("library", [*LIBRARIES, "sklearn"])
def test_pickled(write, library, wrapper):
    x, y = make_rows(library)
    fitted = wrap(library, wrapper).fit(x, y)
    joblib.dump(fitted, "m.pkl")
    expect_scores("m.pkl", x, fitted.predict_proba(x)[:, 1])


@pytest.mark.parametrize(
    ("library", "name"),
    [
        *(("xgboost", name) for name in ("m.json", "m.ubj", "bare.json", "bare.model", "bare.pkl")),
        *(("lightgbm", name) for name in ("bare.txt", "bare.pkl")),
        *(pytest.param("catboost", n, marks=pytest.mark.services) for n in ("m.cbm", "m.model")),
    ],
)
@pytest.mark.filterwarnings("ignore:.*UBJSON")
def test_native_files(write, library, name):
    x, y = make_rows(library)
    saved = fitted = make_classifier(library).fit(x, y)
    if name.startswith("bare"):
        saved = fitted.get_booster() if library == "xgboost" else fitted.booster_
    joblib.dump(saved, name) if name.endswith(".pkl") else saved.save_model(name)
    expect_scores(name, x, fitted.predict_proba(x)[:, 1])
    if name == "bare.txt":  # LightGBM itself would load this, without its categories
        Path(name).write_text(Path(name).read_text().partition("\nparameters:")[0])
        with pytest.raises(ValueError):
            expect_scores(name, x, fitted.predict_proba(x)[:, 1])


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_native_file_through_the_whole_gate(write, library):
    x, y = make_rows(library)
    fitted = make_classifier(library).fit(x, y)
    getattr(fitted, "booster_", fitted).save_model("m.model")
    x.assign(label=y).to_csv("test.csv", index=False)
    rules = [{"metric": "brier", "max": 1}]
    policy = {"task": "binary", "datasets": {"test": "test.csv"}, "satisfice": rules}
    verdict = gatekeeper.check({"name": "m", "model": "m.model"}, policy)
    expected = np.mean((fitted.predict_proba(x)[:, 1] - y) ** 2)
    assert verdict.rules[0].value == pytest.approx(expected, abs=1e-6)


def test_lightgbm_with_ordered_categories(write):
    x, y = make_rows("lightgbm")
    x["store"] = x["store"].cat.as_ordered()
    fitted = make_classifier("lightgbm").fit(x, y)
    fitted.booster_.save_model("m.txt")
    expect_scores("m.txt", x, fitted.predict_proba(x)[:, 1])


@pytest.mark.services
def test_a_catboost_regressor_undoes_its_link(write):
    x, y = make_rows("catboost")
    options = make_classifier("catboost").get_params() | {"loss_function": "Poisson"}
    fitted = pytest.importorskip("catboost").CatBoostRegressor(**options).fit(x, y)
    fitted.save_model("m.cbm")
    expect_scores("m.cbm", x, fitted.predict(x))
    (runner,) = (each for each in RUNNERS if each.name == "catboost")
    check_plugin(runner, models={"catboost": SampleModel("m.cbm", x, fitted.predict(x))})


def test_onnx_with_an_output_of_class_labels(write):
    from skl2onnx import to_onnx

    from gatekeeper_builtin.runners.onnx_graph import onnx

    x = np.random.default_rng(0).normal(size=(50, 2)).astype(np.float32)
    fitted = LogisticRegression().fit(x, np.where(x[:, 0] > 0, "yes", "no"))
    graph = to_onnx(fitted, x, options={"zipmap": False, "output_class_labels": True})
    Path("m.onnx").write_bytes(graph.SerializeToString())
    loaded = onnx(Path("m.onnx"), 1)
    scores = loaded.outputs(loaded.prepare(x))["class_scores"]
    assert scores["yes"] == pytest.approx(fitted.predict_proba(x)[:, 1], abs=1e-6)


def test_a_pickle_from_another_version_is_noted(gate, data, monkeypatch):
    fitted = LogisticRegression().fit(data[["x"]].to_numpy(), data["label"].to_numpy())
    monkeypatch.setattr("sklearn.base.__version__", "1.0.2")
    Path("old.pkl").write_bytes(pickle.dumps(fitted))
    verdict = gate({"name": "old", "model": "old.pkl"})
    assert any("scikit-learn 1.0.2" in note for note in verdict.notes)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_bare_boosters_score_follows_the_positive_class(write, library):
    x, y = make_rows(library)
    fitted = make_classifier(library).fit(x, y)
    joblib.dump(fitted.get_booster() if library == "xgboost" else fitted.booster_, "m.pkl")
    expected = np.mean((fitted.predict_proba(x)[:, 1] - y) ** 2)
    named = y.map({0: "good", 1: "bad"})
    policy = {"task": "binary", "satisfice": [{"metric": "brier", "max": 1}]}
    for labels, positive, keys in [
        (y, 0, {}),
        (named, "bad", {}),
        (named, "good", {"classes": ["good", "bad"]}),
    ]:
        x.assign(label=labels).to_csv("test.csv", index=False)
        settings = {"datasets": {"test": "test.csv"}, "positive": positive}
        verdict = gatekeeper.check({"name": "m", "model": "m.pkl", **keys}, policy | settings)
        assert verdict.rules[0].value == pytest.approx(expected, abs=1e-6)
