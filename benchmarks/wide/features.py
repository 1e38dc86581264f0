"""More jobs: many classes, filters and times, the other tasks, `explain` and `canary`."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import expit, softmax

from benchmarks.wide.cases import CHECK, Job, binary, case, compared, features, text_classes
from benchmarks.workloads import METRICS

case("10,000 text classes")(lambda rng, rows: text_classes(rng, rows, 10_000, per_class=False))


@case("one-against-one AUC of 1,000 classes", 5_000)
def _(rng, rows):
    label = rng.integers(1000, size=rows)

    def outputs():
        chances = softmax(rng.normal(size=(rows, 1000)) + 3 * np.eye(1000)[label], axis=1)
        return {f"p{at}": column for at, column in enumerate(chances.T.astype(np.float32))}

    columns = {"class_scores": {str(at): f"p{at}" for at in range(1000)}}
    rules = [{"metric": "roc_auc", "options": {"multi_class": "ovo"}}]
    job = compared("multiclass", {"label": label}, outputs, rules, columns=columns)
    return replace(job, form="parquet")


@case("six metrics, each with a where")
def _(rng, rows):
    filters = ("x0 > 1", "x1 is null or x1 < 0", "x2 between 2 and 5", "x3 in ('kind 1', 'kind 2')")
    filters += ("x4 >= '2022-01-01'", "x0 < 2 and x3 like 'kind 1%'")
    rules = [{"metric": name, "where": each} for name, each in zip(METRICS, filters, strict=True)]
    return binary(rng, rows, rules, features(rng, rows, 5))


@case("a time role")
def _(rng, rows):
    seconds = pl.Series(1_700_000_000 + rng.integers(10**7, size=rows))
    times = pl.from_epoch(seconds).dt.strftime("%Y-%m-%d %H:%M:%S")
    return binary(rng, rows, more={"time": times}, columns={"time": "time"})


@case("multilabel, 20 classes", 20_000)
def _(rng, rows):
    true = rng.random((rows, 20)) < np.linspace(0.05, 0.4, 20)

    def outputs():
        chances = expit(3 * true - 2 + rng.normal(size=true.shape))
        return {"prediction": (chances > 0.5) * 1, "score": chances}

    rules = ("exact_match", "hamming_loss", "f1", "recall", "roc_auc")
    return replace(compared("multilabel", {"label": true * 1}, outputs, rules), form="parquet")


def sentences(rng, rows, metrics):
    vocabulary = pl.Series([f"word{at}" for at in range(5000)])
    label = rng.zipf(1.3, rows * 15) % len(vocabulary)

    def join(words):
        return vocabulary.gather(words).reshape((rows, 15)).arr.join(" ")

    def outputs():
        return {"prediction": join(np.where(rng.random(len(label)) < 0.9, label, label[::-1]))}

    return compared("text", {"label": join(label)}, outputs, metrics)


for _name in ("exact_match", "wer", "bleu", "chrf"):
    case(f"text, {_name}", 5_000)(lambda rng, rows, name=_name: sentences(rng, rows, [name]))


@case("retrieval, 50 items a query")
def _(rng, rows):
    query, place = np.divmod(np.arange(rows), 50)
    grade = np.where(place < 3, rng.integers(1, 4, rows), 0)
    items = pl.DataFrame({"query": query, "doc": "doc-" + pl.Series(query + place).cast(pl.String)})
    tables = {"test": items.with_columns(label=grade).filter(pl.col("label") > 0)}
    for name in ("candidate", "baseline"):
        tables[name] = items.with_columns(score=grade + rng.normal(size=rows))
    rules = [{"metric": m, "max_regression": 0.05} for m in ("ndcg", "mrr", "map", "recall_at_k")]
    return Job(tables, {"task": "retrieval", "columns": {"group": "query"}, "satisfice": rules})


@case("forecasts, 20 steps a series")
def _(rng, rows):
    series, step = np.divmod(np.arange(rows), 20)
    label = 50 + rng.normal(size=rows)

    def outputs():
        point = label + rng.normal(size=rows)
        return {"prediction": point, "lower": point - 1.3, "upper": point + 1.3}

    truth, columns = {"label": label, "series": series, "step": step}, {"group": "series"}
    rules = ["smape", "mase", "rmsse", {"metric": "interval_score", "options": {"level": 0.8}}]
    job = compared("regression", truth, outputs, rules, columns=columns | {"time": "step"})
    past = job.tables["test"].with_columns(pl.col("id") + rows, step=step - 20, label=label[::-1])
    return replace(job, tables=job.tables | {"train": past})


@case("explain, 20 mixed columns")
def _(rng, rows):
    job = binary(rng, rows, more=features(rng, rows, 20))
    hurt = (job.tables["test"]["x0"] > 3) & (job.tables["test"]["x2"] > 4)
    score = pl.when(hurt).then(1 - pl.col("score")).otherwise("score").alias("score")
    tables = job.tables | {"candidate": job.tables["candidate"].with_columns(score)}
    return replace(job, tables=tables, command=("explain", *CHECK[1:]))


@case("canary, 1 user in 10 rows")
def _(rng, rows):
    user = rng.integers(rows // 10, size=rows)
    live = {"user": user, "arm": np.where(user % 5, "old", "new"), "region": user % 21}
    rule = {"metric": "mean", "options": {"better": "lower"}, "max_regression": 0.1}
    policy = {
        "task": "per_example",
        "columns": {"arm": "arm", "group": "user"},
        "arms": {"candidate": "new", "baseline": "old", "share": "20%"},
        "satisfice": [rule, rule | {"per": "region"}],
    }
    tables = {"live": pl.DataFrame(live | {"score": rng.lognormal(0, 0.5, rows)})}
    return Job(tables, policy, command=("canary", "live.csv", *CHECK[2:]))
