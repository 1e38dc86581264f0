"""The predictor, through which the gate calls a model, and the one that runs it in a process."""

import os
import sys
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl

from gatekeeper.common import progress
from gatekeeper.models.artifact import Artifact
from gatekeeper.models.features import Signature, cached_features, portable
from gatekeeper.models.process.environment import environment
from gatekeeper.models.process.process import Child, Limits
from gatekeeper.policy.schema import Settings
from gatekeeper.tables.table import Table

BATCH_BYTES = 64 * 2**20
_FIRST_BATCH, _PREDICTION_BATCH = 32, 2**16


class Predictor(Protocol):
    """A model that is ready to be called, wherever it runs."""

    @property
    def signature(self) -> Signature:
        """What the model says that it takes."""

    @property
    def notes(self) -> list[str]:
        """What the verdict should say about the model, as far as it has been run."""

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

    @property
    def notes(self) -> list[str]:
        said = self._loaded["notes"] if self._loaded else []
        return [f"About the {self.artifact.model.role}'s model: {note}" for note in said]

    @cached_property
    def signature(self) -> Signature:
        self.load()
        assert self._loaded is not None
        return Signature(*(self._loaded[name] for name in ("form", "features", "width", "types")))

    def features(self, table: Table, guess: bool = False) -> pl.DataFrame:
        return cached_features(table, self.artifact, self.signature, self.settings, guess)

    def predict(self, rows: pl.DataFrame) -> list[dict[str, Any]]:
        """Return the worker's reply for each batch. Batches grow for as long as they stay quick."""
        fixed, form = self.artifact.keys.batch_size, self.signature.form
        size, most = fixed or _FIRST_BATCH, rows_within(rows, BATCH_BYTES, _PREDICTION_BATCH)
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


def rows_within(rows: pl.DataFrame, size: int, most: int) -> int:
    """Return how many of these rows fit in `size` bytes: at least one, and at most `most`."""
    return int(np.clip(size * rows.height // max(rows.estimated_size(), 1), 1, most))
