"""What an HTML report adds to a run, and how large it is. `--large` adds 10,000,000 rows."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit, softmax

from benchmarks.timing import GATE, race

ROWS, LARGE = 1_000_000, 10_000_000
MOST_SECONDS, MOST_BYTES = 1.5, 3_000_000


def binary(rng: np.random.Generator, rows: int, folder: Path) -> dict:
    """Every picture that rows give: both models' curves, 50 slices, 8 drifted columns, a chain."""
    for split, shift in (("dev", 0.0), ("test", 0.5)):
        label, shared = (rng.random(rows) < 0.3).astype(int), rng.normal(size=rows)
        columns = {f"x{at}": rng.normal(shift, size=rows).round(3) for at in range(8)}
        for name, skill in (("new", 2.1), ("old", 2.0)):
            columns[name] = expit(skill * label - 1.6 + shared + 0.5 * rng.normal(size=rows))
        table = pl.DataFrame({"label": label, "region": rng.integers(0, 50, rows), **columns})
        table.write_parquet(folder / f"{split}.parquet")
    write_manifests(folder, ("dev", "test"), lambda name: {"score": name})
    return {
        "task": "binary",
        "optimize": {"metric": "f1"},
        "satisfice": [{"metric": "recall", "min": 0.5, "per": "region"}],
        "distribution": [{"check": "drift", "between": ["dev", "test"]}],
        "generalization": {"metric": "f1", "splits": ["dev", "test"], "max_drop": 0.05},
    }


def multiclass(rng: np.random.Generator, rows: int, folder: Path) -> dict:
    label = rng.integers(0, 10, rows)
    columns = {"label": label}
    for name in ("new", "old"):
        scores = softmax(rng.normal(size=(rows, 10)) + 2 * np.eye(10)[label], axis=1)
        columns |= {f"{name}{at}": scores[:, at] for at in range(10)}
    pl.DataFrame(columns).write_parquet(folder / "test.parquet")
    scored = {name: {str(at): f"{name}{at}" for at in range(10)} for name in ("new", "old")}
    write_manifests(folder, ("test",), lambda name: {"class_scores": scored[name]})
    return {"task": "multiclass", "optimize": {"metric": "accuracy"}}


def regression(rng: np.random.Generator, rows: int, folder: Path) -> dict:
    label = rng.normal(size=rows)
    columns = {name: label + rng.normal(size=rows) for name in ("new", "old")}
    pl.DataFrame({"label": label, **columns}).write_parquet(folder / "test.parquet")
    write_manifests(folder, ("test",), lambda name: {"prediction": name})
    return {"task": "regression", "optimize": {"metric": "mae"}}


def write_manifests(folder: Path, splits, columns) -> None:
    tables = {split: f"{split}.parquet" for split in splits}
    for name in ("new", "old"):
        manifest = {"name": name, "predictions": tables, "columns": columns(name)}
        (folder / f"{name}.json").write_text(json.dumps(manifest))


def main() -> None:
    print("| task | rows | without | with | added | size | targets |\n" + "| --- " * 7 + "|")
    cases = [(make, ROWS) for make in (binary, multiclass, regression)]
    for make, rows in cases + [(binary, LARGE)] * ("--large" in sys.argv):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            policy = make(np.random.default_rng(rows), rows, folder) | {"baseline": "old.json"}
            (folder / "policy.yaml").write_text(json.dumps(policy))
            plain = [*GATE, "check", "new.json", "--policy", "policy.yaml", "--format", "json"]
            commands = {"without": plain, "with": [*plain, "--report", "report.html"]}
            times = race(commands, folder, rounds=5 if rows == ROWS else 1)
            size = (folder / "report.html").stat().st_size
        (without, verdict), (slower, same) = times["without"], times["with"]
        if verdict != same:
            sys.exit("The report changed the verdict.")
        met = size < MOST_BYTES and (rows > ROWS or slower - without <= MOST_SECONDS)
        print(
            f"| {make.__name__} | {rows:,} | {without:.2f} s | {slower:.2f} s | "
            f"{slower - without:.2f} s | {size / 1000:.0f} kB | {'met' if met else 'MISSED'} |"
        )


if __name__ == "__main__":
    main()
