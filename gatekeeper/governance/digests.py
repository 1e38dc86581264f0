"""What a record says that a verdict rests on: the model, the data, the policy and the plugins."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from gatekeeper.common.source import TableSource
from gatekeeper.documents.fields import Quantity, is_frame
from gatekeeper.engine.context import Context
from gatekeeper.governance.snapshot import Snapshot
from gatekeeper.ledger.records import hash_json
from gatekeeper.policy.load import Policy
from gatekeeper.results.verdict import Verdict


def describe_inputs(
    context: Context, verdict: Verdict, snapshot: Snapshot | None, test_sets: list[str]
) -> dict[str, Any]:
    policy, plugins = resolve_policy(context.policy), plugin_versions(context.policy)
    datasets = digest_datasets(context)
    tables = {} if snapshot is None else snapshot.parts
    data = [datasets, test_sets, {key: tables[key] for key in tables.keys() - {"model", "reading"}}]
    return {
        "version": verdict.candidate and verdict.candidate.version,
        "policy": policy,
        "policy_file": policy_file(context.policy),
        "plugins": plugins,
        "datasets": datasets,
        "digests": {
            "model": snapshot and snapshot.model_digest,
            "data": hash_json(data),
            "policy": hash_json(policy),
            "plugins": hash_json(plugins),
        },
    }


def resolve_policy(policy: Policy) -> dict[str, Any]:
    """Return the settings and rules after `extends`.

    They do not depend on comments, layout or where the policy is checked out.
    """
    settings = _plain(policy.settings)
    for key in ("extends", "plugins"):
        settings.pop(key, None)
    rules = {rule.id: _plain(rule.keys) for rule in policy.rules}
    return {"settings": settings, "rules": rules}


def policy_file(policy: Policy) -> str | None:
    """Return the policy's path from the working folder, or None if it is not a file."""
    own = policy.documents[-1]
    return Path(os.path.relpath(own.name)).as_posix() if own.sha256 else None


def plugin_versions(policy: Policy) -> list[list[str]]:
    """Return an installed plugin's distribution and version; a one-file plugin's SHA-256."""
    registry = policy.registry
    installed = [[each.name, each.origin] for each in registry.plugins.values() if each.installed]
    return sorted([*installed, *([path.name, sha] for path, sha in registry.files.items())])


def digest_datasets(context: Context) -> dict[str, str]:
    """Return the SHA-256 of each of the policy's tables that the run has read, by split."""
    datasets = context.policy.settings.datasets
    digests = {split: context.sources.find_digest(table) for split, table in datasets.items()}
    return {split: digest for split, digest in digests.items() if digest}


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return {key: _plain(item) for key, item in value if item is not None}
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Quantity):
        return value.text
    if isinstance(value, Path):
        return value.name
    if isinstance(value, TableSource):
        return value.to_keys()
    if is_frame(value):
        return "a data frame"
    return json.loads(json.dumps(value, default=str), parse_constant=str)
