"""A rule's bounds on one split's measurements: the status of every slice, and of the whole."""

import math
from dataclasses import dataclass

import numpy as np

from gatekeeper.api import Bools, Floats, Inference, Ints
from gatekeeper.engine.judge.bounds import FAIL, INCONCLUSIVE, PASS, Bound
from gatekeeper.engine.judge.gaps import gaps_between
from gatekeeper.engine.measured import Measured
from gatekeeper.errors import GatekeeperError, nearest, quoted
from gatekeeper.inputs.categories import class_key
from gatekeeper.policy.metric_rule import MetricRule


@dataclass(frozen=True)
class Findings:
    rule: MetricRule
    measured: Measured
    own: Inference | None
    change: Inference | None
    bounds: list[Bound]
    statuses: Ints
    """For each slice."""
    deciding: Ints
    """For each slice, the bound that gave it its status."""
    counted: Bools
    """The slices that are not exempt."""
    status: int
    closest: int
    """The slice that stands for the rule: the worst of those that had to hold."""
    gap_partner: Floats | None

    @property
    def names(self) -> list[str]:
        per = self.rule.keys.per
        if len(per) == 1:
            return [key[0] for key in self.measured.keys]
        return [", ".join(map("=".join, zip(per, key, strict=True))) for key in self.measured.keys]

    def veil(self, s: int) -> str | None:
        """Why nothing but the status may be said of a slice's standing, if that is so."""
        veiled = self.measured.veiled
        # A gap and its interval are made of the other slices' figures.
        return veiled.get(s) or (
            next(iter(veiled.values()), None) if self.rule.keys.max_gap else None
        )


def counted_slices(rule: MetricRule, measured: Measured) -> Bools:
    if not rule.keys.min_rows or measured.denominator is None:
        return np.ones(len(measured.value), dtype=bool)
    return measured.denominator >= rule.keys.min_rows


def find(rule: MetricRule, measured: Measured, confidence: float, family: int) -> Findings:
    """`family` is the number of slices, over all splits, in which the rule could be refuted."""
    keys, size = rule.keys, len(measured.value)
    counted = counted_slices(rule, measured)
    reference = _reference(rule, measured)
    judged = int(counted.sum()) - (
        reference is not None and bool(counted[reference]) and not _more_than_gap(rule)
    )
    needed = math.ceil((keys.min_share or 1) * judged - 1e-9)
    # A rule that may miss some slices has that many more chances of a lucky pass.
    chances = family if keys.evidence == "unrefuted" else max(judged - needed, 0) + 1
    level = 1 - (1 - confidence) / max(chances, 1)

    limits = [(key, side, getattr(keys, key)) for key, side in (("min", 1), ("max", -1))]
    limits = [(key, side, np.full(size, amount.value)) for key, side, amount in limits if amount]
    nearer = np.full(size, np.nan)
    if limits:
        first, last = limits[0][2], limits[-1][2]
        nearer = np.where(
            np.abs(measured.value - first) <= np.abs(measured.value - last), first, last
        )
    own = measured.own and measured.own(nearer, level)
    evidence = keys.evidence or "observed"
    magnitude = np.abs(measured.value)
    bounds = [
        Bound(key, side, limit, measured.value, own, evidence, level, magnitude)  # type: ignore[arg-type]
        for key, side, limit in limits
    ]
    change, margin = _margin(rule, measured, level)
    bounds = [margin, *bounds] if margin else bounds
    partner = None
    if keys.max_gap:
        splits = max(family // max(int(counted.sum()), 1), 1) if keys.evidence == "unrefuted" else 1
        gaps = gaps_between(measured, counted, reference, 1 - (1 - confidence) / splits)
        limit, partner = np.full(size, keys.max_gap.value), gaps.other
        bounds.append(
            Bound("max_gap", -1, limit, gaps.size, gaps.inference, evidence, confidence, magnitude)
        )

    if not bounds:  # only a margin, and no constant to compare with
        status = (
            PASS if np.isfinite(measured.value[counted]).all() and counted.any() else INCONCLUSIVE
        )
        statuses = np.where(np.isfinite(measured.value), PASS, INCONCLUSIVE)
        return Findings(
            rule,
            measured,
            own,
            None,
            [],
            statuses,
            statuses,
            counted,
            status,
            int(statuses.argmax()),
            None,
        )
    each = np.array([bound.status() for bound in bounds])
    slack = np.array([bound.slack() for bound in bounds])
    statuses = each.max(axis=0)
    deciding = each.argmax(axis=0)
    if limits and len(limits) == 2 and not margin:
        deciding = np.where(statuses == PASS, np.nan_to_num(slack[:2]).argmin(axis=0), deciding)
    ranked = np.lexsort((-np.nan_to_num(slack[deciding, np.arange(size)], nan=-np.inf), statuses))
    ranked = ranked[counted[ranked]]
    if reference is not None and not _more_than_gap(rule):
        ranked = ranked[ranked != reference]
    closest = int(ranked[needed - 1]) if len(ranked) else 0
    status = int(statuses[closest]) if len(ranked) else INCONCLUSIVE
    if reference is not None and status != FAIL and not (counted[reference] and counted.sum() > 1):
        status = INCONCLUSIVE
    return Findings(
        rule, measured, own, change, bounds, statuses, deciding, counted, status, closest, partner
    )


def _more_than_gap(rule: MetricRule) -> bool:
    return bool(rule.keys.min or rule.keys.max or rule.margin)


def _margin(
    rule: MetricRule, measured: Measured, level: float
) -> tuple[Inference | None, Bound | None]:
    """The inference about the difference from the baseline, and the bound on it."""
    baseline, margin = measured.baseline, rule.margin
    if baseline is None:
        return None, None
    side = rule.scale.side
    limit = np.zeros(len(baseline))
    if margin:
        limit += side * margin.gain * (np.abs(baseline) if margin.relative else 1)
    change = measured.change and measured.change(limit, level)
    if margin is None:
        return change, None
    improves = margin.strict or margin.gain > 0
    return change, Bound(
        margin.key,
        side,
        limit,
        measured.value - baseline,
        change,
        rule.keys.evidence or "proven",
        level,
        np.maximum(np.abs(measured.value), np.abs(baseline)),
        margin.strict,
        measured.identical if improves else None,
    )


def _reference(rule: MetricRule, measured: Measured) -> int | None:
    wanted = rule.keys.reference
    if wanted is None:
        return None
    keys = [tuple(map(class_key, key)) for key in measured.keys]
    if tuple(map(class_key, wanted)) not in keys:
        name = ", ".join(wanted)
        hint = nearest(name, (", ".join(key) for key in measured.keys), "The slices are")
        raise GatekeeperError(f"Rule {quoted(rule.id)}: there is no slice {quoted(name)}. {hint}")
    return keys.index(tuple(map(class_key, wanted)))
