"""A model store: a registry whose models can be named in place of a manifest."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from gatekeeper.api.metric import Declared

INPUTS = ("uri", "folder")


@dataclass(frozen=True)
class Fetched:
    """What a store returns once it has copied a model into the folder that the gate offered."""

    uri: str
    """The address of exactly this version, even if an alias was asked for."""
    manifest: Mapping[str, Any]
    """The model's manifest, with paths relative to that folder."""


@dataclass(frozen=True)
class Aliases:
    """How `promote --alias` works on a store. Each function takes the `uri` of a `Fetched`."""

    holder: Callable[[str, str], str | None]
    """Takes the `uri` and an alias. Returns the `uri` of the version that has the alias, or None.
    """
    attach: Callable[[str, Mapping[str, str]], None]
    """Takes the `uri` and reports by file name, and stores them. It must be safe to repeat."""
    move: Callable[[str, str], None]
    """Takes the `uri` and an alias, and gives the version that alias. It must be safe to repeat."""


@dataclass(frozen=True)
class Store(Declared):
    """A model registry whose addresses can stand for a manifest. Its name is the URI's scheme.

    The function takes a `uri` and an empty `folder`, copies the model there, and returns a
    `Fetched`. Raise `Unfit` for whatever goes wrong with the store, in words that hold no secret.
    """

    _: KW_ONLY
    aliases: Aliases | None = None

    def __post_init__(self) -> None:
        self._expect_inputs(INPUTS)
