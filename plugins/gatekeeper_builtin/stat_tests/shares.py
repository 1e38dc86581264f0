"""Tests for a share of rows, such as accuracy or recall."""

from collections.abc import Callable

import numpy as np
from scipy.special import betainc, betaincinv, ndtr, ndtri

from gatekeeper.api import Counts, Floats, Inference, Sample, Unfit


def clopper_pearson(counts: Counts, limit: Floats, confidence: float) -> Inference:
    """The exact binomial interval (Clopper and Pearson, 1934)."""
    wins, rest, tail = counts.wins, counts.trials - counts.wins, (1 - confidence) / 2
    low = np.where(wins > 0, betaincinv(wins, rest + 1, tail), 0.0)
    high = np.where(rest > 0, 1 - betaincinv(rest, wins + 1, tail), 1.0)
    origin, size = counts.scale[0], counts.scale[1] - counts.scale[0]
    share = np.clip((limit - origin) / size, 0, 1)
    at_least = np.where(wins > 0, betainc(wins, rest + 1, share), 1.0)
    at_most = np.where(rest > 0, betainc(rest, wins + 1, 1 - share), 1.0)
    p_value = np.minimum(2 * np.minimum(at_least, at_most), 1) + 0 * limit
    error = np.sqrt(wins * rest / counts.trials**3)
    low, high = origin + low * size, origin + high * size
    return Inference(low, high, p_value, standard_error=error * size, method="clopper_pearson")


def mcnemar(sample: Sample, margin: Floats, confidence: float) -> Inference:
    """McNemar's test, extended to any margin by Tango's (1998) score interval."""
    counts = _counts(sample)
    n, wins, losses = counts.trials, counts.wins, counts.losses

    def statistic(delta: Floats) -> Floats:
        # The likeliest chance of a loss, among the tables whose true difference is delta.
        b = (2 * n - wins + losses) * delta - wins - losses
        loss = (np.sqrt(np.maximum(b * b + 8 * n * losses * delta * (1 - delta), 0)) - b) / (4 * n)
        variance = n * (2 * loss + delta * (1 - delta))
        z: Floats = (wins - losses - n * delta) / np.sqrt(np.maximum(variance, 1e-300))
        return z

    z, estimate = -ndtri((1 - confidence) / 2), (wins - losses) / n
    ends = np.array([[-1.0], [1.0]]) + 0 * estimate
    low, high = _crossing(lambda delta: np.abs(statistic(delta)) > z, estimate + 0 * ends, ends)
    size = counts.scale[1] - counts.scale[0]
    p_value = 2 * ndtr(-np.abs(statistic(np.clip(margin / size, -1, 1))))
    error = _paired_error(counts)
    return Inference(low * size, high * size, p_value, standard_error=error, method="mcnemar")


def mcnemar_exact(sample: Sample, confidence: float) -> Inference:
    """The exact binomial test on the rows where the models disagree. Only for a zero margin."""
    counts = _counts(sample)
    discordant = counts.wins + counts.losses
    exact = clopper_pearson(
        Counts(discordant, counts.wins, counts.losses), np.array(0.5), confidence
    )
    # With no disagreement seen, as many as could have gone unseen might all favour one model.
    rate = np.where(
        discordant > 0,
        discordant / counts.trials,
        1 - ((1 - confidence) / 2) ** (1 / counts.trials),
    )
    rate = rate * (counts.scale[1] - counts.scale[0])
    low, high = (2 * exact.low - 1) * rate, (2 * exact.high - 1) * rate
    return Inference(low, high, exact.p_value, standard_error=_paired_error(counts))


def _counts(sample: Sample) -> Counts:
    if sample.counts is None:
        raise Unfit(
            "it works only for a proportion that both models have over the same rows, such as "
            f"accuracy or recall. Here, {sample.metric} is not one. Use `test: auto`."
        )
    return sample.counts


def _paired_error(counts: Counts) -> Floats:
    net = counts.wins - counts.losses
    error: Floats = np.sqrt(counts.wins + counts.losses - net**2 / counts.trials) / counts.trials
    return error * (counts.scale[1] - counts.scale[0])


def _crossing(rejected: Callable[[Floats], Floats], inside: Floats, outside: Floats) -> Floats:
    """The last value, going outward, that is not rejected."""
    # Bisection, with many cuts at a time while that costs no more than one.
    bits = 6 if inside.size < 64 else 1
    cuts = np.arange(1, 2**bits)[:, None, None] / 2**bits
    width = outside - inside
    for _ in range(48 // bits):
        accepted = (~rejected(inside + cuts * width)).sum(axis=0)
        width = width / 2**bits
        inside = inside + accepted * width
    return inside
