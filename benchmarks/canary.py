"""Measures how often a canary at its margin passes, and how soon a real change is decided.

    python -m benchmarks.canary [--trials 1000] [--looks 200]

Each trial is looked at after every 100 rows. Plain z statistics for all trials and looks come from
cumulative sums, and stand for a repeated fixed test. Wherever one comes near the sequence's
boundary, `gatekeeper.canary` itself judges those rows, with each trial as a slice. The column
`spare` shows that nothing was lost by that: it is how far above the cut the closest pass was.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import lognorm

import gatekeeper
from gatekeeper.stats.sequence import find_boundary

STEP, BATCH = 100, 500
FIXED = 1.959964 + 0.841621
"""The drift, in standard errors, that a fixed test at 95% needs for 80% power."""
DENSITY = lognorm(0.5).pdf(lognorm(0.5).ppf(0.95))
"""Of the latencies, at their 95th percentile."""


@dataclass(frozen=True)
class Case:
    name: str
    draw: Callable[[np.random.Generator, tuple[int, int], float], np.ndarray]
    """Returns outcomes, where lower is better, that are worse than the baseline's by an amount."""
    margin: float
    better_by: tuple[float, ...]
    """Real changes, as distances from the margin."""
    metric: str = "mean"
    group: int = 1
    shadow: bool = False
    near: float = 0.8
    """How many standard errors short of the boundary a look may be, and still be judged."""


def draw_errors(rate: float) -> Callable[..., np.ndarray]:
    return lambda rng, shape, worse: (rng.random(shape) < rate + worse).astype(float)


def draw_normal(rng: np.random.Generator, shape: tuple[int, int], worse: float) -> np.ndarray:
    return rng.normal(worse, 1, shape)


def draw_latency(rng: np.random.Generator, shape: tuple[int, int], worse: float) -> np.ndarray:
    return rng.lognormal(0, 0.5, shape) + worse


def draw_users(rng: np.random.Generator, shape: tuple[int, int], worse: float) -> np.ndarray:
    users = rng.normal(0, 1, (shape[0], shape[1] // 5)).repeat(5, axis=1)
    return users + rng.normal(worse, 1, shape)


CASES = [
    Case("error rate of 10%", draw_errors(0.1), 0.02, (0.05, 0.02)),
    Case("error rate of 1%", draw_errors(0.01), 0.01, (0.01,)),
    Case("normal mean", draw_normal, 0.1, (0.2, 0.07)),
    Case("mean latency", draw_latency, 0.05, (0.05,)),
    Case("95th percentile", draw_latency, 0.3, (0.3,), metric="quantile", near=1.3),
    Case("users of 5 rows", draw_users, 0.2, (0.2,), group=5),
    Case("shadow, error rate", draw_errors(0.1), 0.02, (0.02,), shadow=True),
]


def find_percentiles(values: np.ndarray, looks: int) -> np.ndarray:
    """Return the 95th percentile for each trial and look, from cumulative histograms."""
    bins, width = 200, 0.02
    cells = np.clip(values / width, 0, bins - 1).astype(int).reshape(len(values) * looks, -1)
    cells += bins * np.arange(len(cells))[:, None]
    counts = np.bincount(cells.ravel(), minlength=bins * len(cells)).reshape(-1, looks, bins)
    below = counts.cumsum(axis=1, dtype=np.int32).cumsum(axis=2, dtype=np.int32)
    return width * (below < 0.95 * below[..., -1:]).sum(axis=2)


def find_plain_z(case: Case, ours: np.ndarray, theirs: np.ndarray, looks: int) -> np.ndarray:
    """Return the z statistic against the margin, for each trial and look."""
    arms = [ours - case.margin, theirs]
    if case.metric == "quantile":
        new, old = (find_percentiles(each, looks) for each in arms)
        rows = ours.shape[1] // looks * np.arange(1, looks + 1)
        return (old - new) * DENSITY / np.sqrt(2 * 0.95 * 0.05 / rows)
    arms = [each.reshape(len(each), looks, -1, case.group).mean(axis=3) for each in arms]
    units = arms[0].shape[2] * np.arange(1, looks + 1)
    means = [each.sum(axis=2).cumsum(axis=1) / units for each in arms]
    squares = [(each**2).sum(axis=2).cumsum(axis=1) / units for each in arms]
    variance = sum(square - mean**2 for square, mean in zip(squares, means, strict=True))
    return (means[1] - means[0]) / np.sqrt(np.maximum(variance, 1e-12) / units)


def ask_canary(case: Case, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Return whether `canary` passes each trial's rows."""
    trials, rows = ours.shape
    options = {"better": "lower"} | ({"level": 0.95} if case.metric == "quantile" else {})
    rule = {
        "metric": case.metric,
        "options": options,
        "max_regression": case.margin,
        "per": "trial",
    }
    policy: dict[str, Any] = {"task": "per_example", "satisfice": [rule]}
    ids = np.arange(ours.size)
    tables = [
        pl.DataFrame({"id": ids, "trial": ids // rows, "score": each.ravel()})
        for each in (ours, theirs)
    ]
    if case.shadow:
        found = gatekeeper.canary(tables[0], policy, tables[1])
    else:
        table = pl.concat(each.with_columns(arm=at) for at, each in enumerate(tables)).drop("id")
        policy |= {"columns": {"arm": "arm"}, "arms": {"candidate": "0", "baseline": "1"}}
        if case.group > 1:
            table = table.with_columns(user=np.arange(table.height) // case.group)
            policy["columns"]["group"] = "user"
        found = gatekeeper.canary(table, policy)
    passed = {each.name for each in found.rules[0].details if each.status == "pass"}
    return np.array([str(trial) in passed for trial in range(trials)])


def simulate(case: Case, better_by: float, trials: int, looks: int, seed: int) -> dict[str, Any]:
    """Return each trial's rows at its first pass (infinite if none), and the plain statistics."""
    rng, step = np.random.default_rng(seed), STEP if case.shadow else STEP // 2
    ours, theirs = (case.draw(rng, (trials, looks * step), w) for w in (case.margin - better_by, 0))
    z = find_plain_z(case, ours, theirs, looks)
    above = z - find_boundary(step // case.group * np.arange(1, looks + 1), 0.95) + case.near
    stopped, spare = np.full(trials, np.inf), np.inf
    for look in range(looks):
        near, rows = np.flatnonzero((above[:, look] > 0) & np.isinf(stopped)), (look + 1) * step
        if len(near):
            passed = near[ask_canary(case, ours[near, :rows], theirs[near, :rows])]
            stopped[passed] = (look + 1) * STEP
            spare = above[passed, look].min(initial=spare)
    return {"stopped": stopped, "fixed": (z > 1.96).any(axis=1), "z": z[:, -1], "spare": [spare]}


def measure(case: Case, better_by: float, trials: int, looks: int) -> dict[str, np.ndarray]:
    parts = [
        simulate(case, better_by, min(BATCH, trials - start), looks, start)
        for start in range(0, trials, BATCH)
    ]
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--looks", type=int, default=200)
    parser.add_argument("--only", default="", help="a part of a case's name")
    asked = parser.parse_args()
    print("case | false passes | repeated fixed test | median rows / fixed test's | spare")
    for case in (each for each in CASES if asked.only in each.name):
        null = measure(case, 0, asked.trials, asked.looks)
        speeds, spare = [], null["spare"].min()
        for change in case.better_by:
            real = measure(case, change, max(asked.trials // 5, 1), asked.looks)
            fixed = asked.looks * STEP * (FIXED / real["z"].mean()) ** 2
            median, spare = np.median(real["stopped"]), min(spare, real["spare"].min())
            speeds.append(f"{median:,.0f} / {fixed:,.0f} = {median / fixed:.2f}")
        rates = f"{np.isfinite(null['stopped']).mean():.1%} | {null['fixed'].mean():.1%}"
        print(f"{case.name} | {rates} | {'; '.join(speeds)} | {spare:.2f}", flush=True)


if __name__ == "__main__":
    main()
