"""`rescore`: records the champion's predictions for a policy's present rows."""

from dataclasses import replace
from typing import Any

from gatekeeper.common.errors import GatekeeperError, quote, quote_list
from gatekeeper.engine.context import Context
from gatekeeper.governance.champion import dataset_truth, describe_rows, have_same_values
from gatekeeper.governance.fingerprints import digest_columns
from gatekeeper.governance.session import Session
from gatekeeper.governance.snapshot import READING, Snapshot, store_snapshot, take_snapshot
from gatekeeper.governance.workflow import Rescored, record_event
from gatekeeper.inputs.sanity import read_outputs
from gatekeeper.ledger.records import LedgerRecord
from gatekeeper.ledger.store import LedgerReader
from gatekeeper.ledger.tickets import Ticket
from gatekeeper.models.manifest import Model
from gatekeeper.models.manifest_keys import Manifest
from gatekeeper.results.verdict import Identity

_IF_CORRECTED = " If only labels were corrected, add the new ones to the table of predictions."
_IF_UNMOVED = (
    " If you did, and the changed features move no prediction, add the dataset's feature columns "
    "to the table of predictions."
)


def rescore(
    session: Session, ticket: Ticket | None = None, extra: dict[str, Any] | None = None
) -> LedgerRecord:
    """Check and store the predictions of the session's candidate, and return the new record.

    The record belongs to the champion's promotion, so a rollback to it brings them back. `ticket`
    and `extra`, which is added to the record, are for a server.
    """
    given = session.context.candidate
    assert given is not None
    session.ledger.database.require()
    name = given.manifest.name
    champion = session.champion(name)
    if champion is None:
        cause = f"{quote(name)} has no champion to rescore. Promote a model first."
        raise GatekeeperError(cause, code="no_champion")
    promotion = champion.promotion
    _expect_champion(given, session.snapshot(given), promotion)
    model = _read_as_promoted(given, promotion)
    context = replace(session.context, candidate=model)
    snapshot = take_snapshot(model, context)
    reproduced = False
    with context.sources.cleanup:
        with session.reading_labels(context):
            _expect_usable(context, model)
        _expect_measured(context, model)
        if "model" in promotion["manifest"] and not context.served:
            with session.restored(promotion) as stored:
                runnable = stored.manifest.model_copy(
                    update={"predictions": model.manifest.predictions}
                )
                reproduced = not context.sources.host.reproduce(
                    replace(stored, manifest=runnable), list(runnable.predictions)
                )
    rows = describe_rows(context, model)
    label = context.policy.settings.columns.label_name
    labelled = [split for split in rows if context.sources.predictions(model, split).has(label)]
    witnessed = [split for split in rows if _holds_features(context, model, split)]
    context.sources.watch.expect_unchanged()
    digests = {"model": promotion["digests"]["model"]}
    event = Rescored(
        promotion.stage,
        promotion["version"],
        digests,
        promotion.id,
        [*model.manifest.predictions],
        rows,
    )
    with session.ledger.writing(session.who) as writer:
        if ticket and (receipt := ticket.receipt(writer)):
            return writer.linked(receipt["id"])
        _expect_new(
            snapshot, rows, promotion, writer, labelled, list(rows) if reproduced else witnessed
        )
        store_snapshot(snapshot, writer)
        record = record_event(writer, name, event, champion, snapshot.stored | (extra or {}))
        if ticket:
            ticket.store(writer, {"id": record.id})
        return record


def _expect_champion(model: Model, snapshot: Snapshot, promotion: LedgerRecord) -> None:
    reigning = Identity(name=promotion["name"], version=promotion["version"])
    stated = model.manifest.model_dump(include=set(READING), exclude_defaults=True)
    promoted = _reading(promotion).model_dump(include=set(READING), exclude_defaults=True)
    differing = [key for key in stated if stated[key] != promoted.get(key)]
    if model.manifest.version != reigning.version:
        differing.insert(0, "version")
    known = "model" in snapshot.parts and "model" in promotion["parts"]
    if known and snapshot.model_digest != promotion["digests"]["model"]:
        differing.append("model")
    if differing:
        raise GatekeeperError(
            f"The champion is {quote(reigning)}, and this manifest differs from it in "
            f"{quote_list(differing)}. Give the champion's manifest with new 'predictions', or use "
            "`gatekeeper promote` for another model.",
            code="not_the_champion",
        )


def _reading(promotion: LedgerRecord) -> Manifest:
    """Return the settings with which the champion's tables are read."""
    stored = promotion["manifest"]
    plain = {key: stored[key] for key in ("name", *READING) if key in stored}
    return Manifest.model_validate(plain)


def _read_as_promoted(model: Model, promotion: LedgerRecord) -> Model:
    update = {"version": model.manifest.version, "predictions": model.manifest.predictions}
    return replace(model, manifest=_reading(promotion).model_copy(update=update), metrics=None)


def _expect_usable(context: Context, model: Model) -> None:
    """Read the predictions as a comparison would, so that none are stored that would fail it."""
    for rule in context.policy.rules:
        for split in rule.reads.judged:
            if split in model.manifest.predictions:
                read_outputs(
                    context.sources.split(split, model), rule.reads, context.policy.registry
                )


def _expect_measured(context: Context, model: Model) -> None:
    if not context.sources.splits_read(model):
        raise GatekeeperError(
            "The manifest has no saved predictions for a split on which the policy computes a "
            "metric, so there is nothing to record. Add them under 'predictions'.",
            code="nothing_to_rescore",
        )


def _holds_features(context: Context, model: Model, split: str) -> bool:
    """Say whether a table of predictions holds every feature of its dataset, as it is now."""
    truth = dataset_truth(context, split)
    if truth is None or not (now := digest_columns(truth)):
        return False
    return (
        digest_columns(replace(truth, table=context.sources.predictions(model, split)), now) == now
    )


def _expect_new(
    snapshot: Snapshot,
    rows: dict[str, Any],
    promotion: LedgerRecord,
    reader: LedgerReader,
    labelled: list[str],
    confirmed: list[str],
) -> None:
    """Refuse old predictions for new rows, and new ones for the rows that won the promotion.

    Old predictions may stand if only the labels were corrected. A dataset with no features cannot
    show that, so the split must then be among the `labelled`, whose tables hold the new labels.
    For other features they stand only in the `confirmed` splits, where the model reproduced them
    or their table holds the new features.
    """
    for record in (promotion, *reader.rescores(promotion)):
        for split, now in rows.items():
            part, then = f"predictions.{split}", record.body.get("rows", {}).get(split)
            if then:
                columns = have_same_values(then["columns"], now["columns"])
                same = [then["test_set"] == now["test_set"], columns]
            elif test_set := record.body.get("test_sets", {}).get(split):
                same = [test_set == now["test_set"], not now["columns"]]  # of an older release
            else:
                continue
            same_file = snapshot.parts[part] == record["parts"].get(part)
            outputs = set(then.get("outputs", ())) if then else set()
            repeated = same_file or bool(outputs and outputs <= set(now.get("outputs", ())))
            has_features = bool(then and then["columns"] and now["columns"])
            corrected = same[1] and (has_features or split in labelled)
            # A record of an older release cannot tell whether the features have changed.
            unchanged = all(same) if then else same[0]
            if repeated and not (unchanged or corrected or split in confirmed):
                raise GatekeeperError(
                    f"The predictions for {quote(split)} are the same as in record {record.id}, "
                    "but the rows have changed since then. Run the champion on the current rows, "
                    "and give those predictions."
                    + (_IF_CORRECTED if same[1] else _IF_UNMOVED if same[0] else ""),
                    code="stale_champion",
                )
            if record is promotion and all(same) and not same_file:
                raise GatekeeperError(
                    f"The rows of {quote(split)} have not changed since the champion was "
                    "promoted, so its saved predictions are still valid. Leave that split out, or "
                    "check --policy.",
                    code="nothing_to_rescore",
                )
