"""A CI gate that promotes a model only when it is shown to be better."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gatekeeper.common.errors import GatekeeperError

if TYPE_CHECKING:
    from gatekeeper.engine.judging import check
    from gatekeeper.governance.promotion import promote
    from gatekeeper.results.selection import Selection
    from gatekeeper.results.verdict import Verdict
    from gatekeeper.selection.choose import select

__all__ = ["GatekeeperError", "Selection", "Verdict", "check", "promote", "select"]

# Imported on first use, so that `gatekeeper --help` and plugins do not pay for the engine.
_HOMES = {
    "check": "gatekeeper.engine.judging",
    "promote": "gatekeeper.governance.promotion",
    "select": "gatekeeper.selection.choose",
    "Selection": "gatekeeper.results.selection",
    "Verdict": "gatekeeper.results.verdict",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gatekeeper' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
