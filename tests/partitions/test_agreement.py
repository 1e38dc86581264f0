"""A table in partitions gives the figures that it gives in memory."""

import numpy as np
import polars as pl
import pytest

import gatekeeper
from tests.engine.test_dependence import wandering
from tests.partitions.cases import TINY, compare, make_tables, save


def _rules(*metrics, **keys):
    return [{"metric": metric, "max_regression": 0.01, **keys} for metric in metrics]


CASES = {
    "binary": (
        {"derive": {"band": {"column": "amount", "quantiles": 3}}},
        [
            *_rules("accuracy", "f1", "log_loss", "roc_auc"),
            *_rules("recall", per="band"),
            *_rules("brier", per="region", where="amount > 20"),
        ],
    ),
    "multiclass": (
        {"columns": {"class_scores": "p", "weight": "amount"}},
        [*_rules("average_precision"), {"metric": "recall", "min": 0.3, "per": "class"}],
    ),
    "regression": (
        {"columns": {"time": "when"}},
        [*_rules("r2"), {"metric": "median_absolute_error", "max": 0.5}],
    ),
    "ranking": ({"columns": {"group": "team"}}, _rules("ndcg")),
    "per_example": ({}, [{"metric": "mean", "min": 1}]),
}


@pytest.mark.parametrize("task", CASES)
def test_every_figure_agrees(tmp_path, task):
    candidate, baseline = make_tables(task)
    paths = save(tmp_path, candidate=candidate, baseline=baseline)
    settings, rules = CASES[task]
    binned = task == "multiclass"  # whose lightest rows share bins
    policy = {"task": task, "satisfice": rules, **settings}
    compare(paths[0], policy, paths[1], 1e-6 if binned else 1e-9)


def test_the_trivial_baseline_agrees():
    compare(make_tables()[0], {"task": "binary", "satisfice": _rules("log_loss")}, "trivial")


def test_ids_meet_however_they_are_spelt_and_rows_pair_by_position_without_them():
    candidate, baseline = make_tables()
    policy = {"task": "binary", "satisfice": _rules("accuracy")}
    compare(candidate, policy, baseline.with_columns(pl.col("id").cast(pl.Float64).cast(pl.String)))
    compare(candidate.sort("id"), policy, baseline.sort("id").drop("id"))


def test_dates_meet_as_ids_in_a_file_with_an_index_from_pandas(tmp_path):
    candidate, baseline = make_tables()
    day = pl.col("id").cast(pl.Date)
    candidate.with_columns(day).to_pandas().to_csv(path := tmp_path / "candidate.csv")
    policy = {"task": "binary", "satisfice": _rules("accuracy", where="id > '1971-01-01'")}
    compare(path, policy, baseline.with_columns(day.cast(pl.Datetime)))


@pytest.mark.parametrize("owned", [False, True])
def test_a_spilled_run_is_the_same_try_on_the_same_test_set(tmp_path, owned):
    tables = [t.with_columns(pl.format("row {}", "id").alias("id")) for t in make_tables()]
    candidate, labels = save(tmp_path, candidate=tables[0], labels=tables[1].drop("score"))
    policy = {"task": "binary", "satisfice": [{"metric": "accuracy", "min": 0.5}]}
    policy |= {"datasets": {"test": labels}} if owned else {}
    first, second = (
        gatekeeper.check(candidate, policy, ledger=tmp_path / "ledger.db", memory=memory).test_uses
        for memory in (None, TINY)
    )
    assert first == second
    assert (second[0].count, second[0].try_number) == (1, 1)


@pytest.mark.parametrize("dropped", ["id", "hour"])
def test_a_series_with_no_time_column(dropped, tmp_path):
    new, old = (table.drop(dropped) for table in wandering(5000))
    new, old = save(tmp_path, new=new, old=old)
    policy = {"task": "regression", "optimize": {"metric": "mae"}}
    assert "dependent" in compare(new, policy, old).rules[0].cautions


def test_high_scores_for_a_common_class_are_honest(tmp_path):
    rng = np.random.default_rng(0)
    score = rng.uniform(0.7, 1, 30_000)
    table = pl.DataFrame({"label": (rng.random(30_000) < score) * 1, "score": score})
    policy = {"task": "binary", "satisfice": [{"metric": "accuracy", "min": 0.5}]}
    assert compare(*save(tmp_path, new=table), policy, None, memory="400KiB").passed
