"""False passes with heavy tails, marks on a scale, rankings and quantiles."""

from unittest.mock import patch

import numpy as np
import polars as pl

import gatekeeper

_ROWS_AT_ONCE = 500_000
LAWS = {
    "normal": (lambda rng, n: rng.normal(size=n), 0.7978846),
    "laplace": (lambda rng, n: rng.laplace(size=n) / 2**0.5, 0.7071068),
    "t3": (lambda rng, n: rng.standard_t(3, n) / 3**0.5, 0.6366198),
    "log-normal": (lambda rng, n: rng.lognormal(size=n) / np.e, np.e**-0.5),
}
"""How to draw errors whose RMSE is 1, and their MAE."""
TAILS = [
    (ours, theirs, rows)
    for ours in ("t3", "log-normal")
    for theirs in ("normal", ours)
    for rows in (200, 1000, 3000)
]
LIGHT_TAILS = [(law, rows) for law in ("normal", "laplace") for rows in (1000, 3000)]
MARKS = {
    "1 to 5": ([1, 2, 3, 4, 5], [0.03, 0.04, 0.08, 0.25, 0.6]),
    "1 to 5, a rare 1": ([1, 4, 5], [0.03, 0.3, 0.67]),
    "0 to 10, a rare 0": ([0, 8, 9, 10], [0.05, 0.2, 0.4, 0.35]),
    "0 to 10, a very rare 0": ([0, 8, 9, 10], [0.005, 0.2, 0.4, 0.395]),
}
MARK_ROWS = (30, 100, 500)


def pass_rates(policy, draw, rows, trials):
    """Each rule's share of passes. `draw(height)` gives the columns of each model's table."""
    passes, at_once = {}, max(_ROWS_AT_ONCE // rows, 1)
    policy = policy | {"satisfice": [rule | {"per": "trial"} for rule in policy["satisfice"]]}
    for done in range(0, trials, at_once):
        ids = np.arange(min(at_once, trials - done) * rows)
        tables = [pl.DataFrame({"id": ids, "trial": ids // rows} | each) for each in draw(len(ids))]
        for rule in gatekeeper.check(tables[0], policy, *tables[1:]).rules:
            count = sum(each.status == "pass" for each in rule.details)
            passes[rule.id] = passes.get(rule.id, 0) + count
    return {name: count / trials for name, count in passes.items()}


def heavy_tails(ours, theirs, rows, trials, seed=0, gain=0.0):
    """Passes of a candidate whose RMSE is the baseline's, and whose MAE is at the margin."""
    rng, (_, mae), (_, other) = np.random.default_rng(seed), LAWS[ours], LAWS[theirs]

    def draw(height):
        label = rng.normal(size=height)
        errors = LAWS[ours][0](rng, height) * (1 - gain), LAWS[theirs][0](rng, height)
        return [{"label": label, "prediction": label + each} for each in errors]

    rules = [
        {"id": "rmse, limit", "metric": "rmse", "max": 1, "evidence": "proven"},
        {"id": "rmse, baseline", "metric": "rmse", "min_improvement": 0},
        {"id": "mae, limit", "metric": "mae", "max": mae, "evidence": "proven"},
        {"id": "mae, baseline", "metric": "mae", "min_improvement": other - mae},
    ]
    return pass_rates({"task": "regression", "satisfice": rules}, draw, rows, trials)


def tail_cost(law, rows, trials, seed=0):
    """RMSE's power against a limit and against a baseline, and what the tail allowance took."""
    spread = {"normal": 2, "laplace": 5}[law] ** 0.5 / 2 / rows**0.5
    found = {}
    for rule, gain in (("rmse, limit", 2.8 * spread), ("rmse, baseline", 3.9 * spread)):
        ours = heavy_tails(law, law, rows, trials, seed, gain)[rule]
        with patch("gatekeeper.measure.rows.samples.estimate_unseen_tail", return_value=0):
            without = heavy_tails(law, law, rows, trials, seed, gain)[rule]
        found |= {f"{rule}: power": ours, f"{rule}: lost": without - ours}
    return found


def marks(scale, rows, trials, seed=0):
    """Passes of a mean of marks at its true value, and against an equally good baseline."""
    rng, (values, chances) = np.random.default_rng(seed), MARKS[scale]
    rule = {"metric": "mean", "options": {"bounds": [values[0], values[-1]]}}
    rules = [
        rule | {"id": "limit", "min": float(np.dot(values, chances)), "evidence": "proven"},
        rule | {"id": "zero margin", "min_improvement": 0},
    ]

    def draw(height):
        return [{"score": rng.choice(values, height, p=chances)} for _ in range(2)]

    return pass_rates({"task": "per_example", "satisfice": rules}, draw, rows, trials)


def _draw_queries(rng, height, gain):
    label = rng.choice(3, height, p=[0.75, 0.15, 0.1])
    shared = {"label": label, "query": np.arange(height) // 10}
    return [shared | {"score": label * skill + rng.normal(size=height)} for skill in (1 + gain, 1)]


def _draw_errors(rng, height, gain):
    label = 5 + rng.gamma(2, size=height)
    errors = (rng.normal(size=height) * scale for scale in (1 - gain / 2, 1))
    return [{"label": label, "prediction": label + each} for each in errors]


def _draw_scores(rng, height, gain):
    label = (rng.random(height) < 0.3) * 1
    margins = (1.5 * (label - 0.5) * skill + rng.normal(size=height) for skill in (1 + gain, 1))
    return [{"label": label, "score": 1 / (1 + np.exp(0.85 - 1.5 * each))} for each in margins]


FAMILIES = {
    "ranking": (_draw_queries, (300, 2000), ["ndcg", "mrr", "recall_at_k"]),
    "regression": (
        _draw_errors,
        (50, 500),
        ["median_absolute_error", "pinball_loss", "huber_loss", "mse", "mape", "wape"],
    ),
    "binary": (_draw_scores, (100, 1000), ["balanced_accuracy", "specificity", "ks", "hinge_loss"]),
}
"""For each task: how to draw its rows, the sizes of its test sets, and its further metrics."""


def other_metrics(task, rows, trials, seed=0):
    """Passes of each of a task's further metrics, by "metric/case".

    True values come from 2,000,000 rows. The candidate is worse than the baseline in "margin".
    """
    rng, (draw, _, metrics) = np.random.default_rng(seed), FAMILIES[task]
    policy = {"task": task, "columns": {"group": "query"} if task == "ranking" else {}}
    keys = {m: {"metric": m, "options": {"k": 3} if m == "recall_at_k" else {}} for m in metrics}
    tables = [pl.DataFrame(each) for each in draw(rng, 2_000_000, -0.2)]
    floors = [each | {"id": name, "min": 0} for name, each in keys.items()]
    true = gatekeeper.check(tables[0], policy | {"satisfice": floors}, tables[1]).rules
    worse = []
    for rule in true:
        limit = {"max" if rule.difference > 0 else "min": rule.value, "evidence": "proven"}
        margin = {"max_regression": abs(rule.difference)}
        worse += [
            keys[rule.id] | {"id": f"{rule.id}/{case}"} | each
            for case, each in (("limit", limit), ("margin", margin))
        ]
    tied = [each | {"id": f"{m}/zero margin", "min_improvement": 0} for m, each in keys.items()]
    return pass_rates(
        policy | {"satisfice": worse}, lambda n: draw(rng, n, -0.2), rows, trials
    ) | pass_rates(policy | {"satisfice": tied}, lambda n: draw(rng, n, 0), rows, trials)
