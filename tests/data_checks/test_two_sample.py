"""The distances and the built-in tests, against scipy and statsmodels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import jensenshannon
from statsmodels.stats.multitest import multipletests

from gatekeeper.api import TwoSampleTest
from gatekeeper.stats import distances
from gatekeeper_builtin.two_sample.categories import chi_square, g_test
from gatekeeper_builtin.two_sample.numbers import ks, mann_whitney

seeds = st.integers(0, 2**32)


def sized(first, second):
    first, second = np.array(first, float), np.array(second, float)
    return first, second, (first.sum(), second.sum())


@given(seeds, st.integers(1, 3000), st.integers(1, 3000), st.integers(0, 6))
def test_the_ks_distance_is_scipys_with_any_ties(seed, rows, others, decimals):
    rng = np.random.default_rng(seed)
    first = np.sort(rng.normal(size=rows).round(decimals))
    second = np.sort(rng.normal(rng.normal(0, 0.2), 1, others).round(decimals))
    expected = np.abs(
        stats.ecdf(first).cdf.evaluate(np.r_[first, second])
        - stats.ecdf(second).cdf.evaluate(np.r_[first, second])
    ).max()
    assert distances.kolmogorov_smirnov(first, second) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("distance", [0, 0.01, 0.02, 0.05, 0.1, 0.5])
def test_the_ks_p_value_is_smirnovs(distance):
    expected = stats.kstwobign.sf(distance * np.sqrt(1000 * 500 / 1500))
    assert ks(distance, (1000, 500)) == pytest.approx(expected, rel=1e-9)


@given(seeds)
def test_mann_whitney_is_scipys(seed):
    rng = np.random.default_rng(seed)
    first, second = np.sort(rng.poisson(2, 80)), np.sort(rng.poisson(2.4, 50))
    expected = stats.mannwhitneyu(first, second, use_continuity=False, method="asymptotic")
    assert mann_whitney(first, second, (80, 50)) == pytest.approx(expected.pvalue)


@given(seeds, st.integers(2, 40))
def test_the_category_tests_and_distance_are_scipys(seed, levels):
    table = np.random.default_rng(seed).integers(30, 60, (2, levels))
    for ours, power in ((chi_square, "pearson"), (g_test, "log-likelihood")):
        expected = stats.chi2_contingency(table, correction=False, lambda_=power).pvalue
        assert ours(*sized(*table)) == pytest.approx(expected, rel=1e-8)
    assert distances.jensen_shannon(*table) == pytest.approx(jensenshannon(*table, base=2))


@given(st.integers(0, 4), st.integers(0, 4), st.integers(20, 5000))
def test_a_rare_category_is_never_more_significant_than_fishers_test_says(ours, theirs, rows):
    table = [[ours, rows], [theirs, 100]]
    assert chi_square(*sized(*table)) >= stats.fisher_exact(table).pvalue - 1e-12


def test_a_new_category_in_a_small_split_is_not_lost_among_the_rare():
    assert chi_square(*sized([100_000, 0], [80, 20])) < 1e-20


def test_many_rare_categories_that_keep_to_one_split_are_significant():
    assert chi_square(*sized([3] * 200 + [0] * 200, [0] * 200 + [3] * 200)) < 1e-20


def test_holm_is_statsmodels():
    p_values = [0.04, 0.001, 0.5, 0.012, 0.011, 0.012, 1.0, 0.0]
    assert distances.holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_rows_that_agree_within_groups_are_worth_their_groups():
    groups = np.repeat(np.arange(50), 10)
    mark = np.tile(groups % 2 == 0, 2)
    assert distances.effective_sizes([mark], [groups, groups]) == pytest.approx((50, 50))
    alternating = np.arange(1000) % 2 == 0
    assert distances.effective_sizes([alternating], [groups, groups]) == (500, 500)


def test_a_test_declares_only_what_it_can_be_given():
    with pytest.raises(TypeError, match="not an input"):
        TwoSampleTest("odd", lambda first, third: 1)
    with pytest.raises(TypeError, match="compares='words'"):
        TwoSampleTest("odd", lambda first: 1, compares="words")
