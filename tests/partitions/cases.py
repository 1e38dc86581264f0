"""Seeded tables, and a way to compare a verdict in partitions with the one in memory."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax

import gatekeeper
from gatekeeper.common import progress
from gatekeeper.common.errors import GatekeeperError

ROWS = 3000
TINY = "40KiB"
"""A budget under which the tables here make a few partitions."""


def make_tables(task="binary", rows=ROWS, seed=0):
    """Return a candidate's and a baseline's table, each in an order of its own."""
    rng = np.random.default_rng(seed)
    day = rng.integers(60, size=rows)
    facts = {
        "id": np.arange(rows),
        "region": rng.choice(["north", "south", "east", "rare"], rows, p=[0.5, 0.3, 0.199, 0.001]),
        "amount": rng.exponential(100, rows),
        "team": rng.integers(rows // 8, size=rows),
        "when": day,
    }
    shock = np.convolve(rng.normal(size=69), np.ones(10) / 3, "valid")[day]
    label = {
        "binary": (rng.random(rows) < 0.3).astype(int),
        "multiclass": rng.choice(3, rows, p=[0.6, 0.39, 0.01]),
        "ranking": rng.integers(3, size=rows),
    }.get(task, rng.normal(1000, 3, rows))
    tables = []
    for skill in (2.0, 1.8):
        noise = rng.normal(size=rows)
        if task == "multiclass":
            scores = softmax(rng.normal(size=(rows, 3)) + skill * np.eye(3)[label], axis=1)
            own = {"p": scores}
        elif task == "regression":
            own = {"prediction": label + (rng.standard_t(3, rows) + shock) / skill}
        elif task == "per_example":
            own = {"score": (noise < skill - 1) * 1.0, "cost": rng.exponential(size=rows)}
        else:
            own = {"score": expit(skill * label - 1.2 + noise + shock * (skill - 1.8) * 3)}
        labels = {} if task == "per_example" else {"label": label}
        tables.append(pl.DataFrame(facts | labels | own)[rng.permutation(rows)])
    return tables


def save(folder, **tables):
    """Write each table as a folder of Parquet parts, and return their paths."""
    for name, table in tables.items():
        (folder / name).mkdir()
        for at, part in enumerate(table.iter_slices(-(-table.height // 3))):
            part.write_parquet(folder / name / f"part-{at}.parquet")
    return [folder / name for name in tables]


def compare(candidate, policy, baseline, tolerance=1e-9, listener=None, **resources):
    """Assert that the verdicts in memory and in partitions agree, and return the second."""
    whole = gatekeeper.check(candidate, policy, baseline)
    steps = []
    with progress.listening(lambda step: (steps.append(step), listener and listener(step))):
        parts = gatekeeper.check(candidate, policy, baseline, **resources or {"memory": TINY})
    assert any("pass 2" in step for step in steps)
    assert parts.notes == whole.notes
    for ours, theirs in zip(parts.rules, whole.rules, strict=True):
        _assert_close(ours.model_dump(), theirs.model_dump(), tolerance, ours.id)
    return parts


def _assert_close(ours, theirs, tolerance, place):
    if isinstance(theirs, dict):
        # A search for segments needs the whole table, and leaves its mark on the advice.
        for key in theirs.keys() - {"segments", "advice"}:
            _assert_close(ours[key], theirs[key], tolerance, f"{place}.{key}")
    elif isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs), place
        for at, pair in enumerate(zip(ours, theirs, strict=True)):
            _assert_close(*pair, tolerance, f"{place}[{at}]")
    elif isinstance(theirs, float):
        assert ours == pytest.approx(theirs, abs=tolerance, rel=tolerance), place
    else:
        assert ours == theirs, place


def find_fault(*arguments, **resources):
    """Return the first fault of a check that must end in an error."""
    with pytest.raises(GatekeeperError) as raised:
        gatekeeper.check(*arguments, **resources)
    return raised.value.faults[0]
