"""XGBoost's categories are reproduced or refused, on whichever version is installed."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from gatekeeper.api import Unfit
from gatekeeper_builtin.runners.estimator import described, estimator
from gatekeeper_builtin.runners.pyfunc import pyfunc
from tests.probes.test_runners import expect_own_predictions

xgboost = pytest.importorskip("xgboost")
KEEPS_CATEGORIES = hasattr(xgboost.Booster, "get_categories")
WRAPPERS = {
    "alone": lambda model: model,
    "pipeline": make_pipeline,
    "search": lambda model: GridSearchCV(model, {"max_depth": [3]}, cv=2),
    "calibrated": lambda model: CalibratedClassifierCV(model, cv=2),
    "voting": lambda model: VotingClassifier([("trees", model)], voting="soft"),
    "threshold": lambda model: FixedThresholdClassifier(make_pipeline(model), threshold=0.4),
}


def classifier():
    return xgboost.XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1)


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {
            "store": pd.Categorical(rng.choice([3, 1, 20, 7], 300), [20, 3, 7, 1]),
            "zip": pd.Categorical(rng.choice(["10115", "80331", "20095"], 300)),
            "price": rng.normal(size=300).round(2),
        }
    )
    y = x["store"].isin([3, 20]) ^ (x["zip"] == "80331")
    x.loc[::23, "store"] = np.nan
    return x, y.astype(int)


def as_read(x):
    return x.astype({"store": float, "zip": object})


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_categories_are_right_or_refused(write, rows, wrapper):
    fitted = WRAPPERS[wrapper](classifier()).fit(*rows)
    joblib.dump(fitted, "m.pkl")
    if not KEEPS_CATEGORIES:
        with pytest.raises(Unfit, match="does not hold the categories"):
            estimator(Path("m.pkl"), None, 1)
        return
    loaded = estimator(Path("m.pkl"), None, 1)
    for x in (rows[0], rows[0][5:6]):
        scores = loaded.outputs(as_read(x))["class_scores"]
        assert np.array_equal(scores, fitted.predict_proba(x))


@pytest.mark.skipif(not KEEPS_CATEGORIES, reason="needs XGBoost 3.1")
def test_categories_from_a_csv_file(write, rows):
    fitted = classifier().fit(*rows)
    joblib.dump(fitted, "m.pkl")
    expect_own_predictions("m.pkl", fitted, rows[0], tolerance=1e-5, task="binary")
    with pytest.raises(Unfit, match="not trained on") as caught:
        described(fitted, None, 1).predict(as_read(rows[0]).assign(store=4))
    assert caught.value.code == "unknown_categories"


@pytest.mark.skipif(not KEEPS_CATEGORIES, reason="needs XGBoost 3.1")
def test_categories_that_are_not_ascii():
    cities = np.random.default_rng(0).choice(["Bonn", "Köln", "Ulm", "Zürich"], 200)
    x = pd.DataFrame({"city": pd.Categorical(cities)})
    fitted = classifier().fit(x, pd.Series(cities).map({"Köln": 1, "Zürich": 2}).fillna(0))
    expected = fitted.predict_proba(x)
    scores = described(fitted, None, 1).outputs(x.astype(object))["class_scores"]
    assert np.array_equal(scores, expected)


def test_categories_in_an_array_are_refused(rows):
    with pytest.raises(Unfit) as caught:
        described(classifier().fit(*rows), "numpy", 1).predict(as_read(rows[0]).to_numpy())
    assert caught.value.code == "unknown_categories"


def test_a_model_behind_an_encoder_is_not_refused(rows):
    x = as_read(rows[0])
    encoder = make_column_transformer((OneHotEncoder(sparse_output=False), ["store", "zip"]))
    fitted = make_pipeline(encoder, classifier()).fit(x, rows[1])
    assert np.array_equal(described(fitted, None, 1).predict(x), fitted.predict(x))


def test_an_mlflow_booster_with_categories_is_refused(write, rows, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    mlflow = pytest.importorskip("mlflow")
    mlflow.xgboost.save_model(classifier().fit(*rows).get_booster(), "m", pip_requirements=[])
    with pytest.raises(Unfit, match="categor"):
        pyfunc(Path("m"), None, 1)
