"""Finds the faults of an upload without any sealed label, so that they can be told in full."""

from dataclasses import replace

import polars as pl

from gatekeeper.engine.context import Context
from gatekeeper.governance.sealing.tables import splits_read
from gatekeeper.inputs.absent import add_absent_rows
from gatekeeper.inputs.aligned import Aligned, align
from gatekeeper.inputs.sanity import read_outputs
from gatekeeper.inputs.split import Split
from gatekeeper.inputs.truth import Truth
from gatekeeper.tables.categories import read_classes
from gatekeeper.tables.pairing import read_ids
from gatekeeper.tables.table import Table


def screen(context: Context) -> None:
    """Read the candidate's outputs as the rules will, and raise the first fault in them."""
    splits: dict[str, Split] = {}
    settings = context.policy.settings
    read = splits_read(context.policy) & settings.datasets.keys()
    for name in sorted(read):
        if context.candidate and context.sources.predicts(context.candidate, name):
            # Pairing by position checks the upload's own labels, and so would confirm guesses.
            upload = context.sources.predictions(context.candidate, name)
            upload.require(settings.columns.id_names[0], "the id", "Rows are paired by id alone.")
    for rule in context.policy.rules:
        for name in rule.reads.compared:
            context.require_baseline()
            if context.baseline:
                context.sources.predictions(context.baseline, name)
        for name in (name for name in rule.reads.judged if name in settings.datasets):
            splits[name] = splits.get(name) or _pair_with_ids(context, name)
            read_outputs(splits[name], replace(rule.reads, labels=False), context.policy.registry)


def _pair_with_ids(context: Context, name: str) -> Split:
    """Return a split made of the upload, the dataset's sorted ids and one constant as the label."""
    settings, model, dataset = (
        context.policy.settings,
        context.candidate,
        context.sources.dataset(name),
    )
    assert model is not None and dataset is not None
    names, upload = settings.columns.id_names, context.sources.predictions(model, name)
    ids = dataset.derived("sorted ids", lambda: _sort(read_ids(dataset, names)))
    label = pl.lit(_choose_label(Aligned(model, upload, upload, None, settings)))
    blank = Table.of(dataset.name, ids.with_columns(label.alias(settings.columns.label_name)))
    aligned = align(model, add_absent_rows(upload, blank, settings), blank, settings, owned=True)
    return Split(name, Truth(blank, settings, True, (aligned,), masked=True))


def _sort(ids: pl.DataFrame | None) -> pl.DataFrame:
    """Sort the ids, since the order of a dataset's rows may follow its labels."""
    assert ids is not None
    return ids.sort(ids.columns)


def _choose_label(own: Aligned) -> str:
    """Return a class that the policy or the upload names."""
    if own.settings.traits.binary or not own.settings.traits.has_classes:
        return own.settings.positive or "1"
    if own.class_score_columns:
        return (own.class_scores[0] or ["0"])[0]
    return read_classes(own.table, own.required("prediction")).names[0]
