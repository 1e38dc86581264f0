"""False passes of the metrics for marks: `python -m benchmarks.calibration.evaluations`.

Each trial draws prompts from a fixed population, and is one slice of a `per` rule. In the case
"equal", a coin deals each prompt's two sets of attempts to the two models. In "at the limit", a
proven limit is the population's own value. Any pass is then a false one.
"""

import argparse
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import gatekeeper
from benchmarks.calibration.error_rates import BAR
from benchmarks.inspect_log import write_json_log

POPULATION = 20_000
_ROWS_AT_ONCE = 500_000
_LOWER = {"better": "lower"}
RULES = {
    "mean": ("mean", {"column": "right", "better": "higher"}),
    "pass_at_k": ("pass_at_k", {"column": "right"}),
    "perplexity": ("perplexity", {"column": "log_likelihood", "tokens": "tokens"}),
    "ratio": ("ratio", {"column": "cost", "denominator": "tokens", **_LOWER}),
    "sum": ("sum", {"column": "cost", **_LOWER}),
    "median": ("quantile", {"column": "latency", "level": 0.5, **_LOWER}),
    "p95": ("quantile", {"column": "latency", "level": 0.95, **_LOWER}),
}


def make_population(rng, epochs):
    """Return each column as an array of model, prompt and epoch. Prompts differ in difficulty."""
    shape = (2, POPULATION, epochs)
    hard = rng.normal(size=(1, POPULATION, 1)) + 0.5 * rng.normal(size=(2, POPULATION, 1))
    tokens = np.ceil(np.exp(3 + 0.4 * hard + 0.3 * rng.normal(size=shape)))
    return {
        "right": (rng.random(shape) < 1 / (1 + np.exp(1.5 * hard - 1))) * 1.0,
        "tokens": tokens,
        "log_likelihood": -tokens * rng.gamma(8, np.exp(0.2 * hard) / 4, shape),
        "cost": tokens * rng.gamma(10, 1e-4, shape),
        "latency": np.exp(6 + 0.3 * hard + 0.3 * rng.normal(size=shape)),
    }


def tabulate(population, model, prompts, per_trial):
    """Return a row for each attempt at `prompts`. `model` says whose attempts each one gets."""
    epochs = population["right"].shape[2]
    prompt = np.arange(len(prompts)).repeat(epochs)
    known = {"id": np.arange(len(prompt)), "prompt": prompt, "trial": prompt // per_trial}
    return pl.DataFrame(known | {k: v[model, prompts].ravel() for k, v in population.items()})


def save_as_log(table, path):
    """Write a table of attempts as an Inspect log, which the gate reads with a row a prompt."""
    marks = [name for name in table.columns if name not in ("id", "prompt", "trial")]
    epochs = table.height // table["prompt"].n_unique()
    samples = (
        {"id": row["prompt"], "epoch": row["id"] % epochs + 1, "input": "", "target": ""}
        | {"metadata": {"trial": row["trial"]}, "scores": {n: {"value": row[n]} for n in marks}}
        for row in table.iter_rows(named=True)
    )
    return write_json_log(path, samples, epochs=epochs)


def count_passes(rules, *tables, **settings):
    policy = {"task": "per_example", "satisfice": [r | {"per": "trial"} for r in rules], **settings}
    found = gatekeeper.check(tables[0], policy, *tables[1:]).rules
    return np.array([sum(each.status == "pass" for each in rule.details) for rule in found])


def false_passes(prompts, epochs, trials, seed, *, as_log=False):
    """Return the share of false passes for each rule and case."""
    rng = np.random.default_rng([seed, prompts, epochs])
    population = make_population(rng, epochs)
    rules = [
        {"id": name, "metric": metric, "options": options}
        for name, (metric, options) in RULES.items()
    ]
    rules[1]["options"] = rules[1]["options"] | {"k": min(epochs, 3)}
    whole = tabulate(population, 0, np.arange(POPULATION), POPULATION)
    grouped = {"columns": {"group": "prompt"}} if epochs > 1 else {}
    policy = {"task": "per_example", "satisfice": [r | {"min": 1} for r in rules], **grouped}
    limits = []
    for rule, result in zip(rules, gatekeeper.check(whole, policy).rules, strict=True):
        share = prompts / POPULATION / (epochs if as_log else 1) if rule["id"] == "sum" else 1
        key = "min" if rule["id"] in ("mean", "pass_at_k") else "max"
        limits.append(
            rule | {"id": f"{rule['id']} limit", key: result.value * share, "evidence": "proven"}
        )
    margins = [rule | {"min_improvement": 0} for rule in rules]
    passes, at_once = 0, max(_ROWS_AT_ONCE // (prompts * epochs), 1)
    for done in range(0, trials, at_once):
        drawn = rng.integers(POPULATION, size=min(at_once, trials - done) * prompts)
        coin = rng.integers(2, size=len(drawn))
        tables = [tabulate(population, model, drawn, prompts) for model in (0, coin, 1 - coin)]
        with TemporaryDirectory() as folder:
            if as_log:
                tables = [save_as_log(t, Path(folder, f"{n}.json")) for n, t in enumerate(tables)]
            settings = {} if as_log else grouped
            equal = count_passes(margins, *tables[1:], **settings)
            passes += np.array([equal, count_passes(limits, tables[0], **settings)])
    return {
        (name, case): passes[row, column] / trials
        for (column, name), (row, case) in product(enumerate(RULES), enumerate(("equal", "limit")))
    }


def biased_judge(prompts, trials, seed, *, true_marks=100, accuracy=0.7, gain=0.0):
    """Return the share of passes where a judge is 10 points kinder to the candidate.

    The shares are for `human` against the baseline, for `human` against a proven limit at the
    baseline's accuracy, and for the judge's marks alone. With no `gain`, every pass is false.
    """
    rng = np.random.default_rng([seed, prompts])
    size = prompts * trials
    trial, luck = np.arange(size) // prompts, rng.random(size)
    tables = []
    for skill, kindness in ((accuracy + gain, 0.1), (accuracy, 0.0)):
        true = np.where(rng.random(size) < 0.5, luck, rng.random(size)) < skill
        # The judge fails 3% of right answers, passes as many wrong ones, and then its extra share.
        lenient = (0.03 * skill + kindness) / (1 - skill)
        judge = rng.random(size) < np.where(true, 0.97, lenient)
        human = pl.Series(
            np.where(np.arange(size) % prompts < true_marks, true, np.nan), nan_to_null=True
        )
        tables.append(
            pl.DataFrame({"id": np.arange(size), "trial": trial, "score": judge, "human": human})
        )
    corrected = {"metric": "mean", "options": {"human": "human"}}
    rules = [
        corrected | {"id": "equal", "min_improvement": 0},
        corrected | {"id": "limit", "min": accuracy, "evidence": "proven"},
        {"id": "judge alone", "metric": "mean", "min_improvement": 0},
    ]
    return dict(
        zip((rule["id"] for rule in rules), count_passes(rules, *tables) / trials, strict=True)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--prompts", type=int, nargs="+", default=[30, 100, 1000])
    given = parser.parse_args()
    designs = [(*each, False) for each in product(given.prompts, (1, 3, 10))]
    designs += [(min(given.prompts), epochs, True) for epochs in (3, 10)]
    print("False passes: of an equal model / at the limit\n")
    print(f"| prompts x epochs | {' | '.join(RULES)} |\n|{' --- |' * (len(RULES) + 1)}")
    rates = []
    for prompts, epochs, as_log in designs:
        found = false_passes(prompts, epochs, given.trials, given.seed, as_log=as_log)
        cells = " | ".join(f"{found[n, 'equal']:.1%} / {found[n, 'limit']:.1%}" for n in RULES)
        print(f"| {prompts} x {epochs}{', as a log' * as_log} | {cells} |", flush=True)
        rates += found.values()
    print("\nA judge that is 10 points kinder to an equal candidate, with 100 true marks\n")
    for prompts, accuracy in product((150, 1000), (0.5, 0.7, 0.85)):
        found = biased_judge(prompts, given.trials, given.seed, accuracy=accuracy)
        said = ", ".join(f"{name} {rate:.1%}" for name, rate in found.items())
        print(f"{prompts} prompts, accuracy {accuracy}: {said}", flush=True)
        rates += [found["equal"], found["limit"]]
    print(f"\nCells over {BAR:.1%}: {sum(rate > BAR for rate in rates)} of {len(rates)}")


if __name__ == "__main__":
    main()
