import itertools
import math
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import gatekeeper_builtin
from gatekeeper.api import (
    Codec,
    Fetched,
    Inference,
    Influence,
    Loaded,
    Mean,
    Metric,
    ModelProtocol,
    OmnibusTest,
    Probe,
    Reader,
    RuleKind,
    Runner,
    SanityCheck,
    StatTest,
    Store,
    Task,
    TwoSampleTest,
)
from gatekeeper.api.rules import Reads, RuleKeys
from gatekeeper.registry import KINDS
from gatekeeper.testing import ConformanceError, SampleModel, check_plugin, provided_by
from tests.helpers import ROOT

EXAMPLE = ROOT / "plugins" / "example" / "gatekeeper_example"
BUILT_IN = provided_by("builtin")
BATCH = np.random.default_rng(0).normal(size=(12, 2))
WEIGHTS = np.array([1.0, -2.0])
calls = itertools.count()


@pytest.mark.parametrize(
    "item",
    [item for item in BUILT_IN if not isinstance(item, Runner)],
    ids=lambda item: f"{type(item).__name__}-{item.name}",
)
def test_every_built_in_conforms(item):
    between, drop = {"between": ["dev", "test"]}, {"metric": "f1", "max_drop": 0.1}
    keys = {"metric": {"metric": "f1"}, "generalization": drop, "learning_curve": drop}
    keys["invariant"] = {"column": "x"}
    keys["monotonic"] = {"column": "x", "direction": "increasing"}
    is_rule = isinstance(item, RuleKind)
    needed = {"interval_score": {"level": 0.8}, "hit_rate": {"k": 1}}
    needed["quantile_loss"] = {"levels": [0.1, 0.9], "columns": ["low", "high"]}
    needed["retrieval"] = {"query": list("aaabbb"), "doc": list("xyzxyz")}
    needed["multilabel"] = dict.fromkeys(("label", "prediction", "score"), [[0, 1], [1, 1]] * 3)
    options = keys.get(item.name, between) if is_rule else needed.get(item.name)
    check_plugin(item, options=options and {item.name: options})


def test_every_built_in_runner_conforms(write):
    import joblib
    import lightgbm
    import onnx
    import xgboost
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression().fit(BATCH, (BATCH @ WEIGHTS > 0) * 1)
    joblib.dump(model, "m.joblib")
    graph = '<ir_version: 8, opset_import: ["": 17]> g (float[N, 2] x) => (float[N] y)'
    onnx.save(onnx.parser.parse_model(graph + "{y = ReduceMax<axes=[1], keepdims=0>(x)}"), "m.onnx")
    write("conforming.py", "def load():\n    return lambda batch: batch[:, 0]\n")
    models = {
        "sklearn": SampleModel("m.joblib", BATCH, model.predict(BATCH)),
        "onnx": SampleModel("m.onnx", BATCH, BATCH.max(axis=1)),
        "python": SampleModel("conforming.py", BATCH, BATCH[:, 0], entry="conforming.py:load"),
    }
    trees = xgboost.XGBRegressor(n_estimators=2, n_jobs=1).fit(BATCH, BATCH[:, 0])
    trees.save_model("m.json")
    leaves = lightgbm.LGBMRegressor(n_estimators=2, min_child_samples=2, n_jobs=1, verbose=-1)
    leaves.fit(BATCH, BATCH[:, 0]).booster_.save_model("m.txt")
    models["xgboost"] = models["booster"] = SampleModel("m.json", BATCH, trees.predict(BATCH))
    models["lightgbm"] = SampleModel("m.txt", BATCH, leaves.booster_.predict(BATCH))
    # These need heavy libraries, so they are checked with the tests that have them.
    heavy = ("pyfunc", "catboost")
    for runner in (
        item for item in BUILT_IN if isinstance(item, Runner) and item.name not in heavy
    ):
        check_plugin(runner, models={runner.name: models[runner.name]})


def test_the_example_plugins_own_tests_pass():
    command = [sys.executable, "-m", "pytest", "-q", "-W", "error", "-p", "no:cacheprovider"]
    done = subprocess.run(command, cwd=EXAMPLE.parent, capture_output=True, text=True, check=False)
    assert f"{len(list(EXAMPLE.glob('[a-z]*.py')))} passed" in done.stdout, done.stdout


def error(y_true, y_pred):
    return np.abs(y_true - y_pred).mean()


def metric(function, **more):
    return Metric("m", function, **{"better": "lower", "tasks": ("regression",), **more})


def in_place(y_true, y_pred):
    y_pred -= y_true
    return np.abs(y_pred).mean()


def timid(y_true, y_pred, weight):
    losses = np.abs(y_true - y_pred)
    value = np.average(losses, weights=weight)
    return Influence(value, weight * (losses - value) / weight.sum() / 3)


def z_test(stretch=1.0, sign=1, sides=2):
    def test(candidate, baseline, margin, confidence):
        from scipy.special import ndtr, ndtri

        gains = sign * (candidate - baseline)
        spread = stretch * gains.std(ddof=1) / math.sqrt(len(gains))
        half = ndtri((1 + confidence) / 2) * spread
        p_value = sides * ndtr(-abs(gains.mean() - margin) / spread)
        return Inference(gains.mean() - half, gains.mean() + half, p_value)

    return test


def ignoring(name, value):
    def test(candidate, baseline, margin, confidence):
        return z_test()(
            candidate, baseline, **{"margin": margin, "confidence": confidence, name: value}
        )

    return test


def linear(wrap):
    def load(path):
        weights = np.load(path)
        return wrap(lambda batch: batch @ weights)

    return Runner("r", load, suffixes=(".npy",))


def omnibus(function):
    return OmnibusTest("o", function, design="runs")


ANOVA, KS = (
    next(i for i in BUILT_IN if i.name == n and "Test" in type(i).__name__) for n in ("anova", "ks")
)
BINARY = {"tasks": ("binary",), "better": "higher"}


def rule_kind(judge):
    return RuleKind("r", judge, keys=RuleKeys, reads=lambda rule: Reads(), sections={"r": "single"})


BROKEN = [
    (rule_kind(lambda rule: rule.result("pass")), "no `message`"),
    (rule_kind(lambda rule: rule.result("pass", message=str(next(calls)))), "two results"),
    (Task("t", lambda table: table.text("label")), "no `outputs`"),
    (Task("t", lambda table: [1], outputs={"y_pred": lambda t: t.text("prediction")}), "shape"),
    (Reader("r", lambda data: {}, suffixes=(".CSV",)), "never match"),
    (metric(error, better="higher"), "would promote the worse model"),
    (metric(error, bounds=(0, 1)), "outside its `bounds`"),
    (metric(error, tasks="regression"), "`tasks` must be a tuple"),
    (metric(lambda y_true, y_pred: 0.5), "one that guesses alike"),
    (metric(lambda y_true, y_pred: math.nan), "no finite value"),
    (metric(lambda y_true, y_pred: np.abs(y_true - y_pred)), "not one number"),
    (metric(lambda y_true, y_pred: error(y_true[:50], y_pred[:50])), "order of the rows"),
    (metric(lambda y_true, y_pred: error(y_true, y_pred) + next(calls)), "two calls"),
    (metric(lambda y_true, y_pred, weight: error(y_true, y_pred)), "weight 0 still count"),
    (metric(lambda y_true, y_pred, *, k: 0), "give its option"),
    (metric(lambda y_true, y_pred: Mean(np.abs(y_true - y_pred)[1:])), "row"),
    (metric(in_place), "read-only"),
    (metric(timid), "its `Influence` says"),
    (
        metric(lambda y_true, y_pred: int(y_true @ y_pred) / int(y_pred.sum()), **BINARY),
        "raise `Undefined` there",
    ),
    (metric(lambda confusion: confusion.tp.sum(-1) / confusion.total.max(), **BINARY), "stack"),
    (StatTest("t", z_test(stretch=0.5)), "2.5% is promised"),
    (StatTest("t", z_test(sign=-1), margins=False), "candidate minus baseline"),
    (StatTest("t", z_test(sides=1)), "p-value and its interval disagree"),
    (StatTest("t", ignoring("margin", 0)), "p-value and its interval disagree"),
    (StatTest("t", ignoring("confidence", 0.95)), "does not widen"),
    (StatTest("t", z_test(), limits=True), "takes 'baseline'"),
    (StatTest("t", lambda estimate: Inference(estimate, estimate, 0)), "gives no interval"),
    (StatTest("t", lambda estimate: (estimate, estimate, 1)), "not an Inference"),
    (TwoSampleTest("d", lambda distance: 1.0), "misses a gross difference"),
    (
        TwoSampleTest("d", lambda distance, sizes: KS.function(2 * distance, sizes)),
        "with no difference",
    ),
    (TwoSampleTest("d", lambda distance: -1), r"outside \[0, 1\]"),
    (TwoSampleTest("d", lambda distance, sizes: KS.function(distance, (200, 120))), "'sizes'"),
    (omnibus(lambda scores: 0.5), "must return a dict"),
    (omnibus(lambda scores: {"statistic": 1, "p_value": 0.01}), "with no difference"),
    (omnibus(lambda scores: ANOVA.function(scores[:2])), "order of the candidates"),
    (Probe("p", lambda seconds: seconds.mean(), better="higher"), "promote the worse model"),
    (Probe("p", lambda model: model.load(), better="higher"), "promote the worse model"),
    (Probe("p", lambda seconds: -seconds.mean(), better="higher"), "outside its `bounds`"),
    (Probe("p", lambda seconds: seconds, better="lower"), "not a number"),
    (Probe("p", lambda files: next(calls), better="lower"), "two calls"),
    (Probe("p", lambda process: process.no_such_thing(), better="lower"), "crashed"),
    (linear(lambda predict: 3), "not a function of a batch"),
    (linear(lambda predict: lambda batch: predict(batch)[1:]), "for each row"),
    (linear(lambda predict: lambda batch: predict(batch - batch.mean(0))), "other rows"),
    (linear(lambda predict: lambda batch: predict(batch) + next(calls)), "two calls"),
    (linear(lambda predict: lambda batch: -predict(batch)), "`expected`"),
    (linear(lambda predict: Loaded(lambda batch: batch, classes="abc")), "names 3 classes"),
    (replace(linear(Loaded), suffixes=(".NPY",)), "lower case"),
    (Runner("r", lambda path: lambda batch: batch @ WEIGHTS), "does not exist"),
    (ModelProtocol("p", lambda url: url), "not a `Codec`"),
    (ModelProtocol("p", lambda url: Codec(url, len, len)), "order of the rows"),
    (Store("shelf", lambda uri: Fetched(uri, {"name": "m"})), "names no model"),
    (Store("shelf", lambda uri: 1 / 0), "by raising `Unfit`"),
    (Store("My shelf", lambda uri: None), "must be a URI scheme"),
    (SanityCheck("c", lambda y_true: "always."), "refuses an honest"),
]


@pytest.fixture
def sample(write):
    np.save("weights.npy", WEIGHTS)
    return {"r": SampleModel("weights.npy", BATCH, BATCH @ WEIGHTS)}


@pytest.mark.parametrize(("item", "cause"), BROKEN, ids=lambda each: type(each).__name__)
def test_a_broken_plugin_is_caught(item, cause, sample):
    with pytest.raises(ConformanceError, match=cause):
        check_plugin(item, models=sample if isinstance(item, Runner) else None)


def test_what_those_were_made_from_conforms_and_every_kind_is_covered(sample):
    check_plugin(metric(error))
    check_plugin(StatTest("t", z_test()))
    check_plugin(linear(Loaded), models=sample)
    assert {type(item) for item, _ in BROKEN} == {kind.type for kind in KINDS}


def test_a_runner_with_no_sample_is_not_passed_in_silence():
    with pytest.warns(UserWarning, match="were not checked"):
        check_plugin(linear(Loaded))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("def gatekeeper_metrics(): return []", "needs the decorator"),
        ("@hookimpl\ndef gatekeeper_metric(): return []", "is not a hook"),
        ("@hookimpl\ndef gatekeeper_metrics(): return []", "provides nothing"),
        ("@hookimpl\ndef gatekeeper_metrics(): return [len]", "list of Metric"),
        (
            "@hookimpl\ndef gatekeeper_metrics(): return [Metric('f1', lambda: 1, better=None)]",
            "given twice",
        ),
    ],
)
def test_a_file_that_the_gate_would_refuse_is_caught(write, body, cause):
    with pytest.raises(ConformanceError, match=cause):
        check_plugin(Path(write("p.py", f"from gatekeeper.api import Metric, hookimpl\n{body}\n")))


def test_plugins_and_options_are_found_by_name():
    assert len(provided_by(gatekeeper_builtin)) == len(BUILT_IN)
    with pytest.raises(ConformanceError, match="Did you mean 'builtin'"):
        check_plugin("built_in")
    with pytest.raises(ConformanceError, match="nothing called 'tail_eror'"):
        check_plugin(EXAMPLE / "metric.py", options={"tail_eror": {}})
    with pytest.raises(ConformanceError, match="Quantiles must be in the range"):
        check_plugin(EXAMPLE / "metric.py", options={"tail_error": {"quantile": 2}})


def test_the_checks_need_no_test_framework():
    code = "import sys, gatekeeper.testing; print('pytest' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
