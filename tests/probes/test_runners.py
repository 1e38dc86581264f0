"""Real models, held against their own libraries' predictions."""

import pickle
from pathlib import Path
from unittest.mock import Mock

import joblib
import lightgbm
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import skops.io
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Perceptron, SGDClassifier
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC, NuSVC
from sklearn.tree import DecisionTreeClassifier

import gatekeeper
from gatekeeper.api import Unfit
from gatekeeper_builtin.runners.estimator import described, estimator
from gatekeeper_builtin.runners.onnx_graph import onnx as onnx_runner

ROWS = 400
EXACT = {"metric": "accuracy", "min": 1}


@pytest.fixture(scope="module")
def orders():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {
            "price": rng.normal(50, 10, ROWS).round(2),
            "items": rng.integers(1, 9, ROWS),
            "zip": rng.choice(["10115", "80331", "20095"], ROWS),
            "note": rng.choice(["fast please", "gift, wrapped", "no rush", "très vite"], ROWS),
        }
    )
    signal = x["price"] / 10 + 2 * (x["zip"] == "80331") + x["note"].str.contains("gift")
    y = pd.cut(signal + rng.normal(0, 0.5, ROWS), [-99, 5, 6.5, 99], labels=["low", "mid", "high"])
    x.loc[::17, "price"] = np.nan
    return x, y.astype(str).to_numpy()


@pytest.fixture(scope="module")
def pipeline(orders):
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["price"]),
        (StandardScaler(), ["items"]),
        (OneHotEncoder(handle_unknown="ignore"), ["zip"]),
        (TfidfVectorizer(token_pattern="[a-z]+"), "note"),
    )
    return make_pipeline(columns, LogisticRegression()).fit(*orders)


def values(model, x, labels, *rules, task="multiclass", suffix="csv", **policy):
    """The rules' values on `x`, saved with its columns reversed."""
    table = x[x.columns[::-1]].assign(label=labels)
    getattr(table, f"to_{suffix}")(f"test.{suffix}", index=False)
    policy |= {"task": task, "datasets": {"test": f"test.{suffix}"}, "satisfice": list(rules)}
    return [rule.value for rule in gatekeeper.check({"name": "m", "model": model}, policy).rules]


def expect_own_predictions(model, fitted, x, tolerance=1e-9, **policy):
    own = fitted.predict(x)
    accuracy, loss = values(model, x, own, EXACT, {"metric": "log_loss", "max": 9}, **policy)
    assert accuracy == 1
    assert loss == pytest.approx(log_loss(own, fitted.predict_proba(x)), rel=tolerance)


def test_a_pipeline_gets_its_types_from_a_csv_and_its_class_order_from_itself(
    write, orders, pipeline
):
    joblib.dump(pipeline, "m.joblib")
    expect_own_predictions("m.joblib", pipeline, orders[0], classes=["low", "mid", "high"])


@pytest.mark.parametrize("name", ["m.pkl", "m.skops"])
def test_other_formats_of_estimator(write, orders, pipeline, name):
    dumps = pickle.dumps if name == "m.pkl" else skops.io.dumps
    Path(name).write_bytes(dumps(pipeline))
    loaded, x = estimator(Path(name), None, 1), orders[0]
    assert loaded.features == list(x.columns)
    assert np.array_equal(loaded.outputs(x)["class_scores"], pipeline.predict_proba(x))


@pytest.mark.parametrize("zipmap", [True, False])
def test_the_onnx_export_of_a_pipeline(write, orders, pipeline, zipmap):
    # skl2onnx 1.20 imports estimators that scikit-learn 1.10 has removed.
    to_onnx = pytest.importorskip("skl2onnx", exc_type=ImportError).to_onnx
    x = orders[0]
    options = {LogisticRegression: {"zipmap": zipmap}, TfidfVectorizer: {"locale": "C"}}
    onnx.save(
        to_onnx(pipeline, x.astype({"price": "float32", "items": "float32"}), options=options),
        "m.onnx",
    )
    expect_own_predictions("m.onnx", pipeline, x, tolerance=1e-4)


def test_onnx_with_a_fixed_batch_and_weights_in_another_file(write):
    x = pd.DataFrame(np.random.default_rng(0).random((50, 300))).add_prefix("f")
    weights = np.arange(300, dtype=np.float32)[:, None]
    tensor = onnx.helper.make_tensor_value_info
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("MatMul", ["x", "w"], ["y"])],
        "linear",
        [tensor("x", onnx.TensorProto.FLOAT, [3, 300])],
        [tensor("y", onnx.TensorProto.FLOAT, [3, 1])],
        [onnx.numpy_helper.from_array(weights, "w")],
    )
    opset = [onnx.helper.make_opsetid("", 17)]
    model = onnx.helper.make_model(graph, opset_imports=opset, ir_version=8)
    onnx.save(model, "m.onnx", save_as_external_data=True, location="m.data")
    rules = {"metric": "mape", "max": 1}, {"metric": "model_size", "max": "1MB"}
    source = {"path": "m.onnx", "features": list(x.columns)}
    error, size = values(source, x, x.to_numpy() @ weights, *rules, task="regression")
    assert error < 1e-5
    assert size == Path("m.onnx").stat().st_size + weights.nbytes


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_lightgbm_with_categories(write, orders, suffix):
    x = orders[0].astype({"zip": "category", "note": "category"})
    fitted = lightgbm.LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1).fit(x, orders[1])
    joblib.dump(fitted, "m.joblib")
    expect_own_predictions("m.joblib", fitted, x, suffix=suffix)


def test_a_text_pipeline_with_margins_and_the_first_class_positive(write, orders):
    x, y = orders[0][["note"]], np.where(orders[1] == "high", "a", "b")
    fitted = make_pipeline(TfidfVectorizer(), LinearSVC()).fit(x["note"], y)
    joblib.dump(fitted, "m.joblib")
    (auc,) = values("m.joblib", x, y, {"metric": "roc_auc", "min": 0}, task="binary", positive="a")
    assert auc == pytest.approx(roc_auc_score(y == "a", -fitted.decision_function(x["note"])))


def test_an_estimator_with_no_names_is_not_handed_a_column_too_many(write, orders):
    x = orders[0][["items", "zip"]]
    joblib.dump(LinearRegression().fit(x[["items"]].to_numpy(), x["items"]), "m.joblib")
    with pytest.raises(gatekeeper.GatekeeperError, match=r"takes 1 value .* get 2 .*'features'"):
        source = {"path": "m.joblib", "features": ["items", "zip"]}
        values(source, x, x["items"], {"metric": "mse", "max": 1}, task="regression")


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize(
    "source",
    [
        {"path": "m.joblib"},
        {"path": "m.joblib", "input": "pandas"},
        {"path": "m.onnx"},
        {"python": "m.py:load"},
    ],
)
def test_a_model_with_unnamed_inputs_is_not_given_the_files_order(write, source):
    x = pd.DataFrame(np.random.default_rng(0).random((50, 2)), columns=["a", "b"])
    y = x["a"] + 3 * x["b"]
    joblib.dump(LinearRegression().fit(x.to_numpy(), y), "m.joblib")
    write("m.py", "def load():\n    return lambda batch: batch @ [1, 3]\n")
    graph = (
        '<ir_version: 8, opset_import: ["": 17]> g (float[N, 2] x) => (float[N, 1] y) '
        "<float[2, 1] w = {1, 3}> {y = MatMul(x, w)}"
    )
    onnx.save(onnx.parser.parse_model(graph), "m.onnx")
    rule = {"metric": "mae", "max": 1}
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        values(source, x, y, rule, task="regression")
    assert caught.value.faults[0].code == "features_needed"
    (error,) = values(source | {"features": ["a", "b"]}, x, y, rule, task="regression")
    assert error < 1e-5


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_every_classifier_decides_as_its_own_predict_does(write):
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 4, (120, 2)).astype(float), rng.choice(["no", "yes"], 120)
    models = [
        BaggingClassifier(n_estimators=4),
        CalibratedClassifierCV(cv=2),
        GaussianNB(),
        MultinomialNB(),
        DecisionTreeClassifier(),
        ExtraTreesClassifier(4),
        GradientBoostingClassifier(n_estimators=4),
        HistGradientBoostingClassifier(max_iter=4),
        KNeighborsClassifier(4),
        lightgbm.LGBMClassifier(n_estimators=4, verbose=-1, n_jobs=1),
        LogisticRegression(),
        MLPClassifier(4, max_iter=4),
        RandomForestClassifier(4),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.3),
    ]
    for model in models:
        joblib.dump(model.fit(x, y), "m.joblib")
        made = estimator(Path("m.joblib"), None, 1).outputs(x)
        assert list(made["prediction"]) == list(model.predict(x)), model


@pytest.mark.parametrize("kind", [LinearSVC, NuSVC, Perceptron, SGDClassifier, SVC])
@pytest.mark.parametrize("classes", [2, 4])
def test_margins_give_the_prediction_in_one_pass(kind, classes):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(300, 3)), rng.choice(list("abcd")[:classes], 300)
    model = kind(random_state=0).fit(x, y)
    own = model.predict(x)
    model.predict = Mock(wraps=model.predict)
    assert list(described(model, None, None).outputs(x)["prediction"]) == list(own)
    assert model.predict.called == (kind in (NuSVC, SVC) and classes > 2)


@pytest.mark.parametrize("model", [SVC(kernel="linear"), LinearSVC(fit_intercept=False)])
def test_a_row_on_the_boundary_gets_the_models_own_class(model):
    model, row = model.fit([[-1.0], [1.0]], ["a", "b"]), np.zeros((1, 1))
    assert model.decision_function(row) == 0
    assert described(model, None, None).outputs(row)["prediction"] == model.predict(row)


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_an_onnx_provider_that_does_not_start_is_not_replaced_by_the_cpu(write, monkeypatch):
    # As a build for GPUs does on a machine with none.
    listed = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: listed)
    graph = '<ir_version: 8, opset_import: ["": 17]> g (float[N] x) => (float[N] y) {y = Abs(x)}'
    onnx.save(onnx.parser.parse_model(graph), "m.onnx")
    with pytest.raises(Unfit, match="could not start 'CUDA"):
        onnx_runner(Path("m.onnx"), 1, provider=listed[0])


def test_a_missing_library_is_named_with_what_to_install(write, refused):
    write("onnxruntime.py", "raise ModuleNotFoundError('No module', name='onnxruntime')")
    manifest = {"name": "m", "model": write("m.onnx", b"graph")}
    assert "pip install 'model-gatekeeper[onnx]'" in refused(manifest)


def test_a_file_that_is_not_a_model(write, refused):
    assert "failed while loading" in refused({"name": "m", "model": write("m.onnx", b"junk")})
    saved = write("m.pkl", pickle.dumps({"model": 1}))
    assert "holds a dict, which has no `predict`" in refused({"name": "m", "model": saved})
