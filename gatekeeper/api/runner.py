"""A runner: it loads one kind of model, in the model's own process."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Literal

from gatekeeper.api.metric import Declared

INPUTS = ("path", "entry", "input", "threads")

BatchForm = Literal["numpy", "pandas", "polars", "columns"]
"""`columns` is a dict from each feature's name to its array."""
FeatureType = Literal["number", "text"]


@dataclass(frozen=True)
class Loaded:
    """What a runner returns: a loaded model, and what it is known to take and give.

    A runner that knows none of this may return a bare `predict` function instead.
    """

    predict: Callable[[Any], Any]
    """Takes a batch, and returns an array or named columns. The probes time this call."""
    _: KW_ONLY
    input: BatchForm | None = None
    """The type of batch that `predict` takes. By default the manifest's, or else `numpy`."""
    features: Sequence[str] | None = None
    """The names of the columns that it takes, in order, if the model knows them."""
    width: int | None = None
    """How many values it takes for each row, if it does not know their names."""
    types: Mapping[str, FeatureType] | FeatureType = field(default_factory=dict)
    """For some features, or one for all. A CSV file cannot say whether 10115 is a number."""
    classes: Sequence[Any] | None = None
    """The class of each column of its scores."""
    prepare: Callable[[Any], Any] | None = None
    """Turns a batch into the argument of `predict`. The probes do not time it."""
    outputs: Callable[[Any], Any] | None = None
    """Is called in place of `predict` to make predictions, such as to add the class scores."""
    notes: Sequence[str] = ()
    """Sentences about the model for the verdict, such as that another version saved it."""


@dataclass(frozen=True)
class Runner(Declared):
    """A loader for one kind of model file. Its function runs in the model's own process.

    The function returns a `Loaded`. It can take `path`, `entry` (the manifest's `python`), `input`
    (the manifest's batch type) and `threads`. Import the model's library inside the function, so
    that other runs do not pay for it.
    """

    _: KW_ONLY
    suffixes: tuple[str, ...] = ()
    """The endings of the files that it is chosen for, such as `.onnx`."""
    marker: str | None = None
    """It is also chosen for a folder that holds a file of this name."""
    extras: Mapping[str, str] = field(default_factory=dict)
    """For each module that it may find missing, what to `pip install`."""
    companions: Callable[[Path], Iterable[Path]] | None = None
    """The other files that belong to the model at a path. Runs in the gate, so must not load it."""

    def __post_init__(self) -> None:
        self._expect_inputs(INPUTS)
        if isinstance(self.suffixes, str):
            raise TypeError(f"{self.name} needs a tuple of suffixes: ({self.suffixes!r},)")
