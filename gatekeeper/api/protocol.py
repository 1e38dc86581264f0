"""A protocol: how rows are sent to one kind of model server, and how its answers are read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from gatekeeper.api.metric import Declared
from gatekeeper.api.runner import FeatureType

INPUTS = ("url", "name", "input", "features", "fetch")


@dataclass(frozen=True)
class Codec:
    """What a protocol returns: where to POST, and the JSON that goes each way."""

    url: str
    encode: Callable[[Any], Any]
    """Takes a polars data frame of rows, and returns the request's body."""
    decode: Callable[[Any], Any]
    """Takes the answer's body, and returns an array or named columns, as a runner's model does."""
    _: KW_ONLY
    encode_with_scores: Callable[[Any], Any] | None = None
    """Is used in place of `encode` to make predictions, unless the server refuses it."""
    by_position: bool = False
    """Whether the server tells columns apart only by their order."""
    features: Sequence[str] | None = None
    width: int | None = None
    types: Mapping[str, FeatureType] | FeatureType = field(default_factory=dict)
    """With `features` and `width`, what the server says that it takes. See `Loaded`."""


@dataclass(frozen=True)
class ModelProtocol(Declared):
    """A protocol that a manifest's `model` can name. Its function returns a `Codec`.

    The function can take the manifest's `url`, `name` and `input`, the `features` that the manifest
    or the policy lists, and `fetch`, which returns the JSON at an address or None if there is none.
    It makes no request of its own, so the gate can hold every one to the policy's `endpoints`.
    """

    def __post_init__(self) -> None:
        self._expect_inputs(INPUTS)
