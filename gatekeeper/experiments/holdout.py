"""One table to train, dev and test."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from gatekeeper.api import Ints
from gatekeeper.common import limits, progress
from gatekeeper.common.errors import GatekeeperError, quote, quote_list
from gatekeeper.common.formatting import count_noun
from gatekeeper.experiments.destination import Destination
from gatekeeper.readers.arrow import ARROW
from gatekeeper.readers.delimited import DELIMITED
from gatekeeper.readers.json import JSON, JSON_LINES
from gatekeeper.readers.parquet import PARQUET
from gatekeeper.tables.categories import Categories, as_text, categories, read_complete
from gatekeeper.tables.source import read_table
from gatekeeper.tables.table import Table
from gatekeeper.tables.times import read_instants

_SUFFIXES = "|".join(map(re.escape, (*DELIMITED, *JSON, *PARQUET, *ARROW)))
_OUTPUTS = rf"(train|dev|test)({_SUFFIXES})(\.gz)?"


@dataclass(frozen=True)
class Holdout:
    dev: float
    test: float
    seed: int
    label: str | None
    stratify: bool | None
    """None to stratify if the labels are classes."""
    group: str | None
    time: str | None


def split_table(path: Path, holdout: Holdout, folder: Path, *, force: bool) -> list[str]:
    """Write the splits in the table's own format, and say what was done."""
    if holdout.dev + holdout.test >= 1 or holdout.test == 0:
        raise GatekeeperError(
            "--test must be above 0, and --test and --dev must add up to less than 100%, so that "
            "rows are left to train on."
        )
    if holdout.time and (holdout.group or holdout.stratify):
        raise GatekeeperError(
            "--time splits the rows by date, so it cannot be used with --group or --stratify. "
            "Remove those."
        )
    with Destination(folder, _OUTPUTS, [path], force).staged() as draft:
        progress.step(f"Reading {path}")
        table, _ = read_table(path, verbatim=True)
        if holdout.group is None and holdout.time is None:
            _expect_distinct(table)
        classes = _classes(table, holdout)
        parts = assign(table, holdout, classes)
        whole = pl.DataFrame(table.columns(table.headers))
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        if path.is_dir():
            suffix = ".csv" if table.separator else ".parquet"
        for name, rows in parts.items():
            progress.step(f"Writing {name}")
            _write(whole[rows], draft / f"{name}{suffix}", table.separator)
    said = [f"Split {count_noun(table.height, 'row')} {_manner(holdout, classes)}:"]
    for name, rows in parts.items():
        share = f"{count_noun(len(rows), 'row')} ({len(rows) / table.height:.1%})"
        said.append(f"  {folder / (name + suffix)}: {share}")
    return said + _cautions(whole, parts, classes)


def assign(table: Table, holdout: Holdout, classes: Categories | None) -> dict[str, Ints]:
    """Return the rows of each split: shuffled, or in time order."""
    noun = "time" if holdout.time else "group" if holdout.group else "row"
    if holdout.time:
        table.require(holdout.time, "the time")
        unit = np.unique(read_instants(table, holdout.time), return_inverse=True)[1]
        order = np.arange(unit.max() + 1)[::-1]
    else:
        unit = np.arange(table.height)
        if holdout.group:
            table.require(holdout.group, "the group")
            unit = read_complete(table, holdout.group).codes
        # This generator's stream never changes, and is the one that train_test_split draws from.
        order = np.random.RandomState(holdout.seed).permutation(unit.max() + 1)
    sizes, strata = np.bincount(unit), _strata(unit, classes)
    wanted = {"test": holdout.test, "dev": holdout.dev}
    wanted = {name: share for name, share in wanted.items() if share}
    part = _dealt(order, sizes, strata, list(wanted.values()))[unit]
    rows = np.argsort(unit if holdout.time else np.argsort(order)[unit], kind="stable")
    parts = {name: rows[part[rows] == at] for at, name in enumerate([*wanted, "train"])}
    for name in (name for name, each in parts.items() if not len(each)):
        table.refuse(
            f"its {count_noun(len(sizes), noun)} would leave {name} empty. Change --dev and "
            f"--test, {'pass --no-stratify, ' if classes else ''}or add {noun}s."
        )
    return dict(reversed(parts.items()))


def _dealt(order: Ints, sizes: Ints, strata: Ints, shares: list[float]) -> Ints:
    """Assign each unit to a part.

    Each stratum gives its first units, and carries its rounding error over to the next.
    """
    part = np.full(len(sizes), len(shares))
    order = order[np.argsort(strata[order], kind="stable")]
    seen, taken = 0, [0] * len(shares)
    for units in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        size = int(sizes[units].sum())
        seen += size
        for at, share in enumerate(shares):
            due = min(math.ceil(seen * share - 1e-9) - taken[at], math.ceil(size * share - 1e-9))
            count = int(np.searchsorted(np.cumsum(sizes[units]) - sizes[units] / 2, due))
            # A small share still gets a unit, however large, and training keeps one of each class.
            count = min(max(count, not taken[at]), len(units) - 1)
            part[units[:count]] = at
            taken[at] += int(sizes[units[:count]].sum())
            units = units[count:]
    return part


def _strata(unit: Ints, classes: Categories | None) -> Ints:
    """Return the stratum of each unit.

    A group counts as the rarest class in it, since that is the one a split could run out of.
    """
    if classes is None:
        return np.zeros(unit.max() + 1, dtype=np.intp)
    codes = classes.codes + 1
    rarity = np.argsort(np.argsort(np.bincount(codes), kind="stable"))
    strata = np.full(unit.max() + 1, len(rarity))
    np.minimum.at(strata, unit, rarity[codes])
    return strata


def _classes(table: Table, holdout: Holdout) -> Categories | None:
    if holdout.stratify is False or holdout.time:
        return None
    label = holdout.label or "label"
    table.require(label, "the label", "Name it with --label, or pass --no-stratify.")
    found = categories(table, label)
    count = len(found.values)
    if count > min(limits.CLASSES, table.height / 2):
        if holdout.stratify:
            table.refuse(
                f"column {quote(label)} has {count:,} values in {table.height:,} rows, so they "
                "are not classes. Pass --no-stratify."
            )
        return None
    return found


def _expect_distinct(table: Table) -> None:
    """Refuse a repeated id, whose rows could land on both sides of the split."""
    if table.has("id"):
        ids = as_text(table, table.column("id"))
        repeated = (ids.is_duplicated() & ids.is_not_null()).to_numpy()
        fix = "Remove the repeats, or keep them together with `--group id`."
        table.refuse_rows(repeated, ids, "repeats an id", fix)


def _cautions(whole: pl.DataFrame, parts: dict[str, Ints], classes: Categories | None) -> list[str]:
    said, hashes = [], whole.hash_rows()
    for name, rows in parts.items():
        if classes is not None:
            absent = np.setdiff1d(np.arange(len(classes.names)), classes.codes[rows])
            if len(absent):
                said.append(
                    f"Too rare to reach {name}: {quote_list(classes.names[i] for i in absent)}."
                )
        copies = name != "train" and hashes[rows].is_in(hashes[parts["train"]].implode()).sum()
        if copies:
            said.append(
                f"Equal to a row of train: {count_noun(int(copies), 'row')} of {name}. If they are "
                "copies, remove them and split again."
            )
    return said


def _manner(holdout: Holdout, classes: Categories | None) -> str:
    if holdout.time:
        return f"by {quote(holdout.time)}, with the latest in test"
    how = f"by {quote(holdout.group)}" if holdout.group else "at random"
    strata = f"stratified by {quote(holdout.label or 'label')}" if classes else "not stratified"
    return f"{how}, {strata}, with seed {holdout.seed}"


def _write(frame: pl.DataFrame, path: Path, separator: str | None) -> None:
    if separator is not None:
        frame.write_csv(path, separator=separator)
    elif path.suffix in JSON_LINES:
        frame.write_ndjson(path)
    elif path.suffix == ".json":
        frame.write_json(path)
    elif path.suffix in ARROW:
        frame.write_ipc(path)
    else:
        frame.write_parquet(path)
