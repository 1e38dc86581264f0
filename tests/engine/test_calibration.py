"""A small, seeded part of the calibration study."""

import pytest

from benchmarks.calibration import power
from benchmarks.calibration.error_rates import false_passes
from benchmarks.calibration.worlds import World


@pytest.mark.parametrize(
    ("world", "trials"),
    [
        (World("binary", 0.01, 300), 300),
        (World("binary", 0.5, 50, weighted=True), 1000),
        (World("regression", "normal", 50), 1000),
        (World("per_example", "right or wrong", 300, groups=30, unequal=True), 1000),
    ],
    ids=str,
)
def test_false_passes(world, trials):
    # 4.5% is four standard errors above 2.5% in 1,000 trials. With rare positives the rates are
    # under 1%, so fewer trials leave as much room for chance.
    assert [each for each in false_passes(world, trials) if each["rate"] > 0.045] == []


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc", "log_loss"])
def test_power(metric):
    found = power.power(World("binary", 0.5, 200), metric, 500)
    assert 0.7 < found["theirs"] < found["ours"] + 0.05


def test_rows_needed():
    assert 0.7 <= power.settling(World("binary", 0.5, 200), "f1", 400)["settled"] <= 0.9


def test_unrefuted():
    found = power.unrefuted("accuracy", 100)
    assert found["blocked"] <= 0.05
    assert found["found"] >= 0.9
