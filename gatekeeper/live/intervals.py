"""Turns the intervals of one fixed table into a confidence sequence, and compares two arms."""

from collections.abc import Sequence
from dataclasses import replace
from math import erf, sqrt

import numpy as np

from gatekeeper.api import Floats, Inference
from gatekeeper.live.pending import Window
from gatekeeper.measure.measured import Infer, Measured
from gatekeeper.measure.metric_rule import MetricRule
from gatekeeper.stats.sequence import find_boundary, pool_units

FEWEST_UNITS = 20
_WIDEST = 7.5
"""More standard errors than this cannot be told from certainty in floating point."""
_METHOD = "confidence_sequence"
_NO_ROWS = "one of the arms has no rows here yet"


def follow_shadow(measured: Measured, window: Window) -> Measured:
    """Return a paired measurement with intervals that hold at every look."""
    units, unknown = _count_units(measured), _find_unknown_share(measured, window.unknown[0])
    low, high = window.outcomes or (0, 0)
    own = _allow_for(_follow(measured.own, units), unknown, low, high)
    change = _follow(measured.change, units)
    # In a share such as precision, the two models need not have the same denominator.
    change = _allow_for(change, unknown, low - high, high - low)
    # Outputs that have been identical so far may yet differ.
    return replace(measured, own=own, change=change if measured.change else None, identical=None)


def compare_arms(arms: Sequence[Measured], window: Window, rule: MetricRule) -> Measured:
    """Join the measurements of independent arms, with intervals that hold at every look.

    The interval of the difference is recovered from each arm's own (Newcombe's method, MOVER), so
    it keeps their allowance for skew, rare events and groups.
    """
    keys = list(dict.fromkeys(key for arm in arms for key in arm.keys))
    arms = [_reorder(arm, keys) for arm in arms]
    units = [_count_units(arm) for arm in arms]
    unknown = list(map(_find_unknown_share, arms, window.unknown))
    lowest, highest = window.outcomes or (0, 0)
    ours = arms[0]
    own = _allow_for(_follow(ours.own, units[0]), unknown[0], lowest, highest)
    if len(arms) == 1:
        return replace(ours, own=own)
    theirs, pooled = arms[1], pool_units(*units) * (np.minimum(*units) >= FEWEST_UNITS)
    factor = rule.margin.factor(rule.scale.side, theirs.value) if rule.margin else None
    factor = np.ones(len(keys)) if factor is None else np.abs(factor)

    def change(_: Floats, confidence: float) -> Inference:
        new, old = (_follow(arm.own, pooled)(arm.value, confidence) for arm in arms)
        fall = np.hypot(ours.value - new.low, factor * (old.high - theirs.value))
        rise = np.hypot(new.high - ours.value, factor * (theirs.value - old.low))
        # Pending rows are a bias and not noise, so their effects add up in full.
        fall += unknown[0] * (ours.value - lowest) + factor * unknown[1] * (highest - theirs.value)
        rise += unknown[0] * (highest - ours.value) + factor * unknown[1] * (theirs.value - lowest)
        middle = ours.value - theirs.value
        return _make(middle - fall, middle + rise, {**old.reasons, **new.reasons})

    return replace(
        ours,
        own=own,
        baseline=theirs.value,
        change=change,
        cautions=theirs.cautions | ours.cautions,
    )


def _follow(infer: Infer | None, units: Floats) -> Infer:
    """Return `infer`, asked in each slice for the level that the sequence needs at its `units`."""

    def follow(null: Floats, confidence: float) -> Inference:
        # Rounded up, so that many slices need only a few calls.
        reach = np.ceil(find_boundary(units, confidence) * 100) / 100
        ready = (units >= FEWEST_UNITS) & (reach <= _WIDEST) & (infer is not None)
        low, high = np.full((2, len(units)), np.nan)
        reasons = dict.fromkeys(np.flatnonzero(~ready).tolist(), "there are too few rows so far")
        for each in np.unique(reach[ready]).tolist():
            assert infer is not None
            found, at = infer(null, erf(each / sqrt(2))), ready & (reach == each)
            low[at], high[at] = found.low[at], found.high[at]
            reasons |= {s: why for s, why in found.reasons.items() if at[s]}
        return _make(low, high, reasons)

    return follow


def _allow_for(infer: Infer, unknown: Floats, lowest: float, highest: float) -> Infer:
    """Widen intervals to hold whatever the `unknown` share of the rows turns out to be."""

    def widen(null: Floats, confidence: float) -> Inference:
        found = infer(null, confidence)
        low = found.low + unknown * np.minimum(lowest - found.low, 0)
        return replace(
            found, low=low, high=found.high + unknown * np.maximum(highest - found.high, 0)
        )

    return widen


def _make(low: Floats, high: Floats, reasons: dict[int, str]) -> Inference:
    blank, method = np.full(len(low), np.nan), np.full(len(low), _METHOD)
    return Inference(low, high, blank, standard_error=blank, method=method, reasons=reasons)


def _count_units(measured: Measured) -> Floats:
    """Return how many independent rows, groups or periods each slice's value rests on."""
    assert measured.denominator is not None
    units = np.nan_to_num(measured.denominator).astype(float)
    for s, found in enumerate(measured.units):
        units[s] = min(units[s], found[0]) if found else units[s]
    return units


def _find_unknown_share(measured: Measured, pending: int) -> Floats:
    """Return the largest share of each slice's denominator that the pending rows could make up."""
    assert measured.denominator is not None
    share: Floats = pending / np.maximum(np.nan_to_num(measured.denominator) + pending, 1)
    return share


def _reorder(measured: Measured, keys: list[tuple[str, ...]]) -> Measured:
    """Return one arm's measurement with the slices `keys`. Those that it lacks are undefined."""
    if list(measured.keys) == keys:
        return measured
    place = {key: at for at, key in enumerate(measured.keys)}
    index = np.array([place.get(key, -1) for key in keys])

    def pick(values: Floats | None, blank: float = np.nan) -> Floats:
        assert values is not None
        picked: Floats = np.append(values, blank)[index]
        return picked

    def move(reasons: dict[int, str]) -> dict[int, str]:
        reasons = reasons | {-1: _NO_ROWS}
        return {s: reasons[at] for s, at in enumerate(index.tolist()) if at in reasons}

    def own(_: Floats, confidence: float) -> Inference:
        assert measured.own is not None
        found = measured.own(measured.value, confidence)
        return _make(pick(found.low), pick(found.high), move(dict(found.reasons)))

    return replace(
        measured,
        keys=keys,
        value=pick(measured.value),
        rows=pick(measured.rows, 0),
        denominator=pick(measured.denominator, 0),
        reasons=move(measured.reasons),
        own=own if measured.own else None,
        units=[measured.units[at] if at >= 0 else None for at in index.tolist()],
    )
