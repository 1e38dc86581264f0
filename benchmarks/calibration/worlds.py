"""Simulated populations. Test sets are drawn from them, so each true value is known exactly."""

from copy import copy
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit, logit

CORRELATION = 0.8
DISAGREEMENTS = 3.5
"""Expected in a test set, in the case of few. Near here, seeing none is likeliest to mislead."""

_BINARY = "accuracy precision recall f1 macro_f1 mcc roc_auc average_precision log_loss brier"
METRICS = {
    "binary": _BINARY.split(),
    "multiclass": ["accuracy", "macro_f1", "mcc"],
    "regression": ["mae", "rmse", "r2"],
    "per_example": ["mean"],
}


@dataclass(frozen=True)
class World:
    task: str
    shape: str | float
    """The share of positives, or the law of the errors or marks."""
    rows: int
    weighted: bool = False
    groups: int = 0
    unequal: bool = False

    @property
    def design(self):
        if self.groups:
            return f"{self.groups} {'unequal' if self.unequal else 'equal'} groups"
        return "weighted" if self.weighted else "plain"

    def __str__(self):
        shape = f"{self.shape:.0%} positives" if self.task == "binary" else self.shape
        return f"{self.task}, {shape}, {self.rows} rows, {self.design}"

    @property
    def settings(self):
        columns = {"weight": "weight"} if self.weighted else {}
        return {"task": self.task, "columns": columns | ({"group": "group"} if self.groups else {})}


class Population:
    def __init__(self, world, seed=0, size=400_000):
        self.world, self.rng = world, np.random.default_rng(seed)
        self.sizes = np.ones(size, dtype=int)
        if world.groups:
            mean = world.rows / world.groups
            count = max(int(size / mean), 1500)
            # With a sigma of 1.5, the largest of 30 groups holds about a quarter of the rows.
            spread = self.rng.lognormal(-1.125, 1.5, count) if world.unequal else np.ones(count)
            self.sizes = np.clip(np.round(mean * spread), 1, 60 * mean).astype(int)
        self.unit = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self.height = len(self.unit)
        self._shared = self.noise()
        self._own = [self.noise(), self.noise()]
        self.columns = {"label": self._labels()}
        if world.weighted:
            self.columns["weight"] = self.rng.lognormal(0, 1, self.height)

    def model(self, which, gain=0.0):
        """Two equally good models, with correlated errors. `gain` makes one better."""
        noise = CORRELATION**0.5 * self._shared + (1 - CORRELATION) ** 0.5 * self._own[which]
        world, label = self.world, self.columns["label"]
        if world.task == "binary":
            apart = {0.5: 1.8, 0.1: 2.3, 0.01: 3.2}[world.shape] * np.exp(gain)
            score = expit(logit(world.shape) + apart * ((label - 0.5) * apart + noise))
            return {"score": score, "prediction": (score >= 0.4).astype(int)}
        if world.task == "multiclass":
            other = (label + 1 + (np.abs(noise) * 1000).astype(int) % 3) % 4
            return {"prediction": np.where(noise < 0.8 + gain, label, other)}
        if world.task == "regression":
            return {"prediction": label + 0.5 * np.exp(-gain) * _errors(noise, world.shape)}
        marks = {
            "right or wrong": lambda x: (x > -0.6).astype(float),
            "0 to 1": lambda x: expit(1 + x),
            "1 to 5": lambda x: np.clip(np.round(4.2 + x), 1, 5),
        }
        return {"score": marks[world.shape](noise + gain)}

    def spoilt(self, outputs):
        """The same outputs, but badly wrong on a few rows. Half of them are positives."""
        world, label = self.world, self.columns["label"]
        rate = np.full(self.height, DISAGREEMENTS / world.rows)
        if world.task == "binary":
            rate /= 2 * np.where(label == 1, world.shape, 1 - world.shape)
        hit = self.rng.random(self.height) < np.minimum(rate, 0.3)
        donor = self.rng.permutation(self.height)
        if world.task == "binary":
            pools = [np.flatnonzero(label == k) for k in (1, 0)]
            donor = np.choose(label, [self.rng.choice(pool, self.height) for pool in pools])
        if world.task == "regression":
            return {
                "prediction": np.where(
                    hit, 2 * outputs["prediction"] - label, outputs["prediction"]
                )
            }
        if world.task == "per_example":
            return {
                "score": np.where(
                    hit,
                    np.minimum(outputs["score"][donor], np.quantile(outputs["score"], 0.1)),
                    outputs["score"],
                )
            }
        return {name: np.where(hit, column[donor], column) for name, column in outputs.items()}

    def of(self, rows):
        """A population of just these rows, each its own unit."""
        part = copy(self)
        part.columns = {name: column[rows] for name, column in self.columns.items()}
        part.sizes, part.unit = np.ones(len(rows), dtype=int), np.arange(len(rows))
        return part

    def table(self, outputs):
        return pl.DataFrame({**self.columns, **outputs, "group": self.unit})

    def draw(self, trials):
        """The rows of this many test sets, their trial and group, and a coin for each unit."""
        per_trial = self.world.groups or self.world.rows
        picked = self.rng.integers(len(self.sizes), size=trials * per_trial)
        lengths = self.sizes[picked]
        unit = np.repeat(np.arange(len(picked)), lengths)
        starts = (np.cumsum(self.sizes) - self.sizes)[picked]
        rows = np.arange(len(unit)) + (starts - np.cumsum(lengths) + lengths)[unit]
        return rows, unit // per_trial, unit, (self.rng.random(len(picked)) < 0.5)[unit]

    def noise(self):
        """Standard normal. In a group, 30% of its variance is common to the rows."""
        own = self.rng.normal(size=self.height)
        if not self.world.groups:
            return own
        return 0.7**0.5 * own + 0.3**0.5 * self.rng.normal(size=len(self.sizes))[self.unit]

    def _labels(self):
        latent, world = self.noise(), self.world
        if world.task == "binary":
            return (latent > np.quantile(latent, 1 - world.shape)).astype(int)
        if world.task == "multiclass":
            return np.searchsorted(np.quantile(latent, [0.5, 0.75, 0.9]), latent)
        return latent if world.task == "regression" else np.arange(self.height)


def _errors(normal, shape):
    """Normal errors, or Laplace ones with the same variance, rank for rank."""
    from scipy import stats

    if shape == "normal":
        return normal
    law = stats.laplace(scale=0.5**0.5)
    grid = np.linspace(-6, 6, 2001)
    return np.interp(normal, grid, law.ppf(stats.norm.cdf(grid)))


def _designs(task, shape, sizes):
    """Each way of sampling, at the sizes given for weights and for 5, 30 and 100 groups."""
    weighted, *grouped = sizes
    return [
        *(World(task, shape, rows, weighted=True) for rows in weighted),
        *(
            World(task, shape, rows, groups=groups, unequal=unequal)
            for groups, rows in zip((5, 30, 100), grouped, strict=True)
            for unequal in (False, True)
        ),
    ]


WORLDS = [
    *(World("binary", share, rows) for share in (0.5, 0.1, 0.01) for rows in (50, 500, 5000)),
    *_designs("binary", 0.5, [(50, 500), 50, 500, 500]),
    *_designs("binary", 0.1, [(500,), 500, 500, 500]),
    World("binary", 0.01, 1000),
    World("binary", 0.01, 5000, weighted=True),
    World("binary", 0.01, 5000, groups=100),
    *(World("multiclass", "four classes", rows) for rows in (50, 500, 5000)),
    *_designs("multiclass", "four classes", [(500,), 500, 500, 500]),
    *(World("regression", law, rows) for law in ("normal", "laplace") for rows in (50, 500, 5000)),
    *_designs("regression", "normal", [(50, 500), 500, 500, 500]),
    *(
        World("per_example", marks, rows)
        for marks in ("right or wrong", "0 to 1", "1 to 5")
        for rows in (50, 500, 5000)
    ),
    *_designs("per_example", "right or wrong", [(50, 500), 50, 500, 500]),
    *_designs("per_example", "0 to 1", [(500,), 500, 500, 500]),
]
