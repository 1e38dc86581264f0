"""Which files of a folder are policies, and each of them sealed."""

import hashlib
from pathlib import Path

from gatekeeper.common import limits, pinned
from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.files import holds_json_rows
from gatekeeper.documents.parse import read_document
from gatekeeper.governance.digests import plugin_versions, resolve_policy
from gatekeeper.governance.sealing import Seal
from gatekeeper.ledger.records import hash_json
from gatekeeper.models.manifest import MANIFEST_SUFFIXES
from gatekeeper.models.manifest_keys import Manifest
from gatekeeper.policy.schema import Settings
from gatekeeper.policy.sections import find_sections
from gatekeeper.registry import Registry
from gatekeeper.server.jobs import PolicyFiles, Ready

_TELLING = Settings.model_fields.keys() - Manifest.model_fields.keys() - {"seed", "plugins"}
_REPORT_KEYS = {"verdict", "schema"}


def load_policies(folder: Path, files: PolicyFiles | None = None) -> tuple[dict[str, Seal], Ready]:
    """Load `files`, or else the folder's policies, by file name without the suffix.

    Any fault is raised, unless it is only a parent's.
    """
    found = dict.fromkeys(files.served) if files else _policy_files(folder)
    contents = dict(files.contents) if files else {}
    hashes: dict[str, list[str]] = {}
    seals: dict[str, Seal] = {}
    faults: list[Fault] = []
    unsealed: dict[Path, GatekeeperError] = {}
    for path in found:
        if path.stem in seals:
            faults.append(Fault("another policy has this name. Rename one.", str(path)))
            continue
        try:
            with pinned.pinning(contents), pinned.collecting() as read:
                seals[path.stem] = Seal(path)
            contents |= read
            hashes[path.stem] = [hashlib.sha256(data).hexdigest() for data in read.values()]
        except GatekeeperError as error:
            unsealed[path] = error
    # A parent may lack only what its children add. A fault that they inherit is theirs too.
    parents = {(path.parent / each).resolve() for path, each in found.items() if each}
    skipped = [str(error) for path, error in unsealed.items() if path.resolve() in parents]
    faults += [
        f for path in unsealed if path.resolve() not in parents for f in unsealed[path].faults
    ]
    if faults:
        raise GatekeeperError(*dict.fromkeys(faults))
    if not seals:
        cause = "there is no policy to serve in this folder. Add one, such as prod.yaml."
        raise GatekeeperError(Fault(cause, str(folder)), *skipped)
    digests = {
        name: {
            "policy": hash_json(resolve_policy(seal.policy)),
            "plugins": hash_json(plugin_versions(seal.policy)),
            "bytes": hash_json(hashes[name]),
        }
        for name, seal in seals.items()
    }
    files = PolicyFiles(served=[path for path in found if path not in unsealed], contents=contents)
    return seals, Ready(policies=digests, files=files, skipped=skipped)


def _policy_files(folder: Path) -> dict[Path, str | None]:
    """Map each policy in a folder to what it extends. Manifests and reports are passed over."""
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        cause = f"cannot be read as a folder of policies: {error.strerror}."
        raise GatekeeperError(Fault(cause, str(folder))) from error
    found: dict[Path, str | None] = {}
    telling = _TELLING | find_sections(Registry()).keys()
    for path in (path for path in paths if path.suffix.lower() in MANIFEST_SUFFIXES):
        try:
            content = read_document(path).content
        except GatekeeperError:
            if _is_data(path):
                continue
            raise
        keys = set(content) if isinstance(content, dict) else set()
        if keys & telling and not keys >= _REPORT_KEYS:
            parent = content.get("extends")
            found[path] = parent if isinstance(parent, str) and "\0" not in parent else None
    return found


def _is_data(path: Path) -> bool:
    if path.suffix.lower() == ".json" and path.is_file():
        return holds_json_rows(path) or path.stat().st_size > limits.DOCUMENT_BYTES
    return path.is_dir()
