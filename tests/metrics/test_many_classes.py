"""The shortcuts for many classes give the results of taking each class in turn."""

from functools import partial

import numpy as np
import polars as pl
import pytest

import gatekeeper
from gatekeeper.measure.rows import nudges
from gatekeeper_builtin.metrics import labels

CLASSES = 150
COSTS = np.linspace(1, 3, CLASSES)
KEY = np.isin(np.arange(CLASSES), [11, 58]) * 1.0
RATES = (labels.f1, labels.precision, labels.specificity, labels.false_negative_rate)
SEPARATE = [
    *(labels.accuracy, labels.balanced_accuracy, labels.mcc, labels.cohen_kappa),
    *(partial(f, average=each) for f in RATES for each in ("macro", "weighted", "micro")),
    lambda c: np.nanmean(COSTS * c.tp / (c.tp + c.fp + c.fn), axis=-1),
]
ENTANGLED = [
    lambda c: np.nanmedian(c.tp / c.actual, axis=-1),
    lambda c: ((c.tp - c.fn.mean(axis=-1, keepdims=True) * c.fp) ** 2).sum(axis=-1),
    lambda c: (c.tp * (c.fn**2).sum(axis=-1, keepdims=True)).sum(axis=-1),
    lambda c: (KEY * c.tp / (KEY * c.actual).sum(axis=-1, keepdims=True)).sum(axis=-1),
    lambda c: (c.tp / (KEY * c.tp).sum(axis=-1, keepdims=True)).mean(axis=-1),
    lambda c: c.tp[..., 3] / c.tp.sum(axis=-1),
]


@pytest.mark.parametrize("function", [*SEPARATE, *ENTANGLED])
@pytest.mark.parametrize("step", [1, 1e-3])
def test_nudging_all_classes_together_equals_nudging_each(function, step):
    rng, tables = np.random.default_rng(0), []
    sizes = rng.lognormal(3, 1, (2, CLASSES)) * (rng.random((2, CLASSES)) < 0.95)
    totals = rng.poisson(sizes * np.array([0.7, 0.3, 0.3])[:, None, None]).astype(float)
    steps = step * rng.uniform(0.5, 1, totals.shape)

    def counted(confusion):
        tables.append(np.prod(confusion.tp.shape[:-2]))
        return function(confusion)

    every = np.tile(np.arange(CLASSES), (2, 1))
    with np.errstate(all="ignore"):
        before = nudges.evaluate_tables(function, totals, False)[:, None, :, None]
        found = nudges.nudge_totals(counted, totals, steps, False) - before
        expected = nudges._nudge_each(function, totals, steps, False, every) - before
    assert found == pytest.approx(expected, rel=2e-3, abs=2e-3 * np.median(np.abs(expected)))
    assert function in ENTANGLED or sum(tables) < 20


@pytest.mark.parametrize("per", ["class", ["part", "class"]])
def test_classes_that_are_measured_together_get_the_results_of_each_alone(per, monkeypatch):
    rng = np.random.default_rng(0)
    label = rng.choice([0, 1, 2, 4, 5, 6], 400, p=[0.5, 0.3, 0.1, 0.09, 0.005, 0.005])
    rows = pl.DataFrame({"label": label, "part": rng.integers(3, size=400)}).with_row_index("id")
    guesses = (np.where(rng.random(400) < 0.8, label, rng.integers(6, size=400)) for _ in "ab")
    candidate, baseline = (rows.with_columns(prediction=each) for each in guesses)
    rules = [
        {"metric": name, "per": per, **keys}
        for name in ("recall", "specificity", "f1", "mcc")
        for keys in ({"min": 0.5, "min_rows": 20}, {"max_regression": "10%"})
    ]

    def check():
        verdict = gatekeeper.check(candidate, {"task": "multiclass", "satisfice": rules}, baseline)
        return [rule.model_dump() for rule in verdict.rules]

    together = check()
    monkeypatch.setattr("gatekeeper.measure.rows.measurer.stack_classes", lambda parts, _: parts)
    assert all(len(rule["details"]) >= 6 for rule in together)
    assert together == check()
