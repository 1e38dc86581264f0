"""Tells whether a candidate is the baseline itself, as it is in CI after every promotion."""

from gatekeeper.engine.context import Context
from gatekeeper.governance.session import Session
from gatekeeper.governance.snapshot import take_snapshot


def is_unchanged(context: Context) -> bool:
    """Say whether the candidate has the baseline's files, read in the same way, under any names."""
    candidate = context.require_candidate()
    manifest, baseline = candidate.manifest, context.baseline
    with context.sources.cleanup:
        if baseline is not None:
            parts, version = take_snapshot(baseline, context).parts, baseline.manifest.version
        elif context.champion_of is not None and (
            champion := Session(context).champion(context.champion_of or manifest.name)
        ):
            parts, version = champion.promotion["parts"], champion.promotion["version"]
        else:
            return False
        # A served or imported model has no files, so only its version can tell it from another.
        fileless = manifest.model is not None and manifest.model.file is None
        if fileless and (version is None or version != manifest.version):
            return False
        return bool(take_snapshot(candidate, context).parts == parts)
