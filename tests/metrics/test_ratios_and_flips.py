"""Ratios and gaps between slices, scorecard metrics, and metrics that see the baseline."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from fairlearn.metrics import MetricFrame, selection_rate
from sklearn import metrics as sk
from statsmodels.stats.proportion import confint_proportions_2indep

import gatekeeper
from gatekeeper.policy.load import load_policy
from tests.helpers import frame, judged, refusal
from tests.metrics.cases import table_for

OURS, THEIRS = (table_for("binary", 3, 400, model) for model in (0, 1))
exactly = partial(pytest.approx, abs=1e-9)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(
    ("name", "function"), [("selection_rate", selection_rate), ("recall", sk.recall_score)]
)
def test_ratios_and_gaps_are_those_of_fairlearn(name, function, weight):
    expected = MetricFrame(
        metrics=function,
        y_true=OURS["label"].to_numpy(),
        y_pred=OURS["prediction"].to_numpy(),
        sensitive_features=OURS["part"].to_numpy(),
        sample_params={"sample_weight": weight and OURS[weight].to_numpy()},
    )
    rule = {"metric": name, "per": "part", "weight": weight or 1}
    ratio = judged(OURS, rule | {"min_ratio": 0.8})
    assert ratio.value == exactly(expected.ratio())
    assert ratio.interval[0] < ratio.value <= ratio.interval[1] <= 1
    assert judged(OURS, rule | {"max_gap": 0.01}).value == exactly(expected.difference())
    against = judged(OURS, rule | {"min_ratio": 0.8, "reference": 1})
    assert against.value == exactly(expected.group_min() / expected.by_group[1])


def selected(**slices):
    rows = [(name, int(i < k)) for name, (k, n) in slices.items() for i in range(n)]
    return frame(id=range(len(rows)), band=[r[0] for r in rows], prediction=[r[1] for r in rows])


def test_the_four_fifths_rule_needs_no_labels():
    rule = {"metric": "selection_rate", "per": "band", "min_ratio": "80%"}
    assert judged(selected(a=(40, 100), b=(50, 100)), rule).status == "pass"
    assert judged(selected(a=(39, 100), b=(50, 100)), rule).status == "fail"
    assert judged(selected(a=(0, 100), b=(50, 100)), rule).value == 0
    assert judged(selected(a=(0, 100), b=(0, 100)), rule).status == "inconclusive"
    assert judged(selected(a=(10, 100)), rule).status == "inconclusive"
    found = judged(selected(a=(120, 400), b=(250, 500)), rule | {"evidence": "proven"})
    score = confint_proportions_2indep(120, 400, 250, 500, compare="ratio", method="score")
    assert (found.status, found.interval) == ("fail", pytest.approx(score, abs=0.01))


@pytest.mark.parametrize("odd", [20, 95])
def test_a_gap_blames_the_outlying_slice(odd):
    table = selected(**{f"s{i}": (60 + i % 3, 100) for i in range(39)}, odd=(odd, 100))
    found = judged(table, {"metric": "selection_rate", "per": "band", "max_gap": "5%"})
    assert [d.name for d in found.details if d.status != "pass"] == ["odd"]
    assert found.status == "fail"
    assert "points" in found.message


@pytest.mark.parametrize("weight", [None, "w"])
def test_scorecard_metrics_follow_from_the_roc_curve(weight):
    label, score, w = OURS["label"], OURS["score"], weight and OURS[weight].to_numpy()
    fpr, tpr, _ = sk.roc_curve(label, score, sample_weight=w, drop_intermediate=False)
    rate = np.average(label, weights=w)
    captured = np.interp(0.15, rate * tpr + (1 - rate) * fpr, tpr)
    expected = {
        "gini": 2 * sk.roc_auc_score(label, score, sample_weight=w) - 1,
        "capture": captured,
        "lift": captured / 0.15,
    }
    for name, value in expected.items():
        options = {} if name == "gini" else {"share": 0.15}
        rule = {"metric": name, "min": 0, "options": options, "weight": weight or 1}
        assert judged(OURS, rule).value == exactly(value)


def test_costs_come_from_a_column_of_the_dataset():
    options = {"false_negative": "w * 10", "false_positive": 2}
    rule = {"metric": "expected_cost", "max": 9, "options": options, "where": "part > 0"}
    rows = OURS.filter(pl.col("part") > 0)
    cost = np.where(rows["label"] == 1, rows["w"] * 10, 2)[rows["label"] != rows["prediction"]]
    assert judged(OURS, rule).value == exactly(cost.sum() / len(rows))
    assert "candidate_columns" in refusal(OURS, rule, datasets={"test": OURS.drop("w")})


def test_a_plugin_reads_named_columns_of_each_model(tmp_path):
    plugin = tmp_path / "spend.py"
    plugin.write_text(
        "from gatekeeper.api import *\n"
        "def spend(*, tokens: ModelColumn, price: DatasetColumn):\n"
        "    return Mean(tokens * price)\n"
        "@hookimpl\n"
        "def gatekeeper_metrics():\n"
        "    return [Metric('spend', spend, better='lower')]\n"
    )
    ours, theirs = (t.with_columns(used=pl.col("score") * 9) for t in (OURS, THEIRS))
    rule = {"metric": "spend", "max_regression": 1, "options": {"tokens": "used", "price": "w"}}
    found = judged(ours, rule | {"per": "part"}, baseline=theirs.reverse(), plugins=[plugin])
    expected = [
        t.filter(part=0).select(pl.col("used") * pl.col("w")).mean() for t in (ours, theirs)
    ]
    assert found.details[0].value == exactly(expected[0].item())
    assert found.details[0].baseline_value == exactly(expected[1].item())
    [bound] = load_policy({"task": "binary", "satisfice": [rule], "plugins": [plugin]}).rules
    assert (bound.reads.model_columns, bound.reads.slices) == (("used",), ("w",))


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_metrics_that_see_the_baseline(task):
    ours, theirs = (table_for(task, 3, 400, model) for model in (0, 1))
    scores = ["score"] if task == "binary" else ["p0", "p1", "p2", "p3"]
    columns = {"class_scores": dict(enumerate(scores))} if scores[1:] else {}
    right = [t["label"] == t["prediction"] for t in (ours, theirs)]

    def value(name, *unread):
        tables = ours.drop(unread), theirs.drop(unread).reverse()
        return judged(tables[0], {"metric": name, "max": 1}, task, tables[1], columns=columns).value

    assert value("negative_flip_rate") == exactly((right[1] & ~right[0]).mean())
    agreed = sk.accuracy_score(theirs["prediction"], ours["prediction"])
    assert value("agreement", "label") == exactly(agreed)
    apart = np.abs((ours[scores] - theirs[scores]).to_numpy()).max()
    assert value("max_score_difference", "label") == exactly(apart)


def test_an_export_is_compared_with_its_original_in_other_tasks():
    original = frame(id=range(50), prediction=np.arange(50.0))
    export = original.with_columns(pl.col("prediction") + 1e-4)
    found = judged(export, {"metric": "max_score_difference", "max": 1e-3}, "regression", original)
    assert (found.status, found.value) == ("pass", exactly(1e-4))
    marks = [frame(id=range(4), score=each) for each in ([1, 0, 0, 1], [1, 1, 0, 0])]
    flips = {"metric": "negative_flip_rate", "max": "2%"}
    assert judged(marks[0], flips, "per_example", marks[1]).value == 0.25


def test_such_a_metric_needs_a_baseline_and_takes_no_margin():
    rule = {"metric": "agreement", "min": 0.5}
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        judged(OURS, rule)
    assert caught.value.faults[0].code == "no_baseline"
    assert refusal(OURS, {"metric": "agreement", "max_regression": 0.1}, baseline=THEIRS)
    policy = {"task": "binary", "satisfice": [rule, {"metric": "accuracy", "min": 0.5}]}
    assert gatekeeper.check(OURS, policy, "trivial").rules[0].status == "waived"


@pytest.mark.parametrize(
    ("task", "name", "meant"),
    [
        ("binary", "auc", "roc_auc"),
        ("binary", "F1-score", "f1"),
        ("binary", "acuracy", "accuracy"),
        ("binary", "map_", None),
        ("binary", "f2", None),
        ("binary", "RMSE", None),
        ("regression", "mapp", None),
        ("regression", "mean_absolute_error", "mae"),
    ],
)
def test_a_wrong_name_is_offered_only_the_same_measure(task, name, meant):
    said = refusal(OURS, {"metric": name, "min": 0.5}, task)
    assert f"Did you mean '{meant}'" in said if meant else "Did you mean" not in said


def test_two_tops_that_are_all_positive_do_not_prove_a_tie():
    apart = (pl.col("score") + pl.col("label") + pl.col("id") / 1e6) / 2
    ours, theirs = (t.with_columns(apart).drop("prediction") for t in (OURS, THEIRS))
    rule = {"metric": "capture", "options": {"share": 0.01}, "max_regression": 0}
    found = judged(ours, rule, baseline=theirs)
    assert (found.difference, found.status) == (exactly(0), "inconclusive")
