"""Random tables with ties, and a way to ask for every built-in metric on them."""

import numpy as np
import polars as pl

import gatekeeper
from gatekeeper.registry import METRICS, Registry

BUILT_IN = {
    name: provided[0].item
    for name, provided in Registry().provided(METRICS).items()
    if provided[0].plugin.name == "builtin"
}
NEEDED_OPTIONS = {
    "quantile": {"column": "cost", "level": 0.5},
    "ratio": {"denominator": "cost"},
    "perplexity": {"column": "log_likelihood"},
    "pass_at_k": {"column": "right", "k": 1},
    "recall_at_k": {"k": 2},
    "fbeta": {"beta": 2},
    "precision_at_k": {"k": 2},
    "hit_rate": {"k": 1},
    "interval_score": {"level": 0.8},
    "quantile_loss": {"levels": [0.1, 0.9], "columns": ["lower", "upper"]},
    "recall_at_precision": {"precision": 0.7},
    "precision_at_recall": {"recall": 0.6},
    "recall_at_fpr": {"fpr": 0.2},
}
CLASSES = 4


def table_for(task, seed, rows=120, model=0):
    """The same seed gives the same labels, whichever `model` predicts them."""
    rng, own = np.random.default_rng(seed), np.random.default_rng([seed, model + 1])
    shared = {
        "id": np.arange(rows),
        "w": rng.integers(1, 6, rows) / 3,
        "g": rng.permutation(rows) % 20,
        "part": rng.permutation(rows) % 3,
    }
    noise = own.normal(size=rows)
    if task == "binary":
        label = rng.permutation(rows) % 5 // 3
        score = np.clip(np.round(0.35 + 0.3 * label + 0.2 * noise, 1), 0.05, 0.95)
        columns = {"label": label, "score": score, "prediction": (score >= 0.5).astype(int)}
    elif task == "multiclass":
        label = rng.permutation(rows) % 7 % CLASSES
        votes = own.integers(1, 5, (rows, CLASSES)) + 2 * np.eye(CLASSES)[label]
        scores = votes / votes.sum(axis=1, keepdims=True)
        columns = {"label": label, "prediction": scores.argmax(axis=1)}
        columns |= {f"p{k}": scores[:, k] for k in range(CLASSES)}
    elif task == "regression":
        label = np.round(rng.normal(10, 2, rows), 1)
        columns = {"label": label, "prediction": np.round(label + noise, 1), "t": np.arange(rows)}
        columns |= {"lower": label + noise - 1.03, "upper": label + noise + 1.03}
    elif task == "multilabel":
        label = rng.random((rows, CLASSES)) < 0.4
        columns = {"label": label * 1, "prediction": (label ^ (own.random(label.shape) < 0.2)) * 1}
    elif task == "text":  # words that are also tags
        words = np.array(["O", "B-a", "I-a", "B-b"])
        label = rng.integers(4, size=(rows, 6))
        said = np.where(own.random(label.shape) < 0.2, own.integers(4, size=label.shape), label)
        columns = {"label": list(map(" ".join, words[label]))}
        columns["prediction"] = list(map(" ".join, words[said]))
    elif task == "ranking":
        label = rng.integers(0, 4, rows) * (rng.random(rows) < 0.6)
        columns = {"label": label, "score": np.round(label / 2 + noise)}
    elif task == "clustering":
        label = rng.permutation(rows) % 4
        columns = {"label": label, "prediction": np.where(noise < 1, label, 3 - label)}
        columns |= {name: label * 2 + rng.normal(size=rows) for name in ("x", "y")}
    else:
        columns = {"score": np.round(3 + noise), "right": noise > 0, "cost": np.exp(noise / 2)}
        columns["log_likelihood"] = -columns["cost"]
    return pl.DataFrame(shared | columns)


def result_of(name, task, table, baseline=None, options=None, roles=None, policy=None, **rule):
    metric, columns = BUILT_IN[name], dict(roles or {})
    columns = {
        "multiclass": {"class_scores": {str(k): f"p{k}" for k in range(CLASSES)}},
        "ranking": {"group": "g"},
        "clustering": {"features": ["x", "y"]},
    }.get(task, {}) | columns
    policy, options = dict(policy or {}), NEEDED_OPTIONS.get(name, {}) | (options or {})
    if "train" in metric.inputs:
        columns["time"] = "t"
        policy["datasets"] = {"train": table_for(task, 99).with_columns(pl.col("t") - 10**6)}
    limit = {"min": max(metric.bounds[0], -1e9)}
    rules = [{"metric": name, "options": options, **limit, **rule}]
    policy |= {"task": task, "columns": columns, "satisfice": rules}
    return gatekeeper.check(table, policy, baseline).rules[0]
