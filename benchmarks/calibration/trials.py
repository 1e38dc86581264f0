"""Many test sets through `gatekeeper.check` at once, each as one slice of a `per` rule.

A slice is judged exactly as a whole table of its rows would be, which a test checks.
"""

import numpy as np
import polars as pl

import gatekeeper
from benchmarks.calibration.worlds import METRICS

LOWER_IS_BETTER = ("log_loss", "brier", "mae", "rmse")
_ROWS_AT_ONCE = 500_000


def rule_for(metric, **keys):
    named = (
        {"metric": "f1", "options": {"average": "macro"}}
        if metric == "macro_f1"
        else {"metric": metric}
    )
    return {"id": metric, **named, **keys}


def truth(population, candidate, baseline=None, metrics=None):
    """Each metric's result on the whole population."""
    world = population.world
    rules = [rule_for(metric, min=0) for metric in metrics or METRICS[world.task]]
    settings = world.settings | {"columns": {"weight": "weight"} if world.weighted else {}}
    tables = [population.table(each) for each in (candidate, baseline) if each]
    verdict = gatekeeper.check(tables[0], {**settings, "satisfice": rules}, *tables[1:])
    return {rule.id: rule for rule in verdict.rules}


def at_limit(metric, result):
    key = "max" if metric in LOWER_IS_BETTER else "min"
    return rule_for(metric, evidence="proven", **{key: result.value})


def at_margin(metric, result):
    gain = -result.difference if metric in LOWER_IS_BETTER else result.difference
    return rule_for(metric, **{"min_improvement" if gain > 0 else "max_regression": abs(gain)})


def outcomes(population, rules, candidate, baseline, trials, *, shuffled=False, **settings):
    """For each rule, the status of each trial. `shuffled` deals the two models out at random."""
    world, found = population.world, {rule["id"]: [] for rule in rules}
    keys = {"per": "trial"} | ({"options": {"bounds": [1, 5]}} if world.shape == "1 to 5" else {})
    policy = {**world.settings, **settings, "satisfice": [rule | keys for rule in rules]}
    at_once = max(_ROWS_AT_ONCE // world.rows, 1)
    for done in range(0, trials, at_once):
        rows, trial, group, coin = population.draw(min(at_once, trials - done))
        shared = {name: column[rows] for name, column in population.columns.items()}
        shared |= {"trial": trial, "group": group, "id": np.arange(len(rows))}
        if world.task == "per_example":
            del shared["label"]
        models = [{k: v[rows] for k, v in each.items()} for each in (candidate, baseline) if each]
        if shuffled:
            models = [{k: np.where(coin, b[k], a[k]) for k in a} for a, b in (models, models[::-1])]
        tables = [pl.DataFrame(shared | outputs) for outputs in models]
        for rule in gatekeeper.check(tables[0], policy, *tables[1:]).rules:
            found[rule.id] += [each.status for each in rule.details]
    return found


def share(found, *statuses):
    return sum(status in statuses for status in found) / len(found)
