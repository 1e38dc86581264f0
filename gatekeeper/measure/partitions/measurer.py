"""Measures a policy's rules on a split that is in partitions, all in the same passes."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import Any, TypeVar

from gatekeeper.api import Floats, Inference
from gatekeeper.common import merging
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.engine.context import Context
from gatekeeper.inputs.copies import expect_no_copies, list_described
from gatekeeper.inputs.sanity import expect_baseline_rows, find_mistakes
from gatekeeper.inputs.sources import Sources
from gatekeeper.inputs.split import Split
from gatekeeper.inputs.ties import list_suspects
from gatekeeper.measure.measured import Infer, Measured
from gatekeeper.measure.metric_rule import Computed, MetricRule, list_metric_rules
from gatekeeper.measure.partitions.budget import Demand, find_room_to_merge
from gatekeeper.measure.partitions.executor import Executor, Handle
from gatekeeper.measure.partitions.pairing import (
    Faults,
    Partition,
    Plan,
    add_scope,
    compare_heights,
    deal,
)
from gatekeeper.measure.partitions.passes import Job, run_jobs
from gatekeeper.measure.partitions.starting import start_executor, use_cluster
from gatekeeper.measure.rows.measurer import RowMeasurer
from gatekeeper.measure.rows.reduced import Reduced, attach_tests
from gatekeeper.policy.allow import UNNAMED_DEPENDENCE
from gatekeeper.policy.roles import find_unassigned
from gatekeeper.tables.evaluation import QUESTION
from gatekeeper.tables.pieces import Outline, estimate_width
from gatekeeper.tables.table import Table

T = TypeVar("T")
_USUAL_COLUMNS = ("id", "label", "prediction", "score", QUESTION)
_MOST_DESCRIBED = 16
"""Rows are compared in this many of the columns with no role, to see if they are copies."""


class Spills:
    """The splits of one run that are measured in partitions."""

    def __init__(self, sources: Sources) -> None:
        self._found: dict[str, SpilledSplit | None] = {}

    def find(self, context: Context, name: str) -> "SpilledSplit | None":
        """Return the split in partitions, or None if it is to be measured whole."""
        if name not in self._found:
            self._found[name] = None
            with suppress(GatekeeperError):  # whatever reads the tables reports their faults
                self._found[name] = _plan_split(context, name)
        return self._found[name]


@dataclass(frozen=True)
class _Request:
    """A job, with its key and the batch whose decoded rows it can share."""

    key: Hashable
    batch: Hashable
    job: Job


class SpilledSplit:
    """A split whose tables are dealt into partitions when a rule first needs them."""

    def __init__(self, context: Context, plan: Plan, tables: list[Table], demand: Demand) -> None:
        self._context, self._plan, self._tables, self._demand = context, plan, tables, demand
        self._dealt: tuple[Executor, Plan, list[Handle]] | GatekeeperError | None = None
        self._answers: dict[Hashable, Any] = {}
        self._rules = [
            (rule, rule.computed)
            for rule in list_metric_rules(context.policy)
            if type(rule.computed) is Computed and plan.split in rule.splits
        ]

    def measure(
        self, rule: MetricRule, source: Computed, *, paired: bool, trivial: bool
    ) -> Measured:
        """Do as `RowMeasurer.measure` does."""
        if paired and len(self._plan.models) < 2:
            merging.refuse("Running the baseline's model")
        if "sample" not in source.test.item.inputs:  # known before any row is read
            merging.refuse(f"The {source.test.title}")
        sanity, reduction = _request_measure(rule, source, paired, trivial)
        self._ask(sanity)
        reduced, error = self._ask(reduction)
        seed = self._plan.settings.seed
        return _widen(attach_tests(reduced, rule, source, seed, trivial=trivial), error)

    def apply(self, work: Callable[[Split], T], key: str, title: str, *, paired: bool) -> T:
        """Return what `work` gives for all rows. It must merge whatever it finds in its own."""
        job = Job(title, partial(_with_notes, _apply, work, paired))
        found: T = self._ask(_Request(key, key, job))
        return found

    def expect_same_rows(self, columns: tuple[str, ...]) -> None:
        """Do as `expect_baseline_rows` does."""
        if len(self._plan.models) == 2:
            self._ask(_request_same_rows(columns))

    def _ask(self, request: _Request) -> Any:
        if request.key not in self._answers:
            self._run([request, *(() if self._answers else self._foresee())])
        answer = self._answers[request.key]
        if isinstance(answer, GatekeeperError):
            raise add_scope(answer)
        if isinstance(answer, Exception):
            raise answer
        value, notes = answer
        self._context.sources.notes.update(dict.fromkeys(notes))
        return value

    def _foresee(self) -> Iterator[_Request]:
        """Yield what the policy's rules will ask for, so that they all share the passes."""
        paired = len(self._plan.models) == 2
        # A metric of scores may merge large histograms, so only one is in any pass.
        ranked = [rule.id for rule, source in self._rules if "y_score" in source.metric.item.inputs]
        for rule, source in self._rules:
            # What a rule on marks asks for is only known once it has seen the tables.
            if rule.id in ranked[1:] or source.marks:
                continue
            trivial = self._context.trivial and rule.margin is not None
            yield from _request_measure(rule, source, paired, trivial)
            if paired and not rule.needs_baseline:
                yield _request_same_rows(source.chosen_by)

    def _run(self, requests: list[_Request]) -> None:
        executor, plan, partitions = self._deal()
        batches: dict[Hashable, dict[Hashable, Job]] = {}
        for each in requests:
            batches.setdefault(each.batch, {})[each.key] = each.job
        if error := plan.faults.get(0):
            raise error
        room = find_room_to_merge()
        found = run_jobs(executor, partitions, plan.open, batches, room)
        # One job's error can leave the merged results of its batch incomplete for the others.
        failed = [b for b in batches.values() if any(isinstance(found[k], Exception) for k in b)]
        if alone := {key: {key: job} for b in failed if len(b) > 1 for key, job in b.items()}:
            found |= run_jobs(executor, partitions, plan.open, alone, room)
        self._answers |= found

    def _deal(self) -> tuple[Executor, Plan, list[Handle]]:
        if self._dealt is None:
            self._context.sources.cleanup.callback(setattr, self, "_dealt", None)
            try:
                executor, count = self._start()
                self._dealt = executor, *deal(executor, self._plan, self._tables, count)
            except GatekeeperError as error:
                self._dealt = error
        if isinstance(self._dealt, GatekeeperError):
            raise self._dealt
        return self._dealt

    def _start(self) -> tuple[Executor, int]:
        """Return the executor, and the number of partitions that suits it."""
        self._context.sources.spilled.add(self._plan.split)
        safe = all(source.thread_safe for _, source in self._rules)
        return start_executor(self._context.sources, self._tables, self._demand, safe)


def _plan_split(context: Context, name: str) -> SpilledSplit | None:
    sources, settings = context.sources, context.policy.settings
    models = [context.require_candidate()]
    if context.baseline and name in context.baseline.manifest.predictions:
        models.append(context.baseline)
    elif context.baseline and sources.predicts(context.baseline, name):
        return None  # running a model takes the whole table
    own, dataset = sources.predictions(models[0], name), sources.dataset(name)
    tables = list(dict.fromkeys([dataset or own, own]))
    slots, faults = [tables.index(own)], Faults()
    for model in models[1:]:
        try:
            table = sources.predictions(model, name)
            tables += [table] * (table not in tables)
            slots.append(tables.index(table))
        except GatekeeperError as error:  # a rule with only limits can do without the baseline
            slots.append(len(tables))
            faults[len(tables)] = error
    if any(type(table) is not Table for table in tables):
        return None  # such a table has more to it than columns, and is in memory already
    reads = [astuple(rule.reads) for rule in context.policy.rules if name in rule.reads.judged]
    roles = [
        each.model_dump() for each in (settings.columns, *(m.manifest.columns for m in models))
    ]
    names = [*_USUAL_COLUMNS, *_list_names([reads, roles])]
    if any(table.header_doubt and not any(map(table.has, names)) for table in tables):
        return None  # the whole table says why its header may be none
    free = []
    if UNNAMED_DEPENDENCE not in (settings.allow or ()):
        free = find_unassigned(tables[0], settings, *(model.manifest.columns for model in models))
    described = list_described(free)[:_MOST_DESCRIBED]
    suspects = list_suspects(tables[0], free)
    outlines = (
        Outline.of(0, tables[0], [*names, *suspects], described),
        *(Outline.of(slot, table, names, ()) for slot, table in enumerate(tables) if slot),
    )
    demand = Demand(tables[0].height, len(tables), sum(map(estimate_width, tables, outlines)))
    if not use_cluster(sources, tables) and demand.fits():
        return None
    owners = tuple(zip(models, slots, strict=True))
    plan = Plan(name, settings, sources.registry, outlines, owners, dataset is not None, faults)
    return SpilledSplit(context, compare_heights(plan), tables, demand)


def _list_names(value: object) -> Iterator[str]:
    """Yield all the text in some nested settings. Any of it may name a column."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _list_names(each)


def _request_measure(
    rule: MetricRule, source: Computed, paired: bool, trivial: bool
) -> tuple[_Request, _Request]:
    """Return the requests for a rule's sanity checks, and for its figures."""
    asked = rule.id, rule.keys, rule.margin, rule.scale, source.options, source.marks
    sane, key = ("sanity", paired, source.labelled), repr((asked, paired, trivial))
    check = Job("A sanity check", partial(_with_notes, _expect_sane, paired, source.labelled), True)
    title = f"The {source.metric.title}, as rule {quote(rule.id)} uses it,"
    job = Job(title, partial(_with_notes, _reduce, rule, source, paired, trivial))
    rows = ("cells", paired, source.slices, rule.keys.where, rule.keys.weight)
    shares = "confusion" in source.metric.item.inputs
    return _Request(sane, sane, check), _Request(key, rows if shares else key, job)


def _request_same_rows(columns: tuple[str, ...]) -> _Request:
    job = Job("Comparing the two models' rows", partial(_with_notes, _expect_same_rows, columns))
    return _Request(("rows", columns), ("rows", columns), job)


def _with_notes(work: Callable[..., Any], *arguments: Any) -> tuple[Any, list[str]]:
    """Call `work` with the partition, which comes last, in front. Return the notes it left too."""
    *others, partition = arguments
    value = work(partition, *others)
    return value, list(partition.notes)


def _open(partition: Partition, paired: bool) -> Split:
    return partition.split(partition.plan.split, *partition.models[: 1 + paired])


def _apply(partition: Partition, work: Callable[[Split], T], paired: bool) -> T:
    return work(_open(partition, paired))


def _expect_sane(partition: Partition, paired: bool, labelled: bool) -> None:
    split = _open(partition, paired)
    if faults := find_mistakes(split, partition.registry, labelled=labelled):
        raise GatekeeperError(*faults)
    expect_no_copies(split)


def _expect_same_rows(partition: Partition, columns: tuple[str, ...]) -> None:
    candidate, baseline = partition.models
    expect_baseline_rows(partition, partition.plan.split, candidate, baseline, columns)


def _reduce(
    partition: Partition, rule: MetricRule, source: Computed, paired: bool, trivial: bool
) -> tuple[Reduced, float]:
    """Return a rule's figures, and how far binning may have moved each model's value."""
    measurer = partition.shared.setdefault(RowMeasurer, RowMeasurer(partition))
    assert isinstance(measurer, RowMeasurer)
    reduced = measurer.reduce(rule, source, _open(partition, paired), trivial=trivial)
    return reduced, merging.take_error()


def _widen(measured: Measured, error: float) -> Measured:
    """Widen the intervals by the bound on each model's error."""

    def widen(infer: Infer | None, by: float) -> Infer | None:
        def widened(null: Floats, confidence: float) -> Inference:
            assert infer is not None
            found = infer(null, confidence)
            return replace(found, low=found.low - by, high=found.high + by)

        return widened if infer and by else infer

    return replace(
        measured, own=widen(measured.own, error), change=widen(measured.change, 2 * error)
    )
