"""Everything that one run reads, each table once."""

import os
from concurrent.futures import Future
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from gatekeeper.common import progress
from gatekeeper.common.errors import Fault, GatekeeperError, quote, quote_list
from gatekeeper.common.files import file_digest
from gatekeeper.common.source import TableSource, as_source
from gatekeeper.inputs.absent import add_absent_rows
from gatekeeper.inputs.aligned import Aligned, align
from gatekeeper.inputs.attempts import pair_questions
from gatekeeper.inputs.items import collect_judgements, collect_run, describe_absent
from gatekeeper.inputs.split import Split
from gatekeeper.inputs.truth import Truth
from gatekeeper.inputs.watch import FileWatch
from gatekeeper.models.artifact import Artifact, find_artifact
from gatekeeper.models.manifest import Model
from gatekeeper.policy.schema import Settings
from gatekeeper.registry import Registry
from gatekeeper.results.verdict import Input
from gatekeeper.tables.evaluation import EvaluationTable
from gatekeeper.tables.frames import frame_table
from gatekeeper.tables.source import read_table
from gatekeeper.tables.table import Table

if TYPE_CHECKING:
    from gatekeeper.inputs.host import Host


class Sources:
    def __init__(self, settings: Settings, registry: Registry) -> None:
        self.settings, self.registry = settings, registry
        self.notes: dict[str, None] = {}
        """What the verdict should say about the data, in order and without repeats."""
        self.cleanup = ExitStack()
        """Closed when the run ends, however it ends."""
        self.watch = FileWatch()
        self.spilled: set[str] = set()
        """The splits that are measured in partitions, and so must not be read whole."""
        self._predicted: dict[tuple[Model, str], None] = {}
        self._withheld: dict[tuple[Model, str], GatekeeperError] = {}
        self._tables: dict[object, Table | GatekeeperError] = {}
        self._digests: dict[TableSource, tuple[Future[str], str | None]] = {}
        """The digest and the version of each table that has been read."""
        self._aligned: dict[tuple[Model, Table, str], Aligned] = {}
        self._splits: dict[tuple[str, tuple[Model, ...]], Split] = {}
        self._artifacts: dict[Model, Artifact] = {}
        self._model_digests: dict[str, str] = {}
        self._made: dict[tuple[Model, str], Aligned | GatekeeperError] = {}

    @cached_property
    def host(self) -> "Host":
        # Imported here, so that a run with no model does not pay for it.
        from gatekeeper.inputs.host import Host

        return Host(self)

    @property
    def inputs(self) -> list[Input]:
        tables = (
            Input(path=str(source), sha256=sha.result(), version=version)
            for source, (sha, version) in self._digests.items()
        )
        files = (Input(path=path, sha256=sha) for path, sha in self._model_digests.items())
        return list(dict.fromkeys([*tables, *files]))

    def find_digest(self, value: object) -> str | None:
        """Return the SHA-256 of a table of the policy or a manifest, if the run has read it."""
        source = as_source(value)
        read = {each.resolve(): sha for each, (sha, _) in self._digests.items()}
        return read[source.resolve()].result() if source and source.resolve() in read else None

    def artifact(self, model: Model) -> Artifact:
        """Find a model's files and runner, and record their digests. None of its code is run."""
        if model not in self._artifacts:
            artifact = find_artifact(model, self.registry)
            for path in dict.fromkeys([*artifact.own_files, *artifact.listed_files]):
                self.watch.add([path])
                self._model_digests[model.name_of(path)] = file_digest(path)
            self._artifacts[model] = artifact
        return self._artifacts[model]

    def table(self, source: object, description: str) -> Table:
        """Return the table at a source, or in a data frame, which messages call `description`."""
        key = named.resolve() if (named := as_source(source)) else id(source)
        if key not in self._tables:
            try:
                self._tables[key] = self._read(source, description)
            except GatekeeperError as error:
                self._tables[key] = error
        found = self._tables[key]
        if isinstance(found, GatekeeperError):
            raise found
        return found

    def dataset(self, split: str) -> Table | None:
        """Return the policy's own table for a split."""
        source = self.settings.datasets.get(split)
        if source is None:
            return None
        table = self.table(source, f"the {split} dataset")
        return collect_judgements(table, self.settings) if self.settings.traits.has_items else table

    def predicts(self, model: Model, split: str) -> bool:
        runs = model.manifest.model is not None and split in self.settings.datasets
        return runs or split in model.manifest.predictions

    def has_outputs(self, model: Model, split: str) -> bool:
        """Say whether the predictions can be had without running the model."""
        return split in model.manifest.predictions or (model, split) in self._made

    def splits_read(self, model: Model) -> list[str]:
        """Return the splits for which the run has read or made this model's predictions."""
        return [split for each, split in self._predicted if each is model]

    def withhold(self, model: Model, split: str, error: GatekeeperError) -> None:
        """Raise `error` from now on wherever these predictions are asked for."""
        self._withheld[model, split] = error

    def predictions(self, model: Model, split: str) -> Table:
        if (model, split) in self._withheld:
            raise self._withheld[model, split]
        if not self.predicts(model, split):
            has = model.manifest.predictions
            run = ", or add the split to the policy's 'datasets'" if model.manifest.model else ""
            cause = (
                f"the {model.role} has no predictions for the split {quote(split)}"
                f"{', only for ' + quote_list(has) if has else ''}. Add them under "
                f"'predictions'{run}."
            )
            raise GatekeeperError(model.document.fault(("predictions",), cause))
        self._predicted[model, split] = None
        if self.settings.traits.has_items:
            return self._collect_run(model, split)
        if split not in model.manifest.predictions:
            return self._run(model, split).table
        table = self.table(model.manifest.predictions[split], model.part(f"{split} table"))
        if isinstance(table, EvaluationTable):
            table = table.choose_run(model.manifest.run, earlier=model.shares_file)
            if len(table.runs) > 1:
                self.notes[f"The {model.role} is {quote(table.run)} of {table.name}."] = None
        return table

    def aligned(self, model: Model, split: str, truth: Table) -> Aligned:
        """Return a model's predictions in the row order of `truth`."""
        table = self.predictions(model, split)
        if split not in model.manifest.predictions:
            return self._run(model, split)
        if (model, truth, split) not in self._aligned:
            owned = split in self.settings.datasets
            # A baseline is not made to lack questions that only the candidate brought.
            if owned or model.role == "candidate":
                table = add_absent_rows(table, truth, self.settings)
            aligned = align(model, table, truth, self.settings, owned=owned)
            if note := describe_absent(aligned.table, model.role):
                self.notes[note] = None
            self._aligned[model, truth, split] = aligned
        return self._aligned[model, truth, split]

    def truth(self, split: str, candidate: Model) -> Truth:
        """Return a split's labels and features alone, whether or not anything predicts them."""
        dataset = self.dataset(split)
        if dataset is None and not self.predicts(candidate, split):
            raise GatekeeperError(
                f"There is no table for the split {quote(split)}. Add it to the policy's "
                "'datasets', or to the candidate's 'predictions'."
            )
        table = dataset or self.predictions(candidate, split)
        return Truth(table, self.settings, dataset is not None, (), self.notes)

    def split(self, name: str, *models: Model) -> Split:
        """Return a split with the outputs of `models`: the candidate, and perhaps its baseline."""
        if (name, models) not in self._splits:
            tables = [self.predictions(model, name) for model in models]
            dataset = self.dataset(name)
            truth, owned = dataset or tables[0], dataset is not None
            if not owned and (paired := pair_questions(models, tables, self.settings)):
                truth = paired[0].truth
            else:
                truth = truth if owned else add_absent_rows(truth, tables[-1], self.settings)
                paired = tuple(self.aligned(model, name, truth) for model in models)
            for table in (truth, *tables):
                table.release("ids")
            if not owned and truth.has(self.settings.columns.label_name):
                note = "The labels came with the candidate, not from the policy's datasets."
                self.notes[note] = None
            facts = Truth(truth, paired[0].settings, owned, paired, self.notes)
            self._splits[name, models] = Split(name, facts)
        return self._splits[name, models]

    def _collect_run(self, model: Model, split: str) -> Table:
        """Return the items that a model retrieved, with a row for each query."""
        task, name = self.settings.task, quote(split)
        if split not in self.settings.datasets:
            cause = f"`task: {task}` needs the judgements for {name}. Add them to 'datasets'."
            raise GatekeeperError(cause, code="judgements_absent")
        if split not in model.manifest.predictions:
            cause = f"the gate runs no model for `task: {task}`. Save its run for {name}."
            raise GatekeeperError(model.document.fault(("predictions",), cause))
        table = self.table(model.manifest.predictions[split], model.part(f"{split} table"))
        return collect_run(table, model, self.settings)

    def _run(self, model: Model, split: str) -> Aligned:
        if (model, split) not in self._made:
            try:
                dataset = self.dataset(split)
                assert dataset is not None
                # Its ids are held to the same rules as if a file were paired with it.
                align(model, dataset, dataset, self.settings, owned=True)
                self._made[model, split] = self.host.predict(model, dataset)
            except GatekeeperError as error:
                self._made[model, split] = error
        found = self._made[model, split]
        if isinstance(found, GatekeeperError):
            raise found
        return found

    def _expect_allowed(self, source: TableSource) -> None:
        """Refuse a manifest's query on the gate's own database, or on one that the policy bars."""
        settings, name = self.settings, source.connection
        if name is None or source in map(
            as_source, (*settings.datasets.values(), settings.baseline)
        ):
            return
        url, allowed = os.environ.get(name), settings.connections
        ledger = os.environ.get("GATEKEEPER_LEDGER")
        if allowed is not None and name not in allowed:
            cause = (
                f"the policy's 'connections' allows only {quote_list(allowed)}. Use one of them."
            )
        elif allowed is None and url and ledger and _is_same_database(url, ledger):
            cause = (
                "this is the ledger's database. To allow it, list it in the policy's 'connections'."
            )
        else:
            return
        raise GatekeeperError(Fault(cause, str(source), code="source_not_allowed"))

    def _read(self, value: object, description: str) -> Table:
        if (source := as_source(value)) is None:
            return frame_table(value, description)
        self._expect_allowed(source)
        progress.step(f"Reading {source}")
        self.watch.add([source.path] if source.path else [])
        table, digest = read_table(source, self.registry)
        self._digests[source] = digest, table.version
        if table.stamp:
            self.watch.add_stored(str(source), table.stamp)
        return table


def _is_same_database(url: str, ledger: str) -> bool:
    return os.path.realpath(url.removeprefix("sqlite:///")) == os.path.realpath(ledger)
