"""Brings a champion back as a baseline, with only those predictions that fit today's rows."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gatekeeper.common.errors import Fault, GatekeeperError, quote
from gatekeeper.documents.fields import parse_table
from gatekeeper.engine.context import Context
from gatekeeper.governance.digests import digest_datasets
from gatekeeper.governance.fingerprints import digest_columns, fingerprint_test_set
from gatekeeper.governance.snapshot import restore, restored_model
from gatekeeper.inputs.absent import add_absent_rows
from gatekeeper.inputs.aligned import Aligned, align
from gatekeeper.inputs.truth import Truth
from gatekeeper.ledger.records import LedgerRecord
from gatekeeper.ledger.store import Ledger
from gatekeeper.models.manifest import Model
from gatekeeper.policy.endpoints import split_url


@dataclass(frozen=True)
class _Unpacked:
    """A champion whose promotion's files are under `root`."""

    ledger: Ledger
    root: Path
    model: Model

    def table(self, record: LedgerRecord, split: str) -> object:
        """Return the source of a record's predictions, after unpacking a rescore's if need be."""
        root = self.root
        if record["kind"] == "rescore" and not (root := root / f"rescore-{record.id}").exists():
            with self.ledger.reading() as reader:
                restore(record, reader, root)
        return parse_table(record["manifest"]["predictions"][split], root / record["folder"])


def dataset_truth(context: Context, split: str) -> Truth | None:
    table = context.sources.dataset(split)
    return None if table is None else Truth(table, context.policy.settings, True, ())


def describe_rows(context: Context, model: Model) -> dict[str, Any]:
    """Return what a record keeps of the datasets for which `model` has saved predictions."""
    rows: dict[str, Any] = {}
    for split in model.manifest.predictions:
        with suppress(GatekeeperError):  # a dataset that no rule reads may be faulty
            if truth := dataset_truth(context, split):
                rows[split] = {
                    "test_set": fingerprint_test_set(truth),
                    "columns": digest_columns(truth),
                }
                rows[split]["outputs"] = _digest_outputs(context, model, split, truth)
    return rows


def _digest_outputs(context: Context, model: Model, split: str, truth: Truth) -> list[str]:
    """Return a digest of each saved output, whatever its name, the row order or the format."""
    settings = context.policy.settings
    table = add_absent_rows(context.sources.predictions(model, split), truth.table, settings)
    saved = Aligned(model, table, table, None, settings)  # pairing could fail on sealed values
    scores = saved.class_score_columns
    names = [*scores.values()] if isinstance(scores, dict) else [scores]
    outputs = [*names, saved.column_of("prediction"), saved.column_of("score")]
    return sorted(set(digest_columns(replace(truth, table=saved.table), outputs).values()))


def restore_champion(
    context: Context, promotion: LedgerRecord, ledger: Ledger, root: Path
) -> Model:
    """Unpack the champion under `root`, with the newest predictions that fit each split.

    Where none fit, its stored model is run. Failing that, a rule that needs them gets an error.
    """
    with ledger.reading() as reader:
        restore(promotion, reader, root)
        records = [*reader.rescores(promotion), promotion]
    store = _Unpacked(ledger, root, restored_model(promotion, root, {}))
    splits = dict.fromkeys(s for each in records for s in each["manifest"]["predictions"])
    predictions, stale = {}, []
    for split in splits:
        holders = [each for each in records if split in each["manifest"]["predictions"]]
        fitting = (each for each in holders if _fits_rows(context, each, split, store))
        if (found := next(fitting, None)) is None:
            stale.append(split)
        elif found is not promotion:
            note = f"The champion's predictions for {quote(split)} are from rescore {found.id}."
            context.sources.notes[note] = None
        predictions[split] = store.table(found or holders[0], split)
    rerun = [
        s
        for s in stale
        if "model" in promotion["manifest"] and s in context.policy.settings.datasets
    ]
    model = restored_model(promotion, root, {s: predictions[s] for s in splits if s not in rerun})
    _forbid_if_redeployed(context, model)
    for split in stale:
        obstacle = ""
        try:
            if split in rerun and _is_compared(context, split):
                context.sources.predictions(model, split)
                said = f"The split {quote(split)} has changed since the champion's promotion."
                context.sources.notes[f"{said} Its model was run on the new rows."] = None
                continue
        except GatekeeperError as error:
            obstacle = f" Its stored model could not be run: {error}"
        if obstacle or split not in rerun:
            context.sources.withhold(model, split, _stale_error(model, split, obstacle))
    return model


def _forbid_if_redeployed(context: Context, champion: Model) -> None:
    """Refuse to call a served champion at the address where another version now answers.

    The candidate would be compared with itself, and so could never be seen to regress.
    """
    old, new = champion.manifest, context.candidate and context.candidate.manifest
    if not (new and old.model and new.model and old.model.url and new.model.url):
        return
    same_version = old.version is not None and (old.name, old.version) == (new.name, new.version)
    if not same_version and split_url(old.model.url) == split_url(new.model.url):
        cause = (
            "the champion was served at this address, where the candidate now answers, so they "
            "cannot be compared. Serve each version at an address of its own, or record the "
            "champion's predictions with `gatekeeper rescore`."
        )
        fault = Fault(cause, old.model.url, code="champion_redeployed")
        context.sources.host.forbid(champion, GatekeeperError(fault))


def _fits_rows(context: Context, record: LedgerRecord, split: str, store: _Unpacked) -> bool:
    """Return whether a promotion's or a rescore's predictions are for the split's present rows."""
    try:
        truth = dataset_truth(context, split)
        if truth is None:
            if context.candidate is None or not _is_compared(context, split):
                return True
            truth = context.sources.truth(split, context.candidate)
            context.sources.aligned(context.candidate, split, truth.table)
        elif then := record.body.get("rows", {}).get(split):
            same_labels = then["test_set"] == fingerprint_test_set(truth)
            return same_labels and have_same_values(then["columns"], digest_columns(truth))
    except GatekeeperError:  # the rule that reads this table reports its faults
        return True
    if truth.owned and "evidence" in record.body:
        # Older promotions have only the digest of the dataset's file, and of its ids and labels.
        with store.ledger.reading() as reader:
            judged = reader.linked(record["evidence"])["datasets"].get(split)
        if judged and judged == digest_datasets(context).get(split):
            return True
        if then := record["test_sets"].get(split):
            if then != fingerprint_test_set(truth):
                return False
            others = list(digest_columns(truth))
            return not others or _table_agrees(context, record, split, store, truth, others)
    return _table_agrees(context, record, split, store, truth, [])


def have_same_values(then: dict[str, str], now: dict[str, str]) -> bool:
    """Compare two results of `digest_columns`. Adding, dropping or renaming a column is no change.

    A column that is gone beside one that is new may be a renamed column with other values.
    """
    if any(then[name] != now[name] for name in then.keys() & now.keys()):
        return False
    old, new = set(then.values()), set(now.values())
    return old <= new or new <= old


def _table_agrees(
    context: Context,
    record: LedgerRecord,
    split: str,
    store: _Unpacked,
    truth: Truth,
    held: list[str],
) -> bool:
    """Return whether the saved table itself shows that it is for these rows.

    It must hold the columns `held`, or else the dataset's labels. Between two models' tables only
    columns with a role are compared, since any other may be an output.
    """
    settings, roles = context.policy.settings, context.policy.settings.columns
    path = store.table(record, split)
    try:
        table = context.sources.table(path, "the champion's table")
        labelled = truth.owned and truth.table.has(roles.label_name)
        if not all(map(table.has, held or [roles.label_name] * labelled)):
            return False
        align(store.model, table, truth.table, settings, owned=False)
        facts = {*(roles.features or ()), roles.time, roles.group}
        then = digest_columns(replace(truth, table=table), None if truth.owned else facts)
        now = digest_columns(truth, None if truth.owned else facts)
    except GatekeeperError:
        return False
    return all(then[name] == now[name] for name in then.keys() & now.keys())


def _is_compared(context: Context, split: str) -> bool:
    return any(split in rule.reads.compared for rule in context.policy.rules)


def _stale_error(champion: Model, split: str, obstacle: str) -> GatekeeperError:
    return GatekeeperError(
        f"The saved predictions of the champion, {quote(champion.identity)}, may not fit the "
        f"current rows of the split {quote(split)}, because the ids, labels or features have "
        "changed since they were saved. Run the champion on the current rows, and record its "
        f"predictions with `gatekeeper rescore MANIFEST --policy POLICY`.{obstacle}",
        code="stale_champion",
    )
