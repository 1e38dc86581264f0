"""Rules on `split: folds`."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import gatekeeper
from tests.selection.builders import fold_rule, on_folds, refused, right_on

SEEDS = st.integers(0, 2**32 - 1)
A = on_folds("a", [0.90, 0.93, 0.91, 0.95, 0.92, 0.94])
B = on_folds("b", [0.80, 0.81, 0.83, 0.82, 0.79, 0.85])


def pair(seed, size):
    rng = np.random.default_rng(seed)
    theirs = rng.uniform(0.4, 0.6, size)
    return theirs + rng.normal(0.02, 0.03, size), theirs


@given(SEEDS, st.integers(2, 30))
def test_paired_t_is_scipys(seed, size):
    ours, theirs = pair(seed, size)
    rule = fold_rule(on_folds("a", ours), on_folds("b", theirs), test="paired_t")
    expected = stats.ttest_rel(ours, theirs)
    assert rule.p_value == pytest.approx(expected.pvalue)
    assert rule.difference_interval == pytest.approx(tuple(expected.confidence_interval()))


@pytest.mark.parametrize(("options", "ratio"), [({}, 1 / 3), ({"test_train_ratio": 0.5}, 0.5)])
def test_corrected_t_widens_the_plain_one(options, ratio):
    ours, theirs = pair(0, 12)
    rule = fold_rule(
        on_folds("a", ours, repeats=3), on_folds("b", theirs, repeats=3), options=options
    )
    t = stats.ttest_rel(ours, theirs).statistic / np.sqrt(1 + 12 * ratio)
    assert rule.p_value == pytest.approx(2 * stats.t.sf(abs(t), 11))


@given(SEEDS, st.integers(2, 9), st.integers(2, 9))
def test_independent_runs_take_welchs_t(seed, first, second):
    ours, theirs = pair(seed, first)[0], pair(seed + 1, second)[1]
    rule = fold_rule(on_folds("a", ours, unit="seed"), on_folds("b", theirs, unit="run"))
    assert rule.test == "welch_t"
    assert rule.p_value == pytest.approx(stats.ttest_ind(ours, theirs, equal_var=False).pvalue)


@given(SEEDS, st.sampled_from([6, 9, 14, 30, 70]), st.sampled_from([2, 9]))
def test_wilcoxon_is_scipys_and_agrees_with_its_interval(seed, size, digits):
    pytest.importorskip("scipy", "1.15")  # before which its p-value is not exact with ties
    ours, theirs = np.round(pair(seed, size), digits)
    rule = fold_rule(on_folds("a", ours), on_folds("b", theirs), test="wilcoxon")
    expected = stats.wilcoxon(np.round(ours - theirs, 10), zero_method="zsplit")
    assert rule.p_value == pytest.approx(expected.pvalue)
    if rule.p_value > 0.05:
        assert rule.status == "inconclusive"
    elif digits == 9:
        assert rule.status != "inconclusive"


def test_wilcoxons_interval_is_of_walsh_averages():
    ours, theirs = pair(1, 10)
    change = ours - theirs
    walsh = np.sort(np.add.outer(change, change)[np.triu_indices(10)] / 2)
    rule = fold_rule(on_folds("a", ours), on_folds("b", theirs), test="wilcoxon")
    # The tabled two-sided 5% critical value for 10 pairs is 8.
    assert rule.difference_interval == pytest.approx((walsh[8], walsh[-9]))


@pytest.mark.parametrize(
    ("folds", "rule", "status", "p_value"),
    [
        (8, {}, "pass", 2 / 2**8),
        (8, {"min_improvement": 0.02}, "fail", 2 / 2**8),
        (8, {"min_improvement": 0.01}, "inconclusive", None),
        (8, {"test": "paired_t"}, "inconclusive", None),
        (5, {}, "inconclusive", None),
    ],
)
def test_signs_alone_decide_between_folds_that_differ_equally(folds, rule, status, p_value):
    theirs = np.linspace(0.6, 0.9, folds)
    rule = {"test": "wilcoxon", **rule}
    found = fold_rule(on_folds("a", theirs + 0.01), on_folds("b", theirs), **rule)
    assert (found.status, found.p_value) == (status, p_value)


def test_ranks_cannot_pass_a_worse_mean():
    ours = [0.1, *np.linspace(0.81, 0.82, 19)]
    rule = fold_rule(on_folds("a", ours), on_folds("b", [0.8] * 20), test="wilcoxon")
    assert rule.difference < 0
    assert rule.status == "inconclusive"


@given(SEEDS)
def test_the_order_of_the_rows_changes_nothing(seed):
    ours, theirs = (on_folds("a", scores, repeats=5) for scores in pair(seed, 10))
    shuffled = ours | {"folds": ours["folds"].sample(fraction=1, shuffle=True, seed=seed)}
    assert fold_rule(shuffled, theirs, test="five_by_two_t") == fold_rule(
        ours, theirs, test="five_by_two_t"
    )


def test_limits_margins_and_directions():
    assert fold_rule(A, min=0.92).status == "pass"
    assert fold_rule(A, min=0.92, evidence="proven").status == "inconclusive"
    assert fold_rule(A, min=0.93).status == "fail"
    assert [fold_rule(A, B, min_improvement=m).status for m in (0.05, 0.1, 0.2)] == [
        "pass",
        "inconclusive",
        "fail",
    ]
    low, high = (on_folds("m", each["folds"]["accuracy"], "mae") for each in (B, A))
    assert [fold_rule(*p, metric="mae").status for p in ((low, high), (high, low))] == [
        "pass",
        "fail",
    ]
    assert fold_rule(A, A).status == "fail"


@pytest.mark.parametrize(
    ("ours", "theirs", "test"),
    [
        ([0.9], [0.5], "auto"),
        ([0.9], [0.5], "paired_t"),
        ([0.71, 0.81, 0.91], [0.7, 0.8, 0.9], "auto"),
        ([0.9, 0.8, 0.7, 0.95, 0.85], [0.5] * 5, "wilcoxon"),
    ],
)
def test_too_little_evidence_is_inconclusive(ours, theirs, test):
    assert fold_rule(on_folds("a", ours), on_folds("b", theirs), test=test).status == "inconclusive"


def test_trivial_is_an_error_and_not_waived():
    assert "DummyClassifier" in refused(fold_rule, A, "trivial")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda t: t.head(5), "adds 'fold 5'"),
        (lambda t: t.with_columns(pl.col("fold") + 1), "lacks 'fold 6' and adds 'fold 0'"),
        (lambda t: t.with_columns(fold=pl.col("fold") // 2), "repeats a fold"),
        (lambda t: t.with_columns(repeat=pl.col("fold") // 4), "2 folds, but another repeat has 4"),
        (lambda t: t.with_columns(pl.col("accuracy") * 100), "outside the range of accuracy"),
        (lambda t: t.with_columns(accuracy=np.nan), "missing or not finite"),
        (lambda t: t.rename({"fold": "run"}), "holds independent runs"),
        (lambda t: t.drop("fold"), "no column 'fold'"),
        (lambda t: t.drop("accuracy"), "no column 'accuracy'"),
        (lambda t: t.with_columns(rows_digest=pl.lit("y")), "they hold other rows"),
        (lambda t: None, "'folds'"),
    ],
)
def test_faulty_folds_are_an_error(change, said):
    ours = A | {"folds": A["folds"].with_columns(rows_digest=pl.lit("x"))}
    assert said in refused(fold_rule, ours, B | {"folds": change(B["folds"])})


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ({"metric": "AUC"}, "roc_auc"),
        ({"split": ["folds", "test"]}, "a rule of its own"),
        ({"per": "region"}, "'per' does not apply"),
        ({"test": "mcnemar"}, "fold scores"),
        ({"test": "welch_t"}, "holds matched folds"),
        ({"test": "five_by_two_t"}, "5 repeats of 2 folds"),
        ({"test": "wilcoxon", "min": 0.5}, "no baseline comparison"),
        ({"options": {"test_train_ratio": 0}}, "greater than 0"),
        ({"options": {"ratio": 1}}, "test_train_ratio"),
        ({"options": {"better": "lower"}}, "higher is better"),
        ({"options": {"class": "cat"}}, "no column 'accuracy_cat'"),
    ],
)
def test_faulty_rules_are_an_error(rule, said):
    assert said in refused(fold_rule, A, B, **rule)


@pytest.mark.parametrize("test", ["corrected_t", "five_by_two_t", "wilcoxon", "welch_t"])
def test_a_fold_test_on_rows_is_refused_before_data_is_read(test):
    policy = {"task": "binary", "optimize": {"metric": "accuracy", "test": test}}
    absent = {"name": "a", "predictions": "absent.csv"}
    assert f"the test {test}" in refused(gatekeeper.check, absent, policy, right_on(0.5))


def test_a_spreadsheets_export_gives_the_same_result(write):
    rows = (f"{fold},0;{score:.0%}" for fold, score in A["folds"].rows())
    text = "\ufeffFold; Accuracy\r\n" + "\r\n".join(rows) + "\r\n;\r\n"
    assert fold_rule({"name": "a", "folds": Path(write("f.csv", text.encode()))}, B) == fold_rule(
        A, B
    )
