"""What any source of numbers hands to the judge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist

import numpy as np

from gatekeeper.api import Bools, Floats, Inference

Infer = Callable[[Floats, float], Inference]
"""From the value to test against and the confidence, an inference with an entry per slice."""


@dataclass(frozen=True)
class Measured:
    """One rule on one split. Arrays have an entry per slice; an undefined value is NaN."""

    value: Floats
    split: str | None = None
    keys: Sequence[tuple[str, ...]] = ((),)
    rows: Floats | None = None
    denominator: Floats | None = None
    reasons: dict[int, str] = field(default_factory=dict)
    own: Infer | None = None
    """None if the number has no interval, and so is compared as observed."""
    baseline: Floats | None = None
    change: Infer | None = None
    identical: Bools | None = None
    no_constant: bool = False
    """The baseline is `trivial`, and no constant prediction has such a number."""
    independent: bool = True
    """Whether the slices are independent samples."""
    cautions: dict[str, str] = field(default_factory=dict)
    height: int | None = None
    """The rows of the whole split, which slices by class each count in full."""
    withheld: dict[int, str] = field(default_factory=dict)
    """In a sealed run, the slices that are not judged, and why. Their values are NaN."""
    veiled: dict[int, str] = field(default_factory=dict)
    """In a sealed run, the slices that are judged but whose figures are not shown, and why."""


def z_of(confidence: float) -> float:
    return -NormalDist().inv_cdf((1 - confidence) / 2)


def averaged(parts: Sequence[Measured]) -> Measured:
    """The mean over independent splits, slice by slice."""
    keys = list(dict.fromkeys(key for part in parts for key in part.keys))
    places = []
    reasons: dict[int, str] = {}
    withheld: dict[int, str] = {}
    veiled: dict[int, str] = {}
    for part in parts:
        index = {key: at for at, key in enumerate(part.keys)}
        places.append(np.array([index.get(key, -1) for key in keys]))
        for s, at in enumerate(places[-1].tolist()):
            if at < 0 or at in part.reasons:
                why = part.reasons.get(at, "the slice has no rows")
                reasons.setdefault(s, f"{why} in {part.split}")
            for ours, theirs in ((withheld, part.withheld), (veiled, part.veiled)):
                if at in theirs:
                    ours.setdefault(s, theirs[at])

    def stacked(arrays: Sequence[Floats | None]) -> Floats:
        padded = (np.append(np.asarray(each, dtype=float), np.nan) for each in arrays)
        return np.array([each[place] for each, place in zip(padded, places, strict=True)])

    def combined(infers: Sequence[Infer | None], estimates: Sequence[Floats]) -> Infer | None:
        present = [infer for infer in infers if infer is not None]
        if len(present) < len(parts):
            return None
        centres = stacked(estimates)

        def bounds(confidence: float) -> Inference:
            each = [
                i(np.zeros(len(p.keys)), confidence) for i, p in zip(present, parts, strict=True)
            ]
            # Each split's distance to its own bound is its variance there (Zou and Donner, 2008).
            below = np.hypot.reduce(centres - stacked([i.low for i in each])) / len(parts)
            above = np.hypot.reduce(stacked([i.high for i in each]) - centres) / len(parts)
            mean, nothing = centres.mean(axis=0), np.full(len(keys), np.nan)
            whys = {
                s: inference.reasons[at]
                for inference, place in zip(each, places, strict=True)
                for s, at in enumerate(place.tolist())
                if at in inference.reasons
            }
            method = np.full(len(keys), f"{each[0].method[0]}, combined over splits")
            return Inference(
                mean - below,
                mean + above,
                nothing,
                standard_error=nothing,
                method=method,
                reasons=whys,
            )

        return lambda null, confidence: replace(bounds(confidence), p_value=_inverted(bounds, null))

    compared = all(part.baseline is not None for part in parts)
    changes = [part.value - part.baseline for part in parts if part.baseline is not None]
    return Measured(
        stacked([part.value for part in parts]).mean(axis=0),
        " + ".join(str(part.split) for part in parts),
        keys,
        np.nansum(stacked([part.rows for part in parts]), axis=0),
        np.nansum(stacked([part.denominator for part in parts]), axis=0),
        reasons,
        combined([part.own for part in parts], [part.value for part in parts]),
        stacked([part.baseline for part in parts]).mean(axis=0) if compared else None,
        combined([part.change for part in parts], changes),
        (stacked([part.identical for part in parts]) == 1).all(axis=0) if compared else None,
        any(part.no_constant for part in parts),
        all(part.independent for part in parts),
        {name: text for part in parts for name, text in part.cautions.items()},
        sum(part.height or 0 for part in parts),
        withheld,
        veiled,
    )


def _inverted(bounds: Callable[[float], Inference], null: Floats) -> Floats:
    """The p-value is one less the confidence at which the interval just reaches `null`."""
    if len(null) > 1 or np.isnan(null[0]) or np.isnan(bounds(0.95).low[0]):
        return np.full(len(null), np.nan)
    low, high = np.log(1e-12), 0.0
    for _ in range(24):
        middle = (low + high) / 2
        interval = bounds(1 - float(np.exp(middle)))
        excluded = interval.low[0] > null[0] or interval.high[0] < null[0]
        low, high = (low, middle) if excluded else (middle, high)
    return np.exp([high])
