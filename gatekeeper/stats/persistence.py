"""Estimates how much persistence in a series adds to the variance of its total.

The series is modelled as a first-order autoregression with any memory, plus any share of noise that
is white or has a shorter memory. Every model on a grid is weighed by how well it fits the series'
cosine transform (Whittle's likelihood). Their disagreement becomes degrees of freedom, so a series
too short to pin its memory down gets a wide interval. docs/methods.md gives the formulas.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gatekeeper.api import Floats, Ints
from gatekeeper.stats.layout import Segments

FEWEST_STEPS = 8
"""A shorter series shows nothing of its memory."""
_BANDS = 28
_SHARES = np.array([1, 0.6, 0.35, 0.2, 0.1, 0.05, 0.02])
"""The autoregression's share of the variance. Each is also its prior weight."""
_MEMORIES = 18
_MISFIT = 1.3
_NOISE_MEMORIES = np.array([1e-9, 0.04, 0.2])
"""The noise's memory, as a share of the autoregression's."""
_SEASON_ERRORS = 4.2
"""A lag is a season if its autocorrelation is this many standard errors above zero."""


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
        series = sums[steps.starts[at, None] + np.arange(length)]
        figures[:, at] = _fit(series)
        seasons = _find_seasons(series)
        for row in np.flatnonzero(seasons).tolist():
            seasonal = _fit_seasons(series[row], seasons[row])
            if seasonal[1] > max(figures[1, at[row]], 0):
                figures[:, at[row]] = seasonal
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
    direct, used = _average_lowest(power, np.exp(np.maximum(mean, 0)))
    doubt = np.where(direct > _MISFIT * np.exp(mean), np.maximum(doubt, 2 / used), doubt)
    return np.array([1 - weight[:, 0], np.maximum(mean, np.log(direct / _MISFIT**0.5)), doubt])


def _find_seasons(series: Floats) -> Ints:
    """Return the lag at which each series repeats itself, such as 7 days, or 0 if there is none.

    Signs are used, so that two outliers make no season. They are those of what the step before
    leaves unexplained, so that plain persistence makes none either.
    """
    length = series.shape[1]
    if (longest := length // FEWEST_STEPS) < 3:
        return np.zeros(len(series), dtype=np.intp)
    before, after = series[:, :-1], series[:, 1:]
    slope = (before * after).sum(axis=1) / (before * before).sum(axis=1)
    rest = after - slope[:, None] * before
    signs = np.sign(rest - np.median(rest, axis=1, keepdims=True))
    # Where most steps are equal, a few coincidences among the others would look like a season.
    signs *= np.abs(signs).mean(axis=1, keepdims=True) > 0.5
    signs -= signs.mean(axis=1, keepdims=True)
    products = np.fft.irfft(np.abs(np.fft.rfft(signs, 2 * length)) ** 2)[:, : longest + 1]
    errors = np.nan_to_num(products / products[:, :1] * np.sqrt(length))
    peaks = np.minimum(errors[:, 3:], 1.5 * np.diff(errors[:, 2:]))
    # A multiple of the season serves too, but leaves fewer seasons to count.
    found = peaks > np.maximum(_SEASON_ERRORS, 0.75 * peaks.max(axis=1, keepdims=True))
    return np.where(found.any(axis=1), found.argmax(axis=1) + 3, 0)


def _fit_seasons(series: Floats, season: int) -> Floats:
    """Do as `_fit` does for one series, from the totals of its whole seasons."""
    totals = series[len(series) % season :].reshape(-1, season).sum(axis=1)
    _, log_factor, doubt = _fit(totals[None])[:, 0]
    within = np.log(totals.var(ddof=1) / (season * series.var()))
    return np.array([1, within + max(log_factor, 0), doubt + 2 / len(totals)])


def _average_lowest(power: Floats, factor: Floats) -> tuple[Floats, Floats]:
    """Return the factor that the lowest frequencies show with no model, and how many were used.

    A series that is smoother than any autoregression, such as a trend, would otherwise be fitted
    by its faint high frequencies. Fewer are used as the factor grows, to stay below its peak.
    """
    length, running = power.shape[1], np.cumsum(power, axis=1)
    direct = np.zeros(len(power))
    for _ in range(3):
        # A series of zeros, as where two models agree on a whole slice, has a factor of NaN.
        used = np.clip(np.nan_to_num(length / (2 * factor)), 1, length).astype(int)
        mean = running[np.arange(len(used)), used - 1] / used
        direct = np.maximum(direct, mean / (running[:, -1] / length))
        factor = np.maximum(factor, direct)
    return direct, used


@lru_cache(maxsize=64)
def _list_models(length: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the edges of the frequency bands, and each model's spectrum, variance and log prior.

    The first model is white noise, and has half of the prior.
    """
    edges = np.unique(np.geomspace(1, length, _BANDS).round().astype(int))
    frequency = np.pi * (edges[:-1] + edges[1:] - 1) / (2 * length)
    grid = np.meshgrid(np.geomspace(0.35, length / 2, _MEMORIES), _SHARES, _NOISE_MEMORIES)
    memory, share, shorter = (each.reshape(-1, 1) for each in grid)
    spectra, variances = 0.0, 0.0
    for rho, part in ((np.exp(-1 / memory), share), (np.exp(-1 / (shorter * memory)), 1 - share)):
        spectra += part * (1 - rho**2) / (1 - 2 * rho * np.cos(frequency) + rho**2)
        variances += part * (1 + rho - 2 * rho * (1 - rho**length) / length / (1 - rho)) / (1 - rho)
    prior = share * memory**-0.3
    return (
        edges,
        np.vstack([np.ones(len(frequency)), spectra]),
        np.append(1, variances),
        np.log(np.append(1, prior / prior.sum())),
    )
