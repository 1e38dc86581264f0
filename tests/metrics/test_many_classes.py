"""With many classes, a confusion metric gives the same slopes from a few calls."""

from functools import partial

import numpy as np
import pytest

from gatekeeper.measure.rows import nudges
from gatekeeper_builtin.metrics import labels

CLASSES = 150
COSTS = np.linspace(1, 3, CLASSES)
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
