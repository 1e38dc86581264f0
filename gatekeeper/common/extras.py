"""Imports a library that only one of the package's extras installs."""

from importlib import import_module
from typing import Any

from gatekeeper.common.errors import GatekeeperError


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Import and return `module`, or raise an error that says which extra `purpose` needs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise GatekeeperError(
            f"{purpose} needs {error.name or module}. Install it with "
            f"`pip install 'model-gatekeeper[{extra}]'`.",
            code="missing_extra",
        ) from error
