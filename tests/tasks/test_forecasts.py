import numpy as np
import polars as pl
from utilsforecast import losses
from utilsforecast.data import generate_series

import gatekeeper
from gatekeeper.scaffold.templates import template
from tests.tasks.builders import close, fault, results, values

SERIES = generate_series(30, min_length=60, max_length=60, equal_ends=True, engine="polars")
SERIES = SERIES.with_columns(pl.col("unique_id").cast(pl.String))
DAYS = SERIES["ds"].unique().sort()
ROLES = {"id": ["unique_id", "ds", "cutoff"], "group": "unique_id", "time": "ds", "label": "y"}
ENDS = {"lower": "{prediction}-lo-80", "upper": "{prediction}-hi-80"}


def cross_validate(*cutoffs):
    """Two models' forecasts of 7 days from each cutoff, with statsforecast's columns."""
    rng = np.random.default_rng(0)
    table = pl.concat(
        SERIES.filter(pl.col("ds").is_between(DAYS[at + 1], DAYS[at + 7])).with_columns(
            cutoff=pl.lit(DAYS[at], DAYS.dtype)
        )
        for at in cutoffs
    )
    for name, noise in (("ETS", 0.3), ("Naive", 1.0)):
        point = table["y"] + noise * rng.normal(size=table.height)
        ends = {f"{name}-lo-80": point - 1.28 * noise, f"{name}-hi-80": point + 1.28 * noise}
        table = table.with_columns(**{name: point}, **ends)
    return table


def model(table, name):
    return {"name": name, "predictions": table, "columns": {"prediction": name}}


def test_values_are_utilsforecasts():
    table, train = cross_validate(52), SERIES.filter(pl.col("ds") <= DAYS[52])
    plain, quantiles = table.drop("cutoff"), ["ETS-lo-80", "ETS", "ETS-hi-80"]
    expected = [
        losses.smape(plain, ["ETS"]),
        losses.rmsse(plain, ["ETS"], 7, train),
        losses.mase(plain, ["ETS"], 7, train),
        losses.coverage(plain, ["ETS"], 80),
        losses.winkler_score(plain, ["ETS"], 80),
        losses.winkler_score(plain, ["ETS"], 80),
        losses.mqloss(plain, {"ETS": quantiles}, np.array([0.1, 0.5, 0.9])),
    ]
    asked = ["smape", ("rmsse", {"season": 7}), ("mase", {"season": 7}), "coverage"]
    asked += [("interval_score", {"level": 80}), ("interval_score", {"alpha": 0.2})]
    asked += [("quantile_loss", {"levels": [0.1, 0.5, 0.9], "columns": quantiles})]
    found = values(
        model(table, "ETS"), "regression", *asked, columns=ROLES | ENDS, datasets={"train": SERIES}
    )
    assert found == close([each["ETS"].mean() for each in expected])


def test_the_ready_policy_judges_two_models_in_one_file_of_overlapping_windows(write):
    table = str(write("cv.csv", cross_validate(40, 44, 48, 52)))
    policy = write("policy.yaml", template("forecast"))
    ets, naive = model(table, "ETS"), model(table, "Naive")
    assert gatekeeper.check(ets, policy, naive).passed
    assert not gatekeeper.check(naive, policy, ets).passed


def test_init_reads_cross_validation_output(write, cli):
    write("cv.csv", cross_validate(40, 44, 48, 52))
    assert cli("init", "cv.csv").returncode == 0
    assert cli("check", "candidate.json", "--policy", "policy.yaml").returncode == 0


def test_rmsse_of_one_series_has_an_interval():
    table = cross_validate(30, 37, 44, 51).filter(unique_id="0")
    [found] = results(
        model(table, "ETS"),
        "regression",
        "rmsse",
        columns=ROLES | {"group": None},
        datasets={"train": SERIES.filter(unique_id="0")},
    )
    assert found.interval[0] < 0.9 * found.value < 1.1 * found.value < found.interval[1]


def test_crossed_or_absent_ends_and_an_unknown_level_are_refused():
    ets, crossed = model(cross_validate(52), "ETS"), {"lower": ENDS["upper"], "upper": "ETS"}
    assert fault(ets, "regression", "coverage", columns=ROLES | crossed).code == "invalid_input"
    assert fault(ets, "regression", "coverage", columns=ROLES).code == "invalid_table"
    assert fault(ets, "regression", "interval_score", columns=ROLES | ENDS).code == "invalid_input"
