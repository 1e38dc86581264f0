"""Averages a measurement over independent splits, slice by slice."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from gatekeeper.api import Floats, Inference, Ints
from gatekeeper.measure.measured import Infer, Measured

Places = Sequence[Ints]
"""For each split, where it has each slice of the mean, or -1 if it has none."""


def average_splits(parts: Sequence[Measured]) -> Measured:
    """Return the mean of several splits' measurements, with intervals that combine theirs."""
    keys = list(dict.fromkeys(key for part in parts for key in part.keys))
    indexes = ({key: at for at, key in enumerate(part.keys)} for part in parts)
    places = [np.array([index.get(key, -1) for key in keys]) for index in indexes]

    def stacked(name: str) -> Floats:
        return _stacked([getattr(part, name) for part in parts], places)

    undefined = [
        {
            at: f"{why} in {part.split}"
            for at, why in {-1: "the slice has no rows", **part.reasons}.items()
        }
        for part in parts
    ]
    mean = Measured(
        value=stacked("value").mean(axis=0),
        split=" + ".join(str(part.split) for part in parts),
        keys=keys,
        rows=np.nansum(stacked("rows"), axis=0),
        denominator=np.nansum(stacked("denominator"), axis=0),
        reasons=_first_said(undefined, places),
        own=_combined([part.own for part in parts], stacked("value"), places),
        no_constant=any(part.no_constant for part in parts),
        independent=all(part.independent for part in parts),
        cautions={name: text for part in parts for name, text in part.cautions.items()},
        height=sum(part.height or 0 for part in parts),
    )
    if parts[0].class_rows is not None:
        mean = replace(mean, class_rows=np.nansum(stacked("class_rows"), axis=0))
    if any(part.baseline is None for part in parts):
        return mean
    differences = stacked("value") - stacked("baseline")
    return replace(
        mean,
        baseline=stacked("baseline").mean(axis=0),
        change=_combined([part.change for part in parts], differences, places),
        identical=(stacked("identical") == 1).all(axis=0),
    )


def _stacked(arrays: Sequence[Floats | None], places: Places) -> Floats:
    """Stack the splits' arrays into a row for each split, with NaN where it lacks the slice."""
    padded = (np.append(np.asarray(each, dtype=float), np.nan) for each in arrays)
    return np.array([each[place] for each, place in zip(padded, places, strict=True)])


def _first_said(texts: Sequence[Mapping[int, str]], places: Places) -> dict[int, str]:
    """Return, for each slice of the mean, the text of the first split that has one for it."""
    said: dict[int, str] = {}
    for own, place in zip(texts, places, strict=True):
        for s, at in enumerate(place.tolist()):
            if at in own:
                said.setdefault(s, own[at])
    return said


def _combined(infers: Sequence[Infer | None], centres: Floats, places: Places) -> Infer | None:
    present = [infer for infer in infers if infer is not None]
    if len(present) < len(infers):
        return None
    count, size = centres.shape

    def bounds(confidence: float) -> Inference:
        pairs = zip(present, places, strict=True)
        each = [infer(np.zeros(place.max() + 1), confidence) for infer, place in pairs]
        # Each split's distance to its own bound is its variance there (Zou and Donner, 2008).
        below = np.hypot.reduce(centres - _stacked([i.low for i in each], places)) / count
        above = np.hypot.reduce(_stacked([i.high for i in each], places) - centres) / count
        mean, nothing = centres.mean(axis=0), np.full(size, np.nan)
        return Inference(
            mean - below,
            mean + above,
            nothing,
            standard_error=nothing,
            method=np.full(size, f"{each[0].method[0]}, combined over splits"),
            reasons=_first_said([i.reasons for i in each], places),
        )

    return lambda null, confidence: replace(bounds(confidence), p_value=_inverted(bounds, null))


def _inverted(bounds: Callable[[float], Inference], null: Floats) -> Floats:
    """Find the p-value by bisection.

    It is 1 minus the confidence at which the interval reaches `null`.
    """
    if len(null) > 1 or np.isnan(null[0]) or np.isnan(bounds(0.95).low[0]):
        return np.full(len(null), np.nan)
    low, high = np.log(1e-12), 0.0
    for _ in range(24):
        middle = (low + high) / 2
        interval = bounds(1 - float(np.exp(middle)))
        excluded = interval.low[0] > null[0] or interval.high[0] < null[0]
        low, high = (low, middle) if excluded else (middle, high)
    return np.exp([high])
