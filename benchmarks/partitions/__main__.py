"""Times six metrics with paired intervals on shuffled Parquet parts, as whole processes.

python -m benchmarks.partitions [duckdb] [spark] [growth] [dask] [--rows N] [--prepare]

Each runs once. Tables and the peers' environments are kept in --cache, and `--prepare` only makes
them. Spark needs Java.
"""

import argparse
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.peers.cache import make_once, python_with
from benchmarks.timing import Run, run
from benchmarks.workloads import PART_ROWS, SKILLS, gate_command, make_scores

QUIET = {"DO_NOT_TRACK": "1", "SPARK_LOCAL_IP": "127.0.0.1"}
ONE_THREAD = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
ROWS = {"duckdb": 100_000_000, "spark": 20_000_000, "growth": 100_000_000, "dask": 20_000_000}
PACKAGES = {"duckdb": ("duckdb",), "spark": ("pyspark", "numpy", "pandas", "pyarrow")}


def write_shuffled(folder: Path, rows: int) -> None:
    """Write each model's parts in an order of its own, with the rows of each part shuffled."""
    starts = np.arange(0, rows, PART_ROWS)
    for seed, (name, skill) in enumerate(SKILLS.items()):
        rng = np.random.default_rng(seed)
        (folder / f"{name}.parts").mkdir()
        for at, start in enumerate(rng.permutation(starts).tolist()):
            part = make_scores(start, min(start + PART_ROWS, rows), skill, {})
            path = folder / f"{name}.parts" / f"part-{at:05}.parquet"
            part[rng.permutation(part.height)].write_parquet(path, compression="lz4")


def find_tables(cache: Path, rows: int) -> Path:
    return make_once(cache / "tables" / f"shuffled-{rows}", lambda new: write_shuffled(new, rows))


def run_gate(folder: Path, title: str, *options: str) -> Run:
    done = run([*gate_command(folder, "policy", form="parts"), *options], folder)
    return report(title, done, (0, 1))


def report(title: str, done: Run, codes: tuple[int, ...] = (0,)) -> Run:
    if done.code not in codes:
        sys.exit(f"{title} exited {done.code}:\n{done.errors[-2000:]}")
    print(f"  {title}: {done.seconds:.1f} s, {done.peak_bytes / 2**30:.2f} GiB", flush=True)
    return done


def judge(what: str, figure: float, target: float, *, most: bool = True) -> None:
    met = "met" if (figure <= target if most else figure >= target) else "MISSED"
    print(f"  {what}: {figure:.3g} (at {'most' if most else 'least'} {target:g}: {met})")


def list_figures(done: Run) -> np.ndarray:
    """Return each rule's two values, and the ends of the interval of their difference."""
    rules = json.loads(done.output)["rules"]
    return np.array([[r["value"], r["baseline_value"], *r["difference_interval"]] for r in rules])


def run_peer(cache: Path, folder: Path, name: str, gate: Run) -> Run:
    """Run a peer's script, and show how far its values are from the gate's."""
    python = python_with(cache, PACKAGES[name])
    script = Path(__file__).with_name(f"{name}_values.py")
    environment = os.environ | QUIET | {"PYSPARK_PYTHON": str(python)}
    done = report(name, run([python, "-E", script], folder, environment))
    values, rules = json.loads(done.output.splitlines()[-1]), json.loads(gate.output)["rules"]
    theirs = np.array([[values[model][rule["metric"]] for model in SKILLS] for rule in rules])
    print(
        f"  largest difference in a value: {np.abs(theirs - list_figures(gate)[:, :2]).max():.1e}"
    )
    return done


def beside_duckdb(cache: Path, rows: int) -> None:
    folder = find_tables(cache, rows)
    gate = run_gate(folder, "the gate within 1.5 GiB", "--memory", "1.5GiB")
    judge("GiB", gate.peak_bytes / 2**30, 1.5)
    judge("of DuckDB's time", gate.seconds / run_peer(cache, folder, "duckdb", gate).seconds, 0.5)


def beside_spark(cache: Path, rows: int) -> None:
    folder = find_tables(cache, rows)
    gate = run_gate(folder, "the gate")
    spilled = run_gate(folder, "the gate within 1 GiB", "--memory", "1GiB")
    judge("largest difference", np.abs(list_figures(gate) - list_figures(spilled)).max(), 1e-6)
    spark = run_peer(cache, folder, "spark", gate)  # its memory leaves out that of Java
    judge("times as fast as Spark", spark.seconds / gate.seconds, 30, most=False)
    judge("and when spilled", spark.seconds / spilled.seconds, 30, most=False)


def as_it_grows(cache: Path, rows: int) -> None:
    # The smaller table gets a smaller budget if it would otherwise not be spilled.
    small, large = (
        run_gate(
            find_tables(cache, size),
            f"{size:,} rows",
            *("--memory", str(max(min(2 * 2**30, 100 * size), 2**20))),
        )
        for size in (rows // 10, rows)
    )
    judge("GiB", large.peak_bytes / 2**30, 2)
    judge("times as long", large.seconds / small.seconds, 12)


@contextmanager
def start_cluster(workers: int) -> Iterator[str]:
    """Yield the address of a cluster whose workers have one thread, and have done their imports."""
    from distributed import LocalCluster

    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            env=ONE_THREAD,
            silence_logs=40,
        ) as cluster,
        cluster.get_client() as client,
    ):
        client.run(exec, "import dask.dataframe, gatekeeper.measure.partitions.measurer")
        yield cluster.scheduler_address


def on_dask(cache: Path, rows: int) -> None:
    folder, runs = find_tables(cache, rows), []
    for workers in (1, 2):
        with start_cluster(workers) as address:
            runs.append(run_gate(folder, f"workers: {workers}", "--scheduler", address))
    judge("times as fast with two", runs[0].seconds / runs[1].seconds, 1.6, most=False)
    here = list_figures(run_gate(folder, "no cluster"))
    judge("largest difference", max(np.abs(list_figures(r) - here).max() for r in runs), 1e-6)


CONTESTS = {"duckdb": beside_duckdb, "spark": beside_spark, "growth": as_it_grows, "dask": on_dask}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contests", nargs="*", metavar="|".join(CONTESTS))
    parser.add_argument("--rows", type=int, help="in place of each contest's own number")
    parser.add_argument("--prepare", action="store_true")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "gatekeeper-peers")
    given = parser.parse_args()
    for contest in given.contests or CONTESTS:
        size = given.rows or ROWS[contest]
        if contest == "spark" and not shutil.which("java"):
            sys.exit("Spark needs Java.")
        print(f"{contest}, {size:,} rows", flush=True)
        if not given.prepare:
            CONTESTS[contest](given.cache, size)
            continue
        for each in (size // 10, size) if contest == "growth" else (size,):
            find_tables(given.cache, each)
        if contest in PACKAGES:
            python_with(given.cache, PACKAGES[contest])
