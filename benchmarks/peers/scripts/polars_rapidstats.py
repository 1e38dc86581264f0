"""Six metrics for two models with polars and rapidstats, and no intervals."""

import json
import sys
from collections import defaultdict

import polars as pl
import rapidstats as rs

form = sys.argv[1]
read = pl.read_csv if form == "csv" else pl.read_parquet
likelihood = pl.when("label").then("score").otherwise(1 - pl.col("score"))
values = defaultdict(dict)
for model in ("candidate", "baseline"):
    table = read(f"{model}.{form}", columns=["label", "score"]).cast({"label": pl.Boolean})
    label, score = table["label"], table["score"]
    counts = rs.metrics.confusion_matrix(label, score >= 0.5)
    values["accuracy"][model] = counts.acc
    values["precision"][model] = counts.precision
    values["recall"][model] = counts.tpr
    values["f1"][model] = counts.fbeta
    values["roc_auc"][model] = rs.metrics.roc_auc(label, score)
    values["log_loss"][model] = table.select(-likelihood.log().mean()).item()
print(json.dumps(values))
