"""Measures a split whole if it fits in memory, and otherwise in partitions."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from gatekeeper.common import memory
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.common.merging import CANNOT_MERGE, refuse
from gatekeeper.common.resources import Resources, get_resources
from gatekeeper.engine.context import Context
from gatekeeper.inputs.sanity import expect_baseline_rows
from gatekeeper.inputs.split import Split
from gatekeeper.measure.measured import Measured
from gatekeeper.measure.metric_rule import Computed, MetricRule
from gatekeeper.measure.rows.measurer import RowMeasurer

if TYPE_CHECKING:
    from gatekeeper.measure.partitions.measurer import SpilledSplit

T = TypeVar("T")


def measure_rows(
    context: Context, rule: MetricRule, source: Computed, name: str, *, paired: bool, trivial: bool
) -> Measured:
    """Measure a rule on the split `name`: for the candidate and, if `paired`, the baseline."""

    def measure_whole() -> Measured:
        split = _read_whole(context, name, paired)
        return context.shared(RowMeasurer).measure(rule, source, split, trivial=trivial)

    return _run(
        context,
        name,
        lambda spilled: spilled.measure(rule, source, paired=paired, trivial=trivial),
        measure_whole,
    )


def apply_to_rows(
    context: Context, name: str, work: Callable[[Split], T], key: object, *, paired: bool
) -> T:
    """Return `work(split)` for a split of any size. It must merge whatever it finds in its rows.

    `key` tells this work from any other, and has the same `repr` wherever the work is the same.
    """
    return _run(
        context,
        name,
        lambda spilled: spilled.apply(work, repr(key), "Looking at single rows", paired=paired),
        lambda: work(_read_whole(context, name, paired)),
    )


def run_whole(context: Context, name: str, work: Callable[[], T], what: str) -> T:
    """Return `work()`, which needs all of a split's rows. If they do not fit, refuse `what`."""
    return _run(context, name, lambda _: refuse(what), work)


def is_spilled(context: Context, name: str) -> bool:
    """Say whether a split is measured in partitions."""
    return _find_spilled(context, name) is not None


def expect_same_rows(context: Context, name: str, columns: tuple[str, ...]) -> None:
    """Do as `expect_baseline_rows` does, on a split of any size."""
    candidate, baseline = context.require_candidate(), context.baseline
    if baseline is not None:
        _run(
            context,
            name,
            lambda spilled: spilled.expect_same_rows(columns),
            lambda: expect_baseline_rows(context.sources, name, candidate, baseline, columns),
        )


def _read_whole(context: Context, name: str, paired: bool) -> Split:
    baseline = [context.baseline] if paired and context.baseline else []
    return context.sources.split(name, context.require_candidate(), *baseline)


def _run(
    context: Context, name: str, in_parts: Callable[["SpilledSplit"], T], whole: Callable[[], T]
) -> T:
    if context.policy.settings.traits.has_items:
        return _run_on_items(context, whole)
    if (spilled := _find_spilled(context, name)) is None:
        return whole()
    try:
        return in_parts(spilled)
    except GatekeeperError as error:
        # The default budget leaves a margin, so the whole table may still fit.
        if error.faults[0].code != CANNOT_MERGE or get_resources() != Resources():
            raise
        try:
            return whole()
        except GatekeeperError as second:
            raise (error if second.faults[0].code == "out_of_memory" else second) from None


def _run_on_items(context: Context, whole: Callable[[], T]) -> T:
    """Run work on a task whose queries are collected over the whole table, or refuse the task."""
    what = f"The task {quote(context.policy.settings.traits.name)}"
    if get_resources().scheduler:
        refuse(what)
    try:
        return whole()
    except GatekeeperError as error:
        if error.faults[0].code == "out_of_memory":
            refuse(what)
        raise


def _find_spilled(context: Context, name: str) -> "SpilledSplit | None":
    candidate = context.require_candidate()
    if context.served or name not in candidate.manifest.predictions:
        return None
    if context.policy.settings.traits.has_items:
        return None  # its queries are collected over the whole table
    if get_resources() == Resources():
        try:
            if memory.is_roomy(context.sources.predictions(candidate, name).height):
                return None
        except GatekeeperError:
            return None  # whatever reads the table reports its fault
    # Imported here, so that a small run does not pay for it.
    from gatekeeper.measure.partitions.measurer import Spills

    return context.shared(Spills).find(context, name)
