"""A model as the probes drive it: what is the same wherever it runs, and its form in a process."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cached_property

import numpy as np
import polars as pl
import psutil

from gatekeeper.api import Calls, Floats, Ints
from gatekeeper.models.features import portable
from gatekeeper.models.predictor import BATCH_BYTES, Predictor, ProcessPredictor, rows_within
from gatekeeper.models.process.memory import Watch, descendants, watching
from gatekeeper.policy.schema import Settings
from gatekeeper.tables.table import Table

DEFAULT_RUNS, MOST_CALLS = 1000, 50_000
HOPELESS_CALLS = 20
"""A model that has failed this many calls, and answered none, is taken to be down."""
_DEFAULT_WARMUP = 20
_EXERCISE_SECONDS = 5.0
_STAGED_BYTES = 2**20
_PROBE_BATCH = 2**18


class ProbedModel(ABC):
    """What a probe takes as `model`. Rows come in a seeded order, the same for every model."""

    is_local = True
    core: int | None = None
    """Where its last block ran."""

    def __init__(
        self, served: Predictor, settings: Settings, table: Callable[[], Table], batch_size: int
    ) -> None:
        self._predictor, self._table, self._seed = served, table, settings.seed
        self._probes, self.batch_size = settings.probes, batch_size
        self._next_row = self.calls_made = 0

    @abstractmethod
    def block(self, calls: int, core: int | None = None) -> Floats:
        """Make calls one after another, and return a column for each.

        The rows are its seconds, its CPU seconds, and 1 if it failed.
        """

    @abstractmethod
    def offer(self, rate: float, calls: int) -> Calls:
        """Send requests at `rate` a second, whether or not earlier ones are back."""

    @property
    @abstractmethod
    def process(self) -> psutil.Process:
        """The process that the model runs in."""

    @cached_property
    def _rows(self) -> pl.DataFrame:
        return self._predictor.features(self._table())

    @cached_property
    def _order(self) -> Ints:
        return np.random.default_rng(self._seed).permutation(self._rows.height)

    @cached_property
    def largest_batch(self) -> int:
        return rows_within(self._rows, BATCH_BYTES, _PROBE_BATCH)

    @cached_property
    def most_calls(self) -> int:
        """How many batches may wait in the process without showing in its memory."""
        return max(1, rows_within(self._rows, _STAGED_BYTES, _PROBE_BATCH) // self.batch_size)

    def seek(self, row: int) -> None:
        self._next_row = row

    def warm_up(self) -> list[float]:
        return self._repeat(self._probes.warmup, _DEFAULT_WARMUP, self._probes.seconds / 4)

    def exercise(self) -> None:
        self.warm_up()
        self._repeat(self._probes.runs, DEFAULT_RUNS, min(_EXERCISE_SECONDS, self._probes.seconds))

    def _take(self, rows: int) -> pl.DataFrame:
        """Return the next rows in the seeded order, which starts again at its end."""
        at = self._order[(self._next_row + np.arange(rows)) % len(self._order)]
        self._next_row += rows
        return self._rows[at]

    def _repeat(self, asked: int | None, usual: int, seconds: float) -> list[float]:
        """Make as many calls as the policy `asked`, or else the `usual` number within `seconds`."""
        deadline, taken = time.monotonic() + seconds, list[float]()
        while len(taken) < (usual if asked is None else asked):
            taken.append(float(self.block(1)[0, 0]))
            if asked is None and time.monotonic() > deadline:
                break
        return taken


class ProbedProcess(ProbedModel):
    """A model in a process. With `tolerant`, an exception fails one call and not the run."""

    def __init__(
        self,
        served: ProcessPredictor,
        table: Callable[[], Table],
        batch_size: int,
        *,
        tolerant: bool = False,
    ) -> None:
        super().__init__(served, served.settings, table, batch_size)
        self._served, self._child, self.load = served, served.child, served.load
        self._tolerant, self._answered = tolerant, False
        self._doing = "being called"

    @property
    def process(self) -> psutil.Process:
        return psutil.Process(self._child.worker)

    def stage(self, rows: int, count: int = 1) -> None:
        batches = portable(self._take(rows * count), self._served.signature.form)
        self._doing = f"being called with batches of {rows:,}"
        self._child.ask(self._doing, "stage", rows=batches, batch_size=rows, count=count)

    def call(self) -> float:
        self.calls_made += 1
        return float(self._child.ask(self._doing, "call")["times"][0, 0])

    def block(self, calls: int, core: int | None = None) -> Floats:
        if self._tolerant:
            seconds, failed = np.array([self._attempt() for _ in range(calls)]).T
            return np.vstack([np.where(failed, self._probes.timeout, seconds), 0 * seconds, failed])
        self.load()
        before = self._helpers_cpu()
        self.stage(self.batch_size, calls)
        reply = self._child.ask(self._doing, "call", core=core)
        self.core, self.calls_made = reply["core"], self.calls_made + calls
        seconds, cpu = reply["times"]
        helpers = max(self._helpers_cpu() - before, 0) / calls
        return np.vstack([seconds, cpu + helpers, np.zeros(calls)])

    def offer(self, rate: float, calls: int) -> Calls:
        """Call the model as each request falls due. It takes one at a time, so the others queue.

        The queue is worked out from the model's own times, and so holds none of the gate's.
        """
        seconds, failed = np.full(calls, self._probes.timeout), np.ones(calls, bool)
        start, free_at = time.monotonic(), 0.0
        for at in range(calls):
            due = at / rate
            if free_at - due >= self._probes.timeout:
                continue  # its caller has given up before its turn
            time.sleep(max(start + due - time.monotonic(), 0))
            took, raised = self._attempt()
            free_at = max(free_at, due) + took
            if not raised and free_at - due < self._probes.timeout:
                seconds[at], failed[at] = free_at - due, False
        return Calls(seconds, failed, np.zeros(calls))

    def watching(self) -> AbstractContextManager[Watch]:
        child = self._child
        assert child.worker is not None
        child.ask(self._doing, "trim")
        return watching(child.keeper, child.worker, lambda: child.ask(self._doing, "usage"))

    def _attempt(self) -> tuple[float, bool]:
        """Make one call, and return its seconds and whether it failed."""
        self.stage(self.batch_size)
        reply = self._child.ask(self._doing, "attempt")
        self.calls_made += 1
        self._answered |= reply["failure"] is None
        if not self._answered and self.calls_made >= HOPELESS_CALLS:
            self._child.fail(reply["failure"])
        return reply["seconds"], reply["failure"] is not None

    def _helpers_cpu(self) -> float:
        """Return the CPU seconds so far of every process that the model has started."""
        total = 0.0
        with suppress(psutil.Error):
            for process in (self._child.keeper, *descendants(self._child.keeper)):
                with suppress(psutil.Error):
                    used = process.cpu_times()
                    total += used.children_user + used.children_system
                    if process.pid not in (self._child.keeper.pid, self._child.worker):
                        total += used.user + used.system
        return total

    def _repeat(self, asked: int | None, usual: int, seconds: float) -> list[float]:
        self.load()
        return super()._repeat(asked, usual, seconds)
