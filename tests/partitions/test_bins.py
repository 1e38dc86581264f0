"""Rank metrics on tables that have too many rows for each score to get a bin of its own."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

import gatekeeper
from gatekeeper_builtin.metrics import bins
from tests.partitions.cases import compare

SHAPES = {
    "crowded near 1": lambda z: expit(5 * z + 15),
    "crowded near 0": lambda z: expit(20 * z - 150),
    "rounded": lambda z: expit(z).round(3),
    "single precision": lambda z: expit(z).astype(np.float32),
    "of both signs, half of them zero": lambda z: np.where(abs(z) < 0.7, 0.0 * z, z * 1e200),
}
RULES = [
    {"metric": "roc_auc", "per": "region"},
    {"metric": "average_precision"},
    {"metric": "ks"},
    {"metric": "capture"},
    {"metric": "recall_at_precision", "options": {"precision": 0.6}},
]


@pytest.mark.parametrize("at", range(len(SHAPES)), ids=SHAPES)
def test_binned_figures_are_within_a_millionth_however_the_scores_lie(monkeypatch, at):
    monkeypatch.setattr(bins, "MOST_EXACT_ROWS", 0)
    monkeypatch.setattr(bins, "_FEWEST_TO_LOOK_UP", 400)
    monkeypatch.setattr(bins, "_MOST_BINS", 2**16)
    rng, rows, shape = np.random.default_rng(at), 3000, list(SHAPES.values())[at]
    label = (rng.random(rows) < 0.3).astype(int)
    facts = {"label": label, "region": rng.integers(2, size=rows), "w": rng.exponential(size=rows)}
    candidate, baseline = (
        pl.DataFrame(facts | {"score": shape(skill * label + rng.normal(size=rows))})
        for skill in (1.5, 1.2)
    )
    policy = {
        "task": "binary",
        "columns": {"weight": "w"} if at % 2 else {},
        "satisfice": [rule | {"max_regression": 0.1} for rule in (RULES[0], RULES[at])[not at :]],
    }
    compare(candidate, policy, baseline, tolerance=2e-6)


@pytest.mark.parametrize(
    ("metric", "reference"),
    [("roc_auc", roc_auc_score), ("average_precision", average_precision_score)],
)
def test_bins_are_divided_until_the_error_is_within_the_bound(monkeypatch, metric, reference):
    monkeypatch.setattr(bins, "MOST_EXACT_ROWS", 0)
    monkeypatch.setattr(bins, "_FEWEST_BINS", 10)
    monkeypatch.setattr(bins, "MOST_ERROR", 1e-3)
    rng = np.random.default_rng(0)
    label = (rng.random(20_000) < 0.3).astype(int)
    crowded = 1 - 1e-9 * expit(rng.normal(size=len(label)) - label)
    table = pl.DataFrame({"label": label, "score": crowded})
    policy = {"task": "binary", "satisfice": [{"metric": metric, "min": 0.5}]}
    whole, binned = (gatekeeper.check(table, policy, memory=m).rules[0] for m in (None, "1MiB"))
    assert 0 < abs(binned.value - reference(label, crowded)) < 1e-3
    assert binned.interval[0] < whole.interval[0] < whole.interval[1] < binned.interval[1]
