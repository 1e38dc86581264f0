"""Prints how often `explain` names a segment where there is none, and finds one that is there."""

import argparse

import numpy as np

import gatekeeper
from benchmarks.explain import worlds

HARMLESS = {
    "equal accuracy": worlds.equal_classifiers,
    "equal ROC AUC": worlds.equal_by_auc,
    "equal accuracy, 100 groups, weights": worlds.equal_in_groups,
    "equal MAE, skewed errors of uneven size": worlds.equal_regressors,
    "no baseline, even accuracy": worlds.one_even_model,
}


def comes_first(rng, where):
    """Say whether the first segment shares over half of its union with the planted one."""
    candidate, policy, baseline = worlds.plant(rng, 50_000, where)
    segments = gatekeeper.explain(candidate, policy, baseline).segments
    if not segments:
        return False
    found, true = (worlds.select(policy["datasets"]["test"], w) for w in (segments[0].where, where))
    return (found & true).sum() > (found | true).sum() / 2


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.explain.errors", description=__doc__
    )
    parser.add_argument("--trials", type=int, default=40, help="of each case (default 40)")
    parser.add_argument("--rows", type=int, default=5000, help="where there is no harm")
    given = parser.parse_args()

    def report(case, trial):
        count = sum(bool(trial(np.random.default_rng(seed))) for seed in range(given.trials))
        print(f"| {case} | {count} of {given.trials} |", flush=True)

    print("| With no harm | A segment is named |\n|---|---|")
    for case, make in HARMLESS.items():
        report(case, lambda rng, make=make: gatekeeper.explain(*make(rng, given.rows)).segments)
    report(
        "`per: any_segment` fails, with every segment on the margin",
        lambda rng: not gatekeeper.check(*worlds.on_the_margin(rng, given.rows)),
    )
    print("\n| Planted in | It comes first |\n|---|---|")
    for case, where in worlds.PLANTED.items():
        report(case, lambda rng, where=where: comes_first(rng, where))


if __name__ == "__main__":
    main()
