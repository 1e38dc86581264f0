"""Finds the rows whose outcome has not arrived, and chooses rows that they cannot bias.

An outcome may be late because of what it is, as a chargeback is. So judging whichever rows have
one is not safe. The oldest rows are judged, and any pending among them count at their worst.
"""

from dataclasses import dataclass

import numpy as np

from gatekeeper.api import Bools, Confusion, Floats, Ints, Share
from gatekeeper.inputs.aligned import Aligned
from gatekeeper.inputs.marks import find_column
from gatekeeper.inputs.truth import Truth
from gatekeeper.live.traffic import Arm, Traffic
from gatekeeper.measure.metric_rule import MetricRule
from gatekeeper.policy.allow import PENDING_AT_RANDOM
from gatekeeper.policy.derive import list_stored_columns
from gatekeeper.policy.schema import Settings
from gatekeeper.tables.categories import categories, class_key
from gatekeeper.tables.numbers import MISSING, numbers
from gatekeeper.tables.table import Table

Range = tuple[float, float]


@dataclass(frozen=True)
class Window:
    """The rows that one rule is judged on."""

    rows: list[Ints]
    """For each arm, its rows of its table."""
    unknown: list[int]
    """For each arm, the pending rows that are as old as those, and so must be allowed for."""
    outcomes: Range | None
    """The lowest and highest outcome that a pending row could have, if that is known."""
    held_back: int
    """The rows that have an outcome, but are too recent to be judged yet."""


def find_pending(traffic: Traffic, rule: MetricRule, settings: Settings) -> list[Bools]:
    """Mark, for each arm, the rows that lack what the rule needs."""
    masks = []
    for arm in traffic.arms:
        lacking = np.zeros(arm.table.height, dtype=bool)
        if rule.computed and rule.computed.labelled and arm.table.has(settings.columns.label_name):
            lacking |= _find_unlabelled(arm.table, settings)
        if settings.missing != "worst" and (marks := _read_marks(arm, rule, settings)) is not None:
            lacking |= np.isnan(marks)
        if lacking.any():
            lacking &= _find_chosen(arm, rule, settings)
        masks.append(lacking[arm.rows] | (arm.rows < 0))
    return [masks[0] | masks[1]] * 2 if traffic.paired else masks


def choose_window(
    traffic: Traffic, pending: list[Bools], rule: MetricRule, settings: Settings
) -> Window:
    """Return the rows up to the moment that should give the narrowest interval.

    The choice rests only on which rows are pending, and never on the outcomes.
    """
    arms, outcomes = traffic.arms, None
    moment, counts = np.inf, PENDING_AT_RANDOM not in (settings.allow or ())
    if counts and any(mask.any() for mask in pending):
        outcomes = _find_range(traffic, rule, settings)
        moments = np.unique(np.concatenate([arm.arrival for arm in arms]))
        width = np.zeros(len(moments))
        for arm, mask in zip(arms, pending, strict=True):
            every, late = (
                np.sort(times).searchsorted(moments, "right")
                for times in (arm.arrival, arm.arrival[mask])
            )
            # As shares of the range: about the sampling error, and the most that the rest could do.
            width += np.maximum(every - late, 0.5) ** -0.5 + late / np.maximum(every, 1)
            width[(late > 0) & (outcomes is None)] = np.inf
        moment = moments[width.argmin()] if np.isfinite(width.min()) else np.nan
    early = [arm.arrival <= moment for arm in arms]
    rows = [arm.rows[e & ~p] for arm, e, p in zip(arms, early, pending, strict=True)]
    unknown = [int((e & p).sum()) * counts for e, p in zip(early, pending, strict=True)]
    held_back = [int((~e & ~p).sum()) for e, p in zip(early, pending, strict=True)]
    return Window(rows, unknown, outcomes, held_back[0] if traffic.paired else sum(held_back))


def _find_chosen(arm: Arm, rule: MetricRule, settings: Settings) -> Bools:
    """Mark the rows that the rule's `where` may keep. If it reads the outcome, any row may be."""
    table, where = arm.table, rule.keys.where
    names = list_stored_columns(settings.derive, (), where)
    outcomes = [settings.columns.label_name, _find_mark_column(arm, rule, settings)]
    late = {table.header_of(name) for name in outcomes if name}
    if where is None or any(table.header_of(name) in (None, *late) for name in names):
        return np.ones(table.height, dtype=bool)
    return Truth(table, settings, True, ()).calculator.mask(where)


def _find_unlabelled(table: Table, settings: Settings) -> Bools:
    """Mark the empty labels. "NA" is a class among names, and empty among numbers."""
    name = settings.columns.label_name
    if settings.traits.label_type in ("quantity", "grade"):
        return np.isnan(numbers(table, table.stored(name)))
    if (cells := table.stored(name)).dtype.is_nested():
        return cells.is_null().to_numpy()
    found = categories(table, name)
    blank = [each.lower() in MISSING for each in found.names]
    others = (class_key(each) for each, gap in zip(found.names, blank, strict=True) if not gap)
    numbered = all(each.lstrip("-").isdigit() for each in others)
    empty: Bools = np.array([*(gap and numbered for gap in blank), True])[found.codes]
    return empty


def _find_mark_column(arm: Arm, rule: MetricRule, settings: Settings) -> str | None:
    """Return the column of the rule's marks, or None if it reads none."""
    if rule.computed is None or rule.computed.marks is None:
        return None
    whole = Aligned(arm.model, arm.table, arm.table, None, settings)
    return find_column(whole, rule.computed.score_column)


def _read_marks(arm: Arm, rule: MetricRule, settings: Settings) -> Floats | None:
    """Return the marks in the arm's whole table, or None if the rule reads none."""
    table, name = arm.table, _find_mark_column(arm, rule, settings)
    if name is None:
        return None
    return table.derived(("live marks", name), lambda: numbers(table, table.stored(name)))


def _find_range(traffic: Traffic, rule: MetricRule, settings: Settings) -> Range | None:
    """Return the range of one row's outcome, if the metric is a plain mean of bounded ones."""
    source = rule.computed
    if source is None or settings.columns.weight or rule.keys.weight:
        return None
    metric = source.metric.item
    if "confusion" in metric.inputs:
        ones = np.ones(2)
        offers = {"confusion": Confusion(ones, ones, ones, settings.traits.binary)}
        with source.metric.running():
            form = metric.call(lambda name: offers.get(name, ["0", "1"]), source.options)
        return (0, 1) if isinstance(form, Share) else None
    if not metric.averages_column or source.reads_further_columns:
        return None
    if bounds := source.options.get("bounds"):
        return bounds[0], bounds[1]
    marks = [each for arm in traffic.arms if (each := _read_marks(arm, rule, settings)) is not None]
    return (0, 1) if all(np.isin(each[~np.isnan(each)], (0, 1)).all() for each in marks) else None
