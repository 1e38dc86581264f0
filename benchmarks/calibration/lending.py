"""False passes of ratios, scorecard metrics, costs and flips, when the truth is at the limit.

Run it with `python -m benchmarks.calibration.lending`.
"""

import argparse

import numpy as np
import polars as pl

import gatekeeper
from benchmarks.calibration.error_rates import BAR
from benchmarks.calibration.trials import outcomes, share
from benchmarks.calibration.worlds import Population, World

WORLDS = [
    World("binary", 0.5, 100),
    World("binary", 0.1, 500),
    World("binary", 0.1, 500, weighted=True),
    World("binary", 0.1, 600, groups=30),
]
COSTS = {"options": {"false_negative": "amount", "false_positive": 0.2}}
# Each metric's further keys, the limit that it takes, and whether it also takes a margin.
METRICS = {
    "gini": ({}, "min", True),
    "capture": ({}, "min", True),
    "lift": ({"options": {"share": 0.2}}, "min", True),
    "expected_cost": (COSTS, "max", True),
    "recall": ({"where": "amount > 0.5", "weight": "amount"}, "min", True),
    "selection_rate": ({}, "min", False),
    "agreement": ({}, "min", False),
    "negative_flip_rate": ({}, "max", False),
}
# The true selection rate and the rows of each slice. The rule's limit is their true ratio.
RATIOS = [
    [(0.4, 100), (0.5, 100)],
    [(0.25, 200), (0.5, 200)],
    [(0.64, 1000), (0.8, 1000)],
    [(0.08, 300), (0.1, 3000)],
    [(0.76, 40), (0.95, 1000)],
    [(0.48, 1000), (0.6, 30)],
    [(0.4, 500), (0.45, 500), (0.5, 500), (0.45, 200)],
]


def measure_metrics(world, trials, seed):
    """Yield each metric's rate of false passes in one world, at a limit and at a zero margin."""
    population = Population(world, seed)
    population.columns["amount"] = population.rng.lognormal(0, 0.7, population.height)
    models = population.model(0), population.model(1)
    rules = {name: {"id": name, "metric": name, **keys} for name, (keys, *_) in METRICS.items()}
    if world.weighted:
        rules["recall"]["weight"] = "amount * weight"
    settings = world.settings | {"columns": {"weight": "weight"} if world.weighted else {}}
    whole = settings | {"satisfice": [rule | {"min": 0} for rule in rules.values()]}
    candidate, baseline = map(population.table, models)
    limits = [
        rules[true.id] | {METRICS[true.id][1]: true.value, "evidence": "proven"}
        for true in gatekeeper.check(candidate, whole, baseline).rules
    ]
    margins = [rules[name] | {"min_improvement": 0} for name in rules if METRICS[name][2]]
    for case, asked in (("limit", limits), ("zero margin", margins)):
        found = outcomes(population, asked, *models, trials, shuffled=asked is margins)
        yield from ((str(world), name, case, share(each, "pass")) for name, each in found.items())


def measure_ratio(slices, trials, seed):
    """Return how often `min_ratio` is proven when the true ratio is exactly at the limit."""
    rng, (rates, rows) = np.random.default_rng(seed), np.transpose(slices)
    band = np.repeat(np.arange(len(rows)), rows.astype(int))
    limit = rates.min() / rates.max()
    rule = {"metric": "selection_rate", "per": "band", "min_ratio": limit, "evidence": "proven"}
    passes = 0
    for _ in range(trials):
        table = pl.DataFrame({"band": band, "prediction": rng.random(len(band)) < rates[band]})
        passes += gatekeeper.check(table, {"task": "binary", "satisfice": [rule]}).passed
    return ", ".join(f"{r:.0%} of {n}" for r, n in slices), "min_ratio", "limit", passes / trials


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=["metrics", "ratios"])
    asked = parser.parse_args()
    cells = []
    for world in WORLDS if asked.only != "ratios" else ():
        cells += measure_metrics(world, asked.trials, asked.seed)
    for slices in RATIOS if asked.only != "metrics" else ():
        cells.append(measure_ratio(slices, asked.trials, asked.seed))
    print("| world | metric | case | false passes |\n|---|---|---|---|")
    for *names, rate in cells:
        print(f"| {' | '.join(names)} | {rate:.1%} |")
    print(f"\nCells over {BAR:.1%}: {sum(cell[-1] > BAR for cell in cells)} of {len(cells)}")
