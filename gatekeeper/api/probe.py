"""A probe: a number about the running model, whose signature says what it needs."""

import math
from contextlib import AbstractContextManager, suppress
from dataclasses import KW_ONLY, dataclass
from typing import Literal, Protocol

from gatekeeper.api.arrays import Bools, Floats
from gatekeeper.api.metric import Declared, Unfit

TIMINGS = ("seconds", "cpu_seconds", "failed")
LIVE = ("model", "process")
INPUTS = (*TIMINGS, *LIVE, "batch_size", "files")

LONGEST_LAG = 1.0
"""The gate stops sending when it is this many seconds behind its own schedule."""
_LATE_SECONDS, _LATE_SHARE = 0.025, 0.05


@dataclass(frozen=True)
class Reading:
    """A probe's result with a `note`, which the verdict shows beside the value."""

    value: float
    note: str


@dataclass(frozen=True)
class Calls:
    """The timings of requests that were sent at a fixed rate. Arrays have an entry for each."""

    seconds: Floats
    """The seconds from each request's scheduled time to its answer, or the timeout if it failed."""
    failed: Bools
    lag: Floats
    """The seconds between each request's scheduled time and when the gate really sent it."""

    def is_behind(self, rate: float) -> bool:
        """Return whether the gate sent requests more slowly than `rate`, which voids the test."""
        late = self.lag > max(_LATE_SECONDS, 1 / rate)
        return bool(late.mean() > _LATE_SHARE or self.lag.max() > LONGEST_LAG + 1 / rate)


def parse_seconds(written: str | float) -> float:
    """Return the seconds in an option such as `50ms`, or raise `Unfit`."""
    from gatekeeper.documents.fields import quantity

    with suppress(ValueError):
        if (amount := quantity(written)).unit in (None, "seconds") and amount.value > 0:
            return amount.value
    raise Unfit(f"'{written}' is not a time above 0, such as 50ms.")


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
        """Send one batch of real rows to the model's process, for `call` to use."""

    def call(self) -> float:
        """Call the model on the staged batch, and give the seconds that it took."""

    def warm_up(self) -> list[float]:
        """Make the policy's warm-up calls, and return the seconds that each took."""

    def offer(self, rate: float, calls: int) -> Calls:
        """Send requests at `rate` a second, whether or not earlier ones are back."""

    def watching(self) -> AbstractContextManager[Memory]:
        """Track the process's memory during a `with` block."""


@dataclass(frozen=True)
class Probe(Declared):
    """A measurement of a running model that a rule can name under `metric`.

    The function returns a number, a `Reading`, a `Quantile` of its timings or a `Share` of its
    calls. It can take `seconds`, `cpu_seconds` and `failed` (arrays with an entry for each timed
    call), `batch_size`, and `files` (the paths of the model's files).
    In place of timings it can take `model`, a
    `ServedModel`, or `process`, the `psutil.Process` of the model.
    """

    _: KW_ONLY
    better: Literal["higher", "lower"]
    unit: Literal["ratio", "seconds", "bytes"] | None = None
    bounds: tuple[float, float] = (0, math.inf)
    repeats: int = 1
    """For a probe of `model` or `process`, how many fresh processes to measure for its interval."""
    under_load: bool = False
    """If True and the policy sets a `rate`, calls are sent at that rate and not one after another.
    """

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
