"""Omnibus tests against scipy and statsmodels, and as plugins."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import cochrans_q

import gatekeeper
from gatekeeper_builtin.omnibus.friedman import range_quantile
from tests.selection.builders import on_folds, refused

SEEDS = st.integers(0, 2**32 - 1)
FOLDS = {"optimize": {"metric": "accuracy", "split": "folds", "min": 0}}


def omnibus(table, policy=FOLDS, plugins=(), **more):
    models = [on_folds(f"m{i}", scores, **more) for i, scores in enumerate(table)]
    return gatekeeper.select(models, policy, plugins=plugins).omnibus


@given(SEEDS, st.integers(3, 6))
def test_friedman(seed, models):
    table = np.random.default_rng(seed).random((models, 8)).round(1)
    [test] = omnibus(table)
    expected = stats.friedmanchisquare(*table)
    assert test.figures["tie_corrected_p"] == pytest.approx(expected.pvalue)
    ranks = stats.rankdata(-table, axis=0).mean(axis=1)
    assert test.candidates["mean_rank"] == pytest.approx({f"m{i}": r for i, r in enumerate(ranks)})


def test_friedman_at_its_extremes():
    [test] = omnibus([[0.9] * 3, [0.8] * 3])
    assert (test.statistic, test.p_value) == (None, pytest.approx(0.25))
    [test] = omnibus([[0.9, 0.8]] * 3)
    assert (test.p_value, test.message) == (None, "the models tie on every fold")


@pytest.mark.parametrize("count", [2, 5, 50, 500])
def test_the_range_quantile(count):
    assert range_quantile(count, 0.95) == pytest.approx(
        stats.studentized_range.ppf(0.95, count, np.inf)
    )


@given(SEEDS)
def test_anova_on_runs_of_unequal_number(seed):
    rng = np.random.default_rng(seed)
    runs = [rng.random(size) for size in rng.integers(2, 9, 4)]
    [test] = omnibus(runs, unit="seed")
    assert (test.statistic, test.p_value) == pytest.approx(tuple(stats.f_oneway(*runs)))


@given(SEEDS)
def test_cochran_pairs_shuffled_rows(seed):
    hits = np.random.default_rng(seed).random((4, 60)) < 0.7
    models = []
    for i, score in enumerate(hits):
        table = pl.DataFrame({"id": range(60), "score": score}).sample(60, shuffle=True, seed=i)
        models.append({"name": f"m{i}", "predictions": {"dev": table, "test": table}})
    [test] = gatekeeper.select(
        models, {"task": "per_example", "optimize": {"metric": "mean", "min": 0}}
    ).omnibus
    expected = cochrans_q(hits.T.astype(int))
    assert (test.statistic, test.p_value) == pytest.approx((expected.statistic, expected.pvalue))


PLUGIN = """
from gatekeeper.api import OmnibusTest, hookimpl

@hookimpl
def gatekeeper_omnibus_tests():
    return [OmnibusTest("mine", lambda scores: %s, design="folds")]
"""


def test_a_plugins_test_runs_beside_the_built_in_one(write):
    table = [[0.9, 0.7], [0.8, 0.75]]
    good = write("good.py", PLUGIN % "{'statistic': len(scores), 'p_value': 0.5}")
    found = {test.test: test.statistic for test in omnibus(table, plugins=[good])}
    assert found == {"friedman": 0, "mine": 2}
    assert "plugin 'bad'" in refused(omnibus, table, plugins=[write("bad.py", PLUGIN % "0.5")])
