"""A candidate as an upload: its manifest and tables, and of its model only the digest."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.files import file_digest, files_under, table_files, unreadable
from gatekeeper.common.formatting import figure
from gatekeeper.common.paths import expect_ordinary
from gatekeeper.common.submission import COMMIT, make_upload_key, references
from gatekeeper.documents.fields import find_scheme
from gatekeeper.ledger.provenance import provenance
from gatekeeper.ledger.records import model_digest
from gatekeeper.models.artifact import model_paths
from gatekeeper.models.manifest import Model, load_model
from gatekeeper.registry import Registry
from gatekeeper.results.verdict import Input


@dataclass
class CandidateUpload:
    name: str
    """The candidate, as its submitter named it."""
    manifest: Path | None
    """None for a folder of parts that stands alone."""
    named: list[Path]
    """Every path that the candidate names."""
    files: dict[str, Path] = field(default_factory=dict)
    absent: list[str] = field(default_factory=list)
    """Folders of parts that hold no file. The server refuses them."""
    model_files: list[Input] = field(default_factory=list)
    model_fault: GatekeeperError | None = None
    """As in a local run, a model that cannot be read stops a promotion, but not a check."""
    only_a_model: bool = False
    """It has no saved predictions, which a local run would make for itself."""

    def body(self, fields: dict[str, str | None], most: int) -> dict[str, Any]:
        """Return the form as httpx takes it. It is in memory, so a retry sends the same."""
        commit = provenance().commit
        claims = {
            "model_sha256": model_digest(each.sha256 for each in self.model_files),
            "commit": commit if re.fullmatch(COMMIT, commit or "") else None,
        }
        texts = {name: text for name, text in (fields | claims).items() if text is not None}
        parts = []
        files = [("files", name, path) for name, path in self.files.items()]
        room = most
        for kind, name, path in [("manifest", self.name, self.manifest), *files]:
            data = b"" if path is None else _read(path, room + 1)
            if (room := room - len(data)) < 0:
                raise GatekeeperError(
                    f"The upload is larger than the server's limit of {figure(most, 'bytes')}. "
                    "Send fewer columns, or compress the tables."
                )
            parts.append((kind, (_quoted(name), data)))
        return {"data": texts | {"absent": list(map(_quoted, self.absent))}, "files": parts}


def collect_upload(candidate: str) -> CandidateUpload:
    """Collect the files of a candidate for upload.

    The manifest is validated here too, so that its faults read as they do in a local run.
    """
    if find_scheme(candidate):
        raise GatekeeperError(
            "With a server, the candidate must be a manifest or a table on this machine. Download "
            "its predictions first."
        )
    path = Path(candidate)
    try:
        model = load_model(candidate, "candidate")
    except GatekeeperError:
        # It may be an evaluation tool's JSON. Readers are slow to import, so they are asked last.
        model = load_model(candidate, "candidate", Registry())
    for table in model.tables:
        if table.path is None:
            cause = "a server fetches only what its own policies name. Save these rows as a file."
            raise GatekeeperError(Fault(cause, str(table), code="source_not_allowed"))
    metrics = [Path(model.metrics.name)] if model.metrics else []
    upload = CandidateUpload(
        str(path), None if path.is_dir() else path, [path, *model.paths, *metrics]
    )
    upload.only_a_model = model.manifest.model is not None and not model.manifest.predictions
    if model.document.sha256 is None:
        upload.files = _parts(make_upload_key(upload.name), path) if path.is_dir() else {}
        return upload
    for reference in references(model.document.content):
        key, source = (
            make_upload_key(reference),
            model.document.folder / Path(reference).expanduser(),
        )
        found = _parts(key, source) if source.is_dir() else {key: source} if source.exists() else {}
        upload.files |= found
        upload.absent += [] if found else [key]
    try:
        upload.model_files = _model_files(model)
    except GatekeeperError as error:
        upload.model_fault = error
    return upload


def _parts(key: str, folder: Path) -> dict[str, Path]:
    return {f"{key}/{path.relative_to(folder).as_posix()}": path for path in table_files(folder)}


def _model_files(model: Model) -> list[Input]:
    if model.manifest.model is None:
        return []
    try:
        found = files_under(model_paths(model, Registry()))
    except OSError as error:
        raise unreadable(error, model.document.folder) from error
    distinct: dict[Path, Path] = {}
    for path in found:
        distinct.setdefault(path.resolve(), path)
    return [Input(path=str(path), sha256=file_digest(path)) for path in distinct.values()]


def _read(path: Path, most: int) -> bytes:
    expect_ordinary(path)
    try:
        with path.open("rb") as file:
            return file.read(min(most, os.fstat(file.fileno()).st_size))
    except OSError as error:
        raise unreadable(error, path) from error


def _quoted(name: str) -> str:
    return quote(name, errors="backslashreplace")
