"""Estimates for metrics that are means of rows, or functions of such means."""

import numpy as np

from gatekeeper.api import Floats, Mean, Means, in_blocks
from gatekeeper.stats.estimate import Estimate
from gatekeeper.stats.layout import Layout


def value_of_means(form: Mean | Means, layout: Layout) -> Floats:
    """Return the value in each slice, without computing influences."""
    mass = _mass(form, layout)
    means = [_mean(column, mass, layout) for column in _columns(form, layout)]
    if isinstance(form, Mean):
        return means[0] * layout.height if form.total else means[0]
    return np.asarray(form.combine(*means), dtype=float).reshape(len(layout.rows))


def estimate_means(form: Mean | Means, layout: Layout) -> Estimate:
    """Return the value in each slice, and each row's influence on it."""
    rows, mass, columns = layout.rows, _mass(form, layout), _columns(form, layout)
    total = layout.height if mass is None else rows.sum(mass)
    means = [_mean(column, mass, layout) for column in columns]
    far = None
    if isinstance(form, Mean):
        scale = layout.height if form.total else np.ones(len(rows))
        value, slope = means[0] * scale, None if form.marks else scale
        influence = columns[0] - rows.each(means[0])
        influence *= rows.each(scale / total)
        if mass is not None:
            influence *= mass
        if form.bounds:
            one = scale / total * (1 if mass is None else rows.sum(mass**2) / total)
            far = ((form.bounds[0] - means[0]) * one, (form.bounds[1] - means[0]) * one)
    else:
        # The jackknife: leave each row out of the means. It needs no derivative.
        value = np.asarray(form.combine(*means), dtype=float).reshape(len(rows))
        nudge = 1e-6 * means[0]
        slope = (np.ravel(form.combine(means[0] + nudge, *means[1:])) - value) / nudge

        def left_out(whole: Floats, weight: Floats, out_of: Floats, *parts: Floats) -> Floats:
            share = weight / out_of
            pairs = zip(parts[: len(means)], parts[len(means) :], strict=True)
            without = (mean - (column - mean) * (share / (1 - share)) for column, mean in pairs)
            change: Floats = (whole - form.combine(*without)) * (1 - share)
            return change

        weight, each = np.ones(1) if mass is None else mass, map(rows.each, means)
        influence = in_blocks(left_out, rows.each(value), weight, rows.each(total), *columns, *each)
    return Estimate(
        "mean" if isinstance(form, Mean) else "means",
        layout,
        value,
        influence=influence,
        mass=mass,
        reach=seen_reach(influence, mass, layout),
        far_reach=far,
        outcomes=tuple(columns),
        values=columns[0] if isinstance(form, Mean) and not form.total else None,
        scale=form.bounds if isinstance(form, Mean) and form.marks and not form.total else None,
        slope=slope,
        unproven=form.unproven if isinstance(form, Mean) else None,
    )


def seen_reach(influence: Floats, mass: Floats | None, layout: Layout) -> tuple[Floats, Floats]:
    """Return the lowest and highest influence that a row of typical weight has in each slice."""
    rows = layout.rows
    if mass is None:
        return rows.min(influence), rows.max(influence)
    rate = np.divide(influence, mass, out=np.zeros(len(mass)), where=mass > 0)
    typical = rows.sum(mass**2) / rows.sum(mass)
    return rows.min(rate) * typical, rows.max(rate) * typical


def per_row(values: object, height: int) -> Floats:
    """Convert a plugin's array to floats, and check that it has one value for each row."""
    array = np.asarray(values, dtype=float)
    if array.shape != (height,):
        raise ValueError(f"expected one value for each of {height} rows, got shape {array.shape}")
    return array


def _columns(form: Mean | Means, layout: Layout) -> list[Floats]:
    height = int(layout.rows.sizes.sum())
    return [per_row(c, height) for c in ([form.values] if isinstance(form, Mean) else form.columns)]


def _mass(form: Mean | Means, layout: Layout) -> Floats | None:
    if not isinstance(form, Mean) or form.share is None:
        return layout.weight
    share = per_row(form.share, int(layout.rows.sizes.sum()))
    return share if layout.weight is None else share * layout.weight


def _mean(column: Floats, mass: Floats | None, layout: Layout) -> Floats:
    if mass is None:
        return layout.rows.sum(column) / layout.height
    return layout.rows.sum(column * mass) / layout.rows.sum(mass)
