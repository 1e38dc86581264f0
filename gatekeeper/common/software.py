"""The versions of the software that judges."""

import platform
from contextlib import suppress
from functools import cache
from importlib import metadata

_DISTRIBUTIONS = ("model-gatekeeper", "numpy", "scipy", "polars")


@cache
def list_versions() -> dict[str, str]:
    """Return the version of Python, and of each library that the figures depend on."""
    versions = {}
    for name in _DISTRIBUTIONS:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions | {"Python": platform.python_version()}
