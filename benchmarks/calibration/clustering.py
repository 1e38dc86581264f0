"""False passes of the metrics of clusters: `python -m benchmarks.calibration.clustering`.

Each trial draws rows from a fixed population, and is one slice of a `per` rule. "At the limit" is a
proven limit at the population's own value. "At the margin" asks for the population's own difference
from a baseline that has fewer clusters, and "the other way" swaps the two. Any pass is false.
"""

import argparse

import numpy as np
import polars as pl

import gatekeeper

POPULATION = 400_000
METRICS = ("adjusted_rand", "normalized_mutual_info", "davies_bouldin")
WORLDS = [(2, 0.97), (3, 0.7), (8, 0.8), (8, 0.2), (25, 0.6)]
"""The number of labels, and the share of rows that a model puts in their label's cluster."""


def make_models(rng, classes, kept):
    label = rng.choice(classes, POPULATION, p=rng.dirichlet(np.full(classes, 5)))
    points = 2 * rng.normal(size=(classes, 4))[label] + rng.normal(size=(POPULATION, 4))
    rows = pl.DataFrame(points, schema=list("abcd")).with_columns(label=label)

    def cluster(count):
        stray = rng.integers(count, size=POPULATION)
        return rows.with_columns(
            prediction=np.where(rng.random(POPULATION) < kept, label % count, stray)
        )

    return cluster(classes), cluster(max(classes // 2, 2))


def judge(rules, candidate, baseline):
    columns = {"features": list("abcd")} | ({"group": "unit"} if "unit" in candidate else {})
    policy = {"task": "clustering", "columns": columns, "satisfice": rules}
    tables = (each.with_row_index("id") for each in (candidate, baseline))
    return gatekeeper.check(next(tables), policy, next(tables)).rules


def make_rules(models, *, limits):
    """Return rules that the population only just fails to beat."""
    rules = []
    for whole in judge([{"metric": name, "max_regression": 0} for name in METRICS], *models):
        lower, rule = whole.metric == "davies_bouldin", {"metric": whole.metric, "per": "trial"}
        gain = -whole.difference if lower else whole.difference
        if limits:
            rules.append(rule | {"max" if lower else "min": whole.value, "evidence": "proven"})
        rules.append(rule | {"min_improvement" if gain > 0 else "max_regression": abs(gain)})
    return rules


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rows", type=int, nargs="+", default=[30, 100, 1000])
    parser.add_argument("--copies", type=int, default=1, help="make each row a group of copies")
    given = parser.parse_args()
    print("False passes: at the limit / at the margin / the other way\n")
    for classes, kept in WORLDS:
        rng = np.random.default_rng([given.seed, classes])
        models = make_models(rng, classes, kept)
        asked = make_rules(models, limits=True), make_rules(models[::-1], limits=False)
        for rows in given.rows:
            at = rng.integers(POPULATION, size=rows * given.trials)
            drawn = [each[at].with_columns(trial=np.arange(len(at)) // rows) for each in models]
            if given.copies > 1:
                copied = np.arange(len(at)).repeat(given.copies)
                drawn = [each.with_row_index("unit")[copied] for each in drawn]
            rates = {name: [] for name in METRICS}
            for rule in (*judge(asked[0], *drawn), *judge(asked[1], *drawn[::-1])):
                passes = np.mean([each.status == "pass" for each in rule.details])
                rates[rule.metric].append(f"{passes:.1%}")
            said = ", ".join(f"{name} {' / '.join(each)}" for name, each in rates.items())
            print(f"{classes} labels, {kept:.0%} kept, {rows} rows: {said}", flush=True)


if __name__ == "__main__":
    main()
