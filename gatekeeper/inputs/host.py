"""Starts the models of one run, each only when it is needed, and ends them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Protocol

import numpy as np

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.inputs.agreement import DISAGREEMENT, SAMPLE_ROWS, expect_agreement
from gatekeeper.inputs.aligned import Aligned
from gatekeeper.inputs.predicted import tabulate_replies
from gatekeeper.models.artifact import Artifact
from gatekeeper.models.features import UNNAMED
from gatekeeper.models.manifest import Model
from gatekeeper.models.predictor import Predictor, ProcessPredictor
from gatekeeper.models.probed import ProbedModel, ProbedProcess
from gatekeeper.models.process.process import ModelFailed
from gatekeeper.models.process.wire import UNLOADABLE
from gatekeeper.models.served import ENDPOINT_CODES
from gatekeeper.policy.roles import find_unassigned
from gatekeeper.policy.schema import Settings
from gatekeeper.tables.table import Table

if TYPE_CHECKING:
    from gatekeeper.models.served.predictor import HttpPredictor

_KEPT_LOADED = 2
_REPRODUCED_ROWS = 50_000


class _Tables(Protocol):
    """What the host needs of a run's `Sources`, which in turn ask it for predictions."""

    settings: Settings
    cleanup: ExitStack
    notes: dict[str, None]

    def artifact(self, model: Model) -> Artifact: ...
    def dataset(self, split: str) -> Table | None: ...
    def predictions(self, model: Model, split: str) -> Table: ...
    def aligned(self, model: Model, split: str, truth: Table) -> Aligned: ...


def _has_code(error: GatekeeperError, *codes: str) -> bool:
    return any(fault.code in codes for fault in error.faults)


class Host:
    def __init__(self, sources: _Tables) -> None:
        self._sources, self._settings = sources, sources.settings
        self._loaded: dict[Model, Predictor] = {}
        """The processes that make predictions, kept for the next split."""
        self._ever_loaded: set[Model] = set()
        self._failures: dict[Model, GatekeeperError] = {}
        """A model that hangs must cost one timeout, and not one for each rule."""
        self._agreed: dict[tuple[Model, str], bool] = {}
        """The splits that a model reproduced, with False where it confirmed only the classes."""
        self.probe_calls: Counter[Model] = Counter()
        """How often the probes have called each model."""

    def forbid(self, model: Model, error: GatekeeperError) -> None:
        """Raise `error` from now on wherever this model would be run."""
        self._failures[model] = error

    def expect_loadable(self, model: Model) -> None:
        """Raise an error if the model's file is damaged. A missing runner or library is none."""
        try:
            if not self._sources.artifact(model).keys.url and model not in self._ever_loaded:
                with self._predicting(model) as served:
                    _ = served.signature
        except GatekeeperError as error:
            if _has_code(error, UNLOADABLE):
                raise

    def predict(self, model: Model, dataset: Table) -> Aligned:
        with self.calling(model) as served:
            replies = served.predict(served.features(dataset))
        return tabulate_replies(replies, model, dataset, self._settings)

    @contextmanager
    def calling(self, model: Model) -> Iterator[Predictor]:
        """Yield the model, once it has been seen to give a sample of its saved predictions."""
        self._verify(model, {})
        with self._predicting(model) as served:
            yield served

    @contextmanager
    def probing(
        self, model: Model, owner: Model, split: str, batch_size: int, *, tolerant: bool = False
    ) -> Iterator[ProbedModel]:
        """Yield the model in a new process, or on new connections if it is served.

        Without a dataset, its rows come from `owner`'s table. With `tolerant`, an exception in a
        model's process is a failed call, as a server's error always is.
        """

        def table() -> Table:
            found = self._sources.dataset(split)
            if found is None and split not in owner.manifest.predictions:
                raise GatekeeperError(
                    f"A probe calls the model on real rows, but there are none for the split "
                    f"{quote(split)}. Add it to the policy's 'datasets', or choose another with "
                    "`probes: {split: NAME}`."
                )
            found = found or self._sources.predictions(owner, split)
            self._verify(model, {split: found})
            self._unload()
            return found

        self._verify(model, {})
        self._unload()
        with self._remembering(model):
            served = self._start(model, self._settings.probes.threads or 1)
            probed: ProbedModel
            if isinstance(served, ProcessPredictor):
                probed = ProbedProcess(served, table, batch_size, tolerant=tolerant)
            else:
                probed = served.probed(table, batch_size)
            try:
                yield probed
            finally:
                self.probe_calls[model] += probed.calls_made
                self._sources.notes.update(dict.fromkeys(served.notes))
                served.close()

    def reproduce(self, model: Model, splits: list[str]) -> str | None:
        """Run the model on the rows of its saved predictions for `splits`.

        Returns None if it gave them all, or else a sentence on why it could not be run. Raises
        `GatekeeperError` if it ran and gave others, if its file is damaged, or if it is served and
        does not answer.
        """
        obstacle = None
        for split in splits:
            try:
                self._compare_fully(model, split, self._find_inputs(model, split))
            except GatekeeperError as error:
                if _has_code(error, DISAGREEMENT, UNNAMED, UNLOADABLE, *ENDPOINT_CODES):
                    raise
                if (model, split) not in self._agreed:
                    obstacle = obstacle or f"The model was not run on {quote(split)}: {error}"
            if self._agreed.get((model, split)) is False:
                obstacle = obstacle or (
                    f"The model gives classes but no scores, so the scores saved for "
                    f"{quote(split)} were not confirmed."
                )
        return obstacle

    def _compare_fully(self, model: Model, split: str, table: Table) -> None:
        """Compare the saved predictions with the model's, on many rows.

        Unnamed inputs are tried in the table's order, which agreement shows to be right.
        """
        try:
            self._compare(model, split, table, _REPRODUCED_ROWS)
        except GatekeeperError as unnamed:
            if not _has_code(unnamed, UNNAMED):
                raise
            try:
                self._compare(model, split, table, _REPRODUCED_ROWS, guess=True)
            except GatekeeperError as error:
                raise (unnamed if _has_code(error, DISAGREEMENT) else error) from None

    def _find_inputs(self, model: Model, split: str) -> Table:
        """Return the split's dataset, or else the saved table if it may hold the model's inputs."""
        dataset = self._sources.dataset(split)
        table = dataset or self._sources.predictions(model, split)
        if self._sources.artifact(model).keys.features or self._settings.columns.features:
            return table
        if find_unassigned(table, self._settings, model.manifest.columns):
            if dataset:
                return dataset
            with self._predicting(model) as served:
                if served.signature.features or served.signature.width:
                    return table
        raise GatekeeperError(
            "no table holds the model's input columns. Put them in the policy's 'datasets', or "
            "name them under 'features' in the manifest's 'model'."
        )

    def unverified(self, model: Model) -> list[str]:
        """Return the splits whose saved predictions could not be held against the model."""
        return [name for name in model.manifest.predictions if (model, name) not in self._agreed]

    def _verify(self, model: Model, tables: dict[str, Table]) -> None:
        """Check that the model reproduces a sample of each split whose inputs are at hand."""
        for split in self.unverified(model):
            if table := tables.get(split) or self._sources.dataset(split):
                self._compare(model, split, table, SAMPLE_ROWS)

    def _compare(
        self, model: Model, split: str, table: Table, most: int, *, guess: bool = False
    ) -> None:
        """Hold the saved predictions against the model's, on at most `most` rows of `table`."""
        saved = self._sources.aligned(model, split, table)
        rng = np.random.default_rng(self._settings.seed)
        rows = np.sort(rng.choice(table.height, min(most, table.height), False))
        with self._predicting(model) as served:
            replies = served.predict(served.features(table, guess)[rows])
        made = tabulate_replies(replies, model, table, self._settings)
        self._agreed[model, split] = expect_agreement(saved, made, rows)

    @contextmanager
    def _predicting(self, model: Model) -> Iterator[Predictor]:
        with self._remembering(model):
            if model not in self._loaded:
                self._unload(keep=_KEPT_LOADED - 1)
                self._loaded[model] = self._start(model, self._settings.probes.threads)
                self._sources.cleanup.callback(self._unload)
            served = self._loaded[model]
            yield served
            self._ever_loaded.add(model)
            self._sources.notes.update(dict.fromkeys(served.notes))

    @contextmanager
    def _remembering(self, model: Model) -> Iterator[None]:
        if model in self._failures:
            raise self._failures[model]
        try:
            yield
        except ModelFailed as error:
            # Two models may be running, and only the one that failed is to be remembered.
            if error.owner is model:
                self._failures[model] = error
            raise

    def _start(self, model: Model, threads: int | None) -> "ProcessPredictor | HttpPredictor":
        artifact = self._sources.artifact(model)
        if artifact.keys.url:
            # Imported here, so that a model in a process does not pay for an HTTP client.
            from gatekeeper.models.served.predictor import HttpPredictor

            return HttpPredictor(artifact, self._settings)
        served = ProcessPredictor(artifact, self._settings, threads)
        self._sources.cleanup.callback(served.close)
        served.greet()
        return served

    def _unload(self, keep: int = 0) -> None:
        while len(self._loaded) > keep:
            self._loaded.pop(next(iter(self._loaded))).close()
