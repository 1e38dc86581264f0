"""A model as files by digest: what the ledger keeps of a champion, and how it comes back."""

import hashlib
import io
import json
import os
import shutil
import tempfile
import weakref
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl

from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.files import files_under, table_files
from gatekeeper.common.source import as_source
from gatekeeper.engine.context import Context
from gatekeeper.ledger import blobs
from gatekeeper.ledger.records import LedgerRecord, hash_json, model_digest
from gatekeeper.ledger.store import LedgerReader, LedgerWriter
from gatekeeper.models.manifest import Model, load_model
from gatekeeper.tables.local import find_folder_reader, find_named_reader
from gatekeeper.tables.source import find_versioned_reader
from gatekeeper.tables.table import Table, reading

_MANIFEST = ".champion.json"
READING = ("columns", "threshold", "classes", "run")
"""The keys of a manifest that say how its tables are read."""


@dataclass
class Snapshot:
    """Paths are relative, with forward slashes: `files` to the root, the manifest's to `folder`."""

    manifest: dict[str, Any] = field(default_factory=dict)
    folder: str = "model"
    files: dict[str, str] = field(default_factory=dict)
    parts: dict[str, str] = field(default_factory=dict)
    """A digest for each thing that a comparison can read, whatever its files are called."""
    sources: dict[str, Path | bytes] = field(default_factory=dict)
    claim: str | None = None
    """What its submitter says is the digest of a model that is not here."""

    @property
    def stored(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("manifest", "folder", "files", "parts")}

    @property
    def model_digest(self) -> str:
        """The digest of the model's files. With no model, its outputs stand for it."""
        own = (sha for name, sha in self.files.items() if name.startswith("model/"))
        return self.claim or model_digest(own) or hash_json(self.parts)

    def add(self, name: str, source: Path | bytes) -> str:
        with _opened(source) as file:
            self.files[name] = hashlib.file_digest(file, "sha256").hexdigest()
        self.sources[name] = source
        return self.files[name]

    def relative(self, name: str) -> str:
        return "../" * len(PurePosixPath(self.folder).parts) + name


def take_snapshot(model: Model, context: Context) -> Snapshot:
    manifest, made = model.manifest, Snapshot()
    plain = manifest.model_dump(include={"name", "version", *READING}, exclude_none=True)
    made.manifest = plain | manifest.about | {"params": model.identity.params, "predictions": {}}
    # `run` counts only where it is set, so that the digests in older records still match.
    settings = {key: plain.get(key) for key in READING if key != "run" or key in plain}
    made.parts["reading"] = hash_json(settings)
    if manifest.model is not None:
        _add_model(made, model, context)
    for split, source in manifest.predictions.items():
        made.manifest["predictions"][split] = _add_table(
            made, f"predictions.{split}", source, context
        )
    for key, log in (("folds", manifest.folds), ("history", manifest.history)):
        if log is not None:
            path = _add_table(made, key, log.path, context)
            made.manifest[key] = {"path": path, "columns": log.columns}
            made.parts[key] = hash_json([made.parts[key], log.columns])
    if reported := model.metrics.content if model.metrics else manifest.metrics:
        made.parts["metrics"] = made.add("metrics.json", _json(reported))
        made.manifest["metrics"] = made.relative("metrics.json")
    return made


def store_snapshot(snapshot: Snapshot, writer: LedgerWriter) -> None:
    """Store a snapshot's files in the ledger, and refuse any that has changed.

    The snapshot was taken before the judging, so a file that still matches is the one judged.
    """
    for name, source in snapshot.sources.items():
        with _opened(source) as file:
            if not blobs.put(writer.connection, snapshot.files[name], file):
                cause = "this file changed while it was judged, so nothing was promoted."
                raise GatekeeperError(Fault(cause, str(source)))


def restore(promotion: LedgerRecord, reader: LedgerReader, root: Path) -> None:
    """Write a champion's files under `root`, each checked against its digest."""
    try:
        _within(root, promotion["folder"], reader).mkdir(parents=True, exist_ok=True)
        for name, sha256 in promotion["files"].items():
            path = _within(root, name, reader)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                if not blobs.copy(reader.connection, sha256, file.write):
                    reader.damaged(f"the champion's file {name} is missing or was changed")
    except OSError as error:
        cause = f"The champion cannot be unpacked in {root.parent}: {error.strerror}."
        raise GatekeeperError(cause) from error


def restored_model(promotion: LedgerRecord, root: Path, predictions: dict[str, Any]) -> Model:
    """Return the champion whose files are under `root`, with these saved `predictions`."""
    path = root / promotion["folder"] / _MANIFEST
    named = {split: _name_table(table) for split, table in predictions.items()}
    path.write_bytes(_json(promotion["manifest"] | {"predictions": named}))
    return replace(load_model(path, "baseline"), is_champion=True)


def _name_table(table: object) -> object:
    source = as_source(table)
    return source.to_keys() | {"path": str(source)} if source else table


def _add_model(made: Snapshot, model: Model, context: Context) -> None:
    """Add the files of a manifest's model to a snapshot.

    The files keep their places around the manifest, since a model's code may rely on them.
    """
    artifact = context.sources.artifact(model)
    keys, home = artifact.keys, _absolute(model.document.folder)
    ledger = context.ledger.path and _absolute(context.ledger.path)
    paths = dict.fromkeys(map(_absolute, [*artifact.own_files, *artifact.listed_files]))
    files = [path for path in paths if path != ledger]
    root = Path(os.path.commonpath([home, *(path.parent for path in files)]))
    made.folder = ("model" / home.relative_to(root)).as_posix()

    def named(path: Path) -> str:
        return Path(os.path.relpath(_absolute(path), home)).as_posix()

    digests = [made.add(("model" / path.relative_to(root)).as_posix(), path) for path in files]
    unplaced = keys.model_dump(exclude={"path", "python", "files"}, exclude_defaults=True)
    entry = json.loads(_json(unplaced))
    function = keys.python and (keys.python.rpartition(":")[2] if keys.file else keys.python)
    made.parts["model"] = hash_json([digests, entry, function])
    if keys.path:
        entry["path"] = named(keys.path)
    elif keys.python:
        entry["python"] = f"{named(keys.file)}:{function}" if keys.file else function
    if keys.files:
        entry["files"] = [named(path) for path in keys.files]
    made.manifest["model"] = entry


def _add_table(made: Snapshot, part: str, value: object, context: Context) -> str | dict[str, str]:
    """Add a table to a snapshot, and return it as the stored manifest names it.

    Files are kept as they are, also from a store. Any other table is kept as Parquet, so that a
    champion outlives an overwrite, a vacuum or a dropped table.
    """
    # Numbered, since a split's name is a user's text and may be no name for a folder.
    folder, registry = f"tables/{len(made.parts)}", context.policy.registry
    source = as_source(value)
    path = source.path if source else None
    if source is None or path is None or find_versioned_reader(source, path, registry):
        table = context.sources.table(value, f"the {part} table")
        if source is None or (path := table.copy) is None:
            name = f"{folder}/table.parquet"
            saved = made.add(name, _export(table))
            made.parts[part] = context.sources.find_digest(source) or saved
            return made.relative(name)
    context.sources.watch.add([path])
    if path.is_dir():
        name = f"{folder}/parts"
        # A reader that knows the folder may need files that are no table's parts.
        whole = find_folder_reader(path, find_named_reader(source, registry), registry)
        read = [
            each.relative_to(path) for each in (files_under([path]) if whole else table_files(path))
        ]
        made.parts[part] = hash_json([made.add(f"{name}/{p.as_posix()}", path / p) for p in read])
    else:
        name = f"{folder}/{path.name}"
        made.parts[part] = made.add(name, path)
    if keys := {key: text for key, text in source.to_keys().items() if key != "path"}:
        made.parts[part] = hash_json([made.parts[part], keys])
        return {"path": made.relative(name), **keys}
    return made.relative(name)


def _export(table: Table) -> Path | bytes:
    """Return a table as Parquet. A lazy one is streamed to a file that lasts as long as it does."""
    try:
        if table.scan is None:
            pl.DataFrame(table.columns(table.headers)).write_parquet(buffer := io.BytesIO())
            return buffer.getvalue()
        folder = Path(tempfile.mkdtemp(prefix="gatekeeper-"))
        weakref.finalize(table, shutil.rmtree, folder, ignore_errors=True)
        with reading(table.name):
            table.scan.sink_parquet(folder / "table.parquet")
        return folder / "table.parquet"
    except pl.exceptions.PolarsError as error:
        table.refuse(f"cannot be stored ({error}). Leave out the columns that no rule reads.")


def _opened(source: Path | bytes) -> io.BufferedReader | io.BytesIO:
    try:
        return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
    except OSError as error:
        raise GatekeeperError(Fault(f"cannot be read: {error.strerror}.", str(source))) from error


def _within(root: Path, name: str, reader: LedgerReader) -> Path:
    if not _absolute(root / name).is_relative_to(root):
        reader.damaged("a stored file's name leads out of its folder")
    return root / name


def _absolute(path: Path) -> Path:
    """Return an absolute, normalized path.

    Links are not followed: a linked file is kept under the name by which the model knows it.
    """
    return Path(os.path.normpath(path.absolute()))


def _json(content: object) -> bytes:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    return json.dumps(content, default=plain).encode()
