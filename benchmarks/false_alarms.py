"""How often the sanity checks stop honest models: `python -m benchmarks.false_alarms`.

Test sets are drawn from the calibration study's populations. Each kind of model is judged through
`gatekeeper.check`, as both the candidate and the baseline. The aim is at most 1 in 200.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit, logit, softmax

import gatekeeper
from benchmarks.calibration.worlds import METRICS, WORLDS, Population
from gatekeeper.registry import SANITY_CHECKS, Registry

AIM = 1 / 200
CHURN = Path(__file__).parent.parent / "examples" / "churn"


def make_binary(population, which):
    """Return the outputs of each kind of honest binary model."""
    rng, label = population.rng, population.columns["label"]
    score, noise = population.model(which)["score"], population.noise()
    weak, useless = expit(0.3 * label + noise), expit(noise)

    def cut(values, threshold):
        return {"score": values, "prediction": (values >= threshold).astype(int)}

    tuned = np.quantile(score, rng.uniform(0.02, 0.98))
    by_group = np.quantile(score, rng.choice([0.4, 0.7], len(score)))
    return {
        "weak": cut(weak, 0.5),
        "no skill": cut(useless, 0.5),
        "overconfident": cut(expit(8 * logit(weak)), 0.5),
        "all scores over 0.5": cut(0.5 + score / 2, 0.5 + tuned / 2),
        "the same, with no predictions": {"score": 0.5 + score / 2},
        "weak, with no predictions": {"score": weak},
        "tuned threshold": cut(score, tuned),
        "a threshold for each group": cut(score, by_group),
        "scores rounded after the cut": cut(score, tuned) | {"score": score.round(1)},
    }


def make_multiclass(population, which):
    """Return the outputs of each kind of honest model of four classes."""
    rng, hot = population.rng, np.eye(4)[population.columns["label"]]
    noise = np.column_stack([population.noise() for _ in range(4)])

    def decide(logits, costs=1):
        scores = softmax(logits, axis=1)
        return {"scores": scores, "prediction": (scores * costs).argmax(axis=1)}

    return {
        "weak": decide(0.3 * hot + noise),
        "no skill": decide(noise),
        "overconfident": decide(8 * (hot + noise)),
        "costs for each class": decide(2 * hot + noise, rng.lognormal(0, 1.5, 4)),
        "weak, with costs": decide(0.3 * hot + noise, rng.lognormal(0, 1.5, 4)),
    }


def count_stops(world, trials, seed):
    """Yield each kind of model, with the code that stopped it or None, for each test set."""
    population = Population(world, seed, size=20_000)
    make = {"binary": make_binary, "multiclass": make_multiclass}.get(world.task, lambda *_: {})
    models = [{"as in the study": population.model(at), **make(population, at)} for at in (0, 1)]
    rule = {"metric": METRICS[world.task][0], "max_regression": 0.01, "evidence": "observed"}
    for _ in range(trials):
        rows, _, group, _ = population.draw(1)
        shared = {name: column[rows] for name, column in population.columns.items()}
        shared |= {"group": group, "id": np.arange(len(rows))}
        for kind, outputs in models[0].items():
            policy = world.settings | {"satisfice": [rule]}
            if world.task == "per_example":
                policy["satisfice"] = [rule | {"options": {"better": "higher"}}]
            if "scores" in outputs:
                policy["columns"]["class_scores"] = "scores"
            tables = [
                pl.DataFrame(shared | {name: each[rows] for name, each in model[kind].items()})
                for model in models
            ]
            yield kind, find_stop(tables[0], policy, tables[1])


def find_stop(candidate, policy, baseline=None):
    """Return the code of the sanity check that stops a run, or None. Other errors are raised."""
    try:
        gatekeeper.check(candidate, policy, baseline)
    except gatekeeper.GatekeeperError as error:
        if error.faults[0].code not in Registry().provided(SANITY_CHECKS):
            raise
        return error.faults[0].code
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20, help="test sets for each population")
    trials, runs, stops = parser.parse_args().trials, Counter(), Counter()
    for seed, world in enumerate(WORLDS):
        for kind, code in count_stops(world, trials, seed):
            runs[world.task, kind] += 1
            if code:
                stops[world.task, kind] += 1
                print(f"{code}: {kind}; {world}")
    for name in ("boosted", "tree"):
        runs["example", "churn"] += 1
        stops["example", "churn"] += bool(find_stop(CHURN / f"{name}.json", CHURN / "policy.yaml"))
    for (task, kind), count in runs.items():
        print(f"{task:12} {kind:30} {stops[task, kind]:4} of {count:,}")
    print(f"Stopped {stops.total()} of {runs.total():,}. The aim is at most 1 in {1 / AIM:.0f}.")
    return int(stops.total() > AIM * runs.total())


if __name__ == "__main__":
    sys.exit(main())
