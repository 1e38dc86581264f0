"""Refuses arms whose sizes or label rates show that the routing or the logging is broken."""

import numpy as np

from gatekeeper.api import Bools, Floats, Ints
from gatekeeper.live.traffic import Traffic
from gatekeeper.policy.schema import Settings
from gatekeeper.stats.sequence import is_implausible, pool_units
from gatekeeper.tables.categories import read_complete


def expect_planned_sizes(traffic: Traffic, settings: Settings) -> None:
    """Raise an error if the candidate's share of the traffic cannot be the policy's."""
    assert settings.arms is not None
    table, share = traffic.arms[0].table, settings.arms.candidate_share
    ours, theirs = _list_units(traffic, settings)
    # A group that is in both arms counts for each in proportion to its rows there.
    parts = _average_by_unit(
        np.append(ours, theirs), np.arange(len(ours) + len(theirs)) < len(ours)
    )
    total, noun = len(parts), "groups" if settings.columns.group else "rows"
    observed = np.array([parts.sum(), total - parts.sum()])
    if is_implausible(observed, total * np.array([share, 1 - share]), total):
        table.refuse(
            f"the candidate has {parts.mean():.1%} of the {total:,} {noun}, which chance cannot "
            f"explain if it is sent {share:.1%}. If it is sent another share, state that as "
            "`arms: {share: 10%}`, and start a new table whenever it changes. Otherwise one "
            "arm's requests are being lost or misrouted.",
            "arm_sizes_unequal",
        )


def expect_equal_label_rates(
    traffic: Traffic, pending: list[Bools], settings: Settings, rule: str
) -> None:
    """Raise an error if outcomes arrive for one arm more often than for the other."""
    rates = list(map(_average_by_unit, _list_units(traffic, settings), pending))
    observed = np.array([[each.sum(), len(each) - each.sum()] for each in rates])
    sizes = observed.sum(axis=1)
    expected = np.outer(sizes, observed.sum(axis=0)) / sizes.sum()
    if is_implausible(observed, expected, float(pool_units(sizes[0], sizes[1]))):
        ours, theirs = (1 - each.mean() for each in rates)
        traffic.arms[0].table.refuse(
            f"the outcome for rule {rule} has arrived for {ours:.1%} of the candidate's traffic "
            f"and {theirs:.1%} of the baseline's, which chance cannot explain. The arms cannot be "
            "compared until both get their outcomes in the same way.",
            "label_rates_unequal",
        )


def _list_units(traffic: Traffic, settings: Settings) -> list[Ints]:
    """Return, for each arm, the group of each row. With no groups, each row is its own."""
    table, name = traffic.arms[0].table, settings.columns.group
    if name is None:
        return [arm.rows for arm in traffic.arms]
    table.require(name, "the group")
    return [read_complete(table, name).codes[arm.rows] for arm in traffic.arms]


def _average_by_unit(units: Ints, flags: Bools) -> Floats:
    sizes = np.bincount(units)
    shares: Floats = np.bincount(units, flags)[sizes > 0] / sizes[sizes > 0]
    return shares
