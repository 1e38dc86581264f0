"""Random judgements, runs and sentences, and a way to ask for several metrics at once."""

import numpy as np
import polars as pl
import pytest

import gatekeeper


def make_qrels(queries=25, seed=0):
    rng = np.random.default_rng(seed)
    rows = [
        (f"q{q}", f"d{d}", int(rng.integers(-1, 4)), "ab"[q % 2])
        for q in range(queries)
        for d in rng.choice(60, 8, replace=False)
    ]
    return pl.DataFrame(rows, ["query", "doc", "label", "part"], orient="row")


def make_run(qrels, skill, seed=1, depth=20):
    rng = np.random.default_rng(seed)
    every = qrels.select("query").unique(maintain_order=True)
    every = every.join(pl.DataFrame({"doc": [f"d{d}" for d in range(60)]}), how="cross")
    every = every.join(qrels, on=["query", "doc"], how="left").sort("query", "doc")
    gain = every["label"].fill_null(0).clip(0).to_numpy()
    score = (skill * gain + rng.normal(size=len(gain))).astype(np.float32).astype(float)
    run = every.select("query", "doc", score=score).sort("score", descending=True)
    return run.group_by("query", maintain_order=True).head(depth)


def make_sentences(rows, mistakes, seed=1):
    words = np.array(
        ["the", "Cat", "sat,", "on", "a", "mat.", "3.5", "über", "(it)", "猫", "&amp;"]
    )
    shared, own = np.random.default_rng(0), np.random.default_rng(seed)
    labels = [shared.choice(words, shared.integers(1, 14)) for _ in range(rows)]
    said = [
        np.where(own.random(len(each)) < mistakes, own.choice(words, len(each)), each)[
            own.random(len(each)) > mistakes / 3
        ]
        for each in labels
    ]
    return pl.DataFrame(
        {
            "id": range(rows),
            "label": list(map(" ".join, labels)),
            "prediction": list(map(" ".join, said)),
            "part": ["ab"[row % 2] for row in range(rows)],
        }
    )


def results(table, task, *metrics, baseline=None, rule=None, **policy):
    """The result of each metric, which is a name or a name with its options."""
    pairs = [(each, {}) if isinstance(each, str) else each for each in metrics]
    rules = [
        {"id": f"r{at}", "metric": name, "options": options, "min": 0, **(rule or {})}
        for at, (name, options) in enumerate(pairs)
    ]
    return gatekeeper.check(table, {"task": task, "satisfice": rules, **policy}, baseline).rules


def values(*args, **kwargs):
    return [each.value for each in results(*args, **kwargs)]


def fault(*args, **kwargs):
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        results(*args, **kwargs)
    return caught.value.faults[0]


def close(expected):
    return pytest.approx(expected, abs=1e-9, rel=0)
