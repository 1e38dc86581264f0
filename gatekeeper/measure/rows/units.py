"""Says what a measurement's independent units are, and where they cannot support an interval."""

import numpy as np

from gatekeeper.api import Sample, StatTest
from gatekeeper.common.errors import quote
from gatekeeper.common.formatting import count_noun
from gatekeeper.measure.infer import FEWEST_GROUPS
from gatekeeper.measure.keys import MetricRuleKeys
from gatekeeper.measure.rows.dependence import Dependence
from gatekeeper.stats.layout import Layout


def find_obstacles(
    sample: Sample, found: Dependence | None, keys: MetricRuleKeys, test: StatTest, layout: Layout
) -> dict[int, str]:
    """Return the slices that `test` can give no interval for, and why.

    A second sentence in a reason says what to do.
    """
    obstacles: dict[int, str] = {}
    if (
        sample.unproven
        and not sample.paired
        and keys.evidence == "proven"
        and (keys.min or keys.max)
    ):
        obstacles = dict.fromkeys(range(len(sample.estimate)), sample.unproven)
    for s, link in enumerate(found.links if found else ()):
        if found and (shortage := found.obstacles[s]):
            obstacles[s] = shortage
        elif link and not test.dependence:
            obstacles[s] = f"{link.finding}, which {test.name} cannot allow for. Use `test: auto`"
    if layout.group is not None:
        groups, needs = sample.spread.units, f"and an interval needs at least {FEWEST_GROUPS}"
        for s in np.flatnonzero(groups < FEWEST_GROUPS).tolist():
            obstacles[s] = f"it rests on {count_noun(int(groups[s]), 'group')}, {needs}"
    return obstacles


def count_units(
    found: Dependence | None, layout: Layout, group: str | None, size: int
) -> list[tuple[int, str] | None]:
    """Return the number and the name of the units in each of `size` slices, or None for rows.

    With `per: class` there are several slices for each one of `layout`.
    """
    units: list[tuple[int, str] | None] = [None] * size
    if layout.group is not None:
        name = f"values of {quote(group)}" if group else "distinct questions"
        units = [(count, name) for count in np.resize(layout.units.counts, size).tolist()]
    if found is not None:
        for s, link in enumerate(found.links):
            units[s] = (int(found.blocks[s]), link.unit) if link else units[s]
    return units
