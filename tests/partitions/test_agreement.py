"""A table in partitions gives the figures that it gives in memory."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

import gatekeeper
from gatekeeper_builtin.metrics import bins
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


@pytest.mark.parametrize(
    ("metric", "reference"),
    [("roc_auc", roc_auc_score), ("average_precision", average_precision_score)],
)
def test_bins_are_divided_until_the_error_is_within_the_bound(monkeypatch, metric, reference):
    monkeypatch.setattr(bins, "FIRST_EDGES", 100)
    monkeypatch.setattr(bins, "_FEWEST_EDGES", 10)
    monkeypatch.setattr(bins, "MOST_ERROR", 1e-3)
    rng = np.random.default_rng(0)
    label = (rng.random(20_000) < 0.3).astype(int)
    crowded = 1 - 1e-9 * expit(rng.normal(size=len(label)) - label)
    table = pl.DataFrame({"label": label, "score": crowded})
    policy = {"task": "binary", "satisfice": [{"metric": metric, "min": 0.5}]}
    whole, binned = (gatekeeper.check(table, policy, memory=m).rules[0] for m in (None, "1MiB"))
    assert 0 < abs(binned.value - reference(label, crowded)) < 1e-3
    assert binned.interval[0] < whole.interval[0] < whole.interval[1] < binned.interval[1]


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
