"""The jobs. Each makes its tables for a number of rows, and says what to do with them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from scipy.special import expit, softmax

from benchmarks.workloads import METRICS

CHECK = ("check", "candidate.{form}", "--policy", "policy.yaml", "--format", "json")
LOSSES = ("mse", "rmse", "mae", "r2", "wape", "median_absolute_error", "max_error", "pinball_loss")


@dataclass(frozen=True)
class Job:
    tables: dict[str, pl.DataFrame]
    policy: dict = field(default_factory=dict)
    form: str = "csv"
    command: tuple[str, ...] = CHECK
    documents: dict[str, object] = field(default_factory=dict)
    """Other files: text, or what to write as JSON."""


Case = Callable[[np.random.Generator, int], Job]
CASES: dict[str, tuple[Case, int]] = {}


def case(name: str, rows: int = 100_000) -> Callable[[Case], Case]:
    def register(make: Case) -> Case:
        CASES[name] = make, rows
        return make

    return register


def compared(task: str, truth: dict, outputs: Callable[[], dict], metrics, **policy) -> Job:
    """The policy's own test set, and two models' outputs for it."""
    test = pl.DataFrame(truth).with_row_index("id")
    models = {
        name: test.select("id").hstack(pl.DataFrame(outputs()))
        for name in ("candidate", "baseline")
    }
    rules = [each if isinstance(each, dict) else {"metric": each} for each in metrics]
    rules = [
        each if {"min", "max_gap"} & each.keys() else each | {"max_regression": 0.05}
        for each in rules
    ]
    return Job({"test": test, **models}, {"task": task, "satisfice": rules, **policy})


def binary(rng, rows, metrics=METRICS, more=None, **policy) -> Job:
    label, shared = rng.random(rows) < 0.2, rng.normal(size=rows)

    def outputs():
        return {"score": expit(2 * label - 2 + shared + 0.5 * rng.normal(size=rows))}

    return compared(
        "binary", {"label": label.astype(int), **(more or {})}, outputs, metrics, **policy
    )


def changed(job: Job, change: Callable[[pl.DataFrame], pl.DataFrame], *names: str) -> Job:
    return replace(job, tables=job.tables | {n: change(job.tables[n]) for n in names or job.tables})


def features(rng, rows: int, width: int) -> dict:
    """Rounded numbers, counts, categories and dates, with some gaps."""
    words = pl.Series([f"kind {at}" for at in range(30)])
    kinds = [
        lambda: rng.lognormal(size=rows).round(2),
        lambda: pl.Series(rng.normal(size=rows).round(4)).scatter(np.arange(3, rows, 17), None),
        lambda: rng.poisson(4, rows),
        lambda: words.gather(rng.integers(30, size=rows)),
        lambda: pl.Series(rng.integers(18_000, 20_000, rows)).cast(pl.Date),
    ]
    return {f"x{at}": kinds[at % len(kinds)]() for at in range(width)}


for _form in ("csv", "parquet", "arrow", "jsonl", "csv.gz"):
    case(f"six metrics, {_form}")(lambda rng, n, form=_form: replace(binary(rng, n), form=form))


@case("shuffled text ids")
def _(rng, rows):
    text = pl.format("order-{}-eu", pl.col("id").hash(1)).alias("id")
    return changed(binary(rng, rows), lambda t: t.with_columns(text)[rng.permutation(rows)])


@case("shuffled ids of two columns")
def _(rng, rows):
    job = binary(rng, rows, columns={"id": ["id", "visit"]})
    parts = pl.col("id") // 7, pl.format("v{}", pl.col("id") % 7).alias("visit")
    return changed(job, lambda t: t.with_columns(*parts)[rng.permutation(rows)])


@case("text labels and predictions")
def _(rng, rows):
    def named(positive):
        return pl.when(positive).then(pl.lit("churned")).otherwise(pl.lit("stayed"))

    job = binary(rng, rows, positive="churned")
    job = changed(job, lambda t: t.with_columns(label=named(pl.col("label") == 1)), "test")
    predicted = named(pl.col("score") > 0.4)
    return changed(job, lambda t: t.with_columns(prediction=predicted), "candidate", "baseline")


@case("heavy ties")
def _(rng, rows):
    job = binary(rng, rows, (*METRICS, "average_precision", "ks"))
    return changed(job, lambda t: t.with_columns(pl.col("score").round(2)), "candidate", "baseline")


for _form in ("csv", "jsonl"):
    case(f"100 unused columns, {_form}", 20_000)(
        lambda rng, n, form=_form: replace(binary(rng, n, more=features(rng, n, 100)), form=form)
    )


@case("weights and 1 group in 10 rows")
def _(rng, rows):
    users = pl.Series(rng.integers(rows // 10, size=rows)).cast(pl.String) + "@shop"
    more = {"w": rng.lognormal(size=rows), "user": users}
    return binary(rng, rows, more=more, columns={"weight": "w", "group": "user"})


@case("1 slice in 300 rows")
def _(rng, rows):
    rules = [{"metric": name, "per": "store"} for name in METRICS]
    rules.append({"metric": "recall", "per": "store", "max_gap": 0.5})
    return binary(rng, rows, rules, {"store": rng.integers(rows // 300, size=rows)})


@case("100 rules")
def _(rng, rows):
    names = (*METRICS, "average_precision", "brier", "mcc", "ks")
    more = {f"by{at}": rng.integers(5, size=rows) for at in range(4)}
    pers = [{}, *({"per": name} for name in more)]
    kinds = [{"min": 0.1}, {}]
    rules = [{"metric": name, **per, **kind} for name in names for per in pers for kind in kinds]
    return binary(rng, rows, rules, more)


@case("operating points and calibration")
def _(rng, rows):
    rules = [
        {"metric": "recall_at_precision", "options": {"precision": 0.6}},
        {"metric": "recall_at_fpr", "options": {"fpr": 0.05}},
        "calibration_error",
    ]
    return binary(rng, rows, rules)


@case("a named bootstrap of F1", 10_000)
def _(rng, rows):
    return binary(rng, rows, [{"metric": "f1", "test": "bootstrap"}])


@case("a named permutation test of AUC", 10_000)
def _(rng, rows):
    return binary(rng, rows, [], optimize={"metric": "roc_auc", "test": "permutation"})


def text_classes(rng, rows, count, *, per_class):
    names, label = pl.Series([f"class {at}" for at in range(count)]), rng.integers(count, size=rows)

    def outputs():
        guess = np.where(rng.random(rows) < 0.7, label, rng.integers(count, size=rows))
        return {"prediction": names.gather(guess)}

    rules = ["accuracy", "f1", "mcc"]
    rules += [{"metric": "recall", "min": 0.5, "per": "class"}] * per_class
    return compared("multiclass", {"label": names.gather(label)}, outputs, rules)


case("1,000 text classes")(lambda rng, rows: text_classes(rng, rows, 1000, per_class=True))


@case("50 classes with scores", 20_000)
def _(rng, rows):
    label = rng.integers(50, size=rows)

    def outputs():
        chances = softmax(rng.normal(size=(rows, 50)) + 3 * np.eye(50)[label], axis=1)
        return {f"p{at}": chances[:, at] for at in range(50)}

    columns = {"class_scores": {str(at): f"p{at}" for at in range(50)}}
    rules = ("f1", "log_loss", "top_k_accuracy", "roc_auc")
    return compared("multiclass", {"label": label}, outputs, rules, columns=columns)


def regression(rng, rows, **policy):
    label = rng.lognormal(size=rows)

    def outputs():
        return {"prediction": label + rng.normal(size=rows)}

    return compared("regression", {"label": label}, outputs, LOSSES, **policy)


case("regression, eight metrics")(regression)
case("regression against trivial")(lambda rng, rows: regression(rng, rows, baseline="trivial"))


@case("ranking")
def _(rng, rows):
    label = rng.integers(4, size=rows)
    truth = {"label": label, "query": rng.integers(rows // 20, size=rows)}

    def outputs():
        return {"score": label + rng.normal(size=rows)}

    rules = ("ndcg", "mrr", "recall_at_k")
    return compared("ranking", truth, outputs, rules, columns={"group": "query"})


def clustering(rng, rows, metrics):
    label = rng.integers(8, size=rows)
    truth = {"label": label} | {
        f"x{at}": label % (at + 2) + rng.normal(size=rows) for at in range(8)
    }

    def outputs():
        return {"prediction": np.where(rng.random(rows) < 0.8, label, rng.integers(8, size=rows))}

    return compared("clustering", truth, outputs, metrics)


for _name in ("adjusted_rand", "normalized_mutual_info", "davies_bouldin", "inertia"):
    case(_name, 10_000)(lambda rng, rows, name=_name: clustering(rng, rows, [name]))
case("silhouette", 2_000)(lambda rng, rows: clustering(rng, rows, ["silhouette"]))


@case("marks of an LLM evaluation")
def _(rng, rows):
    truth = {"prompt": np.arange(rows) // 4}

    def outputs():
        return {"score": rng.random(rows) < 0.8, "answer": pl.Series(["some words " * 20] * rows)}

    job = compared("per_example", truth, outputs, ["mean"], columns={"group": "prompt"})
    return replace(job, form="jsonl")


def two_splits(rng, rows, check: str) -> Job:
    def table(first):
        facts = {"id": np.arange(first, first + rows), "label": rng.integers(3, size=rows)}
        return pl.DataFrame(facts | features(rng, rows, 20))

    policy = {"task": "multiclass", "distribution": [{"check": check, "between": ["dev", "test"]}]}
    return Job({"dev": table(0), "test": table(rows)}, policy, command=("check", *CHECK[2:]))


for _name in ("drift", "leakage", "stratification"):
    case(f"{_name}, 20 mixed columns")(lambda rng, rows, name=_name: two_splits(rng, rows, name))


@case("every report")
def _(rng, rows):
    reports = [word for end in ("html", "md", "xml") for word in ("--report", f"out/report.{end}")]
    return replace(binary(rng, rows), command=(*CHECK, *reports))


@case("promote")
def _(rng, rows):
    return replace(binary(rng, rows), command=("promote", *CHECK[1:], "--ledger", "out/ledger.db"))


@case("select among 20", 50_000)
def _(rng, rows):
    job = binary(rng, rows, METRICS[1:], optimize={"metric": "accuracy"})
    test, scored, names = job.tables["test"], job.tables["candidate"], [f"m{n}" for n in range(20)]
    tables = {
        name: scored.with_columns(pl.col("score") ** (1 + rng.random() / 10)) for name in names
    }
    manifests = {
        f"{name}.json": {"name": name, "predictions": dict.fromkeys(("dev", "test"), f"{name}.csv")}
        for name in names
    }
    tables |= {"dev": test, "test": test, "baseline": job.tables["baseline"]}
    return Job(tables, job.policy, "csv", ("select", *manifests, *CHECK[2:]), manifests)


@case("init")
def _(rng, rows):
    tables = binary(rng, rows, more=features(rng, rows, 20)).tables
    files = "--manifest", "out/candidate.json", "--policy", "out/policy.yaml"
    whole = tables["test"].join(tables["candidate"], on="id")
    return Job({"scored": whole}, command=("init", "scored.csv", *files))


@case("split by group")
def _(rng, rows):
    more = {"user": rng.integers(rows // 10, size=rows), **features(rng, rows, 20)}
    tables = {"all": binary(rng, rows, more=more).tables["test"]}
    return Job(tables, command=("split", "all.csv", "--out", "out/splits", "--group", "user"))


@case("crossval of a linear model", 10_000)
def _(rng, rows):
    more = {f"x{at}": rng.normal(size=rows) for at in range(20)}
    tables = {name: binary(rng, rows, more=more).tables["test"] for name in ("train", "test")}
    policy = {"task": "binary", "optimize": {"metric": "roc_auc", "split": "folds"}}
    estimator = "sklearn.linear_model:LogisticRegression"
    return Job(tables, policy, command=("crossval", estimator, *CHECK[2:4], "--out", "out/models"))


@case("running a model for predictions")
def _(rng, rows):
    job = binary(rng, rows, more={f"x{at}": rng.normal(size=rows) for at in range(20)})
    del job.tables["candidate"]
    model = {"python": "serve.py:load", "features": [f"x{at}" for at in range(20)]}
    documents = {
        "model.json": {"name": "model", "model": model},
        "serve.py": "def load():\n    return lambda x: 1 / (1 + 2.0 ** x.sum(axis=1))\n",
    }
    return replace(job, command=("check", "model.json", *CHECK[2:]), documents=documents)
