"""A policy's own tables, read once and kept in memory for every run."""

from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gatekeeper.common.errors import Fault, GatekeeperError, quote
from gatekeeper.common.files import files_under
from gatekeeper.common.source import TableSource, as_source
from gatekeeper.inputs.sources import Sources
from gatekeeper.models.manifest import Model, load_model
from gatekeeper.policy.load import Policy
from gatekeeper.policy.schema import Settings, is_model
from gatekeeper.registry import Registry
from gatekeeper.tables.evaluation import EvaluationTable
from gatekeeper.tables.source import find_versioned_reader, read_table
from gatekeeper.tables.table import Table


class PolicyTables:
    """The datasets that the rules read, and the baseline if the policy names a file."""

    def __init__(self, policy: Policy) -> None:
        settings, named = policy.settings, policy.settings.baseline
        splits = splits_read(policy) | set(settings.open or ())
        sources = [source for split, source in settings.datasets.items() if split in splits]
        self._stamps = {named: _stamp(named)} if isinstance(named, Path) else {}
        self.baseline: Model | None = None
        if is_model(named):
            model = self.baseline = without_model(load_model(named, "baseline", policy.registry))
            sources += [each for s, each in model.manifest.predictions.items() if s in splits]
            self._stamps |= {path: _stamp(path) for path in list_files(model)}
        own = list(filter(None, map(as_source, sources)))
        self._stamps |= {each.path: _stamp(each.path) for each in own if each.path}
        self._stored = {each.url: _stamp_store(each.url) for each in own if each.url}
        self._registry = policy.registry
        self.tables = {each: _read_whole(each, policy.registry) for each in own}
        # A table is parsed and hashed in two passes, which must have seen the same bytes.
        if changed := self._find_changed_files():
            raise GatekeeperError(Fault("it changed while it was read. Try again.", str(changed)))

    def find_changed(self) -> object:
        """Return a table that is no longer as it was read, or None. A query is run again."""
        queries = (source for source in self.tables if source.sql)
        return self._find_changed_files() or next(filter(self._has_other_rows, queries), None)

    def _find_changed_files(self) -> object:
        local = (path for path, then in self._stamps.items() if _stamp(path) != then)
        stored = (url for url, then in self._stored.items() if _stamp_store(url) != then)
        return next(local, None) or next(stored, None)

    def _has_other_rows(self, query: TableSource) -> bool:
        return read_table(query, self._registry)[1].result() != self.tables[query][1].result()


class PreloadedSources(Sources):
    """Gives the policy's tables from memory, and refuses the datasets that are `closed`."""

    def __init__(self, settings: Settings, registry: Registry, tables: PolicyTables) -> None:
        super().__init__(settings, registry)
        self._tables_in_memory = tables
        self._closed: set[str] = set()

    def without_sealed(self) -> "PreloadedSources":
        """Return new sources, through which no sealed dataset can be read."""
        sources = PreloadedSources(self.settings, self.registry, self._tables_in_memory)
        sources._closed, sources._withheld = sealed_splits(self.settings), self._withheld
        sources.notes = dict(self.notes)
        return sources

    def dataset(self, split: str) -> Table | None:
        if split in self._closed:
            raise GatekeeperError(f"The dataset {quote(split)} is sealed.", code="sealed")
        return super().dataset(split)

    def table(self, source: object, description: str) -> Table:
        named = as_source(source)
        if named is None or named not in self._tables_in_memory.tables:
            return super().table(source, description)
        table, digest = self._tables_in_memory.tables[named]
        self._digests[named] = digest, table.version
        return table


def splits_read(policy: Policy) -> set[str]:
    return {split for rule in policy.rules for split in rule.reads.splits}


def sealed_splits(settings: Settings) -> set[str]:
    return settings.datasets.keys() - set(settings.open or ())


def without_model(model: Model) -> Model:
    """Return `model` with only its saved outputs, so that nothing can come to run it."""
    return replace(model, manifest=model.manifest.model_copy(update={"model": None}))


def list_files(model: Model) -> list[Path]:
    return [*model.paths, *([Path(model.metrics.name)] if model.metrics else [])]


def _read_whole(source: TableSource, registry: Registry) -> tuple[Table, Future[str]]:
    """Read every column now, since a Parquet file would otherwise be opened again for each."""
    table, digest = read_table(source, registry)
    version = table.version
    if table.separator is None and not isinstance(table, EvaluationTable):
        columns = table.all_columns()
        table = Table(table.name, table.headers, table.height, lambda at: [columns[i] for i in at])
    table.version = version
    digest.result()
    return table, digest


def expect_uploaded(model: Model, registry: Registry) -> None:
    """Refuse a submission's tables that would make the server fetch or open anything else.

    The log of a Delta or Iceberg table can name any file, such as a sealed dataset.
    """
    for source in model.tables:
        if source.path is None or find_versioned_reader(source, source.path, registry):
            cause = (
                "a server fetches only what its own policies name, and follows no table's log. "
                "Save these rows as a file, and name that in the manifest."
            )
            raise GatekeeperError(Fault(cause, str(source), code="source_not_allowed"))


def _stamp_store(address: str) -> object:
    from gatekeeper.tables.stored import stamp_objects

    return stamp_objects(address)


def _stamp(path: Path) -> list[tuple[object, ...]]:
    with suppress(OSError):
        stats = [(file, file.stat()) for file in files_under([path])]
        return [(f, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for f, s in stats]
    return []
