"""A CI gate that promotes a model only when it is shown to be better."""

from typing import TYPE_CHECKING, Any

from gatekeeper.common.errors import GatekeeperError

if TYPE_CHECKING:
    from gatekeeper.library import (
        Canary,
        Explanation,
        Selection,
        Verdict,
        canary,
        check,
        explain,
        promote,
        select,
    )

__all__ = [
    "Canary",
    "Explanation",
    "GatekeeperError",
    "Selection",
    "Verdict",
    "canary",
    "check",
    "explain",
    "promote",
    "select",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `gatekeeper --help` and plugins do not pay for the engine.
    if name not in __all__:
        raise AttributeError(f"module 'gatekeeper' has no attribute {name!r}")
    import gatekeeper.library

    return getattr(gatekeeper.library, name)
