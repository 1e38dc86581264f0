"""The calibration study: `python -m benchmarks.calibration`. Prints the tables of the manual."""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

from benchmarks.calibration import dependence, distributions, power
from benchmarks.calibration.error_rates import BAR, CASES, false_passes
from benchmarks.calibration.worlds import WORLDS

SEED = 1
"""The methods were tuned on seed 0, so the published figures come from other populations."""
FRESH_SEED = 3
"""For dependence and tails, whose constants were adjusted after runs on the seeds before it."""


def table(heading, rows):
    lines = [heading, ["---"] * len(heading), *rows]
    print("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines), end="\n\n", flush=True)


def worst_by(records, row_of, column_of, columns):
    rows = {}
    for record in records:
        cells = rows.setdefault(row_of(record), {})
        cells[column_of(record)] = max(cells.get(column_of(record), 0), record["rate"])
    return [
        [name, *(f"{cells[c]:.1%}" if c in cells else "" for c in columns)]
        for name, cells in rows.items()
    ]


def error_rates(pool, trials):
    records = [
        r
        for each in pool.map(partial(false_passes, trials=trials, seed=SEED), WORLDS)
        for r in each
    ]
    print(f"False passes: the worst cell of each kind, of {len(records)} cells\n")
    for title, row_of in (("metric", lambda r: r["metric"]), ("rows", lambda r: r["world"].design)):
        table([title, *CASES], worst_by(records, row_of, lambda r: r["case"], CASES))
    over = [
        [r["world"], r["metric"], r["case"], f"{r['rate']:.2%}"] for r in records if r["rate"] > BAR
    ]
    print(f"Cells over {BAR:.1%}: {len(over)}\n")
    table(["world", "metric", "case", "rate"], over)


def run_cells(pool, function, cells, trials, **more):
    """Yield each cell, a tuple of arguments, with the function's result on half the trials."""
    run = partial(function, trials=trials // 2, seed=FRESH_SEED, **more)
    return zip(cells, pool.map(run, *zip(*cells, strict=True)), strict=True)


def rates_table(heading, results):
    """Print a row for each cell, whose result maps a column's name to a rate."""
    results = list(results)
    names = [name if isinstance(name, str) else ", ".join(name) for name in results[0][1]]
    rows = [[*cell, *(f"{rate:.2%}" for rate in rates.values())] for cell, rates in results]
    table([*heading, *names], rows)


def dependent_rows(pool, trials):
    cells = [(world,) for world in dependence.WORLDS]
    rates_table(["rows"], run_cells(pool, dependence.false_passes, cells, trials))


def later_tries(pool, trials):
    """At a confidence of 99.5%, where 0.25% of false passes are meant."""
    cells = [(world,) for world in dependence.STRICT]
    results = run_cells(pool, dependence.false_passes, cells, 2 * trials, confidence=0.995)
    rates_table(["rows"], results)


def heavy_tails(pool, trials):
    results = run_cells(pool, distributions.heavy_tails, distributions.TAILS, trials)
    rates_table(["candidate", "baseline", "rows"], results)


def marks(pool, trials):
    cells = list(product(distributions.MARKS, distributions.MARK_ROWS))
    rates_table(["marks", "rows"], run_cells(pool, distributions.marks, cells, trials))


def other_metrics(pool, trials):
    cells = [(task, n) for task, (_, sizes, _) in distributions.FAMILIES.items() for n in sizes]
    records = [
        dict(zip(("metric", "case"), name.split("/"), strict=True), rate=rate)
        for _, rates in run_cells(pool, distributions.other_metrics, cells, trials)
        for name, rate in rates.items()
    ]
    rows = worst_by(records, lambda r: r["metric"], lambda r: r["case"], CASES[:3])
    table(["metric", *CASES[:3]], rows)


def costs(pool, trials):
    """What the allowances for dependence and for tails cost where neither is present."""
    cells = [(world,) for world in dependence.INDEPENDENT]
    rates_table(["independent rows"], run_cells(pool, dependence.cost, cells, trials))
    results = run_cells(pool, distributions.tail_cost, distributions.LIGHT_TAILS, trials // 2)
    rates_table(["errors", "rows"], results)


def powers(pool, trials):
    records = pool.map(
        partial(power.power, trials=trials, seed=SEED), *zip(*power.POWER_CELLS, strict=True)
    )
    rates = ("ours", "theirs", "their_false_passes")
    table(
        ["world", "metric", "standard test", "our power", "its power", "its false passes"],
        [
            [r["world"], r["metric"], r["standard"], *(f"{r[k]:.1%}" for k in rates)]
            for r in records
        ],
    )


def settling(pool, trials):
    records = pool.map(
        partial(power.settling, trials=trials // 4, seed=SEED),
        *zip(*power.SETTLING_CELLS, strict=True),
    )
    table(
        ["world", "metric", "rows_needed", "settled"],
        [[r["world"], r["metric"], r["rows"], f"{r['settled']:.0%}"] for r in records],
    )


def unrefuted(pool, trials):
    records = pool.map(
        partial(power.unrefuted, trials=trials // 4, seed=SEED),
        ["accuracy", "f1", "roc_auc", "log_loss"],
    )
    table(
        ["metric", "blocked, none broken", "a broken slice is off by", "and is named"],
        [
            [r["metric"], f"{r['blocked']:.1%}", f"{r['drop']:+.2f}", f"{r['found']:.1%}"]
            for r in records
        ],
    )


if __name__ == "__main__":
    false_pass_parts = error_rates, dependent_rows, later_tries, heavy_tails, marks, other_metrics
    parts = {p.__name__: p for p in (*false_pass_parts, costs, powers, settling, unrefuted)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4000)
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    os.environ |= {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with ProcessPoolExecutor(arguments.processes, multiprocessing.get_context("spawn")) as pool:
        for name in arguments.only:
            parts[name](pool, arguments.trials)
