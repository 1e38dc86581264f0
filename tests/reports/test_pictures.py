"""The aggregates behind the pictures, against scikit-learn, SciPy and NumPy."""

import re

import numpy as np
import polars as pl
import pytest
from scipy.stats import ks_2samp
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix, roc_auc_score, roc_curve

from gatekeeper.report.formats import render
from gatekeeper.results import charts as pictures
from tests.metrics.cases import table_for
from tests.reports.cases import Page, drawn, illustrated, scored

F1 = {"task": "binary", "satisfice": [{"metric": "f1", "min": 0.1}]}
MAE = {"task": "regression", "satisfice": [{"metric": "mae", "max": 1}]}
DRIFT = {"distribution": [{"check": "drift", "between": ["dev", "test"]}]}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("digits", [1, 12])
def test_curves_and_confusion(weighted, digits):
    table = scored(5000, w=np.random.default_rng(1).random(5000))
    table = table.with_columns(pl.col("score").round(digits))
    label, score, weight = table["label"], table["score"], table["w"] if weighted else None
    verdict = illustrated(table, F1 | {"columns": {"weight": "w"} if weighted else {}})
    [sweep], [confusion] = drawn(verdict, pictures.Sweep), drawn(verdict, pictures.Confusion)
    fpr, tpr, cuts = roc_curve(label, score, sample_weight=weight, drop_intermediate=False)
    at = np.searchsorted(-cuts, -np.array(sweep.thresholds), side="right") - 1
    hits, alarms = (np.array(each) / each[0] for each in (sweep.positives, sweep.negatives))
    np.testing.assert_allclose([hits, alarms], [tpr[at], fpr[at]], atol=1e-12)
    assert np.abs(hits - alarms).max() == pytest.approx(np.abs(tpr - fpr).max())
    area = -np.trapezoid([*hits, 0], [*alarms, 0])
    assert area == pytest.approx(roc_auc_score(label, score, sample_weight=weight), abs=0.002)
    expected = confusion_matrix(label, score >= 0.5, sample_weight=weight)
    np.testing.assert_allclose(confusion.counts, expected * 5000 / expected.sum())


def test_calibration_and_the_ks_caption():
    table = scored(3000, skill=-1)
    verdict = illustrated(table, F1)
    [found] = drawn(verdict, pictures.Calibration)
    expected = calibration_curve(table["label"], table["score"], n_bins=10)
    np.testing.assert_allclose([found.observed, found.predicted], expected)
    gap = ks_2samp(*(part["score"] for part in table.partition_by("label"))).statistic
    assert f"widest gap is {gap:.4g}," in render(verdict, "html")


def test_a_thousand_classes_show_the_most_confused():
    label = np.arange(20_000) % 1000
    prediction = np.where(label == 777, 333, label)
    table = pl.DataFrame({"label": label, "prediction": prediction})
    verdict = illustrated(table, F1 | {"task": "multiclass"})
    [found] = drawn(verdict, pictures.Confusion)
    shown = list(map(int, found.classes))
    assert {333, 777} < set(shown)
    assert (found.others, np.sum(found.counts)) == (989, 20_000)
    expected = confusion_matrix(label, prediction, labels=shown)
    np.testing.assert_array_equal(np.array(found.counts)[:-1, :-1], expected)
    assert "(989 others)" in render(verdict, "html")


def test_residuals_show_a_funnel():
    rng = np.random.default_rng(0)
    prediction = rng.uniform(1, 10, 100_000)
    label = prediction + rng.normal(0.5, prediction)
    verdict = illustrated(pl.DataFrame({"label": label, "prediction": prediction}), MAE)
    [bands], [bins] = drawn(verdict, pictures.Residuals), drawn(verdict, pictures.Histogram)
    np.testing.assert_allclose(bands.high, 0.5 + 1.2816 * np.array(bands.predicted), rtol=0.08)
    counts, _ = np.histogram(label - prediction, [-np.inf, *bins.edges[1:-1], np.inf])
    np.testing.assert_allclose(bins.shares["candidate"], counts / 100_000)


def test_drifted_columns_are_overlaid():
    x = np.random.default_rng(0).normal(size=1000)
    dev = pl.DataFrame({"x": x, "same": x[::-1], "city": ["a", "b"] * 500})
    test = dev.with_columns(x=x + 1, city=pl.Series(["a", "c", "c", None] * 250))
    verdict = illustrated(None, DRIFT | {"datasets": {"dev": dev, "test": test}})
    found = {each.overlay.topic: each.overlay for each in drawn(verdict, pictures.Drifted)}
    assert found.keys() == {"x", "city"}
    shares = dict(zip(found["city"].levels, found["city"].shares["test"], strict=True))
    assert shares == {"a": 0.25, "b": 0, "c": 0.5, "(missing)": 0.25}
    counts, _ = np.histogram(x + 1, [-np.inf, *found["x"].edges[1:-1], np.inf])
    np.testing.assert_allclose(found["x"].shares["test"], counts / 1000)


def test_a_long_learning_curve_keeps_its_spike():
    loss = np.linspace(1, 0.5, 50_000)
    loss[31_234] = 9
    history = pl.DataFrame({"step": np.arange(50_000), "dev_loss": loss, "train_loss": loss / 2})
    policy = {"learning_curve": {"metric": "loss", "max_drop": 0.1}}
    [found] = drawn(illustrated({"name": "m", "history": history}, policy), pictures.History)
    steps, values = found.curves["dev"]
    assert len(steps) <= 202
    assert (steps[np.argmax(values)], max(values), found.best_step) == (31_234, 9, 49_999)
    assert max(found.curves["train"][1]) == 4.5


def test_the_page_does_not_grow_with_the_rows_and_is_repeatable():
    small, large = (illustrated(scored(rows), F1) for rows in (3000, 300_000))
    assert len(render(large, "html")) < 1.2 * len(render(small, "html"))
    assert render(small, "html") == render(small, "html")


@pytest.mark.parametrize(
    ("task", "metric", "title"),
    [
        ("multiclass", "accuracy", "Confusion matrix"),
        ("regression", "mae", "Residuals against"),
        ("per_example", "mean", "Distribution of score, on test"),
    ],
)
def test_each_task_has_its_pictures(task, metric, title):
    policy = {"task": task, "satisfice": [{"metric": metric, "max": 0.9}]}
    assert title in Page(render(illustrated(table_for(task, 0), policy), "html")).text


@pytest.mark.parametrize(
    "values", [[0.0], [7.0] * 4, [1e-310, 2e-310], [-1e150, 1e150], [1e15, 1e15 + 0.5], [0.1, 0.1]]
)
@pytest.mark.filterwarnings("error")
def test_odd_numbers_neither_crash_nor_change_the_verdict(values):
    column = values * 6
    tables = {
        "regression": (pl.DataFrame({"label": 0.0, "prediction": column}), MAE),
        "binary": (pl.DataFrame({"label": [0, 1] * 3 * len(values), "score": column}), F1),
    }
    for table, policy in tables.values():
        policy = policy | DRIFT | ({"threshold": 0} if policy is F1 else {})
        verdict = illustrated({"name": "m", "predictions": {"dev": table, "test": table}}, policy)
        assert verdict.errors == []
        page = render(verdict, "html")
        assert "<svg" in page
        assert not re.search(r'(d|x|y)="[^"]*(nan|inf)', page)


def test_a_value_too_large_to_draw_is_still_reported():
    policy = {"satisfice": [{"metric": "reported.x", "min": -1e308}]}
    assert "1e+308" in render(illustrated({"name": "m", "metrics": {"x": 1e308}}, policy), "html")


def test_the_top_class_is_calibrated_as_a_binary_event():
    scores = np.random.default_rng(0).dirichlet([1, 1, 1], 2000)
    label = np.where(np.arange(2000) % 2, scores.argmax(axis=1), 0)
    table = pl.DataFrame({"label": label, "p": scores})
    verdict = illustrated(table, F1 | {"task": "multiclass", "columns": {"class_scores": "p"}})
    [found] = drawn(verdict, pictures.Calibration)
    expected = calibration_curve(scores.argmax(axis=1) == label, scores.max(axis=1), n_bins=10)
    np.testing.assert_allclose([found.observed, found.predicted], expected)
    assert [each.against_rest for each in drawn(verdict, pictures.Sweep)] == ["0", "1", "2"]
