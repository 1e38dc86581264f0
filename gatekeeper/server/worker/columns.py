"""Drops the columns that a policy does not read from the tables that the ledger keeps."""

import io
from contextlib import suppress
from pathlib import Path, PurePosixPath

import polars as pl

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.common.source import TableSource
from gatekeeper.engine.context import Context
from gatekeeper.governance.snapshot import Snapshot
from gatekeeper.models.manifest import Model
from gatekeeper.registry import Registry
from gatekeeper.tables.evaluation import EvaluationTable
from gatekeeper.tables.source import read_table
from gatekeeper.tables.table import Table


def drop_unread_columns(snapshot: Snapshot, model: Model, context: Context) -> None:
    """Replace the snapshot's predictions with the columns that the finished run has read.

    The ids and the model's outputs always stay, since a champion is compared under later policies.
    `snapshot.parts` still has the digests of the upload, by which a re-run is recognized.
    """
    stored, tables = snapshot.manifest["predictions"], {}
    for split, source in model.manifest.predictions.items():
        with suppress(GatekeeperError):  # the run passed, so no rule reads a faulty table
            table = context.sources.table(source, model.part(f"{split} table"))
            table.columns([name for name in _list_outputs(model, context) if table.has(name)])
            tables[split] = table
    read = {header for table in tables.values() for header in table.headers_read}
    for split, source in model.manifest.predictions.items():
        entry = stored[split]
        name = (entry if isinstance(entry, str) else entry["path"]).removeprefix(
            snapshot.relative("")
        )
        headers = tables[split].headers if split in tables else []
        kept = [header for header in headers if header in read and headers.count(header) == 1]
        if kept and len(kept) == len(headers):
            continue
        for old in [each for each in snapshot.files if PurePosixPath(each).is_relative_to(name)]:
            del snapshot.files[old], snapshot.sources[old]
        if kept:
            suffix, data = _encode(tables[split], source, kept, context.policy.registry)
            name = str(PurePosixPath(name).with_name(f"table{suffix}"))
            snapshot.add(name, data)
            stored[split] = snapshot.relative(name)
        else:
            del stored[split]


def _list_outputs(model: Model, context: Context) -> list[str]:
    """Return the names that the ids and the model's outputs may have."""
    roles = context.policy.settings.columns
    names: list[object] = [*roles.id_names, roles.item]
    for outputs in (roles, model.manifest.columns):
        scores = outputs.class_scores
        names += [outputs.prediction or "prediction", outputs.score or "score"]
        names += [outputs.lower or "lower", outputs.upper or "upper"]
        names += scores.values() if isinstance(scores, dict) else [scores]
    return [name for name in names if isinstance(name, str)]


def _encode(
    table: Table, source: Path | TableSource, headers: list[str], registry: Registry
) -> tuple[str, bytes]:
    """Encode some columns of a table for storage.

    Text stays text, cell for cell and with its separator, which decides what 1,5 means.
    """
    if isinstance(table, EvaluationTable):  # plain columns could not hold its attempts
        return ".json", table.encode(table.list_details_read().union(headers))
    buffer = io.BytesIO()
    if table.separator is None:
        pl.DataFrame(table.columns(headers)).write_parquet(buffer)
        return ".parquet", buffer.getvalue()
    cells = pl.DataFrame(read_table(source, registry, verbatim=True)[0].columns(headers))
    cells.write_csv(buffer, separator=table.separator)
    return ".csv", buffer.getvalue()
