"""What slices, groups, many classes and a plain-function metric cost."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.timing import GATE, race
from benchmarks.workloads import METRICS, gate_command, write_models

PLUGIN = Path(__file__).parent.parent / "plugins" / "example" / "gatekeeper_example" / "metric.py"
SCIPY = """
import numpy as np, pandas as pd
from scipy.stats import bootstrap
a, b = pd.read_csv("candidate.csv"), pd.read_csv("baseline.csv")
def tail(y, p): return np.quantile(np.abs(y - p), 0.95)
data = [a.label.to_numpy(), a.prediction.to_numpy(), b.prediction.to_numpy()]
print(bootstrap(data, lambda y, p, q: tail(y, p) - tail(y, q), paired=True, vectorized=False,
                n_resamples=1000, batch=10, method="percentile").confidence_interval)
"""


def slices_and_groups(folder: Path, rows: int = 1_000_000) -> None:
    rng = np.random.default_rng(0)
    write_models(
        folder, rows, store=rng.integers(3000, size=rows), user=rng.integers(100_000, size=rows)
    )
    for metrics in (["recall"], ["f1"], ["roc_auc"], ["log_loss"], METRICS):
        commands = {
            "none": gate_command(folder, "none", metrics),
            "3,000 slices": gate_command(folder, "slices", metrics, per="store"),
            "100,000 groups": gate_command(folder, "groups", metrics, {"group": "user"}),
        }
        times = {name: seconds for name, (seconds, _) in race(commands, folder, rounds=3).items()}
        none = times.pop("none")
        ratios = ", ".join(f"{name} {seconds / none:.2f}x" for name, seconds in times.items())
        print(f"{' '.join(metrics)}: {none:.2f} s with neither; {ratios} (target 2x)", flush=True)


def many_classes(folder: Path, rows: int = 50_000, classes: int = 1000) -> None:
    rng = np.random.default_rng(0)
    label = rng.integers(classes, size=rows)
    for name in ("candidate", "baseline"):
        scores = rng.random((rows, classes))
        scores[np.arange(rows), label] += rng.random(rows)
        scores /= scores.sum(axis=1, keepdims=True)
        table = pl.DataFrame({"id": np.arange(rows), "label": label, "p": scores})
        table.write_parquet(folder / f"{name}.parquet")
    metrics = ("accuracy", "f1", "mcc", "log_loss", "top_k_accuracy", "roc_auc")
    rules = [{"metric": metric, "max_regression": 0.01} for metric in metrics]
    rules.append({"metric": "recall", "min": 0.1, "per": "class"})
    policy = {"task": "multiclass", "columns": {"class_scores": "p"}, "satisfice": rules}
    (folder / "classes.json").write_text(json.dumps(policy))
    command = [
        *GATE,
        "check",
        "candidate.parquet",
        "--baseline",
        "baseline.parquet",
        "--policy",
        "classes.json",
    ]
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as gate:
        while gate.poll() is None:
            peak = max(peak, gate.memory_info().rss)
            time.sleep(0.002)
    seconds = time.perf_counter() - start
    used = f"{seconds:.1f} s, {peak / 2**30:.2f} GiB"
    print(f"1,000 classes with scores: exit {gate.returncode}, {used} (target 2 GiB)")


def plain_function(folder: Path, rows: int = 100_000) -> None:
    rng = np.random.default_rng(0)
    label = rng.normal(size=rows)
    for name in ("candidate", "baseline"):
        columns = {
            "id": np.arange(rows),
            "label": label,
            "prediction": label + rng.normal(size=rows),
        }
        pl.DataFrame(columns).write_csv(folder / f"{name}.csv")
    policy = {
        "task": "regression",
        "baseline": "baseline.csv",
        "optimize": {"metric": "tail_error"},
    }
    (folder / "plain.json").write_text(json.dumps(policy))
    gate = [*GATE, "check", "candidate.csv", "--policy", "plain.json", "--plugin", PLUGIN]
    times = race({"gate": gate, "scipy": [sys.executable, "-c", SCIPY]}, folder, rounds=3)
    ours, theirs = times["gate"][0], times["scipy"][0]
    ratio = f"{theirs / ours:.1f}x as fast (target 2x)"
    print(f"plain function: {ours:.2f} s against scipy's {theirs:.2f} s, {ratio}")


if __name__ == "__main__":
    for part in (slices_and_groups, many_classes, plain_function):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with tempfile.TemporaryDirectory() as name:
                part(Path(name))
