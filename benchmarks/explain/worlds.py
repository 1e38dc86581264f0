"""Simulated test sets for `explain`: 20 columns of every kind, and two models."""

import numpy as np
import polars as pl

PLANTED = {
    "two numbers": "x3 > 1.0 and x7 < -1.145",
    "a category and a number": "c1 = 'v2' and x5 < -0.8416",
    "two categories": "c1 = 'v2' and c2 = 'v4'",
    "a date and a missing value": "day >= '2024-10-20' and x0 is null",
}
"""Each selects 2% of the rows."""


def make_features(rng, rows):
    columns = {f"x{i}": rng.normal(size=rows) for i in range(14)}
    columns["x0"][rng.random(rows) < 0.1] = np.nan
    columns["x1"] = columns["x2"] + rng.normal(size=rows)
    columns["age"] = rng.integers(18, 80, rows)
    columns["day"] = np.datetime64("2024-01-01") + rng.integers(0, 366, rows)
    for i, levels in enumerate((3, 10, 5, 8)):
        columns[f"c{i}"] = pl.Series([f"v{k}" for k in range(levels)])[
            rng.integers(0, levels, rows)
        ]
    return pl.DataFrame({"id": np.arange(rows), **columns}).fill_nan(None)


def select(table, where):
    table = table.cast({pl.Date: pl.String})  # ISO dates sort as text
    return table.select(pl.sql_expr(where)).to_series().fill_null(False).to_numpy()


def classify(rng, data, ours, theirs, **policy):
    """Return the arguments for two independent models with these chances of being right."""
    label = rng.integers(0, 2, data.height)
    guesses = (np.where(rng.random(data.height) < p, label, 1 - label) for p in (ours, theirs))
    candidate, baseline = (data.select("id", prediction=each) for each in guesses)
    datasets = {"test": data.with_columns(label=label)}
    policy = {"task": "binary", "datasets": datasets, "optimize": {"metric": "accuracy"}} | policy
    return candidate, policy, baseline


def plant(rng, rows, where):
    """The candidate is 2 points better, except that it is 15 points worse where `where` holds."""
    data = make_features(rng, rows)
    return classify(rng, data, np.where(select(data, where), 0.70, 0.87), 0.85)


def equal_classifiers(rng, rows):
    return classify(rng, make_features(rng, rows), 0.85, 0.85)


def equal_by_auc(rng, rows):
    data = make_features(rng, rows).with_columns(label=rng.integers(0, 2, rows))
    logits = (2 * data["label"].to_numpy() - 1 + rng.normal(size=rows) for _ in range(2))
    candidate, baseline = (data.select("id", score=1 / (1 + np.exp(-x))) for x in logits)
    policy = {"task": "binary", "datasets": {"test": data}, "optimize": {"metric": "roc_auc"}}
    return candidate, policy, baseline


def equal_in_groups(rng, rows):
    """Each of 100 users has a skill with each model, and one value in half of the columns."""
    user = rng.integers(0, 100, rows)
    data = make_features(rng, rows)
    fixed = make_features(rng, 100)[user].select(data.columns[1::2])
    data = data.with_columns(*fixed, user=user, weight=rng.lognormal(size=rows))
    skills = rng.uniform(0.6, 1, (2, 100))[:, user]
    return classify(rng, data, *skills, columns={"group": "user", "weight": "weight"})


def equal_regressors(rng, rows):
    """The same mean absolute error everywhere, but the baseline's is mostly in rare large ones."""
    data = make_features(rng, rows).with_columns(label=rng.normal(size=rows))
    scale = np.exp(data["x4"].to_numpy() / 2) * rng.choice([-1, 1], rows)
    errors = rng.uniform(0, 2, rows), rng.lognormal(-1.125, 1.5, rows)
    candidate, baseline = (data.select("id", prediction=data["label"] + e * scale) for e in errors)
    policy = {"task": "regression", "datasets": {"test": data}, "optimize": {"metric": "mae"}}
    return candidate, policy, baseline


def one_even_model(rng, rows):
    return equal_classifiers(rng, rows)[:2]


def on_the_margin(rng, rows):
    rule = {"metric": "accuracy", "max_regression": 0.05, "per": "any_segment"}
    candidate, policy, baseline = classify(rng, make_features(rng, rows), 0.8, 0.85)
    del policy["optimize"]
    return candidate, policy | {"satisfice": [rule]}, baseline
