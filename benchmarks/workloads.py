"""Seeded tables for the benchmarks, and the commands that gate them."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from benchmarks.timing import GATE

METRICS = ("accuracy", "precision", "recall", "f1", "roc_auc", "log_loss")
SKILLS = {"candidate": 2.1, "baseline": 2.0}
PART_ROWS = 1_000_000


def write_models(folder: Path, rows: int, form: str = "csv", **more: np.ndarray) -> None:
    """Two binary models' scores, as `candidate.FORM` and `baseline.FORM`."""
    for name, skill in SKILLS.items():
        parts = (
            make_scores(start, min(start + PART_ROWS, rows), skill, more)
            for start in range(0, rows, PART_ROWS)
        )
        _write(folder / f"{name}.{form}", parts)


def make_scores(start: int, stop: int, skill: float, more: dict[str, np.ndarray]) -> pl.DataFrame:
    rng, rows = np.random.default_rng([start, stop]), stop - start
    label, shared = (rng.random(rows) < 0.3).astype(int), rng.normal(size=rows)
    own = np.random.default_rng([start, stop, round(10 * skill)]).normal(size=rows)
    score = expit(skill * label - 1.6 + shared + 0.5 * own)
    others = {name: column[start:stop] for name, column in more.items()}
    return pl.DataFrame({"id": np.arange(start, stop), "label": label, "score": score, **others})


def write_features(folder: Path, rows: int, form: str) -> None:
    """`dev.FORM` and `test.FORM`: 40 columns of numbers and 10 of categories. Three drift."""
    rng = np.random.default_rng(rows)
    levels = pl.Series([f"level {at}" for at in range(8)])
    for split in ("dev", "test"):
        numbers = {f"x{at}": rng.normal(size=rows) for at in range(40)}
        names = {f"c{at}": levels.gather(rng.integers(0, 8, rows)) for at in range(10)}
        table = pl.DataFrame(numbers | names)
        if split == "test":
            merged = pl.col("c0").replace("level 0", "level 1")
            table = table.with_columns(pl.col("x0") + 0.5, pl.col("x1") * 2, merged)
        _write(folder / f"{split}.{form}", [table])


def _write(path: Path, parts: Iterable[pl.DataFrame]) -> None:
    if path.suffix == ".parts":
        path.mkdir()
        for at, part in enumerate(parts):
            part.write_parquet(path / f"part-{at:05}.parquet")
    elif path.suffix == ".csv":
        with path.open("wb") as file:
            for at, part in enumerate(parts):
                part.write_csv(file, include_header=not at)
    else:
        pl.concat(parts).write_parquet(path)


def gate_command(
    folder: Path, name: str, metrics=METRICS, columns=None, form: str = "csv", **keys
) -> list[str]:
    """Compares the models of `write_models` on each metric, with a paired interval."""
    rules = [{"metric": metric, "max_regression": 0.01, **keys} for metric in metrics]
    policy = {
        "task": "binary",
        "baseline": f"baseline.{form}",
        "columns": columns or {},
        "satisfice": rules,
    }
    return [*_check(folder, name, policy), f"candidate.{form}"]


def drift_command(folder: Path, form: str) -> list[str]:
    """Tests the tables of `write_features` for drift."""
    policy = {
        "datasets": {split: f"{split}.{form}" for split in ("dev", "test")},
        "distribution": [{"check": "drift", "between": ["dev", "test"]}],
    }
    return _check(folder, "drift", policy)


def _check(folder: Path, name: str, policy: dict) -> list[str]:
    # JSON is YAML too, and this way the gate pays for its YAML parser, as it does for users.
    (folder / f"{name}.yaml").write_text(json.dumps(policy))
    return [*GATE, "check", "--policy", f"{name}.yaml", "--format", "json"]
