"""Divides live rows between the candidate and the baseline: by arm, or by id for a shadow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gatekeeper.api import Floats, Ints
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.engine.context import Context
from gatekeeper.models.manifest import Model
from gatekeeper.tables.categories import as_text, class_key, read_complete
from gatekeeper.tables.pairing import read_ids
from gatekeeper.tables.table import Table
from gatekeeper.tables.time_order import read_time_order

LIVE = "test"
"""The split under which a manifest names its live table, as a bare table does."""


@dataclass(frozen=True)
class Arm:
    """One model's live rows."""

    model: Model
    table: Table
    rows: Ints
    """Its rows of `table`. In a shadow both arms list the same requests, with -1 for no row."""
    arrival: Floats
    """When each of them came, on a scale that both arms share."""


@dataclass(frozen=True)
class Traffic:
    """The candidate's arm and then the baseline's."""

    arms: Sequence[Arm]
    paired: bool
    """Both models answered the same requests, as in a shadow."""


def read_traffic(context: Context) -> Traffic:
    """Read the live table, and with it the baseline's if this is a shadow."""
    candidate = context.require_candidate()
    table = context.sources.predictions(candidate, LIVE)
    if context.baseline is not None:
        return _pair_shadow(context, candidate, table, context.baseline)
    settings = context.policy.settings
    if settings.arms is None or settings.columns.arm is None:
        raise GatekeeperError(
            "The policy does not say which rows are the candidate's. For split traffic, add "
            "`columns: {arm: COLUMN}` and `arms: {candidate: VALUE, baseline: VALUE}`. For a "
            "shadow, pass the baseline's table as --baseline.",
            code="no_arms",
        )
    name, values = settings.columns.arm, (settings.arms.candidate, settings.arms.baseline)
    table.require(name, "the arm")
    found = read_complete(table, name)
    keys = np.array([class_key(each) for each in found.names])
    masks = [(keys == class_key(value))[found.codes] for value in values]
    if (stray := ~(masks[0] | masks[1])).any():
        first = int(stray.argmax())
        table.refuse(
            f"column {quote(name)} is {quote(found.names[found.codes[first]])} at "
            f"{table.place(first)}, but the policy's arms are {quote(values[0])} and "
            f"{quote(values[1])}. Correct 'arms', or leave other models' rows out of the table.",
            "unknown_arm",
        )
    time = _read_time(context, table)
    arms = []
    for rows in map(np.flatnonzero, masks):
        # A request that was logged twice would count as two pieces of evidence.
        if len(rows):
            read_ids(table.take(rows), settings.columns.id_names)
        arms.append(Arm(candidate, table, rows, _spread(len(rows)) if time is None else time[rows]))
    return Traffic(arms, paired=False)


def _pair_shadow(context: Context, candidate: Model, table: Table, baseline: Model) -> Traffic:
    """List every request that either model has logged, in the order of arrival."""
    other, names = context.sources.predictions(baseline, LIVE), context.policy.settings.columns
    sides = []
    for each, side in ((table, "ours"), (other, "theirs")):
        each.require(names.id_names[0], "pairing a shadow's rows", "Name it in 'columns.id'.")
        ids = read_ids(each, names.id_names)
        assert ids is not None
        key = [as_text(each, column).alias(str(at)) for at, column in enumerate(ids)]
        sides.append(pl.DataFrame(key).with_row_index(side))
    both = sides[0].join(sides[1], on=sides[0].columns[1:], how="full", maintain_order="left_right")
    ours, theirs = (
        both[side].cast(pl.Int64).fill_null(-1).to_numpy() for side in ("ours", "theirs")
    )
    if not ((ours >= 0) & (theirs >= 0)).any():
        other.refuse(
            f"it shares no id with {table.name}, so the rows cannot be paired. Log the same "
            "request id for both models.",
            "no_shared_ids",
        )
    # The baseline serves the requests, so its log has their order. Any that it lacks are newest.
    time = _read_time(context, other) if names.time and other.has(names.time) else None
    if time is None and (own := _read_time(context, table)) is not None:
        arrival = np.where(ours >= 0, own[ours], -np.inf)
    else:
        time = _spread(other.height) if time is None else time
        arrival = np.where(theirs >= 0, time[theirs], np.inf)
    arms = Arm(candidate, table, ours, arrival), Arm(baseline, other, theirs, arrival)
    return Traffic(arms, paired=True)


def _read_time(context: Context, table: Table) -> Floats | None:
    if (name := context.policy.settings.columns.time) is None:
        return None
    table.require(name, "the time")
    return read_time_order(table, name).astype(float)


def _spread(count: int) -> Floats:
    """Place rows evenly from 0 to 1, so that arms line up even if one follows the other."""
    return np.arange(1, count + 1) / max(count, 1)
