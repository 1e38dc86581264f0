import numpy as np
import polars as pl
import pytest

import gatekeeper
from tests.helpers import frame, judged, refusal
from tests.metrics.cases import table_for


def reporting(value, name="accuracy"):
    return {"name": "m", "metrics": {name: value}}


def hits(right, wrong, **more):
    return frame(id=range(right + wrong), score=[1] * right + [0] * wrong, **more)


@pytest.mark.parametrize(
    ("metric", "baseline", "value", "keys", "status"),
    [
        ("mae", None, 1, {"max": 0}, "fail"),
        ("mae", None, 0, {"max": 0}, "pass"),
        ("accuracy", 0.95, 0.94, {"max_regression": 0.01}, "pass"),
        ("accuracy", 0.95, 0.9399, {"max_regression": 0.01}, "fail"),
        ("accuracy", 0.1, 0.3, {"min_improvement": 0.2}, "pass"),
        ("mae", 0, 0.3, {"max_regression": "5%"}, "fail"),
        ("mae", 0, 0, {"max_regression": "5%"}, "pass"),
        ("r2", -0.2, -0.4, {"max_regression": "5%"}, "fail"),
        ("r2", -0.2, -0.21, {"max_regression": "5%"}, "pass"),
        ("hours", 4, 3, {"min_improvement": "25%", "options": {"better": "lower"}}, "pass"),
    ],
)
def test_limits_and_margins_as_observed(metric, baseline, value, keys, status):
    baseline = None if baseline is None else reporting(baseline, metric)
    assert (
        judged(
            reporting(value, metric), {"metric": f"reported.{metric}", **keys}, baseline=baseline
        ).status
        == status
    )


def test_the_same_on_computed_metrics():
    rule = {"metric": "mean", "max_regression": 0.01, "evidence": "observed"}
    assert judged(hits(94, 6), rule, "per_example", hits(95, 5)).status == "pass"
    exact = frame(label=[1, 2, 3], prediction=[1, 2, 3])
    rule = {"metric": "mae", "max_regression": "5%", "evidence": "observed"}
    assert judged(exact, rule, "regression", exact).status == "pass"
    assert (
        judged(exact.with_columns(pl.col("prediction") + 0.3), rule, "regression", exact).status
        == "fail"
    )


def test_a_near_miss_shows_its_digits():
    verdict = gatekeeper.check(
        reporting(0.89996), {"satisfice": [{"metric": "reported.accuracy", "min": 0.9}]}
    )
    assert not verdict
    assert str(verdict).count("0.89996") == 2


@pytest.mark.parametrize(
    "keys", [{"min": 0}, {"max": 1}, {"max_regression": 1}, {"min_improvement": 0}]
)
@pytest.mark.parametrize("value", [float("nan"), float("inf"), None, True, "good"])
def test_a_reported_value_must_be_a_number(keys, value):
    assert "must be a" in refusal(
        reporting(value), {"metric": "reported.accuracy", **keys}, baseline=reporting(0.5)
    )


def test_reported_numbers_come_from_a_file_and_never_stand_in(write):
    write("m/metrics.json", {"train": {"hours": 3}, "accuracy": 1})
    manifest = write("m/model.json", {"name": "m", "metrics": "metrics.json"})
    assert judged(manifest, {"metric": "reported.train.hours", "max": 6}).value == 3
    assert "Did you mean 'train.hours'?" in refusal(
        manifest, {"metric": "reported.train.hour", "max": 6}
    )
    assert "no predictions" in refusal(manifest, {"metric": "accuracy", "min": 0.5})


@pytest.mark.parametrize(
    ("limit", "observed", "proven", "unrefuted"),
    [
        (0.7, "pass", "pass", "pass"),
        (0.88, "pass", "inconclusive", "pass"),
        (0.92, "fail", "inconclusive", "pass"),
        (0.99, "fail", "fail", "fail"),
    ],
)
def test_evidence(limit, observed, proven, unrefuted):
    found = [
        judged(hits(90, 10), {"metric": "mean", "min": limit, "evidence": evidence}, "per_example")
        for evidence in ("observed", "proven", "unrefuted")
    ]
    assert [each.status for each in found] == [observed, proven, unrefuted]
    assert ("within noise" in found[0].message) == (proven == "inconclusive")
    assert ("could have detected" in found[2].message) == (unrefuted == "pass")


def test_a_warning_does_not_block():
    rules = [{"metric": "mean", "min": 0.5}, {"metric": "mean", "min": 0.99, "severity": "warn"}]
    verdict = gatekeeper.check(hits(9, 1), {"task": "per_example", "satisfice": rules})
    assert verdict.passed
    assert verdict.rules[1].status == "fail"


def test_identical_predictions():
    table = table_for("binary", 0, 3000)
    optimize = gatekeeper.check(
        table, {"task": "binary", "optimize": {"metric": "f1"}}, table
    ).rules[0]
    assert (optimize.id, optimize.status) == ("optimize", "fail")
    assert "identical" in optimize.message
    for metric in ("accuracy", "f1", "roc_auc", "log_loss"):
        assert (
            judged(table, {"metric": metric, "max_regression": "3%"}, baseline=table).status
            == "pass"
        )
        assert (
            judged(
                table[:20], {"metric": metric, "max_regression": "3%"}, baseline=table[:20]
            ).status
            == "inconclusive"
        )


@pytest.mark.parametrize("metric", ["accuracy", "f1", "roc_auc", "log_loss"])
def test_an_inconclusive_rule_names_the_margin_that_it_would_pass(metric):
    ours, theirs = table_for("binary", 0), table_for("binary", 0, model=1)
    found = judged(ours, {"metric": metric, "min_improvement": 0}, baseline=theirs)
    assert found.status == "inconclusive"
    assert found.rows_needed > found.rows
    margin = found.could_pass["max_regression"]
    assert (
        judged(ours, {"metric": metric, "max_regression": margin}, baseline=theirs).status == "pass"
    )
    assert (
        judged(ours, {"metric": metric, "max_regression": margin * 0.9}, baseline=theirs).status
        != "pass"
    )


@pytest.mark.parametrize(
    ("task", "metric", "columns", "why"),
    [
        ("binary", "roc_auc", {"label": [1, 1], "score": [0.2, 0.9]}, "one class"),
        (
            "binary",
            "precision",
            {"label": [1, 0], "prediction": [0, 0]},
            "no row is predicted positive",
        ),
        ("regression", "r2", {"label": [0.1] * 3, "prediction": [0.1] * 3}, "constant"),
        ("regression", "mape", {"label": [0, 1], "prediction": [1, 1]}, "zero"),
    ],
)
@pytest.mark.parametrize("evidence", ["observed", "proven", "unrefuted"])
def test_undefined_is_inconclusive(task, metric, columns, why, evidence):
    found = judged(frame(**columns), {"metric": metric, "min": 0, "evidence": evidence}, task)
    assert (found.status, found.value) == ("inconclusive", None)
    assert why in found.message


def test_degenerate_but_defined():
    constant = judged(
        frame(label=[1] + [0] * 99, score=[0.5] * 100), {"metric": "average_precision", "min": 0}
    )
    assert constant.value == pytest.approx(0.01)
    assert "constant" in constant.cautions
    assert judged(frame(label=[1, 0], prediction=[0, 1]), {"metric": "f1", "min": 0}).value == 0


def test_a_few_rows_that_dominate_are_pointed_out():
    errors = np.random.default_rng(0).normal(size=1000)
    rule = {"metric": "rmse", "min": 0}
    assert (
        judged(
            frame(label=errors, prediction=0 * errors + 1e-9 * errors), rule, "regression"
        ).cautions
        == []
    )
    errors[:2] = 60
    assert (
        "2 rows of 1,000"
        in judged(frame(label=errors, prediction=1e-9 * errors), rule, "regression").message
    )


def test_trivial_is_the_best_constant_for_each_metric():
    rng = np.random.default_rng(0)
    coin = frame(label=np.arange(2000) % 10 == 0, score=rng.random(2000))
    entropy = -(0.1 * np.log(0.1) + 0.9 * np.log(0.9))
    best = {
        "f1": 2 / 11,
        "accuracy": 0.9,
        "log_loss": entropy,
        "logistic_loss": entropy,
        "brier": 0.09,
        "roc_auc": 0.5,
        "mcc": 0,
        "hinge_loss": 0.2,
    }
    for metric, value in best.items():
        found = judged(coin, {"metric": metric, "min_improvement": 0}, baseline="trivial")
        assert found.baseline_value == pytest.approx(value)
        assert found.status != "pass"
    y = rng.lognormal(size=301)
    for metric, options in (
        ("mse", {}),
        ("mae", {}),
        ("mape", {}),
        ("huber_loss", {}),
        ("pinball_loss", {"alpha": 0.9}),
        ("max_error", {}),
    ):
        rule = {"metric": metric, "options": options, "min_improvement": 0}
        found = judged(frame(label=y, prediction=y * 1.01), rule, "regression", "trivial")
        guesses = frame(
            label=np.tile(y, 301),
            prediction=np.repeat(y, 301),
            guess=np.repeat(np.arange(301), 301),
        )
        others = judged(
            guesses, {"metric": metric, "options": options, "min": 0, "per": "guess"}, "regression"
        )
        assert found.baseline_value <= others.value + 1e-12
        assert found.status == "pass"


def test_what_has_no_constant_is_waived_but_keeps_its_limit():
    rule = {"metric": "reported.accuracy", "max_regression": 0}
    policy = {"satisfice": [rule, {"metric": "reported.accuracy", "min": 0.1}]}
    assert gatekeeper.check(reporting(0.5), policy, "trivial").rules[0].status == "waived"
    assert judged(reporting(0.5), rule | {"min": 0.9}, baseline="trivial").status == "fail"


def test_the_verdict_in_a_notebook():
    verdict = gatekeeper.check(
        {"name": "<script>", "metrics": {"a": 1}},
        {"satisfice": [{"metric": "reported.a", "min": 2}]},
    )
    assert "<table>" in verdict._repr_html_()
    assert "&lt;script&gt;" in verdict._repr_html_()


def test_reported_numbers_and_their_limits_must_be_in_the_range_of_the_metric():
    rule = {"metric": "reported.accuracy"}
    assert judged(reporting("94%"), rule | {"min": "90%"}).status == "pass"
    assert "outside the range" in refusal(reporting(0.94), rule | {"max": 90})
    assert "runs from 0 to 1" in refusal(reporting(61), rule | {"min": 0.9})
    assert "usual sign" in refusal(
        reporting(-2.5, "log_loss"), {"metric": "reported.log_loss", "max": 0.3}
    )
