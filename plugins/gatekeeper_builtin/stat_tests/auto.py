"""Chooses, slice by slice, a method that holds its error rate on the evidence at hand."""

from dataclasses import replace

import numpy as np

from gatekeeper.api import Floats, Inference, Sample
from gatekeeper_builtin.stat_tests import quantiles
from gatekeeper_builtin.stat_tests.means import delong, paired_t
from gatekeeper_builtin.stat_tests.score import score
from gatekeeper_builtin.stat_tests.shares import clopper_pearson, mcnemar

_CLOSE = 1.04
"""An interval this much too narrow passes 3% of models at the limit, where 2.5% is meant."""
_FAR = 1.15
"""The same for the end that faces away from the limit, and so decides nothing."""


def auto(sample: Sample, margin: Floats, confidence: float) -> Inference:
    """An exact method where there is one; else the score interval, or a textbook one like it."""
    found = _for_independent(sample, margin, confidence)
    if sample.freedom is not None and not np.isinf(sample.freedom).all():
        found = _either(np.isinf(sample.freedom), found, score(sample, margin, confidence))
    if sample.unreached is None:
        return found
    # Rows that may all fall short of a quantile say nothing of how far beyond them it lies.
    few = sample.unreached > (1 - confidence) / 2
    return replace(found, low=np.where(few, np.nan, found.low))


def _for_independent(sample: Sample, margin: Floats, confidence: float) -> Inference:
    if sample.counts is not None:
        if sample.paired:
            return mcnemar(sample, margin, confidence)
        return clopper_pearson(sample.counts, margin, confidence)
    guarded = score(sample, margin, confidence)
    if sample.quantiles is not None:
        exact = quantiles.for_each(sample.quantiles, margin, confidence)
        return _either(exact.high > exact.low, exact, guarded)
    if sample.weighted or sample.grouped:
        return guarded
    if sample.form == "mean":
        textbook = paired_t(sample, margin, confidence)
    elif sample.metric == "roc_auc" and sample.binary:
        textbook = delong(sample, margin, confidence)
    else:
        return guarded
    # The familiar test is shown whenever skew and rare events turn out not to matter.
    half = textbook.high - sample.estimate
    below = (sample.estimate - guarded.low) / half <= np.where(
        margin > sample.estimate, _FAR, _CLOSE
    )
    above = (guarded.high - sample.estimate) / half <= np.where(
        margin < sample.estimate, _FAR, _CLOSE
    )
    return _either(below & above, textbook, guarded)


def _either(where: Floats, first: Inference, second: Inference) -> Inference:
    low, high, p_value, method = (
        np.where(where, getattr(first, name), getattr(second, name))
        for name in ("low", "high", "p_value", "method")
    )
    return Inference(low, high, p_value, standard_error=second.standard_error, method=method)
