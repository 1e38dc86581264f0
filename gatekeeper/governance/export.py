"""`export`: writes a champion's manifest and stored files to a folder, each checked on the way."""

import hashlib
import json
import posixpath
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gatekeeper.common.errors import Fault, GatekeeperError, quote
from gatekeeper.common.paths import expect_output
from gatekeeper.common.submission import rewrite_paths
from gatekeeper.ledger.records import Answer, LedgerRecord

MANIFEST = "manifest.json"
Fetch = Callable[[str, int], bytes | None]
"""Takes a file's SHA-256 and a number from 0. Returns that part of it, or None past its end."""


def list_contents(promotion: LedgerRecord) -> Answer:
    """Return what `write_export` needs to know of a promotion."""
    keys = ("id", "name", "version", "manifest", "folder", "files")
    return {key: promotion[key] for key in keys} | {"stage": promotion.stage}


def write_export(contents: Answer, fetch: Fetch, out: Path) -> Answer:
    """Write a champion to the new or empty folder `out`, whole or not at all. Return what is there.

    `contents` may come from a server, so no name in it is trusted to stay inside the folder.
    """
    expect_output(out / MANIFEST)
    try:
        target = out.resolve()
        if target.exists() and any(target.iterdir()):
            cause = "this folder is not empty, so nothing was written. Name a new one."
            raise GatekeeperError(Fault(cause, str(out), code="output_exists"))
        target.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target, prefix=".gatekeeper-") as draft:
            root = Path(draft)
            for name, sha256 in contents["files"].items():
                _write_file(_place(root, name), name, sha256, fetch)
            manifest, content = _place_manifest(contents["manifest"], contents["folder"])
            _place(root, manifest).write_text(json.dumps(content, indent=2) + "\n")
            # The manifest goes last, so that it never names a file that is not there.
            for path in sorted(root.iterdir(), key=lambda each: each.name == MANIFEST):
                path.rename(target / path.name)
    except OSError as error:
        cause = f"cannot write the champion here: {error.strerror}."
        raise GatekeeperError(Fault(cause, str(out), code="unwritable_output")) from error
    facts = {key: contents[key] for key in ("name", "version", "stage", "files")}
    return facts | {"promotion": contents["id"], "manifest": str(out / manifest)}


def _write_file(path: Path, name: str, sha256: str, fetch: Fetch) -> None:
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for data in _fetch_parts(sha256, fetch):
            digest.update(data)
            file.write(data)
    if digest.hexdigest() != sha256:
        raise GatekeeperError(
            f"The champion's file {quote(name)} is missing or was changed, so nothing was "
            "exported. Run `gatekeeper ledger verify`, and restore a backup.",
            code="damaged_file",
        )


def _fetch_parts(sha256: str, fetch: Fetch) -> Iterator[bytes]:
    for part in count():
        if not (data := fetch(sha256, part)):
            return
        yield data


def _place(root: Path, name: str) -> Path:
    """Return the path of a stored file under `root`, after making its folder."""
    path = (root / name).resolve()
    if not path.is_relative_to(root):
        cause = f"The stored file {quote(name)} would lie outside the folder. Nothing was exported."
        raise GatekeeperError(cause, code="damaged_file")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _place_manifest(stored: dict[str, Any], folder: str) -> tuple[str, dict[str, Any]]:
    """Return where the manifest goes, and its content, with paths that are relative to there."""

    def rebase(path: str) -> str:
        return posixpath.normpath(posixpath.join(folder, path))

    model = dict(stored.get("model", {}))
    if "python" in model:
        source, _, function = model["python"].rpartition(":")
        if not source.endswith(".py"):  # a module is looked for beside its manifest
            return posixpath.join(folder, MANIFEST), stored
        model["python"] = f"{rebase(source)}:{function}"
    if "path" in model:
        model["path"] = rebase(model["path"])
    if "files" in model:
        model["files"] = list(map(rebase, model["files"]))
    return MANIFEST, rewrite_paths(stored, rebase) | ({"model": model} if model else {})
