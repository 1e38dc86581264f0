"""What tests can use of a metric that is a mean over rows: counts, and each unit's value."""

from collections.abc import Sequence

import numpy as np

from gatekeeper.api import Counts, Floats
from gatekeeper.common import merging
from gatekeeper.stats.estimate import Estimate


def are_means(estimates: Sequence[Estimate]) -> bool:
    """Say whether all are means over the same rows, which two precisions are not."""
    masses = [each.mass for each in estimates]
    same = masses[0] is masses[-1] or np.array_equal(masses[0], masses[-1])  # type: ignore[arg-type]
    return merging.everywhere(same) and all(each.values is not None for each in estimates)


def count_wins(estimates: Sequence[Estimate]) -> Counts | None:
    """Count each slice's wins and losses, or return None unless every value is one of two."""
    if not are_means(estimates):
        return None
    layout, mass = estimates[0].layout, estimates[0].mass
    values = [each.values for each in estimates if each.values is not None]
    scale = next((each.scale for each in estimates if each.scale), (0.0, 1.0))
    if scale != (0, 1):
        values = [(each - scale[0]) / (scale[1] - scale[0]) for each in values]
    if not all(_is_binary(each) for each in (*values, *([] if mass is None else [mass]))):
        return None
    gain = (values[0] - (values[1] if len(values) > 1 else 0)) * (1 if mass is None else mass)
    wins, losses = layout.over_rows(gain > 0), layout.over_rows(gain < 0)
    return Counts(estimates[0].denominator, wins, losses, scale)


def list_unit_values(estimates: Sequence[Estimate], index: int, position: int) -> Floats:
    """Return each unit's weight (`position` 0), or its mean under model number `position`."""
    layout, mass = estimates[0].layout, estimates[0].mass
    at = layout.rows[index]
    mass = np.ones(at.stop - at.start) if mass is None else mass[at]
    values = [each.values[at] for each in estimates if each.values is not None]
    table = np.array([mass, *(mass * each for each in values)])
    if layout.count is not None:
        table = np.repeat(table, layout.count[at].astype(np.intp), axis=1)
    if layout.group is not None:
        group = layout.group[at] - layout.units.starts[index]
        table = np.array([np.bincount(group, row) for row in table])
    table = table[:, table[0] > 0]
    table[1:] /= table[0]
    column: Floats = table[position, np.lexsort(table)]
    return column


def _is_binary(values: Floats) -> bool:
    return merging.everywhere(all(((p == 0) | (p == 1)).all() for p in (values[:64], values)))
