"""Works out the status of every slice of a rule on one split, and of the rule as a whole."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gatekeeper.api import Bools, Floats, Inference, Ints
from gatekeeper.common.errors import GatekeeperError, quote, suggest_name
from gatekeeper.measure.judge.bounds import FAIL, INCONCLUSIVE, PASS, Bound, Key
from gatekeeper.measure.judge.gaps import Gaps, find_outliers, gaps_between
from gatekeeper.measure.judge.ratios import ratios_between
from gatekeeper.measure.measured import Measured
from gatekeeper.measure.metric_rule import MetricRule
from gatekeeper.tables.categories import class_key


@dataclass(frozen=True)
class Findings:
    """The status of each slice of a rule on one split, before it is put into words."""

    rule: MetricRule
    measured: Measured
    own: Inference | None
    change: Inference | None
    bounds: list[Bound]
    statuses: Ints
    """The status of each slice."""
    deciding: Ints
    """For each slice, the bound that gave it its status."""
    counted: Bools
    """The slices that are not exempt."""
    status: int
    closest: int
    """The slice whose figures are reported for the rule: the worst of those that had to pass."""

    @cached_property
    def names(self) -> list[str]:
        per = self.rule.keys.per
        if len(per) == 1:
            return [key[0] for key in self.measured.keys]
        return [", ".join(map("=".join, zip(per, key, strict=True))) for key in self.measured.keys]

    def bound(self, s: int) -> Bound:
        """Return the bound that gave slice `s` its status."""
        bound: Bound = self.bounds[self.deciding[s]]
        return bound

    def is_within_noise(self, s: int) -> bool:
        """Say whether slice `s` was decided by its value although its interval spans the limit."""
        if not self.bounds:
            return False
        bound = self.bound(s)
        return (
            bound.evidence == "observed"
            and bool(bound.within_noise()[s])
            and not bound.is_hopeless(s)
        )


def counted_slices(rule: MetricRule, measured: Measured) -> Bools:
    """Mark the slices that `min_rows` does not exempt."""
    if not rule.keys.min_rows or measured.denominator is None:
        return np.ones(len(measured.value), dtype=bool)
    return measured.denominator >= rule.keys.min_rows


def find(rule: MetricRule, measured: Measured, confidence: float, family: int) -> Findings:
    """Compare a split's numbers with each of the rule's bounds.

    `family` is the number of slices, over all splits, in which the rule could be refuted. An
    `unrefuted` rule is corrected for that many tests. Any other rule uses Bonferroni over k + 1,
    where k slices may fail.
    """
    keys, counted = rule.keys, counted_slices(rule, measured)
    reference = _reference(rule, measured)
    judged = counted.copy()
    if reference is not None and not _more_than_gap(rule):
        judged[reference] = False
    needed = math.ceil((keys.min_share or 1) * judged.sum() - 1e-9)
    # A rule that may miss some slices has that many more chances of a lucky pass.
    chances = family if keys.evidence == "unrefuted" else int(judged.sum()) - needed + 1
    level = 1 - (1 - confidence) / max(chances, 1)

    own, limits = _limits(rule, measured, level)
    change, margin = _margin(rule, measured, level)
    between = _between_slices(rule, measured, reference, confidence, family)
    bounds = [*margin, *limits, *between]
    if bounds:
        statuses, deciding, ranked = _ranked(bounds, between_limits=len(limits) == 2 and not margin)
        ranked = ranked[judged[ranked]]
        closest = int(ranked[needed - 1]) if len(ranked) else 0
        status = int(statuses[closest]) if len(ranked) else INCONCLUSIVE
        if (
            reference is not None
            and status != FAIL
            and not (counted[reference] and counted.sum() > 1)
        ):
            status = INCONCLUSIVE
    else:  # only a margin, and no constant to compare with
        statuses = deciding = np.where(np.isfinite(measured.value), PASS, INCONCLUSIVE)
        closest, change = int(statuses.argmax()), None
        status = int(statuses[counted].max()) if counted.any() else INCONCLUSIVE
    return Findings(
        rule, measured, own, change, bounds, statuses, deciding, counted, status, closest
    )


def _ranked(bounds: list[Bound], *, between_limits: bool) -> tuple[Ints, Ints, Ints]:
    """Return each slice's status and deciding bound, and the slices from safest to worst."""
    each = np.array([bound.status() for bound in bounds])
    slack = np.array([bound.slack() for bound in bounds])
    statuses, deciding = each.max(axis=0), each.argmax(axis=0)
    if between_limits:  # where both hold, the nearer one is the one to speak of
        deciding = np.where(statuses == PASS, np.nan_to_num(slack[:2]).argmin(axis=0), deciding)
    room = np.nan_to_num(slack[deciding, np.arange(len(deciding))], nan=-np.inf)
    return statuses, deciding, np.lexsort((-room, statuses))


def _limits(
    rule: MetricRule, measured: Measured, level: float
) -> tuple[Inference | None, list[Bound]]:
    """Return the interval of the candidate's own value, and the `min` and `max` bounds on it."""
    keys, value = rule.keys, measured.value
    sides: dict[Key, int] = {"min": 1, "max": -1}
    limits = {key: np.full(len(value), a.value) for key in sides if (a := getattr(keys, key))}
    ends = list(limits.values()) or [np.full(len(value), np.nan)]
    nearer = np.where(np.abs(value - ends[0]) <= np.abs(value - ends[-1]), ends[0], ends[-1])
    own = measured.own and measured.own(nearer, level)
    evidence = keys.evidence or "observed"
    return own, [
        Bound(key, sides[key], limit, value, own, evidence, level, np.abs(value))
        for key, limit in limits.items()
    ]


def _between_slices(
    rule: MetricRule, measured: Measured, reference: int | None, confidence: float, family: int
) -> list[Bound]:
    """Return the `max_gap` and `min_ratio` bounds, which compare each slice with another."""
    keys, value, counted = rule.keys, measured.value, counted_slices(rule, measured)
    splits = max(family // max(int(counted.sum()), 1), 1) if keys.evidence == "unrefuted" else 1
    level, evidence = 1 - (1 - confidence) / splits, keys.evidence or "observed"

    def make(key: Key, side: int, found: Gaps, size: Floats) -> Bound:
        limit = np.full(len(value), getattr(keys, key).value)
        return Bound(
            key,
            side,
            limit,
            found.size,
            found.inference,
            evidence,
            confidence,
            size,
            partner=found.other,
        )

    bounds = []
    if keys.max_gap:
        side = -1 if rule.scale.better == "lower" else 1
        outliers = find_outliers(measured, counted & (reference is None), keys.max_gap.value, side)
        gaps = gaps_between(measured, counted, reference, level, outliers)
        bounds.append(make("max_gap", -1, gaps, abs(value)))
    if keys.min_ratio:
        ratios = ratios_between(measured, counted, reference, level)
        bounds.append(make("min_ratio", 1, ratios, np.ones(len(value))))
    return bounds


def _more_than_gap(rule: MetricRule) -> bool:
    return bool(rule.keys.min or rule.keys.max or rule.margin)


def _margin(
    rule: MetricRule, measured: Measured, level: float
) -> tuple[Inference | None, list[Bound]]:
    """Return the interval of candidate minus baseline, and the margin's bound on it."""
    baseline, margin = measured.baseline, rule.margin
    if baseline is None:
        return None, []
    side = rule.scale.side
    limit = np.zeros(len(baseline))
    if margin:
        limit += margin.difference(side, baseline)
    change = measured.change and measured.change(limit, level)
    if margin is None:
        return change, []
    improves = margin.strict or margin.gain > 0
    bound = Bound(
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
    return change, [bound]


def _reference(rule: MetricRule, measured: Measured) -> int | None:
    wanted = rule.keys.reference
    if wanted is None:
        return None
    keys = [tuple(map(class_key, key)) for key in measured.keys]
    if tuple(map(class_key, wanted)) not in keys:
        name = ", ".join(wanted)
        hint = suggest_name(name, (", ".join(key) for key in measured.keys), "The slices are")
        raise GatekeeperError(f"Rule {quote(rule.id)}: there is no slice {quote(name)}. {hint}")
    return keys.index(tuple(map(class_key, wanted)))
