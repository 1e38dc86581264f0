"""The predictor, through which the gate calls a model, and the one that runs it in a process."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl
import psutil

from gatekeeper.api import Floats, Ints
from gatekeeper.common import progress
from gatekeeper.models.artifact import Artifact
from gatekeeper.models.features import Signature, portable, select_features
from gatekeeper.models.process.environment import environment
from gatekeeper.models.process.memory import Watch, descendants, watching
from gatekeeper.models.process.process import Child, Limits
from gatekeeper.policy.schema import Settings
from gatekeeper.tables.table import Table

DEFAULT_RUNS = 1000
_DEFAULT_WARMUP = 20
_EXERCISE_SECONDS = 5.0
_BATCH_BYTES = 64 * 2**20
_STAGED_BYTES = 2**20
_FIRST_BATCH, _PREDICTION_BATCH, _PROBE_BATCH = 32, 2**16, 2**18


class Predictor(Protocol):
    """A model that is ready to be called, wherever it runs."""

    @property
    def signature(self) -> Signature:
        """What the model says that it takes."""

    def features(self, table: Table, guess: bool = False) -> pl.DataFrame:
        """Return the model's inputs from a table. With `guess`, unnamed ones are taken in order."""

    def predict(self, rows: pl.DataFrame) -> list[dict[str, Any]]:
        """Return a reply for each batch of rows, with its named `columns` and its `classes`."""

    def close(self) -> None:
        """Release the model. It must be safe to call twice."""


class ProcessPredictor:
    """`threads` is None to leave the model's libraries their own choice."""

    def __init__(self, artifact: Artifact, settings: Settings, threads: int | None) -> None:
        self.artifact, self.settings, self._threads = artifact, settings, threads
        probes, model = settings.probes, artifact.model
        self.child = Child(
            model,
            f"the {model.role}'s model",
            artifact.name,
            model.document.folder,
            environment(threads, probes.env),
            Limits(probes.timeout, probes.memory),
        )
        self._loaded: dict[str, Any] | None = None

    def close(self) -> None:
        self.child.close()

    def greet(self) -> None:
        """Wait until the process is idle, with the runner found and nothing of the model's."""
        runner = self.artifact.runner
        self.child.greet(
            plugin=runner.plugin,
            file=None if runner.plugin.installed else Path(runner.plugin.origin).resolve(),
            runner=runner.item.name,
            path=[os.path.abspath(entry) for entry in sys.path],  # noqa: PTH100
        )

    def load(self) -> float:
        if self._loaded is None:
            keys, model = self.artifact.keys, self.artifact.model
            progress.step(f"Loading the {model.role}'s model")
            path = keys.file and keys.file.absolute()
            folders = [*([path.parent] if path else []), model.document.folder.absolute()]
            offers = {"path": path, "entry": keys.python, "input": keys.input}
            self._loaded = self.child.ask(
                "loading",
                "load",
                offers=offers | {"threads": self._threads},
                options=keys.options,
                folders=[str(folder) for folder in folders],
            )
        return float(self._loaded["seconds"])

    @cached_property
    def signature(self) -> Signature:
        self.load()
        assert self._loaded is not None
        return Signature(*(self._loaded[name] for name in ("form", "features", "width", "types")))

    def features(self, table: Table, guess: bool = False) -> pl.DataFrame:
        signature = self.signature
        key = ("features", self.artifact.model.manifest.columns, self.artifact.keys, signature)
        return table.derived(
            repr((key, guess)),
            lambda: select_features(table, self.artifact, signature, self.settings, guess),
        )

    def predict(self, rows: pl.DataFrame) -> list[dict[str, Any]]:
        """Return the worker's reply for each batch. Batches grow for as long as they stay quick."""
        fixed, form = self.artifact.keys.batch_size, self.signature.form
        size, most = fixed or _FIRST_BATCH, _rows_within(rows, _BATCH_BYTES, _PREDICTION_BATCH)
        quick = min(0.5, self.settings.probes.timeout / 16)
        replies, done, ready = [], 0, None
        while done < rows.height:
            progress.step(f"Running the {self.artifact.model.role}'s model on row {done + 1:,}")
            count = min(size, rows.height - done)
            batch = portable(rows.slice(done, count), form) if ready is None else ready
            doing = f"predicting rows {done + 1:,} to {done + count:,}"
            self.child.send(doing, "predict", rows=batch, batch_size=count)
            done, settled = done + count, bool(fixed) or size >= most
            # Once the size is known, the next batch is made while the model works.
            ready = (
                portable(rows.slice(done, size), form) if settled and done < rows.height else None
            )
            replies.append(self.child.receive())
            if not settled and replies[-1]["seconds"] < quick:
                size = min(size * 4, most)
        return replies


class ProbedModel:
    """What a probe takes as `model`. Rows come in a seeded order, the same for every model."""

    def __init__(
        self, served: ProcessPredictor, table: Callable[[], Table], batch_size: int
    ) -> None:
        self._served, self._table, self.batch_size = served, table, batch_size
        self._child, self._probes = served.child, served.settings.probes
        self.core: int | None = None
        """Where its last block ran."""
        self._next_row = 0
        self._doing = "being called"
        self.load = served.load

    @cached_property
    def _rows(self) -> pl.DataFrame:
        return self._served.features(self._table())

    @cached_property
    def _order(self) -> Ints:
        return np.random.default_rng(self._served.settings.seed).permutation(self._rows.height)

    @cached_property
    def largest_batch(self) -> int:
        return _rows_within(self._rows, _BATCH_BYTES, _PROBE_BATCH)

    @cached_property
    def most_calls(self) -> int:
        """How many batches may wait in the process without showing in its memory."""
        return max(1, _rows_within(self._rows, _STAGED_BYTES, _PROBE_BATCH) // self.batch_size)

    @property
    def process(self) -> psutil.Process:
        return psutil.Process(self._child.worker)

    def seek(self, row: int) -> None:
        self._next_row = row

    def stage(self, rows: int, count: int = 1) -> None:
        at = self._order[(self._next_row + np.arange(rows * count)) % len(self._order)]
        self._next_row += rows * count
        self._doing = f"being called with batches of {rows:,}"
        batches = portable(self._rows[at], self._served.signature.form)
        self._child.ask(self._doing, "stage", rows=batches, batch_size=rows, count=count)

    def call(self) -> float:
        return float(self._child.ask(self._doing, "call")["times"][0, 0])

    def block(self, calls: int, core: int | None = None) -> Floats:
        """Return the seconds that each of `calls` calls took, above the CPU seconds
        of its process.
        """
        self.stage(self.batch_size, calls)
        reply = self._child.ask(self._doing, "call", core=core)
        self.core = reply["core"]
        times: Floats = reply["times"]
        return times

    def warm_up(self) -> list[float]:
        return self._repeat(self._probes.warmup, _DEFAULT_WARMUP, self._probes.seconds / 4)

    def exercise(self) -> None:
        self.warm_up()
        self._repeat(self._probes.runs, DEFAULT_RUNS, min(_EXERCISE_SECONDS, self._probes.seconds))

    def watching(self) -> AbstractContextManager[Watch]:
        child = self._child
        assert child.worker is not None
        child.ask(self._doing, "trim")
        return watching(child.keeper, child.worker, lambda: child.ask(self._doing, "usage"))

    def helpers_cpu(self) -> float:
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
        """Make as many calls as the policy `asked`, or else the `usual` number within `seconds`."""
        self.load()
        deadline, taken = time.monotonic() + seconds, list[float]()
        while len(taken) < (usual if asked is None else asked):
            taken.append(float(self.block(1)[0, 0]))
            if asked is None and time.monotonic() > deadline:
                break
        return taken


def _rows_within(rows: pl.DataFrame, size: int, most: int) -> int:
    return int(np.clip(size * rows.height // max(rows.estimated_size(), 1), 1, most))
