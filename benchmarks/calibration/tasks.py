"""False passes of the metrics for text, sets of classes, retrieval and forecasts.

Run it as `python -m benchmarks.calibration.tasks`. Each trial draws units from a fixed population,
and is one slice of a `per` rule. In the case "equal", a coin deals each unit's two answers to the
two models. In "at the limit", a proven limit is the population's own value. Any pass is false.
"""

import argparse

import numpy as np
import polars as pl

import gatekeeper
from benchmarks.calibration.error_rates import BAR

POPULATION = 4000
_UNITS_AT_ONCE = 20_000
_LOWER = {"wer", "cer", "hamming_loss", "smape", "rmsse", "interval_score", "quantile_loss"}
_HORIZON = 6


def make_text(rng):
    """Return the labels and two models' answers, by unit. Sentences differ in difficulty."""
    words = np.array(["O", *(f"{prefix}-{kind}" for prefix in "BI" for kind in range(40))])
    labels = [
        rng.integers(len(words), size=3 + rng.poisson(rng.gamma(3, 4))) for _ in range(POPULATION)
    ]
    hard = rng.beta(1, 5, POPULATION)

    def table(name, rows):
        return pl.DataFrame({"unit": range(POPULATION), name: [" ".join(words[r]) for r in rows]})

    def answer(label, rate):
        wrong = rng.random(len(label)) < rate * rng.gamma(2, 0.5)
        return np.where(wrong, rng.integers(len(words), size=len(label)), label)

    return table("label", labels), [table("prediction", map(answer, labels, hard)) for _ in "ab"]


def make_sets(rng):
    true = rng.random((POPULATION, 5)) < [0.5, 0.3, 0.2, 0.1, 0.05]
    hard, unit = rng.beta(1, 8, (POPULATION, 1)), np.arange(POPULATION)
    said = [true ^ (rng.random(true.shape) < hard) for _ in "ab"]
    answers = [pl.DataFrame({"unit": unit, "prediction": each * 1}) for each in said]
    return pl.DataFrame({"unit": unit, "label": true * 1}), answers


def make_runs(rng):
    unit, doc = np.divmod(np.arange(POPULATION * 40), 40)
    grade = np.where(doc < 1 + rng.poisson(2, POPULATION)[unit], rng.integers(1, 4, len(doc)), 0)
    rows, ease = pl.DataFrame({"unit": unit, "doc": doc}), rng.gamma(2, 0.3, POPULATION)[unit]
    runs = [rows.with_columns(score=ease * grade + rng.normal(size=len(doc))) for _ in "ab"]
    runs = [run.filter(pl.col("score").rank(descending=True).over("unit") <= 15) for run in runs]
    return rows.with_columns(label=grade).filter(pl.col("label") > 0), runs


def make_forecasts(rng):
    unit, step = np.divmod(np.arange(POPULATION * _HORIZON), _HORIZON)
    scale = np.exp(0.3 * rng.normal(size=POPULATION))[unit]
    rows = pl.DataFrame({"unit": unit, "step": step})
    label = 20 + scale * rng.normal(size=(POPULATION, _HORIZON)).cumsum(axis=1).ravel()
    points = [20 + scale * rng.normal(size=POPULATION)[unit] for _ in "ab"]
    answers = [rows.with_columns(prediction=p, lower=p - 2.6, upper=p + 2.6) for p in points]
    return rows.with_columns(label=label), answers


QUANTILES = {"levels": [0.1, 0.5, 0.9], "columns": ["lower", "prediction", "upper"]}
WORLDS = {
    "text": (make_text, {}, ["exact_match", "wer", "cer", "span_f1", "bleu", "chrf"]),
    "multilabel": (
        make_sets,
        {},
        ["exact_match", "hamming_loss", "f1", ("f1", {"average": "micro"}), "precision", "recall"],
    ),
    "retrieval": (
        make_runs,
        {"group": "id"},
        ["ndcg", "mrr", "map", "recall_at_k", "precision_at_k", "hit_rate"],
    ),
    "regression": (
        make_forecasts,
        {"id": ["id", "step"], "group": "id", "time": "step"},
        [
            "smape",
            "rmsse",
            "coverage",
            ("interval_score", {"level": 0.8}),
            ("quantile_loss", QUANTILES),
        ],
    ),
}


def judge(task, rules, drawn, labels, *answers):
    """Judge the units in `drawn`. Each of `answers` is a table with a `model` to draw from."""
    datasets = {"test": drawn.join(labels, on="unit").select(pl.exclude("unit", "^coin.*$"))}
    if task == "regression":  # every series has the same past, and so the same scale
        past = pl.DataFrame({"step": [-2, -1], "label": [19.0, 20.0]})
        datasets["train"] = drawn.select("id").join(past, how="cross")
    tables = [
        drawn.select("id", "unit", model=coin)
        .join(table, on=["unit", "model"])
        .drop("unit", "model")
        for table, coin in answers
    ]
    policy = {"task": task, "columns": WORLDS[task][1], "datasets": datasets, "satisfice": rules}
    return gatekeeper.check(tables[0], policy, *tables[1:]).rules


def false_passes(task, units, trials, seed):
    """Return each rule's shares of false passes: of an equal model, and at the limit."""
    rng = np.random.default_rng([seed, units])
    make, _, metrics = WORLDS[task]
    labels, answers = make(rng)
    both = pl.concat(
        table.with_columns(model=pl.lit(at, pl.Int64)) for at, table in enumerate(answers)
    )
    pairs = [(each, {}) if isinstance(each, str) else each for each in metrics]
    rules = [
        {"id": "_".join([name, *filter(None, [options.get("average")])]), "metric": name}
        | {"options": options | ({"better": "higher"} if name == "coverage" else {})}
        for name, options in pairs
    ]
    first = both, pl.lit(0, pl.Int64)
    everyone = pl.DataFrame({"id": range(POPULATION), "unit": range(POPULATION)})
    whole = judge(task, [rule | {"min": 0} for rule in rules], everyone, labels, first)
    limits = [
        rule | {"max" if rule["id"] in _LOWER else "min": result.value, "evidence": "proven"}
        for rule, result in zip(rules, whole, strict=True)
    ]
    margins = [rule | {"min_improvement": 0} for rule in rules]
    passes, at_once = np.zeros((len(rules), 2)), max(_UNITS_AT_ONCE // units, 1)
    for done in range(0, trials, at_once):
        ids = np.arange(min(at_once, trials - done) * units)
        drawn = pl.DataFrame({"id": ids, "trial": ids // units}).with_columns(
            unit=rng.integers(POPULATION, size=len(ids)), coin=rng.integers(2, size=len(ids))
        )
        dealt = (both, pl.col("coin")), (both, 1 - pl.col("coin"))
        for case, (asked, models) in enumerate([(margins, dealt), (limits, [first])]):
            found = judge(task, [r | {"per": "trial"} for r in asked], drawn, labels, *models)
            passes[:, case] += [sum(s.status == "pass" for s in rule.details) for rule in found]
    return {rule["id"]: tuple(row) for rule, row in zip(rules, passes / trials, strict=True)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--units", type=int, nargs="+", default=[30, 100, 1000])
    parser.add_argument("--tasks", nargs="+", choices=WORLDS, default=list(WORLDS))
    given, rates = parser.parse_args(), []
    print("False passes: of an equal model / at the limit\n")
    for task in given.tasks:
        for units in given.units:
            found = false_passes(task, units, given.trials, given.seed)
            said = ", ".join(f"{name} {a:.1%} / {b:.1%}" for name, (a, b) in found.items())
            print(f"{task}, {units} units: {said}", flush=True)
            rates += [rate for pair in found.values() for rate in pair]
    print(f"\nCells over {BAR:.1%}: {sum(rate > BAR for rate in rates)} of {len(rates)}")


if __name__ == "__main__":
    main()
