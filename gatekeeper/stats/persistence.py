"""Estimates how much persistence in a series adds to the variance of its total.

The series is modelled as white noise plus a first-order autoregression, with any share of each and
any memory. Every model on a grid is weighed by how well it fits the series' cosine transform
(Whittle's likelihood). Their disagreement becomes degrees of freedom, so a series that is too
short to pin its memory down gets a wide interval. docs/methods.md gives the formulas.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gatekeeper.api import Floats
from gatekeeper.stats.layout import Segments

FEWEST_STEPS = 8
"""A shorter series shows nothing of its memory."""
_BANDS = 28
_SHARES = np.array([1, 0.6, 0.35, 0.2, 0.1, 0.05, 0.02])
"""The autoregression's share of the variance. Each is also its prior weight."""
_MEMORIES = 18


@dataclass(frozen=True)
class Persistence:
    """What each slice's series shows of its memory."""

    chance: Floats
    """The probability that it has any, from even odds."""
    factor: Floats
    """The variance of its total, over what that would be with independent steps."""
    doubt: Floats
    """The variance of the logarithm of `factor`."""


def estimate_persistence(sums: Floats, steps: Segments) -> Persistence:
    """Fit each slice's series. `sums` has a value for each step, in order of slice and time."""
    figures = np.zeros((3, len(steps)))
    for length in np.unique(steps.sizes[steps.sizes >= FEWEST_STEPS]).tolist():
        at = np.flatnonzero(steps.sizes == length)
        figures[:, at] = _fit(sums[steps.starts[at, None] + np.arange(length)])
    chance, log_factor, doubt = np.nan_to_num(figures)
    return Persistence(chance, np.exp(np.maximum(log_factor, 0)), doubt)


def _fit(series: Floats) -> Floats:
    """Return the chance of memory, and the mean and variance of the log factor, for each row."""
    length = series.shape[1]
    edges, spectra, variances, log_prior = _list_models(length)
    series = series / np.abs(series).max(axis=1, keepdims=True)
    mirrored = np.hstack([series, series[:, ::-1]])
    power = np.abs(np.fft.rfft(mirrored, axis=1)[:, 1:length]) ** 2
    scale = np.einsum("sb,mb->sm", np.add.reduceat(power, edges[:-1] - 1, axis=1), 1 / spectra)
    fit = log_prior - ((length - 1) * np.log(scale) + np.log(spectra) @ np.diff(edges)) / 2
    weight = np.exp(fit - fit.max(axis=1, keepdims=True))
    weight /= weight.sum(axis=1, keepdims=True)
    log_factor = np.log(variances * scale / scale[:, :1])
    mean = (weight * log_factor).sum(axis=1)
    doubt = (weight * (log_factor - mean[:, None]) ** 2).sum(axis=1)
    return np.array([1 - weight[:, 0], mean, doubt])


@lru_cache(maxsize=64)
def _list_models(length: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the edges of the frequency bands, and each model's spectrum, variance and log prior.

    The first model is white noise, and has half of the prior.
    """
    edges = np.unique(np.geomspace(1, length, _BANDS).round().astype(int))
    frequency = np.pi * (edges[:-1] + edges[1:] - 1) / (2 * length)
    memory, share = (
        each.reshape(-1, 1)
        for each in np.meshgrid(np.geomspace(0.35, length / 2, _MEMORIES), _SHARES)
    )
    rho = np.exp(-1 / memory)
    spectra = 1 - share + share * (1 - rho**2) / (1 - 2 * rho * np.cos(frequency) + rho**2)
    total = (1 + rho) / (1 - rho) - 2 * rho * (1 - rho**length) / (length * (1 - rho) ** 2)
    prior = share * memory**-0.3
    return (
        edges,
        np.vstack([np.ones(len(frequency)), spectra]),
        np.append(1, 1 - share + share * total),
        np.log(np.append(1, prior / prior.sum())),
    )
