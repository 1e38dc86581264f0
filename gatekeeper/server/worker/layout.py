"""A submission as a manifest with its files beside it, at paths that the server chose."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from gatekeeper.common.errors import Fault, GatekeeperError, quote
from gatekeeper.common.files import holds_json_rows
from gatekeeper.common.submission import make_upload_key, references, rewrite_paths
from gatekeeper.documents.parse import Document, Written
from gatekeeper.documents.validate import open_document, raise_faults
from gatekeeper.governance.snapshot import restore
from gatekeeper.ledger.records import LedgerRecord
from gatekeeper.ledger.store import LedgerReader
from gatekeeper.models.manifest import MANIFEST_SUFFIXES
from gatekeeper.server.jobs import Upload
from gatekeeper.server.refusals import Refusal
from gatekeeper.server.worker.names import Names

_PLAIN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,99}")
_SUFFIXES = re.compile(r"(\.[a-z0-9]{1,10})?(\.gz)?\Z", re.IGNORECASE | re.ASCII)
_PART_NAME = re.compile(r"[^./\\\0][^/\\\0]{0,199}")
_PART_DEPTH = 8


@dataclass(frozen=True)
class Layout:
    manifest: Path
    written: Document
    """The manifest as its submitter wrote it, for its lines and its digest."""


def lay_out_upload(upload: Upload, folder: Path, names: Names) -> Layout:
    given = PurePosixPath(upload.manifest)
    files = {
        make_upload_key(name): folder / str(at) for at, name in enumerate(upload.files, start=1)
    }
    if len(files) < len(upload.files):
        raise GatekeeperError("Two of the uploaded files have the same name. Send each once.")
    manifest, home = folder / "candidate.json", given.parent
    names.add(manifest, upload.manifest)
    # A folder of parts is sent as an empty file with the folder's name.
    is_folder = any(name.startswith(f"{make_upload_key(upload.manifest)}/") for name in files)
    is_table = given.suffix.lower() == ".json" and (is_folder or holds_json_rows(folder / "0"))
    if given.suffix.lower() in MANIFEST_SUFFIXES and not is_table:
        sent = (folder / "0").rename(folder / f"sent{given.suffix.lower()}")
        names.add(sent, upload.manifest)
        written = open_document(sent, "manifest")
        raise_faults(list(written.repeats))
    else:  # a table, or with no suffix and with `files` inside it, a folder of parts
        key, home = make_upload_key(upload.manifest), PurePosixPath()
        name = PurePosixPath(given.name.removesuffix(".gz")).stem or "candidate"
        written = Document(str(manifest), {"name": name, "predictions": key}, folder, {})
        files = files or {key: folder / "0"}
    keys = {make_upload_key(reference): reference for reference in references(written.content)}
    places = {key: f"files/{at}/{_plain(key)}" for at, key in enumerate(keys)}
    for key, place in places.items():
        names.add(folder / place, str(home / key))
    absent = set(map(make_upload_key, upload.absent))
    # Whole names first, so that a last component never takes a file that is another's.
    missing = [key for key in keys if not _moved(files, key, folder / places[key])]
    lasts = [PurePosixPath(key).name for key in missing]
    for key, last in zip(missing, lasts, strict=True):
        if key in absent:
            continue
        if lasts.count(last) > 1 or not _moved(files, last, folder / places[key]):
            cause = (
                f"{quote(keys[key])} was not uploaded, and the server opens no path or URL that a "
                "submission names. Send the file with the manifest."
            )
            # Not reworded as the engine's faults are, which would confirm a guess at our folders.
            raise Refusal(422, Fault(cause, upload.manifest))
    _write(manifest, rewrite_paths(written.content, lambda path: places[make_upload_key(path)]))
    return Layout(manifest, replace(written, name=str(manifest)))


def lay_out_record(
    record: LedgerRecord, reader: LedgerReader, folder: Path, names: Names
) -> Layout:
    """Lay out the files that the ledger kept of a passing submission."""
    restore(record, reader, folder)
    manifest = folder / "candidate.json"
    names.add(manifest, f"ledger:{record.id}")
    names.add(f"{folder}/", f"ledger:{record.id}/")
    _write(manifest, rewrite_paths(record["manifest"], lambda path: path.removeprefix("../")))
    return Layout(manifest, Document(str(manifest), {}, folder, {}))


def _plain(key: str) -> str:
    """Return a file's name if it is safe for the ledger to show, and otherwise its suffixes."""
    name = PurePosixPath(key).name
    suffixes = _SUFFIXES.search(name[-20:])
    return name if _PLAIN_NAME.fullmatch(name) else f"file{suffixes[0] if suffixes else ''}"


def _moved(files: dict[str, Path], key: str, place: Path) -> bool:
    """Put the upload of this name at `place`, or else those inside a folder of this name."""
    moves = {key: place} if key in files else {}
    for name in [] if moves else [name for name in files if name.startswith(f"{key}/")]:
        # A part keeps its name, which gives its order and its partition's values.
        steps = name.removeprefix(f"{key}/").split("/")
        if len(steps) > _PART_DEPTH or not all(map(_PART_NAME.fullmatch, steps)):
            raise GatekeeperError(
                f"{quote(name)} is not a valid name for a file in a table's folder. Rename it."
            )
        moves[name] = place.joinpath(*steps)
    for name, target in moves.items():
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            files.pop(name).rename(target)
        except OSError as error:
            raise GatekeeperError(f"{quote(name)} cannot be stored: {error.strerror}.") from error
    return bool(moves)


def _write(path: Path, manifest: dict[str, Any]) -> None:
    free = ("params", "metrics")
    content = {key: value if key in free else _as_written(value) for key, value in manifest.items()}
    try:
        path.write_bytes(json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode())
    except UnicodeEncodeError as error:
        cause = "its text has an invalid Unicode character (half of a surrogate pair). Remove it."
        raise GatekeeperError(Fault(cause, str(path))) from error


def _as_written(value: object) -> object:
    """Keep numbers as they were written.

    Version 1.10 must not become 1.1. Where a number is wanted, its text will do.
    """
    if isinstance(value, Mapping):
        return {key: _as_written(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_written(item) for item in value]
    return str(value) if isinstance(value, Written) else value
