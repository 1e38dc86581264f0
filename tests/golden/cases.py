"""The pinned cases: every task, kind of rule, source of numbers and table format."""

import gzip
import json
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import polars as pl

import gatekeeper

VERDICTS = Path(__file__).with_name("verdicts.json")
DIGESTS = Path(__file__).with_name("digests.json")
SPLITS = {"train": 500, "dev": 300, "test": 400}
NOISE = {"new": 0.7, "old": 1.3, "mid": 1.0}
FIGURES = (
    *("id", "name", "status", "metric", "split", "rows", "value", "interval", "baseline_value"),
    *("difference_interval", "margin", "test", "p_value", "rows_needed", "could_pass", "cautions"),
)


def write_inputs():
    rng, start = np.random.default_rng(7), 0
    for split, rows in SPLITS.items():
        x = rng.normal(size=(rows, 3)).round(5)
        truth = pl.DataFrame(
            {
                "id": np.arange(start, start + rows),
                "label": (x[:, 0] > 0.4).astype(int),
                "animal": np.array(["cat", "dog", "emu"])[x.argmax(axis=1)],
                "amount": (20 + 3 * x[:, 0]).round(4),
                "grade": np.digitize(x[:, 0], [0, 1]),
                "region": rng.choice(["north", "south", "west"], rows),
                "user": np.arange(start, start + rows) // 5,
                "w": rng.uniform(0.5, 2, rows).round(3),
                "a": x[:, 1],
                "b": x[:, 2],
            }
        )
        start += rows
        truth.write_csv(f"{split}.csv")
        for model, noise in NOISE.items():
            seen = x + noise * rng.normal(size=x.shape)
            shares = np.exp(seen) / np.exp(seen).sum(axis=1, keepdims=True)
            outputs = {
                "score": (1 / (1 + np.exp(0.6 - 1.5 * seen[:, 0]))).round(6),
                "guess": (20 + 3 * seen[:, 0]).round(4),
                "cluster": seen.argmax(axis=1),
                "right": (seen.argmax(axis=1) == x.argmax(axis=1)).astype(int),
            } | dict(zip(("cat", "dog", "emu"), shares.round(6).T, strict=True))
            table = pl.DataFrame({"id": truth["id"], **outputs})[rng.permutation(rows)]
            table.write_csv(f"{model}_{split}.csv")
    for model, noise in NOISE.items():
        f1 = (0.9 - noise / 10 + 0.02 * rng.normal(size=10)).round(5)
        pl.DataFrame({"fold": range(10), "f1": f1}).write_csv(f"{model}_folds.csv")
        manifest = {
            "name": model,
            "version": "1",
            "predictions": {split: f"{model}_{split}.csv" for split in SPLITS},
            "metrics": {"latency": noise / 100, "f1": 1 - noise / 5},
            "folds": f"{model}_folds.csv",
            "history": "history.csv",
        }
        Path(f"{model}.json").write_text(json.dumps(manifest))
    log = {"epoch": range(5), "loss": [9, 6, 4, 3, 2], "val_loss": [9, 7, 5, 5.5, 6]}
    pl.DataFrame(log, strict=False).write_csv("history.csv")
    _write_formats(pl.read_csv("test.csv").join(pl.read_csv("new_test.csv"), on="id").sort("id"))


def _write_formats(table):
    table.write_csv("whole.csv")
    table.write_csv("whole.tsv", separator="\t")
    table.write_csv("semicolons.csv", separator=";", decimal_comma=True)
    table.write_parquet("whole.parquet")
    table.write_ipc("whole.arrow")
    table.write_ndjson("whole.jsonl")
    table.write_json("whole.json")
    table.write_parquet("parts", partition_by="region")
    Path("whole.csv.gz").write_bytes(gzip.compress(Path("whole.csv").read_bytes()))
    table.with_columns(score=pl.when(pl.col("id") != 803).then("score")).write_csv("gap.csv")
    pl.read_csv("new_test.csv").head(399).write_csv("short.csv")


def _case(task, *rules, candidate="new.json", baseline="old.json", **policy):
    datasets = {split: f"{split}.csv" for split in SPLITS}
    policy = {"task": task, "datasets": datasets, "satisfice": list(rules), **policy}
    return candidate, {key: value for key, value in policy.items() if value}, baseline


def _better(*metrics, **more):
    return [{"metric": metric, "min_improvement": 0, **more} for metric in metrics]


_BINARY = _better("f1", "roc_auc", "log_loss", "accuracy", "average_precision", "mcc", "brier")
_MULTICLASS = {"label": "animal", "class_scores": ["cat", "dog", "emu"]}
_REGRESSION = {"label": "amount", "prediction": "guess"}
_RANKING = {"label": "grade", "group": "user"}
_CLUSTERING = {"label": "animal", "prediction": "cluster", "features": ["a", "b"]}
_MARKS = {"column": "right", "better": "higher"}
_FLOOR = {"metric": "f1", "min": 0.5}
_OWN = {"baseline": "trivial", "datasets": None}
_WAIVER = {"rule": "f1", "candidate": "new", "reason": "A trial", "approved_by": "the team"}
_MANY = ["new.json", "mid.json"]
_TABLES = ("whole.csv", "whole.tsv", "semicolons.csv", "whole.parquet", "whole.arrow", "parts")

CASES = {
    "binary": _case("binary", *_BINARY, optimize={"metric": "f1"}),
    "binary, weighted": _case("binary", *_BINARY, columns={"weight": "w"}),
    "binary, grouped": _case("binary", *_BINARY, columns={"group": "user"}),
    "binary, trivial": _case("binary", *_BINARY, baseline="trivial", threshold=0.4),
    "binary, worse": _case("binary", *_BINARY[:3], candidate="old.json", baseline="new.json"),
    "named tests": _case(
        "binary",
        *_better("f1", test="bootstrap"),
        *_better("accuracy", test="mcnemar"),
        *_better("roc_auc", test="delong"),
        *_better("brier", test="permutation"),
    ),
    "slices": _case(
        "binary",
        {"metric": "recall", "min": 0.7, "per": "region", "evidence": "proven"},
        {"metric": "recall", "max_gap": 0.1, "per": "region", "reference": "north"},
        {"metric": "precision", "max_regression": "5%", "per": "region", "evidence": "unrefuted"},
        {"metric": "accuracy", "min": 0.8, "per": "region", "min_share": 0.6, "min_rows": 130},
    ),
    "splits": _case(
        "binary",
        _FLOOR | {"split": ["dev", "test"]},
        *_better("roc_auc", average_over=["dev", "test"]),
    ),
    "multiclass": _case(
        "multiclass",
        *_better("f1", "log_loss", "roc_auc"),
        {"metric": "recall", "min": 0.5, "per": "class"},
        {"metric": "precision", "min": 0.5, "options": {"class": "emu"}},
        columns=_MULTICLASS,
    ),
    "multiclass, trivial": _case(
        "multiclass", *_better("accuracy", "log_loss"), columns=_MULTICLASS, baseline="trivial"
    ),
    "regression": _case(
        "regression",
        *_better("rmse", "mae", "r2", "median_absolute_error"),
        {"metric": "max_error", "max": 9},
        columns=_REGRESSION,
    ),
    "regression, trivial": _case(
        "regression", *_better("rmse", "mae"), columns=_REGRESSION, baseline="trivial"
    ),
    "forecast": _case("regression", *_better("mase"), columns=_REGRESSION | {"time": "id"}),
    "ranking": _case("ranking", *_better("ndcg", "mrr"), columns=_RANKING),
    "ranking, trivial": _case("ranking", *_better("ndcg"), columns=_RANKING, baseline="trivial"),
    "clustering": _case("clustering", *_better("adjusted_rand", "silhouette"), columns=_CLUSTERING),
    "marks": _case("per_example", *_better("mean", options=_MARKS)),
    "reported": _case(
        "binary", {"metric": "reported.latency", "max": "20ms"}, *_better("reported.f1")
    ),
    "folds": _case("binary", *_better("f1", split="folds"), _FLOOR | {"split": "folds"}),
    "data": _case(
        "binary",
        distribution=[
            {"check": check, "between": ["train", "test"]}
            for check in ("drift", "leakage", "stratification")
        ],
        candidate=None,
        baseline=None,
    ),
    "generalization": _case(
        "binary",
        generalization={"metric": "roc_auc", "max_drop": 0.01, "target": 0.85},
        learning_curve={"metric": "loss", "max_drop": "10%"},
        distribution=[{"check": "drift", "between": ["dev", "test"], "max": 0.01}],
    ),
    "waiver": _case(
        "binary",
        {"metric": "f1", "min": 0.99},
        {"metric": "recall", "min": 0.99, "severity": "warn"},
        {"metric": "accuracy", "min": 0.5},
        waivers=[_WAIVER | {"expires": "2999-01-01"}],
        max_test_uses=3,
    ),
    "select": _case("binary", _FLOOR, optimize={"metric": "f1"}, candidate=_MANY),
    "select on folds": _case(
        "binary", optimize={"metric": "f1", "split": "folds"}, candidate=_MANY
    ),
    **{
        name: _case("binary", *_BINARY[:2], _FLOOR | {"per": "region"}, candidate=name, **_OWN)
        for name in (*_TABLES, "whole.jsonl", "whole.json", "whole.csv.gz", "gap.csv")
    },
    "missing row": _case("binary", _FLOOR, candidate="short.csv"),
}


def record(name):
    """Run a case with a ledger of its own, and return the record that it leaves there."""
    (candidate, policy, baseline), ledger = CASES[name], Path(f"{name}.db")
    run = gatekeeper.select if isinstance(candidate, list) else gatekeeper.check
    with suppress(gatekeeper.GatekeeperError):
        run(candidate, policy, baseline, ledger=ledger)
    with closing(sqlite3.connect(ledger)) as database:
        query = "SELECT body FROM gatekeeper_records ORDER BY id DESC"
        return json.loads(database.execute(query).fetchone()[0])


def outcome(name):
    """Return a case's verdict without its wording, and the digests that a ledger keeps."""
    stored = record(name)
    verdict = stored["verdict"]
    figures = {
        "verdict": verdict["verdict"],
        "rules": [_figures(rule) for rule in verdict["rules"]],
        "error_lines": [error["line"] for error in verdict["errors"]],
        "candidates": [[each["name"], each["value"]] for each in verdict.get("candidates", ())],
    }
    uses = [[use["split"], use["test_set"], use["candidate"]] for use in stored["uses"]]
    return _rounded(figures), {"policy": stored["digests"]["policy"], "uses": uses}


def _figures(result):
    kept = {key: result[key] for key in FIGURES if result.get(key) not in (None, [])}
    return kept | ({"details": list(map(_figures, d))} if (d := result.get("details")) else {})


def _rounded(value):
    return json.loads(json.dumps(value), parse_float=lambda text: float(f"{float(text):.7g}"))
