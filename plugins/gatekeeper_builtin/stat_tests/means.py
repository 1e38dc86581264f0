"""The textbook tests that rest on a variance alone."""

import numpy as np
from scipy.special import stdtr, stdtrit

from gatekeeper.api import Floats, Inference, Sample, Unfit


def student(
    estimate: Floats,
    variance: Floats,
    freedom: Floats | float,
    margin: Floats,
    confidence: float,
    method: str,
) -> Inference:
    error = np.sqrt(variance)
    half = -stdtrit(freedom, (1 - confidence) / 2) * error
    p_value = 2 * stdtr(freedom, -np.abs(estimate - margin) / error)
    return Inference(estimate - half, estimate + half, p_value, standard_error=error, method=method)


def limit_freedom(sample: Sample, freedom: Floats | float) -> Floats | float:
    """Lower the degrees of freedom in the slices whose rows proved dependent."""
    return freedom if sample.freedom is None else np.minimum(freedom, sample.freedom)


def paired_t(sample: Sample, margin: Floats, confidence: float) -> Inference:
    """Student's t on each row's difference, for a metric that is a mean of rows."""
    if sample.form != "mean" and sample.counts is None:
        raise Unfit(
            f"it works only for a metric that is an average over rows, which {sample.metric} is "
            "not. Use `test: auto`."
        )
    spread, name = sample.spread, "paired_t" if sample.paired else "t"
    freedom = limit_freedom(sample, spread.units - 1)
    return student(sample.estimate, spread.variance, freedom, margin, confidence, name)


def delong(sample: Sample, margin: Floats, confidence: float) -> Inference:
    """The test of DeLong, DeLong and Clarke-Pearson (1988) for the area under the ROC curve."""
    if not sample.binary:
        raise Unfit("it needs two classes. Use `test: auto`, or add `per: class`.")
    freedom = limit_freedom(sample, np.inf)
    return student(sample.estimate, sample.spread.variance, freedom, margin, confidence, "delong")
