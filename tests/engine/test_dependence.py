"""Intervals on rows that are not independent: in time, as repeats, and as copies."""

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

import gatekeeper
from benchmarks.calibration import dependence
from benchmarks.calibration.dependence import Repeats, Rolling, Series, autoregress

OFF = {"allow": ["unnamed_dependence"]}


def judge(tables, rule, task="regression", **settings):
    policy = {"task": task, "satisfice": [rule], **settings}
    return gatekeeper.check(tables[0], policy, *tables[1:]).rules[0]


def width(interval):
    return interval[1] - interval[0]


def forecasts(world, seed=0, gain=0.0):
    return dependence.draw_tables(world, np.random.default_rng(seed), 1, gain)


MAE = {"metric": "mae", "min_improvement": 0}


@pytest.mark.parametrize(
    "world", [Series(200, 0.8), Series(30, 0.5, 10, 0.5), Rolling(40, 5), Repeats(40, 5)], ids=str
)
def test_false_passes(world):
    # 6% is over four standard errors above 2.5% in 400 trials. As independent rows, 9% and more.
    assert max(dependence.false_passes(world, 400).values()) < 0.06


def test_independent_rows_lose_little():
    power, lost, changed = dependence.cost(Series(365, 0), 400).values()
    assert power > 0.6
    assert lost <= 0.03
    assert changed <= 0.03


def test_the_interval_has_the_known_variance_of_an_autoregression():
    steps, rho = 20_000, 0.7
    error = autoregress(np.random.default_rng(0), rho, steps)
    table = pl.DataFrame({"label": np.zeros(steps), "prediction": error, "t": np.arange(steps)})
    rule = judge([table], {"metric": "bias", "max": 1}, columns={"time": "t"})
    expected = 2 * 1.96 * ((1 + rho) / (1 - rho) / steps) ** 0.5
    assert width(rule.interval) == pytest.approx(expected, rel=0.12)
    assert "dependent" in rule.cautions


@pytest.mark.parametrize(
    "spelling",
    [
        pl.col("ds").dt.strftime("%Y-%m-%d"),
        pl.col("ds").dt.strftime("%d/%m/%Y"),
        pl.col("ds").dt.strftime("%Y-%m-%dT08:00:00Z"),
        pl.col("ds").cast(pl.Datetime),
        pl.col("ds").dt.strftime("%Y%m%d").cast(pl.Int64),
        "d_" + pl.col("id").cast(pl.String),
    ],
)
def test_neither_the_order_of_rows_nor_the_spelling_of_times_matters(spelling):
    tables = [each.with_row_index("id") for each in forecasts(Series(200, 0.8))]
    expected = judge(tables, MAE, columns={"time": "ds"}).difference_interval
    other = [t.with_columns(ds=spelling).sample(fraction=1, shuffle=True, seed=1) for t in tables]
    assert judge(other, MAE, columns={"time": "ds"}).difference_interval == pytest.approx(expected)


@pytest.mark.parametrize(
    "rule",
    [
        {"metric": "accuracy"},
        {"metric": "f1"},
        {"metric": "recall", "per": "class"},
        {"metric": "roc_auc"},
        {"metric": "roc_auc", "test": "delong"},
        {"metric": "log_loss", "per": "half"},
        {"metric": "log_loss", "where": "half = 1"},
    ],
    ids=str,
)
def test_every_form_of_metric_allows_for_time(rule):
    rng, day = np.random.default_rng(0), np.arange(4000) // 20
    label = rng.integers(2, size=len(day))
    shared = {"label": label, "day": day, "half": np.arange(len(day)) % 2}
    margins = (
        (2 * label - 1) * (1 + autoregress(rng, 0.8, 200)[day]) + rng.normal(size=len(day))
        for _ in range(2)
    )
    tables = [pl.DataFrame(shared | {"score": 1 / (1 + np.exp(-each))}) for each in margins]
    rule = rule | {"min_improvement": 0}
    timed = judge(tables, rule, "binary", columns={"time": "day"})
    plain = judge(tables, rule, "binary", **OFF)
    assert width(timed.difference_interval) > 2.5 * width(plain.difference_interval)
    assert width(timed.interval) > 2.5 * width(plain.interval)


def test_a_plain_function_allows_for_time(tmp_path):
    plugin = tmp_path / "plain.py"
    plugin.write_text(
        "from gatekeeper.api import Metric, hookimpl\n"
        "@hookimpl\n"
        "def gatekeeper_metrics():\n"
        "    error = lambda y_true, y_pred: abs(y_true - y_pred).mean()\n"
        "    return [Metric('plain', error, better='lower')]\n"
    )
    tables, settings = forecasts(Series(500, 0.9)), {"columns": {"time": "ds"}}
    plain = judge(tables, MAE | {"metric": "plain"}, plugins=[str(plugin)], **settings)
    fast = judge(tables, MAE, **settings)
    assert width(plain.difference_interval) == pytest.approx(
        width(fast.difference_interval), rel=0.4
    )


def test_a_test_that_takes_rows_as_independent_gives_no_interval():
    tables = forecasts(Series(365, 0.9), gain=0.5)
    assert judge(tables, MAE, columns={"time": "ds"}).status == "pass"
    rule = judge(tables, MAE | {"test": "bootstrap"}, columns={"time": "ds"})
    assert (rule.status, rule.difference_interval) == ("inconclusive", None)


@pytest.mark.parametrize(
    "drift", [lambda t: t / 40, lambda t: np.sin(t / 13)], ids=["trend", "hump"]
)
def test_a_span_too_short_for_its_dependence_is_inconclusive(drift):
    steps = np.arange(40)
    tables = [
        pl.DataFrame({"t": steps, "label": 0.0 * steps, "prediction": error})
        for error in (1 + drift(steps), 2.2 + 0.0 * steps)
    ]
    assert judge(tables, MAE, **OFF).status == "pass"
    rule = judge(tables, MAE, columns={"time": "t"})
    assert rule.status == "inconclusive"
    if drift(39) > 0.9:  # a trend is worth under three independent steps
        assert rule.difference_interval is None


def test_each_series_has_an_interval_of_its_own():
    tables = forecasts(Series(200, 0.5, 6), gain=0.6)
    rule = judge(tables, MAE | {"per": "unique_id"}, columns={"time": "ds", "group": "unique_id"})
    assert [each.status for each in rule.details] == ["pass"] * 6


def test_a_time_that_is_absent_or_missing_is_an_error():
    tables = forecasts(Series(30, 0))
    gapped = [t.with_columns(t["ds"].clone().scatter(3, None)) for t in tables]
    for faulty in ([t.drop("ds") for t in tables], gapped):
        with pytest.raises(gatekeeper.GatekeeperError, match="'ds'"):
            judge(faulty, MAE, columns={"time": "ds"})


def test_repeats_in_a_composite_id_are_found_and_counted():
    tables, mean = forecasts(Repeats(40, 10, 0.9), gain=0.15), MAE | {"metric": "mean"}
    ids = {"id": ["id", "epoch"]}
    found, named, off = (
        judge(tables, mean, "per_example", **settings)
        for settings in (
            {"columns": ids},
            {"columns": ids | {"group": "id"}},
            {"columns": ids} | OFF,
        )
    )
    assert "group: id" in found.message
    assert width(found.difference_interval) > 1.4 * width(off.difference_interval)
    assert width(found.difference_interval) == pytest.approx(
        width(named.difference_interval), rel=0.25
    )
    assert all("values of 'id'" in rule.advice for rule in (found, named))


def test_repeats_that_are_all_right_count_once():
    table = pl.DataFrame(Repeats(20, 25).columns).with_columns(score=1)
    rule = {"metric": "mean", "min": 0.95, "evidence": "proven"}
    found = judge([table], rule, "per_example", columns={"id": ["id", "epoch"]})
    assert found.status == "inconclusive"


def classified(rng, rows, digits):
    label = rng.integers(2, size=rows)
    scores = (1 / (1 + np.exp(rng.normal(size=rows) - k * (2 * label - 1))) for k in (0.7, 0.4))
    return [pl.DataFrame({"label": label, "score": each.round(digits)}) for each in scores]


@pytest.mark.parametrize("rows", [np.arange(1000) % 40, np.random.default_rng(0).choice(40, 1000)])
def test_copies_under_new_ids_count_once(rows):
    tables, rule = classified(np.random.default_rng(1), 40, 4), MAE | {"metric": "accuracy"}
    copied = judge([t[rows].with_row_index("id") for t in tables], rule, "binary")
    assert "dependent" in copied.cautions
    assert width(copied.difference_interval) > 0.9 * width(
        judge(tables, rule, "binary").difference_interval
    )


@pytest.mark.parametrize(("rows", "digits"), [(300, 1), (3000, 2), (30_000, 3)])
def test_rows_that_are_equal_by_chance_are_not_copies(rows, digits):
    tables = classified(np.random.default_rng(0), rows, digits)
    for given in (tables, tables[:1]):
        assert "dependent" not in judge(given, {"metric": "brier", "max": 1}, "binary").cautions


def test_losses_that_never_vary_show_no_dependence():
    table = forecasts(Series(100, 0.9))[0]
    rule = judge([table, table], {"metric": "mae", "max_regression": 0.5}, columns={"time": "ds"})
    assert (rule.status, rule.cautions) == ("pass", [])


def test_monthly_dates_are_ordered_whether_the_day_or_the_month_comes_first():
    tables, months = forecasts(Series(120, 0.8)), np.arange(120)
    expected = judge(tables, MAE).difference_interval
    for spelling in ("01/{:02}/{}", "{:02}/01/{}"):
        dates = pl.Series([spelling.format(1 + m % 12, 2010 + m // 12) for m in months])
        dated = [table.with_columns(ds=dates) for table in tables]
        assert judge(dated, MAE).difference_interval == pytest.approx(expected)


@pytest.mark.parametrize(
    "layout",
    [
        {"task_id": pl.format("HumanEval/{}", "id")},
        {"input": pl.format("What is {} squared?", "id")},
        {"id": pl.format("q{}_r{}", "id", "epoch")},
    ],
    ids=lambda layout: next(iter(layout)),
)
def test_repeats_are_found_however_a_harness_names_them(layout):
    tables, mean = forecasts(Repeats(40, 10, 0.9)), MAE | {"metric": "mean"}
    expected = judge(tables, mean, "per_example", columns={"id": ["id", "epoch"]})
    renamed = [t.select("score", **{"id": pl.int_range(pl.len())} | layout) for t in tables]
    found = judge(renamed, mean, "per_example")
    assert "dependent" in found.cautions
    assert found.difference_interval == pytest.approx(expected.difference_interval)


@pytest.mark.parametrize(("name", "values"), [("region_id", 8), ("class_id", 40)])
def test_strata_with_an_id_are_not_repeats(name, values):
    stratum = np.arange(400) % values
    error = stratum + np.random.default_rng(0).normal(size=400)
    table = pl.DataFrame({name: stratum, "label": np.zeros(400), "prediction": error})
    assert "dependent" not in judge([table], {"metric": "mae", "max": 99}).cautions


def test_times_may_be_floats_but_durations_are_not_times():
    tables, steps = forecasts(Series(200, 0.8)), np.arange(200.0)
    expected = judge(tables, MAE).difference_interval
    as_in_csv = pl.Series(steps * 60.5 + 1.7e9).cast(pl.String)
    for times in (steps * 60.5 + 1.7e9, as_in_csv, np.where(steps > 0, steps, np.nan)):
        found = judge([t.with_columns(ds=times) for t in tables], MAE)
        assert found.difference_interval == pytest.approx(expected, rel=0.05)
    order = np.random.default_rng(0).permutation(200)
    durations = [t.with_columns(ds=steps / 7)[order] for t in tables]
    assert "dependent" not in judge(durations, MAE).cautions


def test_a_year_and_a_month_are_one_time():
    tables, months = forecasts(Series(120, 0.8)), np.arange(120)
    split = [t.drop("ds").with_columns(Month=1 + months % 12, Year=months // 12) for t in tables]
    expected = judge(tables, MAE).difference_interval
    assert judge(split, MAE).difference_interval == pytest.approx(expected)


def test_errors_that_persist_from_week_to_week_widen_the_interval():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(20):
        error = np.column_stack([autoregress(rng, 0.9, 52) for _ in range(7)]).ravel()
        table = pl.DataFrame({"label": 0 * error, "prediction": error, "t": np.arange(len(error))})
        rule = judge([table], {"metric": "bias", "max": 9}, columns={"time": "t"})
        ratios.append(width(rule.interval) / (2 * 1.96 * error.std() / len(error) ** 0.5))
    # The true ratio is about 4. No series may be taken for nearly independent.
    assert min(ratios) > 1.5


def test_times_that_are_nan_come_first_in_partitions_too(tmp_path):
    steps = np.arange(400.0)
    table = forecasts(Series(400, 0.9))[0].with_columns(ds=np.where(steps % 90, steps, np.nan))
    table.write_parquet(path := tmp_path / "t.parquet")
    policy = {"task": "regression", "satisfice": [{"metric": "mae", "max": 9}]}
    whole, parts = (gatekeeper.check(path, policy, memory=m).rules[0] for m in (None, "4KiB"))
    assert parts.interval == pytest.approx(whole.interval)


def wandering(rows=400, rho=0.8):
    rng = np.random.default_rng(0)
    label, steps = rng.normal(size=rows), np.arange(rows)
    facts = {"id": steps, "hour": steps % 24, "label": label}
    return [pl.DataFrame(facts | {"prediction": label + autoregress(rng, rho, rows)}) for _ in "ab"]


@pytest.mark.parametrize(
    "save",
    [
        lambda table: table.drop("hour").sample(fraction=1, shuffle=True, seed=0),
        lambda table: table.drop("id"),
        lambda table: table.with_columns(id=pl.col("id").hash().cast(pl.String) + "x"),
    ],
    ids=["shuffled ids", "hour", "text ids"],
)
def test_a_series_is_found_by_the_order_of_its_ids_or_rows(save):
    named = judge(wandering(), MAE, columns={"time": "id"})
    found = judge([save(table) for table in wandering()], MAE)
    assert "dependent" in found.cautions
    assert found.interval == pytest.approx(named.interval)


@pytest.mark.parametrize("by", [["label"], ["prediction"], ["error"], ["region", "label"]], ids=str)
def test_a_sorted_table_is_no_series(by):
    rng = np.random.default_rng(0)
    skill, region = rng.normal(size=2000), rng.integers(6, size=2000)
    table = pl.DataFrame(
        {"region": region, "label": skill + region / 2 + rng.normal(size=2000), "prediction": skill}
    )
    table = table.with_columns(error=pl.col("prediction") - pl.col("label"))
    tables = [table.sort(by).with_row_index("id")]
    rule = {"metric": "mae", "max": 2}
    assert judge(tables, rule).interval == judge(tables, rule, **OFF).interval


@pytest.mark.parametrize("by", ["score", "error"])
def test_scores_that_are_sorted_within_regions_are_no_series(by):
    features, label = load_breast_cancer(return_X_y=True)
    rows = {"label": label, "region": np.random.default_rng(1).integers(3, size=len(label))}
    ours, theirs = (
        LogisticRegression().fit(each, label).predict_proba(each)[:, 1]
        for each in (scale(features), scale(features[:, :3]))
    )
    order = np.lexsort((ours if by == "score" else abs(ours - label), rows["region"]))
    tables = [
        pl.DataFrame(rows | {"score": each})[order].with_row_index("id") for each in (ours, theirs)
    ]
    rule = {"metric": "brier", "max_regression": 0}
    assert judge(tables, rule, "binary").interval == judge(tables, rule, "binary", **OFF).interval


def test_rows_drawn_at_random_from_a_series_keep_their_interval():
    drawn = np.sort(np.random.default_rng(0).choice(2000, 400, replace=False))
    assert "dependent" not in judge([each[drawn] for each in wandering(2000, 0.99)], MAE).cautions


def test_copies_are_found_in_spite_of_one_incidental_column():
    once = [table.drop("hour") for table in wandering(100, 0)]
    logged = np.random.default_rng(0).random(500)
    copied = [
        pl.concat([table] * 5).with_columns(id=np.arange(500), latency=logged) for table in once
    ]
    assert width(judge(copied, MAE).interval) == pytest.approx(
        width(judge(once, MAE).interval), rel=0.1
    )


def test_a_few_rows_that_differ_in_one_column_are_no_copies():
    logged = np.random.default_rng(0).random(410)
    tables = [
        pl.concat([each, each.head(10)]).with_columns(id=np.arange(410), latency=logged)
        for each in wandering(400, 0)
    ]
    assert "dependent" not in judge(tables, MAE).cautions


@pytest.mark.parametrize("copies", [1, 3])
def test_accurate_models_and_a_price_that_repeats_do_not_make_copies(copies):
    rng = np.random.default_rng(0)
    label, price = rng.integers(2, size=3000), rng.choice(rng.lognormal(3, 1, 500).round(2), 3000)
    rows = pl.DataFrame({"label": label, "price": price})
    once = [rows.with_columns(prediction=label ^ (rng.random(3000) < 0.005)) for _ in "ab"]
    tables = [pl.concat([each] * copies).with_row_index("id") for each in once]
    found = judge(tables, {"metric": "accuracy", "max_regression": 0}, "binary")
    assert ("dependent" in found.cautions) == (copies > 1)


def test_repeats_across_a_named_group_are_found():
    rng, rows = np.random.default_rng(0), np.arange(1200)
    facts = {"annotator": rows // 30, "prompt_id": rows % 30}
    table = pl.DataFrame(facts | {"score": rng.normal(size=30)[rows % 30] + rng.normal(size=1200)})
    rule = {"metric": "mean", "min": -9}
    found, prompts = (
        judge([table], rule, "per_example", columns={"group": name}) for name in facts
    )
    assert 0.9 < width(found.interval) / width(prompts.interval) < 2.5
