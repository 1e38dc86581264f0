"""Finds a prediction so unlike the rest that a figure on them all would be about its row."""

import numpy as np

from gatekeeper.api import Bools, Floats, Metric
from gatekeeper.engine.sealed.exposure import Slicing
from gatekeeper.inputs.split import Split

_LIONS_SHARE = 2 / 3


def stands_out(values: Floats, name: str, metric: Metric, split: Split, slicing: Slicing) -> Bools:
    """The slices in which one row's output accounts for most of how the outputs vary."""
    rows = slicing.rows
    values = (values if slicing.order is None else values[slicing.order]).astype(float)
    unbounded = np.isinf(metric.bounds[1] - metric.bounds[0])
    if name == "y_prob" and unbounded:
        clipped = np.clip(values, 1e-16, 1 - 1e-16)
        values = np.log(clipped if values.ndim > 1 else clipped / (1 - clipped))
    values = values.reshape(len(values), -1)
    sized = name == "y_prob" or (unbounded and (name == "y_score" or split.task == "regression"))
    if sized:
        # Scaled first, so that no square overflows.
        values = values / max(float(np.abs(values).max()), 1e-300)
        centres = np.add.reduceat(values, rows.starts) / rows.sizes[:, None]
    else:
        # Where all rows but one agree, so do two of any three.
        three = np.minimum(rows.starts + np.arange(3)[:, None], rows.starts + rows.sizes - 1)
        centres = np.median(values[three], axis=0)
    offsets = values - np.repeat(centres, rows.sizes, axis=0)
    spread = (offsets**2).sum(axis=1) if sized else (offsets != 0).any(axis=1).astype(float)
    odd: Bools = rows.max(spread) > _LIONS_SHARE * rows.sum(spread)
    return odd
