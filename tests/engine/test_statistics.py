"""Intervals and p-values against scipy and statsmodels, and against each other."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar

from tests.helpers import frame, judged, refusal
from tests.metrics.cases import BUILT_IN, result_of, table_for

OURS, THEIRS = table_for("regression", 3, 400), table_for("regression", 3, 400, model=1)
LOSSES = [(t["label"] - t["prediction"]).abs().to_numpy() for t in (OURS, THEIRS)]


def compared(**keys):
    columns = keys.pop("columns", {})
    return judged(
        OURS, {"metric": "mae", "min_improvement": 0, **keys}, "regression", THEIRS, columns=columns
    )


@given(st.integers(0, 60), st.integers(1, 60))
def test_a_share_gets_the_exact_interval(right, wrong):
    found = judged(
        frame(label=[1] * (right + wrong), prediction=[1] * right + [0] * wrong),
        {"metric": "recall", "min": 0.5},
    )
    exact = stats.binomtest(right, right + wrong)
    assert found.interval == pytest.approx(tuple(exact.proportion_ci()))
    assert found.p_value == pytest.approx(exact.pvalue)


@given(st.integers(0, 30), st.integers(1, 30))
def test_mcnemar(wins, losses):
    ours = frame(label=[1] * (wins + losses + 20), prediction=[1] * wins + [0] * losses + [1] * 20)
    theirs = ours.with_columns(prediction=pl.Series([0] * wins + [1] * (losses + 20)))
    for test, exact in (("mcnemar", False), ("mcnemar_exact", True)):
        found = judged(
            ours, {"metric": "accuracy", "min_improvement": 0, "test": test}, baseline=theirs
        )
        expected = mcnemar([[20, wins], [losses, 0]], exact=exact, correction=False).pvalue
        assert found.p_value == pytest.approx(expected)
        assert (found.status == "inconclusive") == (expected > 0.05)


def test_paired_t():
    found, expected = compared(test="paired_t"), stats.ttest_rel(*LOSSES)
    assert found.p_value == pytest.approx(expected.pvalue)
    assert found.difference_interval == pytest.approx(tuple(expected.confidence_interval()))
    assert compared().test == "paired_t"


@pytest.mark.parametrize("test", ["bootstrap", "permutation", "score"])
def test_other_tests_come_near_it_on_ample_rows(test):
    found, expected = compared(test=test), stats.ttest_rel(*LOSSES)
    assert found.p_value == pytest.approx(expected.pvalue, abs=0.06)
    assert found.difference_interval == pytest.approx(
        tuple(expected.confidence_interval()), abs=0.012
    )


@pytest.mark.parametrize("test", ["bootstrap", "permutation"])
def test_resamples_bound_the_p_value(test):
    perfect = OURS.with_columns(prediction="label")
    rule = {"metric": "mae", "min_improvement": 0, "test": test, "resamples": 99}
    assert (
        0.01
        <= judged(perfect, rule, "regression", THEIRS, allow=["output_is_label"]).p_value
        <= 0.02
    )


def test_a_test_that_does_not_fit_the_data():
    assert "test: auto" in refusal(
        OURS, {"metric": "mae", "min_improvement": 0, "test": "mcnemar"}, "regression", THEIRS
    )
    assert "test: auto" in refusal(
        OURS, {"metric": "r2", "min_improvement": 0, "test": "paired_t"}, "regression", THEIRS
    )


def test_the_median_gets_order_statistics():
    found = judged(OURS, {"metric": "median_absolute_error", "max": 0.7}, "regression")
    assert found.interval == pytest.approx(
        tuple(stats.quantile_test(LOSSES[0]).confidence_interval())
    )


def test_groups_are_the_units():
    group, difference = OURS["g"].to_numpy(), LOSSES[0] - LOSSES[1]
    without = np.array([difference[group != g].mean() for g in range(20)])
    half = stats.t.ppf(0.975, 19) * np.sqrt(19 * without.var())
    grouped = compared(columns={"group": "g"})
    assert 1 <= np.ptp(grouped.difference_interval) / (2 * half) < 1.25
    copies = [
        pl.concat([t] * 10).with_columns(copy_of="id", id=pl.int_range(4000))
        for t in (OURS, THEIRS)
    ]
    repeated = judged(
        copies[0],
        {"metric": "mae", "min_improvement": 0},
        "regression",
        copies[1],
        columns={"group": "copy_of"},
    )
    assert repeated.difference_interval == pytest.approx(compared().difference_interval, abs=0.01)
    for test in ("auto", "bootstrap"):
        few = compared(columns={"group": "part"}, test=test)
        assert (few.status, few.difference_interval) == ("inconclusive", None)
        assert "3 groups" in few.message


@pytest.mark.parametrize("roles", [{}, {"weight": "w"}, {"group": "g"}], ids=str)
@pytest.mark.parametrize(
    "name", ["accuracy", "precision", "f1", "roc_auc", "average_precision", "log_loss"]
)
def test_an_interval_and_its_p_value_agree(name, roles):
    ours, theirs = table_for("binary", 5, 60), table_for("binary", 5, 60, model=1)
    first = result_of(name, "binary", ours, theirs, roles=roles, test="score", max_regression=0)
    worst = (
        -first.difference_interval[0]
        if BUILT_IN[name].better == "higher"
        else first.difference_interval[1]
    )
    assert result_of(
        name, "binary", ours, theirs, roles=roles, test="score", max_regression=worst
    ).p_value == pytest.approx(0.05)
    assert judged(
        ours, {"metric": name, "min": first.interval[0], "test": "score"}, columns=roles
    ).p_value == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("name", "task"),
    [
        *((name, "binary") for name in ("f1", "mcc", "roc_auc", "average_precision")),
        *((name, "multiclass") for name in ("f1", "cohen_kappa", "roc_auc")),
        ("r2", "regression"),
        ("silhouette", "clustering"),
    ],
)
def test_one_pass_gives_the_bootstraps_width(name, task):
    table = table_for(task, 2, 300 if name == "silhouette" else 1500)
    ours, theirs = (
        result_of(name, task, table, test=test, resamples=400).interval
        for test in ("score", "bootstrap")
    )
    assert np.ptp(ours) == pytest.approx(np.ptp(theirs), rel=0.2)


def test_queries_are_compared_as_rows_would_be():
    tables = [
        table_for("ranking", 0, 2000, model).with_columns(g=pl.col("id") // 8) for model in (0, 1)
    ]
    by_query = [
        [each.value for each in result_of("ndcg", "ranking", t, per="g").details] for t in tables
    ]
    for test in ("auto", "paired_t"):
        found = result_of("ndcg", "ranking", *tables, min_improvement=0, test=test)
        assert found.p_value == pytest.approx(stats.ttest_rel(*by_query).pvalue)
