"""Whether trying again buys a pass: `python -m benchmarks.tries`.

A campaign is one test set, one champion, and a run of candidates that are exactly as good. To save
time, the campaigns are the slices of one table, and one `gatekeeper.check` judges the same try of
them all, at the level that the gate's schedule gives it. Each slice has its own interval.
"""

import argparse
import sys

import numpy as np
import polars as pl

import gatekeeper
from gatekeeper.governance.retries import confidence_at

AIM = 0.06
ROWS, HARD, CHANGED = 1000, 400, 100
"""A test set's rows, those whose label is a coin toss, and those that a candidate changes."""


def judge(champion_right, candidate_right, confidence):
    """Return the gate's result for each campaign. Both arrays have a row for each campaign."""
    campaigns, rows = champion_right.shape
    label = np.tile(np.arange(rows) % 2, campaigns).astype(np.int8)
    shared = {"campaign": np.repeat(np.arange(campaigns), rows), "label": label}
    candidate, champion = (
        pl.DataFrame(shared | {"prediction": label ^ ~right.ravel()})
        for right in (candidate_right, champion_right)
    )
    rule = {"metric": "accuracy", "per": "campaign"}
    policy = {"task": "binary", "confidence": confidence, "optimize": rule}
    details = gatekeeper.check(candidate, policy, champion).rules[0].details
    return sorted(details, key=lambda each: int(each.name))


def run_campaigns(campaigns, tries, rng, *, corrected, shown):
    """Return the share of campaigns in which some candidate passed.

    With `shown` None, each candidate changes random rows. Otherwise the submitter credits the rows
    that it changed with what it was shown, and next changes those with the most credit.
    """
    right = np.ones((campaigns, ROWS), dtype=bool)
    right[:, :HARD] = rng.random((campaigns, HARD)) < 0.5
    credit = np.zeros((campaigns, HARD))
    for number in range(1, tries + 1):
        # With figures, it explores at random, and bets on what it has learnt at every tenth try.
        explores = shown is None or (shown == "figures" and number % 10)
        liking = rng.random(credit.shape) * 1e-6 + (0 if explores else credit)
        changed = np.zeros_like(right)
        np.put_along_axis(changed, np.argsort(-liking)[:, :CHANGED], True, axis=1)
        results = judge(right, right ^ changed, confidence_at(0.95, number if corrected else 1))
        news = np.array([each.difference if shown == "figures" else -1 for each in results])
        if explores or shown == "verdict":
            credit += news[:, None] * (changed[:, :HARD] - CHANGED / HARD)
        failed = np.array([each.status != "pass" for each in results])
        right, credit = right[failed], credit[failed]
        if not len(right):
            break
    return 1 - len(right) / campaigns


def measure_rows(number, campaigns, rng):
    """Return the rows that the gate asks for at this try, and how often that many then pass.

    The candidate is 2 points more accurate: it mends 6% of the rows, and breaks 4%.
    """
    confidence = confidence_at(0.95, number)

    def compare(draws):
        champion_right = (draws >= 0.06) & (draws < 0.86)
        return judge(champion_right, champion_right ^ (draws < 0.1), confidence)

    [typical] = compare((np.arange(500)[None] + 0.5) / 500)
    results = compare(rng.random((campaigns, typical.rows_needed)))
    return typical.rows_needed, np.mean([each.status == "pass" for each in results])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=1000)
    parser.add_argument("--tries", type=int, default=100)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    print("| Submitter | `retries` | Campaigns with a pass |\n|---|---|---|")
    missed = False
    for corrected, shown in ((True, None), (True, "verdict"), (False, None), (True, "figures")):
        share = run_campaigns(
            options.campaigns, options.tries, rng, corrected=corrected, shown=shown
        )
        missed |= corrected and shown != "figures" and share > AIM
        who = f"adapts to the {shown}" if shown else "tries at random"
        print(
            f"| {who} | {'corrected' if corrected else 'uncorrected'} | {share:.1%} |", flush=True
        )
    print("\n| Try | Confidence | Rows needed | Passes with those rows |\n|---|---|---|---|")
    for number in (1, 2, 10, 100):
        rows, power = measure_rows(number, options.campaigns, rng)
        print(f"| {number} | {confidence_at(0.95, number):.4%} | {rows:,} | {power:.0%} |")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
