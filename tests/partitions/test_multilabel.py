"""Rows with any number of classes are measured alike in partitions and in memory."""

import numpy as np
import polars as pl
import pytest

from tests.partitions.cases import compare, save

ROWS = 900
NAMES = np.array(["cat", "dog", "rare"])


@pytest.mark.parametrize("named", [True, False])
def test_figures_agree(tmp_path, named):
    rng = np.random.default_rng(0)
    truth = rng.random((ROWS, 3)) < [0.5, 0.3, 0.004]

    def spell(flags):
        return [NAMES[row].tolist() for row in flags] if named else flags.astype(int).tolist()

    tables = {}
    for name, skill in (("candidate", 0.4), ("baseline", 0.3)):
        scores = rng.random((ROWS, 3)) * (1 - skill) + skill * truth
        cells = {"label": spell(truth), "prediction": spell(scores > 0.5), "score": scores}
        tables[name] = pl.DataFrame({"id": np.arange(ROWS), "half": np.arange(ROWS) % 2} | cells)
    rules = [{"metric": "f1"}, {"metric": "recall", "per": "half"}, {"metric": "hamming_loss"}]
    if not named:
        rules += [{"metric": "roc_auc"}]
        rules += [{"metric": "average_precision", "options": {"average": "micro"}}]
    policy = {
        "task": "multilabel",
        "satisfice": [rule | {"max_regression": 0.01} for rule in rules],
    }
    candidate, baseline = save(tmp_path, **tables)
    compare(candidate, policy, baseline, 1e-6)
