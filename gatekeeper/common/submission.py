"""What a client and a server must agree on: the files that a manifest names, and their keys."""

from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from typing import Any

from gatekeeper.common.source import is_source_mapping

BASELINES = ("trivial", "ledger")
"""The only ones that a request may ask for. Neither names a place."""
COMMIT = r"^[0-9a-f]{7,64}$"


def rewrite_paths(manifest: Mapping[str, Any], replace: Callable[[str], str]) -> dict[str, Any]:
    """Return the manifest without its model, and with `replace` applied to each path that is left.

    Whatever is not text is kept as it is, for the manifest's validation to refuse.
    """

    def path(value: object) -> object:
        if isinstance(value, Mapping) and "path" in value:
            return {**value, "path": path(value["path"])}
        return replace(value) if isinstance(value, str) else value

    content = {key: value for key, value in manifest.items() if key != "model"}
    for key in ("predictions", "metrics", "folds", "history"):
        value = content.get(key)
        if isinstance(value, str):
            content[key] = replace(value)
        elif isinstance(value, Mapping) and key == "predictions" and not is_source_mapping(value):
            content[key] = {split: path(each) for split, each in value.items()}
        elif isinstance(value, Mapping) and key != "metrics":
            content[key] = path(value)
    return content


def references(manifest: Mapping[str, Any]) -> list[str]:
    found: dict[str, str] = {}
    rewrite_paths(manifest, lambda path: found.setdefault(path, path))
    return list(found)


def make_upload_key(reference: str) -> str:
    """Return the name under which a path is uploaded. `./a.csv` and `a.csv` get the same."""
    return str(PurePosixPath(reference))
