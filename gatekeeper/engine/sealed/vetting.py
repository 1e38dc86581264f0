"""Finds, before any upload, why a policy cannot be sealed. Only the operator sees these faults."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from gatekeeper.engine.gate import JUDGES
from gatekeeper.engine.rows.measure import RowMeasurer
from gatekeeper.engine.sealed.exposure import TOO_ALIKE, TOO_FEW, is_label, slicing_of
from gatekeeper.engine.sealed.needs import (
    DataRule,
    measurings,
    reads_labels,
    slice_columns,
    splits_read,
)
from gatekeeper.engine.sealed.run import SealedRun
from gatekeeper.engine.sealed.sources import NO_MODEL_IS_RUN
from gatekeeper.errors import Fault, GatekeeperError, listing, quoted
from gatekeeper.inputs.aligned import Aligned
from gatekeeper.inputs.manifest import load_model
from gatekeeper.inputs.pairing import ids_of
from gatekeeper.inputs.split import Split
from gatekeeper.inputs.table import Table
from gatekeeper.inputs.training import training
from gatekeeper.inputs.truth import Truth
from gatekeeper.policy.data_rules import DriftRule
from gatekeeper.policy.load import Policy
from gatekeeper.policy.metric_rule import CLASSIFICATION, Computed, MetricRule, Reported
from gatekeeper.policy.probed import Probed
from gatekeeper.policy.rule import Rule
from gatekeeper.policy.schema import Settings


def vet_rules(policy: Policy) -> None:
    """What can be told without reading a table."""
    causes = (cause for rule in policy.rules for cause in _unsealable(rule, policy.settings))
    if faults := [Fault(cause, policy.documents[-1].name) for cause in dict.fromkeys(causes)]:
        raise GatekeeperError(*faults)


def vet_tables(run: SealedRun) -> None:
    """`run` has no candidate. The rules that need none are settled on the way."""
    faults: list[Fault] = []

    @contextmanager
    def gathered() -> Iterator[None]:
        try:
            yield
        except GatekeeperError as error:
            faults.extend(error.faults)

    owned = run.policy.settings.datasets
    for rule in run.policy.rules:
        with gathered():
            for measuring, source, split in measurings(rule):
                if split in owned:
                    _vet_dataset(measuring, source, split, run)
            if isinstance(rule, DataRule) and rule.keys.between[0] in owned:
                _settle(rule, run)
            if isinstance(rule, MetricRule) and rule.margin:
                _vet_baseline(rule, run)
    if faults:
        raise GatekeeperError(*dict.fromkeys(faults))


def _unsealable(rule: Rule, settings: Settings) -> Iterator[str]:
    name = f"rule {quoted(rule.id)}"
    if isinstance(rule, MetricRule) and isinstance(rule.source, Probed):
        yield (
            f"{name} has to run the model. {NO_MODEL_IS_RUN}, so measure it in CI, put the number "
            f"in the manifest's 'metrics', and use `metric: reported.{rule.keys.metric}`."
        )
    splits = splits_read(rule)
    unowned = [split for split in dict.fromkeys(splits) if split not in settings.datasets]
    fix = f"Add {listing(unowned)} to 'datasets'"
    if isinstance(rule, DataRule) and len(unowned) == 1:
        yield (
            f"{name} would compare a sealed table with one that the submitter makes up, which "
            f"lets them question it at will. {fix}."
        )
    # A policy with no datasets claims to seal none, and its verdicts say whose the labels are.
    for measuring, source, _ in measurings(rule) if unowned and settings.datasets else ():
        roles, inputs = settings.columns, source.metric.item.inputs
        given = {
            "labels": reads_labels(source),
            "features": "features" in inputs,
            "weights": roles.weight,
            "groups": roles.group,
            "slices": measuring.keys.per,
        }
        if what := next((what for what, needed in given.items() if needed), None):
            yield (
                f"{name} would rest on {what} that come with the candidate, which a submitter "
                f"could choose. {fix}, or take the number on trust as `reported.NAME`."
            )


def _vet_dataset(rule: MetricRule, source: Computed, split: str, run: SealedRun) -> None:
    settings, truth = run.policy.settings, _truth(split, run)
    table, names = truth.table, settings.columns.id_names
    fix = "A server pairs rows by id alone. Add one, or name it with `columns: {id: NAME}`."
    table.require(names[0], "the id", fix)
    ids_of(table, names)
    columns = slice_columns(rule, settings.task)
    for name in columns:
        table.require(name, "'per'", "On a server, it cannot come with the candidate.")
    if any(is_label(truth, name) for name in columns) and (
        len(rule.keys.per) > 1 or settings.task not in CLASSIFICATION
    ):
        table.refuse(
            f"the slices of rule {quoted(rule.id)} would be named by their labels. Slice by "
            "another column or, for classes, use `class` in 'per'."
        )
    inputs = source.metric.item.inputs
    if reads_labels(source):
        labels = Split(split, replace(truth, models=()))
        _ = labels.y_true
        if source.only_class is not None and settings.task == "binary":
            labels.classes.require(source.only_class)
        _expect_enough(truth)
    if "features" in inputs:
        _ = truth.features
    if "train" in inputs:
        training(_truth("train", run), truth)
    slicing_of(truth, columns)


def _expect_enough(truth: Truth) -> None:
    whole = slicing_of(truth, ())
    for found, why in ((whole.too_few, TOO_FEW), (whole.too_alike, TOO_ALIKE)):
        if found[0]:
            truth.table.refuse(f"any figure on it would tell its labels, since {why}. Add rows.")


def _settle(rule: DataRule, run: SealedRun) -> None:
    for split in rule.keys.between:
        truth = _truth(split, run)
        if truth.table.has(run.policy.settings.columns.label_name):
            _expect_enough(truth)
    run.sources.notes.clear()
    try:
        JUDGES[type(rule)](rule, run)
    except GatekeeperError as error:
        # A column that drift does not find may be among a candidate's outputs.
        if not isinstance(rule, DriftRule) or "which is in neither" not in str(error):
            raise
    if not isinstance(rule, DriftRule):
        results = run.judged(rule, JUDGES[type(rule)])
        run.sources.holdings.settled[rule.id] = results, list(run.sources.notes)


def _vet_baseline(rule: MetricRule, run: SealedRun) -> None:
    baseline = run.sources.holdings.baseline
    if baseline is None:
        return
    if isinstance(rule.source, Reported):
        baseline.reported(rule.source.name)
    for _, source, name in measurings(rule):
        run.sources.predictions(baseline, name)
        if name in run.policy.settings.datasets:
            split = run.sources.split(name, baseline)
            RowMeasurer(run.sources).measure(rule, source, split, trivial=False)


def _truth(split: str, run: SealedRun) -> Truth:
    """Slices are cut for some model, so the dataset stands in as its own."""
    settings = run.policy.settings
    table: Table | None = run.sources.dataset(split)
    assert table is not None
    stand_in = load_model({"name": split}, "candidate")
    return Truth(table, settings, True, (Aligned(stand_in, table, table, None, settings),))
