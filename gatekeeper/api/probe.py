"""A probe: a number about the running model, whose signature says what it needs."""

import math
from contextlib import AbstractContextManager
from dataclasses import KW_ONLY, dataclass
from typing import Literal, Protocol

from gatekeeper.api.metric import Declared

TIMINGS = ("seconds", "cpu_seconds")
LIVE = ("model", "process")
INPUTS = (*TIMINGS, *LIVE, "batch_size", "files")


@dataclass(frozen=True)
class Reading:
    """A probe's result with a `note`, which the verdict shows beside the value."""

    value: float
    note: str


class Memory(Protocol):
    """The resident bytes of the model's process and its descendants, shared pages counted once."""

    @property
    def start(self) -> int:
        """The bytes in use when the watch began."""

    @property
    def peak(self) -> int:
        """The most bytes in use at any time since."""


class ServedModel(Protocol):
    """The input `model` of a probe: the model in a new process, loaded when first needed."""

    @property
    def largest_batch(self) -> int:
        """The most rows that a probe should put in one batch."""

    def load(self) -> float:
        """Load the model, and give the seconds that it took."""

    def exercise(self) -> None:
        """Call the model as often, and with batches as large, as the policy says."""

    def stage(self, rows: int) -> None:
        """Hand the process one batch of real rows."""

    def call(self) -> float:
        """Call the model on the staged batch, and give the seconds that it took."""

    def watching(self) -> AbstractContextManager[Memory]:
        """Follow the memory for the length of a `with` block."""


@dataclass(frozen=True)
class Probe(Declared):
    """A measurement of a running model that a rule can name under `metric`.

    The function returns a number, a `Reading`, or a `Quantile` of its timings. It can take
    `seconds` and `cpu_seconds` (arrays with an entry for each timed call), `batch_size`, and
    `files` (the paths of the model's files). In place of timings it can take `model`, a
    `ServedModel`, or `process`, the `psutil.Process` of the model.
    """

    _: KW_ONLY
    better: Literal["higher", "lower"]
    unit: Literal["ratio", "seconds", "bytes"] | None = None
    bounds: tuple[float, float] = (0, math.inf)
    repeats: int = 1
    """For a probe of `model` or `process`: how many new processes an interval is taken from."""

    def __post_init__(self) -> None:
        self._expect_inputs(INPUTS)
        if self.better not in ("higher", "lower"):
            raise TypeError(f"{self.name} has better={self.better!r}. Use 'higher' or 'lower'")
        if self.timed and self.live:
            raise TypeError(f"{self.name} takes timings, so it cannot take a process as well")

    @property
    def timed(self) -> bool:
        """Whether the function takes timings."""
        return any(name in self.inputs for name in TIMINGS)

    @property
    def live(self) -> bool:
        """Whether the function takes the running model or its process."""
        return any(name in self.inputs for name in LIVE)
