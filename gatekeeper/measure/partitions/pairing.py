"""Deals a split's tables into partitions, in each of which they are paired row by row.

Equal ids go to the same partition, so the ordinary checks find any that is repeated or unmatched.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np
import polars as pl

from gatekeeper.api import Ints, in_blocks
from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.formatting import count_noun
from gatekeeper.inputs.aligned import Aligned, align
from gatekeeper.inputs.sources import Sources
from gatekeeper.measure.partitions.executor import Executor, Handle, Route
from gatekeeper.models.manifest import Model
from gatekeeper.policy.schema import Settings
from gatekeeper.registry import Registry
from gatekeeper.tables.categories import as_text, categories
from gatekeeper.tables.pairing import drop_zeros, read_ids
from gatekeeper.tables.pieces import NotCarried, Outline, Piece, list_loaders
from gatekeeper.tables.table import Table

Faults = dict[int, GatekeeperError]
"""For the slot of each table that could not be paired, the reason."""


@dataclass(frozen=True)
class Plan:
    """A split's tables, and whose they are. It holds no rows, so it can be sent to a worker."""

    split: str
    settings: Settings
    registry: Registry
    outlines: tuple[Outline, ...]
    """Each distinct table. The first holds the labels."""
    models: tuple[tuple[Model, int], ...]
    """The candidate and perhaps the baseline, each with the slot of its table."""
    owned: bool
    faults: Faults = field(default_factory=dict)

    def open(self, frame: pl.DataFrame) -> Callable[[], "Partition"]:
        """Return a function that presents a paired frame afresh. Its parsed columns are shared."""
        tables = {o.slot: Piece(o, frame) for o in self.outlines if o.slot not in self.faults}
        for table in tables.values():
            table.id_names = [name for name in self.settings.columns.id_names if table.has(name)]
        return partial(Partition, self, tables)

    def has_ids(self, slot: int) -> bool:
        heads = (name.partition(".")[0] for name in self.settings.columns.id_names)
        return any(map(self.outlines[slot].has, [*heads, *self.settings.columns.id_names]))


class Partition(Sources):
    """The sources of a run, cut down to one partition of one split."""

    def __init__(self, plan: Plan, tables: dict[int, Piece]) -> None:
        super().__init__(plan.settings, plan.registry)
        self.plan, self._pieces = plan, tables
        self.models = [model for model, _ in plan.models]
        self.shared: dict[object, object] = {}

    def dataset(self, split: str) -> Table | None:
        return self._find(0, split) if self.plan.owned or split != self.plan.split else None

    def predictions(self, model: Model, split: str) -> Table:
        return self._find(dict(self.plan.models)[model], split)

    def aligned(self, model: Model, split: str, truth: Table) -> Aligned:
        return Aligned(model, self.predictions(model, split), truth, None, self.settings)

    def _find(self, slot: int, split: str) -> Table:
        if split != self.plan.split:
            raise NotCarried
        if error := self.plan.faults.get(slot) or self.plan.faults.get(0):
            raise GatekeeperError(*error.faults)
        return self._pieces[slot]


def compare_heights(plan: Plan) -> Plan:
    """Add a fault for each table that pairs by position and has another number of rows."""
    truth, faults = plan.outlines[0], Faults()
    for each in plan.outlines[1:]:
        if each.height != truth.height and not (plan.has_ids(0) and plan.has_ids(each.slot)):
            cause = (
                f"it has {each.height:,} rows and {truth.name} has {truth.height:,}, and they "
                "share no id. Every row must be predicted. Give both tables an id."
            )
            faults[each.slot] = GatekeeperError(Fault(cause, each.name, code="invalid_table"))
    return replace(plan, faults=plan.faults | faults)


def deal(
    executor: Executor, plan: Plan, tables: Sequence[Table], count: int, *, by_group: bool = True
) -> tuple[Plan, list[Handle]]:
    """Return the paired partitions that have rows, and the plan with the faults of pairing.

    With `by_group`, all rows of a group end up in one partition, as one unit of the statistics.
    """
    rows, faults = -(-tables[0].height // count), dict(plan.faults)

    def shuffle(
        frames: Sequence[Handle] | None, slot: int, by: Callable[..., Ints]
    ) -> list[Handle]:
        outline = plan.outlines[slot]
        frames = frames or executor.read(list_loaders(tables[slot], outline, rows))
        route: Route = partial(by, plan, slot, count)
        return executor.shuffle(frames, route, count, f"Partitioning {outline.name}")

    def pair(slots: list[int], frames: list[list[Handle]]) -> list[Handle]:
        work = partial(_pair, plan, slots)
        paired, results = executor.transform(work, frames, "Pairing rows")
        for _, found in results:
            faults.update({slot: e for slot, e in found.items() if slot not in faults})
        return [each for each, (height, _) in zip(paired, results, strict=True) if height]

    others = [slot for slot in range(1, len(tables)) if slot not in faults]
    by_id = [slot for slot in others if plan.has_ids(0) and plan.has_ids(slot)]
    by_row = [slot for slot in others if slot not in by_id]
    for slot in filter(plan.has_ids, by_row):  # they pair nothing, but must still be unique
        pair([slot], [shuffle(None, slot, _route_by_id)])
    paired = None
    if plan.has_ids(0):
        paired = pair([0, *by_id], [shuffle(None, slot, _route_by_id) for slot in (0, *by_id)])
    if by_row or paired is None:
        own = shuffle(paired, 0, _route_by_row)
        paired = pair([0, *by_row], [own, *(shuffle(None, s, _route_by_row) for s in by_row)])
    if by_group and plan.settings.columns.group and 0 not in faults:
        paired = pair([], [shuffle(paired, 0, _route_by_group)])
    return replace(plan, faults=faults), paired


def _pair(
    plan: Plan, slots: list[int], first: pl.DataFrame, *others: pl.DataFrame
) -> tuple[pl.DataFrame, tuple[int, Faults]]:
    """Check one partition of some tables, and add the rows of the `others` to those of `first`."""
    faults: Faults = {}
    if not slots:
        return first, (first.height, faults)
    own, owners = plan.outlines[slots[0]], {slot: model for model, slot in reversed(plan.models)}
    if first.height and not first[own.row].is_sorted():
        first = first.sort(own.row)  # rows that pair by position were last dealt by their ids
    truth = Piece(own, first) if first.height else None
    for slot, frame in zip(slots, (first, *others), strict=True):
        outline = plan.outlines[slot]
        try:
            if truth is None or frame.is_empty():
                _expect_both_empty(own, first, outline, frame)
            elif slot == slots[0]:
                read_ids(truth, plan.settings.columns.id_names)
                if slot == 0 and not others:
                    align(plan.models[0][0], truth, truth, plan.settings, owned=plan.owned)
            else:
                table = Piece(outline, frame)
                order = align(owners[slot], table, truth, plan.settings, owned=plan.owned).order
                first = first.hstack(frame if order is None else frame[order])
        except GatekeeperError as error:
            faults[slot] = add_scope(error)
    return first, (first.height, faults)


def _expect_both_empty(
    truth: Outline, wanted: pl.DataFrame, own: Outline, given: pl.DataFrame
) -> None:
    if wanted.height or given.height:
        rows = count_noun(wanted.height or given.height, "row")
        cause = f"has no prediction for {rows} of" if wanted.height else f"has {rows} not in"
        cause = f"it {cause} {truth.name}. Both must cover exactly the same ids."
        raise GatekeeperError(Fault(cause, own.name, code="invalid_table"))


def add_scope(error: GatekeeperError) -> GatekeeperError:
    """Return a partition's error, saying that any rows it counts are not all there may be."""
    scope = "The table was read in partitions, and only one was searched for such rows."
    return GatekeeperError(
        *(
            replace(fault, cause=f"{fault.cause} {scope}")
            if fault.code in ("invalid_values", "invalid_table") and scope not in fault.cause
            else fault
            for fault in error.faults
        )
    )


def _route_by_row(plan: Plan, slot: int, count: int, frame: pl.DataFrame) -> Ints:
    return _spread(frame[plan.outlines[slot].row].cast(pl.UInt64).to_numpy(), count)


def _route_by_id(plan: Plan, slot: int, count: int, frame: pl.DataFrame) -> Ints:
    """Route rows by their ids, so that 7, 7.0 and "7" meet. Faults are left for the pairing."""
    table = Piece(plan.outlines[slot], frame)
    try:
        parts = [_hash_ids(table, table.stored(name)) for name in plan.settings.columns.id_names]
    except GatekeeperError:
        return _route_by_row(plan, slot, count, frame)
    return _spread(reduce(lambda keys, part: keys * np.uint64(0x100000001B3) + part, parts), count)


def _hash_ids(table: Table, ids: pl.Series) -> Ints:
    whole = ids.cast(pl.Int64, strict=False) if ids.dtype.is_integer() else None
    if whole is None or whole.has_nulls():
        text = drop_zeros(as_text(table, ids).to_frame()).to_series()
        whole = text.cast(pl.Int64, strict=False)
        whole = whole.fill_null(text.hash().reinterpret(signed=True))
    return whole.fill_null(0).to_numpy().view(np.uint64)


def _route_by_group(plan: Plan, slot: int, count: int, frame: pl.DataFrame) -> Ints:
    try:
        groups = categories(Piece(plan.outlines[slot], frame), str(plan.settings.columns.group))
    except GatekeeperError:  # each rule that needs the groups reports it
        return _route_by_row(plan, slot, count, frame)
    return np.pad(_spread(groups.values.hash().to_numpy(), count), (0, 1))[groups.codes]


def _spread(keys: Ints, count: int) -> Ints:
    """Map 64-bit keys evenly onto partitions, whatever pattern they have."""

    def mix(block: Ints) -> Ints:
        mixed = block * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
        mixed *= np.uint64(0xD6E8FEB86659FD93)
        mixed >>= np.uint64(32)
        mixed *= np.uint64(count)
        return (mixed >> np.uint64(32)).astype(np.min_scalar_type(count))

    return in_blocks(mix, keys)
