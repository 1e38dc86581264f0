"""Intervals of marks on a scale and of heavy-tailed losses, and the values that they may hold."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

import gatekeeper
from benchmarks.calibration import distributions


def judge(tables, rule, task="per_example", **settings):
    frames = [pl.DataFrame(each).with_row_index("id") for each in tables]
    policy = {"task": task, "satisfice": [rule], **settings}
    return gatekeeper.check(frames[0], policy, *frames[1:]).rules[0]


def mean(bounds=None, **keys):
    return {"metric": "mean", "options": {"bounds": bounds} if bounds else {}, **keys}


@pytest.mark.parametrize("unit", [1e-3, 100, 1e6])
@pytest.mark.parametrize("kind", ["costs", "same costs", "right or wrong"])
def test_the_unit_of_a_column_changes_nothing(kind, unit):
    rng = np.random.default_rng(0)
    ours, theirs = rng.gamma(20, 0.01, (2, 100))
    marks = {
        "costs": (ours, theirs),
        "same costs": (ours, ours),
        "right or wrong": ((ours > 0.15) * 1.0, (theirs > 0.15) * 1.0),
    }[kind]
    plain, scaled = (
        judge([{"score": each * by} for each in marks], mean(max_regression="10%"))
        for by in (1, unit)
    )
    assert (scaled.status, scaled.test) == (plain.status, plain.test)
    assert np.divide(scaled.interval, unit) == pytest.approx(plain.interval)
    assert np.divide(scaled.difference_interval, unit) == pytest.approx(plain.difference_interval)


def test_marks_at_the_two_ends_of_a_scale_are_a_share():
    rule = judge([{"score": [5] * 27 + [1] * 3}], mean([1, 5], min=4))
    exact = binomtest(27, 30).proportion_ci()
    assert rule.interval == pytest.approx((1 + 4 * exact.low, 1 + 4 * exact.high))


def test_a_proven_limit_on_a_few_marks_asks_for_their_scale():
    tables = [{"score": [4, 5, 5] * 20}]
    asked = judge(tables, mean(min=4, evidence="proven"))
    assert asked.status == "inconclusive"
    assert "bounds" in asked.advice
    assert judge(tables, mean(min=4)).status == "pass"
    assert judge(tables, mean([1, 5], min=4, evidence="proven")).status == "pass"
    assert judge(tables, mean([-100, 5], min=4, evidence="proven")).status == "inconclusive"


@pytest.mark.parametrize("bounds", [[1, 4], [5, 1], [1], "wide"])
def test_bounds_that_cannot_be_right_are_refused(bounds):
    with pytest.raises(gatekeeper.GatekeeperError, match="bounds"):
        judge([{"score": [4, 5, 5]}], mean(bounds, min=4))


def test_a_rare_low_mark_is_allowed_for():
    assert distributions.marks("0 to 10, a rare 0", 30, 500)["limit"] < 0.035


def test_no_interval_holds_an_impossible_value():
    rng = np.random.default_rng(0)
    shares = {"score": [1] * 11 + [0], "w": rng.lognormal(size=12)}
    low, high = judge([shares], mean(min=0.5), columns={"weight": "w"}).interval
    assert 0 <= low < high <= 1
    label = rng.normal(size=8)
    tables = [{"label": label, "prediction": label + s * rng.laplace(size=8)} for s in (0.01, 1)]
    rule = judge(tables, {"metric": "rmse", "min_improvement": 0}, "regression")
    assert rule.difference_interval[0] >= -rule.baseline_value


def test_units_that_are_alike_do_not_collapse_an_interval():
    queries = {"query": np.arange(30) // 3, "label": [1, 0, 0] * 10, "score": [1.0] * 30}
    rule = {"metric": "mrr", "min": 0.6, "evidence": "proven"}
    assert judge([queries], rule, "ranking", columns={"group": "query"}).interval[0] < 0.45
    users = {"user": np.arange(2000) // 10, "score": ([1] * 7 + [0] * 3) * 200}
    grouped = judge([users], mean(min=0.5), columns={"group": "user"}).interval
    assert np.ptp(grouped) > 0.8 * np.ptp(binomtest(1400, 2000).proportion_ci())


def test_heavy_tails_are_allowed_for():
    # 7% is the bar at this size. Without the allowance, RMSE passes 13% and 18%.
    assert max(distributions.heavy_tails("t3", "normal", 200, 500).values()) < 0.07


def test_light_tails_cost_little():
    found = distributions.tail_cost("normal", 1000, 100)
    assert min(found["rmse, limit: power"], found["rmse, baseline: power"]) > 0.6
    assert max(found["rmse, limit: lost"], found["rmse, baseline: lost"]) <= 0.05


def test_a_far_better_model_passes_despite_its_tail():
    found = distributions.heavy_tails("t3", "normal", 1000, 50, gain=0.7)
    assert found["rmse, baseline"] > 0.9
