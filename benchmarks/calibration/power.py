"""What the error rate costs in power, and whether `rows_needed` and `unrefuted` keep their word."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np
import polars as pl

import gatekeeper
from benchmarks.calibration.trials import LOWER_IS_BETTER, outcomes, rule_for, share, truth
from benchmarks.calibration.worlds import Population, World

STANDARD = {"accuracy": "mcnemar", "recall": "mcnemar", "roc_auc": "delong"}
"""The rest take the paired t-test. Against a limit, `auto` is Clopper-Pearson itself."""

POWER_CELLS = [
    *(
        (World("binary", positives, rows), metric)
        for positives, rows in ((0.5, 50), (0.5, 500), (0.1, 500), (0.01, 5000))
        for metric in ("accuracy", "roc_auc", "log_loss", "brier")
    ),
    *(
        (World("regression", law, rows), "mae")
        for law in ("normal", "laplace")
        for rows in (50, 500)
    ),
    *(
        (World("per_example", marks, rows), "mean")
        for marks in ("right or wrong", "0 to 1", "1 to 5")
        for rows in (50, 500)
    ),
]
SETTLING_CELLS = [
    *(
        (World("binary", 0.1, 500), metric)
        for metric in ("accuracy", "f1", "roc_auc", "average_precision", "log_loss")
    ),
    (World("regression", "normal", 200), "rmse"),
    (World("per_example", "right or wrong", 200), "mean"),
]
_Z = NormalDist().inv_cdf(0.975)


def _gain_for(population, metric, z):
    """The gain that puts the difference `z` standard errors from zero, in a test set."""
    gain, baseline = 0.2, population.model(1)
    for _ in range(4):
        result = truth(population, population.model(0, gain), baseline, [metric])[metric]
        error = (
            np.ptp(result.difference_interval)
            / (2 * _Z)
            * (population.height / population.world.rows) ** 0.5
        )
        gain *= z * error / abs(result.difference)
    return gain


def power(world, metric, trials, seed=0):
    """`auto` and the standard test on the same test sets, where that test has about 80% power."""
    population = Population(world, seed, size=200_000)
    standard = STANDARD.get(metric, "mcnemar" if world.shape == "right or wrong" else "paired_t")
    rules = [
        rule_for(metric, min_improvement=0, test=test) | {"id": test} for test in ("auto", standard)
    ]
    better, baseline = population.model(0, _gain_for(population, metric, 2.8)), population.model(1)
    found = outcomes(population, rules, better, baseline, trials)
    tied = outcomes(population, rules[1:], population.model(0), baseline, trials, shuffled=True)
    return {
        "world": world,
        "metric": metric,
        "standard": standard,
        "ours": share(found["auto"], "pass"),
        "theirs": share(found[standard], "pass"),
        "their_false_passes": share(tied[standard], "pass"),
    }


def settling(world, metric, trials, seed=0):
    """The share of test sets of `rows_needed` rows that settle a rule left inconclusive.

    The inconclusive test set stands as the population, so that its observed effect is real.
    """
    population = Population(world, seed, size=200_000)
    models = population.model(0, _gain_for(population, metric, 1.2)), population.model(1)
    rules = [rule_for(metric, min_improvement=0)]
    while True:
        rows = population.draw(1)[0]
        pilot, ours, theirs = (
            population.of(rows),
            *({k: v[rows] for k, v in m.items()} for m in models),
        )
        result = gatekeeper.check(
            pilot.table(ours), {**world.settings, "satisfice": rules}, pilot.table(theirs)
        ).rules[0]
        improved = (result.difference < 0) == (metric in LOWER_IS_BETTER)
        if improved and result.rows_needed and result.rows_needed < 8 * world.rows:
            break
    pilot.world = replace(world, rows=result.rows_needed)
    # Independent draws from so small a population repeat its rows, which would count as copies.
    found = outcomes(pilot, rules, ours, theirs, trials, allow=["unnamed_dependence"])[metric]
    return {
        "world": world,
        "metric": metric,
        "rows": result.rows_needed,
        "settled": share(found, "pass", "fail"),
    }


def unrefuted(metric, trials, seed=0, slices=50, rows=200):
    """How often 50 slices exactly at the limit block, and how often one broken slice is named."""
    world = World("binary", 0.5, rows)
    population = Population(world, seed)
    sound, broken = population.model(0), population.model(0, -0.7)
    key = "max" if metric in LOWER_IS_BETTER else "min"
    limit = truth(population, sound, None, [metric])[metric].value
    policy = {
        "task": "binary",
        "satisfice": [rule_for(metric, per="slice", evidence="unrefuted", **{key: limit})],
    }
    blocked = found = 0
    for _ in range(trials):
        at, name, *_ = population.draw(slices)
        for spoil in (False, True):
            outputs = {
                k: np.where(spoil & (name == 7), broken[k][at], v[at]) for k, v in sound.items()
            }
            table = pl.DataFrame(
                {"label": population.columns["label"][at], "slice": name, **outputs}
            )
            rule = gatekeeper.check(table, policy).rules[0]
            blocked += not spoil and rule.status != "pass"
            found += spoil and rule.details[7].status == "fail"
    drop = truth(population, broken, None, [metric])[metric].value - limit
    return {"metric": metric, "drop": drop, "blocked": blocked / trials, "found": found / trials}
