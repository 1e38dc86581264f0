"""A policy's own tables, read once and kept in memory for every run."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from gatekeeper.engine.sealed.needs import splits_read
from gatekeeper.errors import Fault, GatekeeperError
from gatekeeper.files import files_under
from gatekeeper.inputs.manifest import Model, load_model
from gatekeeper.inputs.readers import read_table
from gatekeeper.inputs.table import Table
from gatekeeper.policy.load import Policy
from gatekeeper.policy.schema import is_model
from gatekeeper.verdict import RuleResult

Stamp = tuple[tuple[object, ...], ...]


@dataclass(frozen=True)
class Held:
    table: Table
    sha256: str


@dataclass
class Holdings:
    tables: dict[Path, Held | GatekeeperError]
    """A fault is raised only by a rule that needs the table, as in a local run."""
    baseline: Model | None
    stamps: dict[Path, Stamp]
    settled: dict[str, tuple[list[RuleResult], list[str]]] = field(default_factory=dict)
    """The results and notes of the rules in which a candidate has no say."""

    @property
    def stale(self) -> bool:
        return any(_stamp(path) != then for path, then in self.stamps.items())


def holdings_of(policy: Policy) -> Holdings:
    settings, stamps = policy.settings, {}
    splits = {split for rule in policy.rules for split in splits_read(rule)}
    sources = [source for split, source in settings.datasets.items() if split in splits]
    baseline, named = None, settings.baseline
    if is_model(named):
        if isinstance(named, Path):
            stamps[named] = _stamp(named)
        baseline = load_model(named, "baseline", policy.registry)
        manifest = baseline.manifest
        sources += [source for split, source in manifest.predictions.items() if split in splits]
        sources += [manifest.folds.path] if manifest.folds else []
        if baseline.metrics:
            stamps[Path(baseline.metrics.name)] = _stamp(Path(baseline.metrics.name))
    paths = [source for source in sources if isinstance(source, Path)]
    stamps |= {path: _stamp(path) for path in paths}
    holdings = Holdings({path: _held(path) for path in paths}, baseline, stamps)
    # A table is parsed and hashed in two passes, which must have seen the same bytes.
    for path, then in stamps.items():
        if _stamp(path) != then:
            raise GatekeeperError(Fault("it changed while it was read. Try again.", str(path)))
    return holdings


def _held(path: Path) -> Held | GatekeeperError:
    """Whole, since a Parquet file would otherwise be read again for each column."""
    try:
        read, digest = read_table(path)
        columns = _columns(read, read.headers)
    except GatekeeperError as error:
        return error
    if read.separator is not None:
        return Held(read, digest.result())
    table = Table(read.name, read.headers, read.height, lambda at: [columns[i] for i in at])
    return Held(table, digest.result())


def _columns(table: Table, headers: Sequence[str]) -> list[pl.Series]:
    """A column whose name is repeated cannot be asked for, so an empty one holds its place."""
    distinct = [header for header, count in Counter(headers).items() if count == 1]
    found = dict(zip(distinct, table.columns(distinct), strict=True))
    return [found.get(header, pl.Series(header)) for header in headers]


def _stamp(path: Path) -> Stamp:
    with suppress(OSError):
        stats = [(file, file.stat()) for file in files_under([path])]
        return tuple((f, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for f, s in stats)
    return ()
