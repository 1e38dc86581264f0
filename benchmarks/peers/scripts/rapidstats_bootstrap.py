"""Paired intervals for four metrics, from 1,000 resamples by rapidstats."""

import json
import sys

import polars as pl
import rapidstats as rs


def f1(label, score):
    return rs.metrics.confusion_matrix(label, score >= 0.5).fbeta


def log_loss(label, score):
    return -score.zip_with(label, 1 - score).log().mean()


def difference(metric):
    return lambda rows: metric(rows["label"], rows["new"]) - metric(rows["label"], rows["old"])


form = sys.argv[1]
read = pl.read_csv if form == "csv" else pl.read_parquet
table = (
    read(f"candidate.{form}")
    .join(read(f"baseline.{form}"), on="id", maintain_order="left")
    .select(pl.col("label").cast(pl.Boolean), new="score", old="score_right")
)
bootstrap = rs.Bootstrap(iterations=1_000, seed=0)
values = {}
for metric in (f1, rs.metrics.roc_auc, rs.metrics.average_precision, log_loss):
    low, _, high = bootstrap.run(table, difference(metric), quiet=True)
    values[metric.__name__] = {
        "candidate": metric(table["label"], table["new"]),
        "baseline": metric(table["label"], table["old"]),
        "interval": [low, high],
    }
print(json.dumps(values))
