"""Finds, before any upload, why a policy cannot be sealed. Only the operator sees these faults."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from gatekeeper.common.errors import Fault, GatekeeperError, quote, quote_list
from gatekeeper.engine.context import Context
from gatekeeper.engine.judging import judge_rule
from gatekeeper.governance.champion import dataset_truth
from gatekeeper.governance.fingerprints import fingerprint_test_set
from gatekeeper.governance.sealing.tables import sealed_splits, splits_read
from gatekeeper.inputs.sanity import read_outputs
from gatekeeper.inputs.split import Split
from gatekeeper.inputs.truth import Truth
from gatekeeper.policy.load import Policy
from gatekeeper.tables.pairing import read_ids


def vet_rules(policy: Policy) -> None:
    """Raise the faults that can be found without reading a table."""
    if causes := dict.fromkeys(_find_unsealable(policy)):
        name = policy.documents[-1].name
        raise GatekeeperError(*(Fault(cause, name, code="unsealable_policy") for cause in causes))


def vet_tables(context: Context) -> None:
    """Raise a fault of the datasets or the baseline, which would make every submission fail."""
    settings, baseline = context.policy.settings, context.baseline
    _expect_open_rows_apart(context)
    for rule in context.policy.rules:
        reads = rule.reads
        if reads.only_data and not reads.outputs and reads.splits <= settings.datasets.keys():
            judge_rule(rule, context)
        elif baseline and reads.manifest and getattr(rule, "margin", None):
            judge_rule(rule, replace(context, candidate=baseline))
        for name in reads.judged:
            if (table := context.sources.dataset(name)) is None:
                continue
            table.require(
                settings.columns.id_names[0],
                "the id",
                "A server matches rows only by their id, so add one.",
            )
            read_ids(table, settings.columns.id_names)
            for column in reads.slices:
                table.require(
                    column, "'per'", "Add it to the dataset, since a submitter may not supply it."
                )
            truth = Truth(table, settings, True, ())
            _ = truth.weight, truth.group, reads.labels and Split(name, truth).y_true
            if baseline and name in reads.compared:
                read_outputs(context.sources.split(name, baseline), reads, context.policy.registry)


def _expect_open_rows_apart(context: Context) -> None:
    """Refuse an open dataset that is a copy of a sealed one, since its figures are given freely."""
    settings = context.policy.settings
    read = sealed_splits(settings) & splits_read(context.policy)
    for pair in product(settings.open or (), sorted(read)):
        first, second = (dataset_truth(context, split) for split in pair)
        if first and second and fingerprint_test_set(first) == fingerprint_test_set(second):
            opened, sealed = map(quote, pair)
            cause = (
                f"the open dataset {opened} has the same rows as {sealed}, which is sealed. Give "
                "it different rows."
            )
            name = context.policy.documents[-1].name
            raise GatekeeperError(Fault(cause, name, code="unsealable_policy"))


def _find_unsealable(policy: Policy) -> Iterator[str]:
    settings, datasets = policy.settings, policy.settings.datasets
    sealed = [datasets[split] for split in sealed_splits(settings)]
    for split in settings.open or ():
        if split not in datasets or datasets[split] in sealed:
            yield f"'open' lists {quote(split)}, which has no file of its own under 'datasets'."
    for rule in policy.rules:
        reads, name = rule.reads, f"rule {quote(rule.id)}"
        unowned = sorted(reads.splits - datasets.keys())
        if reads.model:
            yield (
                f"{name} has to run the model, which a server never does. Measure it in CI, put it "
                "in the manifest's 'metrics', and use "
                f"`metric: reported.{getattr(rule.keys, 'metric', 'NAME')}`."
            )
        roles = settings.columns.weight or settings.columns.group
        facts = reads.labels or roles or reads.slices or reads.columns or reads.features
        chosen = facts if reads.judged else len(unowned) < len(reads.splits)
        if unowned and datasets and chosen:
            yield (
                f"{name} would use rows or labels that come with the candidate, which a submitter "
                f"could make up. Add {quote_list(unowned)} to 'datasets'."
            )
