"""False passes on rows that are not independent, and what allowing for that costs in power."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.signal import lfilter

import gatekeeper

_ROWS_AT_ONCE = 400_000
_SHARED = 0.5
"""The share of an error's variance that the two models have in common."""


def autoregress(rng, rho, *shape):
    """Stationary standard normal series, along the last axis."""
    shocks = rng.normal(size=shape)
    shocks[..., 1:] *= (1 - rho**2) ** 0.5
    return lfilter([1], [1, -rho], shocks)


@dataclass(frozen=True)
class Series:
    """Forecast errors of AR(1) series. `common` is the share of a shock to all of them."""

    steps: int
    rho: float
    series: int = 1
    common: float = 0.0
    grouped: bool = True

    def __str__(self):
        panel = f"{self.series} series, {self.common:.0%} common shock, " * (self.series > 1)
        return f"{panel}{self.steps} steps, AR {self.rho}"

    @property
    def roles(self):
        return {"time": "ds"} | ({"group": "unique_id"} if self.series > 1 and self.grouped else {})

    @property
    def columns(self):
        series, step = np.divmod(np.arange(self.series * self.steps), self.steps)
        return {"ds": np.datetime64("2024-01-01") + step, "unique_id": series}

    def errors(self, rng, trials):
        own = autoregress(rng, self.rho, trials, self.series, self.steps)
        shock = autoregress(rng, self.rho, trials, 1, self.steps)
        return (1 - self.common) ** 0.5 * own + self.common**0.5 * shock


@dataclass(frozen=True)
class Rolling:
    """A random walk, forecast from every origin over the same horizons, scaled by horizon."""

    origins: int
    horizons: int

    def __str__(self):
        return f"{self.origins} rolling origins, {self.horizons} horizons"

    @property
    def roles(self):
        return {"time": "ds"}

    @property
    def columns(self):
        origin, ahead = np.divmod(np.arange(self.origins * self.horizons), self.horizons)
        cutoff = np.datetime64("2024-01-01") + origin
        return {"cutoff": cutoff, "ds": cutoff + ahead + 1}

    def errors(self, rng, trials):
        walk = rng.normal(size=(trials, self.origins + self.horizons)).cumsum(axis=1)
        origin, ahead = np.ogrid[: self.origins, 1 : self.horizons + 1]
        return (walk[:, origin + ahead] - walk[:, origin]) / ahead**0.5


@dataclass(frozen=True)
class Repeats:
    """Prompts that are each answered several times. `common` is the prompt's share of variance."""

    prompts: int
    epochs: int
    common: float = 0.5

    def __str__(self):
        return f"{self.prompts} prompts, {self.epochs} epochs, {self.common:.0%} common"

    @property
    def roles(self):
        return {"group": "id"}

    @property
    def columns(self):
        prompt, epoch = np.divmod(np.arange(self.prompts * self.epochs), self.epochs)
        return {"id": prompt, "epoch": epoch}

    def errors(self, rng, trials):
        own = rng.normal(size=(trials, self.prompts, self.epochs))
        prompt = rng.normal(size=(trials, self.prompts, 1))
        return (1 - self.common) ** 0.5 * own + self.common**0.5 * prompt


WORLDS = [
    *(Series(steps, rho) for steps in (60, 365, 2000) for rho in (0, 0.3, 0.5, 0.8, 0.95)),
    *(Series(52, rho, 20, common) for rho, common in ((0, 0.1), (0, 0.5), (0.8, 0.5), (0.8, 0))),
    Series(52, 0, 20, 0.2, grouped=False),
    Rolling(60, 7),
    Rolling(200, 7),
    *(Repeats(*sizes) for sizes in ((50, 10), (50, 10, 0.1), (15, 10), (200, 3))),
]
STRICT = [Series(365, 0.3), Series(365, 0.8), Series(365, 0.95), Repeats(50, 10)]
INDEPENDENT = [
    Series(365, 0),
    Series(2000, 0),
    Series(52, 0, 20, grouped=False),
    Repeats(50, 10, 0),
]
_TRUE = {"mae": (2 / np.pi) ** 0.5, "rmse": 1.0, "mean": 0.5}


def draw_tables(world, rng, trials, gain=0.0):
    """The two models' tables for this many test sets. Their errors are standard normal."""
    shared = world.errors(rng, trials)
    ours, theirs = (
        (_SHARED**0.5 * shared + (1 - _SHARED) ** 0.5 * world.errors(rng, trials)).ravel()
        for _ in range(2)
    )
    columns = {name: np.tile(each, trials) for name, each in world.columns.items()}
    columns["trial"] = np.repeat(np.arange(trials), len(ours) // trials)
    if isinstance(world, Repeats):
        columns["id"] = columns["id"] + columns["trial"] * world.prompts
        outputs = [{"score": (each > 0) * 1} for each in (ours + gain, theirs)]
    else:
        columns["label"] = rng.normal(size=len(ours))
        outputs = [{"prediction": columns["label"] + e} for e in (ours * (1 - gain), theirs)]
    return [pl.DataFrame(columns | each) for each in outputs]


def judge_trials(world, trials, seed, policies, gain=0.0, confidence=0.95):
    """Whether each trial passed, by (policy, metric, case). Every policy sees the same test sets.

    A policy is "named", with the world's roles; "bare", with none; or "off", with no search either.
    """
    rng, marks, passed = np.random.default_rng(seed), isinstance(world, Repeats), {}
    rules = [
        {"id": f"{metric}/{case}", "metric": metric, "per": "trial", **keys}
        for metric in (["mean"] if marks else ["mae", "rmse"])
        for case, keys in {
            "zero margin": {"min_improvement": 0},
            "limit": {"min" if marks else "max": _TRUE[metric], "evidence": "proven"},
        }.items()
        if not (gain and case == "limit")
    ]
    ids = {"id": ["id", "epoch"]} if marks else {}
    at_once = max(_ROWS_AT_ONCE // len(next(iter(world.columns.values()))), 1)
    for done in range(0, trials, at_once):
        ours, theirs = draw_tables(world, rng, min(at_once, trials - done), gain)
        for name in policies:
            policy = {
                "task": "per_example" if marks else "regression",
                "columns": ids | (world.roles if name == "named" else {}),
                "confidence": confidence,
                "satisfice": rules,
            } | ({"allow": ["unnamed_dependence"]} if name == "off" else {})
            for rule in gatekeeper.check(ours, policy, theirs).rules:
                found = [each.status == "pass" for each in rule.details]
                passed.setdefault((name, *rule.id.split("/")), []).extend(found)
    return {key: np.array(each) for key, each in passed.items()}


def false_passes(world, trials, seed=0, confidence=0.95):
    """The worst metric's share of passes, by policy and case."""
    worst = {}
    passed = judge_trials(world, trials, seed, ("named", "bare"), confidence=confidence)
    for (name, _, case), each in passed.items():
        worst[name, case] = max(worst.get((name, case), 0), each.mean())
    return worst


def cost(world, trials, seed=0):
    """On independent rows: the power, what naming the roles loses, and the verdicts that the
    search changes.
    """
    rows = len(next(iter(world.columns.values())))
    gain = (3.7 if isinstance(world, Repeats) else 2.4) / rows**0.5
    passed = judge_trials(world, trials, seed, ("off", "named", "bare"), gain)
    metric = "mean" if isinstance(world, Repeats) else "mae"
    off, named, bare = (passed[name, metric, "zero margin"] for name in ("off", "named", "bare"))
    lost = off.mean() - named.mean()
    return {"power": off.mean(), "lost by naming": lost, "changed by search": (off != bare).mean()}
