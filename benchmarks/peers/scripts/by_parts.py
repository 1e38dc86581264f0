"""Six metrics from folders of Parquet parts, by their definitions and in little memory."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl


def scores(model, label):
    for part in Path(f"{model}.parts").iterdir():
        yield np.sort(pl.read_parquet(part).filter(label=label)["score"].to_numpy())


values = defaultdict(dict)
for model in ("candidate", "baseline"):
    positive = np.sort(np.concatenate(list(scores(model, 1))))
    positives, hits, loss = len(positive), (positive >= 0.5).sum(), -np.log(positive).sum()
    negatives = alarms = misranked = 0
    for negative in scores(model, 0):
        negatives += len(negative)
        alarms += (negative >= 0.5).sum()
        loss -= np.log1p(-negative).sum()
        misranked += sum(positive.searchsorted(negative, s).sum() for s in ("left", "right")) / 2
    values["accuracy"][model] = (hits + negatives - alarms) / (positives + negatives)
    values["precision"][model] = hits / (hits + alarms)
    values["recall"][model] = hits / positives
    values["f1"][model] = 2 * hits / (hits + alarms + positives)
    values["roc_auc"][model] = 1 - misranked / (positives * negatives)
    values["log_loss"][model] = loss / (positives + negatives)
print(json.dumps(values))
