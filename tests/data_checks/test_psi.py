"""Drift with `measure: psi`."""

import numpy as np
import polars as pl
import pytest

import gatekeeper


def judge(shift, **keys):
    rng = np.random.default_rng(0)
    dev, test = rng.normal(size=4000), rng.normal(shift, size=4000)
    edges = np.quantile(dev, np.arange(1, 10) / 10, method="inverted_cdf")
    a, b = (np.bincount(np.digitize(x, edges, right=True)) / len(x) for x in (dev, test))
    policy = {
        "datasets": {"dev": pl.DataFrame({"x": dev}), "test": pl.DataFrame({"x": test})},
        "distribution": [{"check": "drift", "between": ["dev", "test"], **keys}],
    }
    return gatekeeper.check(None, policy).rules[0], ((b - a) * np.log(b / a)).sum()


@pytest.mark.parametrize(("shift", "status"), [(0.4, "pass"), (0.6, "fail")])
def test_the_limit_is_held_against_the_index(shift, status):
    found, psi = judge(shift, measure="psi", max=0.25)
    assert (found.status, found.value) == (status, pytest.approx(psi, abs=1e-9))


def test_the_index_may_be_above_one():
    assert judge(1.2, measure="psi", max=2)[0].status == "pass"
