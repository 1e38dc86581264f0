"""Names a test set, and a candidate's answers on it, by content.

Ledgers keep these digests, so they must not change between releases: no library's own hash or
file format goes into them.
"""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl

from gatekeeper.common import memory
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.engine.context import Context
from gatekeeper.inputs.aligned import Aligned
from gatekeeper.inputs.truth import Truth
from gatekeeper.ledger.records import hash_json
from gatekeeper.models.manifest import Model
from gatekeeper.policy.load import Policy
from gatekeeper.tables.categories import as_text
from gatekeeper.tables.evaluation import EvaluationTable
from gatekeeper.tables.pairing import read_ids
from gatekeeper.tables.pieces import NotCarried, Piece, list_row_numbers
from gatekeeper.tables.table import Table

SEARCHABLE_ROWS = 100
"""A server names a test set with fewer rows than this without its labels."""


def fingerprint_test_set(truth: Truth) -> str:
    return truth.table.derived("fingerprint", lambda: _of_paired(truth, None, (), _list_identity))


def fingerprint_sealed_set(truth: Truth) -> str:
    """Fingerprint a server's test set. A small one is named without its labels.

    With few rows, a digest of the labels could be matched by trying every labelling.
    """
    table = truth.table
    if table.height >= SEARCHABLE_ROWS:
        return fingerprint_test_set(truth)
    names = [*truth.settings.columns.id_names, *sorted(truth.unassigned_columns())]
    label = truth.settings.columns.label_name.partition(".")[0]
    columns = table.columns([name for name in names if table.has(name) and name != label])
    return _of_rows([_cells(table, each) for each in columns], table)


def digest_columns(truth: Truth, only: Collection[str | None] | None = None) -> dict[str, str]:
    """Return a digest of each column that a model may read, or of those in `only`, by name.

    Rows are taken in the order of their ids, so sorting a file or saving it in another format
    changes nothing. Without ids they are paired by position, and their order counts.
    """
    table, roles = truth.table, truth.settings.columns
    ids = [name for name in roles.id_names if table.has(name)]
    wanted = [*truth.unassigned_columns(), roles.group, roles.time] if only is None else only

    def digest() -> dict[str, str]:
        names = [name for name in wanted if name and table.has(name)]
        keys = pl.DataFrame(
            {str(at): _cells(table, each) for at, each in enumerate(table.columns(ids))}
        )
        order = keys.select(pl.arg_sort_by(keys.columns)).to_series() if ids and names else None
        digests = {}
        for name in names:
            # No model can have read a column that is ambiguous, or neither numbers nor text.
            with suppress(GatekeeperError, pl.exceptions.PolarsError):
                cells = _rounded(table, table.column(name))
                digests[name] = _of_columns([cells if order is None else cells[order]], table)
        return digests

    return table.derived(("column digests", *wanted), digest)


def fingerprint_answers(context: Context, model: Model, split: str) -> str:
    held = sorted(judged_splits(context.policy) & context.policy.settings.datasets.keys())
    if context.served and split in held:
        # Every split at once, or new answers on dev would get new figures for nothing.
        return hash_json({name: _exactly(context, model, name) for name in held})
    truth, aligned = _open(context, model, split)

    def list_columns(truth: Truth, own: Aligned | None) -> list[pl.Series]:
        assert own is not None
        outputs = [_rounded(own.table, each) for each in _outputs(own, context)]
        if own.order is not None:
            outputs = [each.gather(own.order) for each in outputs]
        return [*_identifying(truth), *outputs]

    names = _roles(aligned, context).values()
    return hash_json([_of_paired(truth, aligned, names, list_columns), aligned.threshold])


def fingerprint_try(context: Context, model: Model, split: str) -> str:
    """Return a digest of all of the model's that can move a result on `split`, to the last bit.

    That includes its tables for any split that a rule compares with this one. Names, row order and
    file format are left out. So are the policy's own tables, whose labels may be sealed.
    """
    sets = (rule.reads.together for rule in context.policy.rules)
    related = {split}.union(*(each for each in sets if split in each))
    tables = {
        name: _of_table(context, model, name)
        for name in related
        if context.sources.has_outputs(model, name)
    }
    return hash_json([tables, model.manifest.classes])


def _of_table(context: Context, model: Model, split: str) -> object:
    """Digest a model's outputs for one split, and any other column of its own that a rule reads."""
    settings, (truth, aligned) = context.policy.settings, _open(context, model, split)
    table, roles, columns = aligned.table, _roles(aligned, context), settings.columns
    reads = [rule.reads for rule in context.policy.rules]
    names: set[str | None] = {name for each in reads for name in each.slices}
    if truth.owned:
        names = {name for name in names if name and not truth.table.has(name)}
    else:
        names |= {columns.label_name, columns.weight, columns.group, columns.time}
        names |= {*(columns.features or ()), *(name for each in reads for name in each.columns)}
        if any(each.features and split in each.splits for each in reads):
            names |= set(truth.unassigned_columns(model.manifest.columns))
    names |= {each.marks for each in reads}
    others = sorted(name for name in names - {*roles.values()} if name and table.has(name))

    def list_columns(truth: Truth, aligned: Aligned | None) -> list[pl.Series]:
        assert aligned is not None
        table = aligned.table
        stored = table.columns([*roles.values(), *others])
        cells = [_cells(table, each) for each in stored]
        if settings.traits.label_type == "other" and not settings.traits.marks:
            # As text, 1.0 is not 1, and spaces count.
            cells += [each.fill_null("") for each in stored if each.dtype == pl.String]
        if isinstance(
            table, EvaluationTable
        ):  # a question's mean does not show all of its attempts
            marks = (table.attempts.get(table.header_of(name) or name) for name in roles.values())
            cells += [_cells(table, each.list_by_question()) for each in marks if each]
        if aligned.order is not None:
            cells = [each.gather(aligned.order) for each in cells]
        ids = [name for name in columns.id_names if truth.table.has(name)]
        rows = [_cells(truth.table, each) for each in truth.table.columns(ids)]
        if truth.owned and not ids:
            rows = [pl.Series(list_row_numbers(truth.table)).cast(pl.Float64)]
        return [*rows, *cells]

    digest = _of_paired(truth, aligned, [*roles.values(), *others], list_columns)
    return [digest, list(roles), others, aligned.threshold]


def _open(context: Context, model: Model, split: str) -> tuple[Truth, Aligned]:
    """Return a split's labels and a model's table. If it was spilled, they are not yet paired."""
    truth = context.sources.truth(split, model)
    if split not in context.sources.spilled:
        return truth, context.sources.aligned(model, split, truth.table)
    table = context.sources.predictions(model, split)
    return truth, Aligned(model, table, table, None, truth.settings)


def _of_paired(
    truth: Truth,
    own: Aligned | None,
    names: Iterable[str],
    list_columns: Callable[[Truth, Aligned | None], list[pl.Series]],
) -> str:
    """Digest the sorted rows of some columns, on disk if they would not fit in memory.

    `list_columns` makes them from the ids, the labels and the columns `names` of either table.
    """
    roles, unpaired = truth.settings.columns, own is not None and own.truth is not truth.table
    if unpaired or not memory.is_roomy(truth.table.height):
        # Imported here, so that a small run does not pay for it.
        from gatekeeper.measure.partitions.sorting import fits, sort_rows

        names = [*roles.id_names, roles.label_name, *names]
        tables = [truth.table, *([own.table] if own else [])]
        identified = all(map(truth.table.has, (roles.id_names[0], roles.label_name)))
        if unpaired or ((identified or not truth.owned) and not fits(tables, names)):
            with sort_rows(truth, own, names, list_columns) as runs:
                width = runs[0]().width if runs else 0
                return _of_runs(
                    [partial(_load_column, runs, at) for at in range(width)], truth.table
                )
    return _of_rows(list_columns(truth, own), truth.table)


def _load_column(runs: Sequence[Callable[[], pl.DataFrame]], at: int) -> Iterator[pl.Series]:
    return (load().to_series(at) for load in runs)


def _list_identity(truth: Truth, own: Aligned | None) -> list[pl.Series]:
    return _identifying(truth)


def _exactly(context: Context, model: Model, split: str) -> object:
    """Digest all of a model's outputs that can move a figure, to the last bit, and none of the
    labels.
    """
    truth = context.sources.truth(split, model).table
    aligned = context.sources.aligned(model, split, truth)
    ids = read_ids(truth, context.policy.settings.columns.id_names)
    assert ids is not None
    by_id = truth.derived("by id", lambda: ids.select(pl.arg_sort_by(ids.columns)).to_series())
    rows = by_id if aligned.order is None else aligned.order[by_id.to_numpy()]
    table, digests = aligned.table, {}
    classifies = context.policy.settings.traits.has_categories
    for role, name in _roles(aligned, context).items():
        series = table.column(name).gather(rows)
        # As classes, 01 is not 1. And a score in single precision rounds the threshold.
        named = classifies and role == "prediction" and not series.dtype.is_nested()
        cells = as_text(table, series).fill_null("") if named else _cells(table, series)
        digests[role] = [_of_columns([cells], table), series.dtype == pl.Float32]
    return [digests, aligned.threshold, model.manifest.classes, table.separator == ";"]


def _identifying(truth: Truth) -> list[pl.Series]:
    """Return the columns that identify a test set: its ids and labels.

    If either is absent, the other columns of the policy's own table count too. Those of a
    candidate's table never do, since they would let it pose as a new test set.
    """
    table, roles = truth.table, truth.settings.columns

    def made() -> list[pl.Series]:
        ids = [name for name in roles.id_names if table.has(name)]
        labels = [name for name in (roles.label_name,) if table.has(name)]
        others = truth.unassigned_columns() if truth.owned and not (ids and labels) else []
        features = [_rounded(table, each) for each in table.columns(others)]
        if features and isinstance(table, Piece):
            raise NotCarried  # their order depends on all the rows
        features.sort(key=lambda each: _of_rows([each], table))
        exact = [_cells(table, each) for each in table.columns(ids)]
        return [*exact, *(_rounded(table, each) for each in table.columns(labels)), *features]

    return table.derived("identifying", made)


def _outputs(aligned: Aligned, context: Context) -> list[pl.Series]:
    return aligned.table.columns(list(_roles(aligned, context).values()))


def _roles(aligned: Aligned, context: Context) -> dict[str, str]:
    """Return the columns that hold a model's answers, by what each is for."""
    names: dict[str, str | None] = {}
    for role in ("prediction", "score"):
        with suppress(GatekeeperError):
            names[role] = aligned.column_of(role)
    scores = aligned.class_score_columns
    if isinstance(scores, dict):
        names |= {f"class {key}": scores[key] for key in sorted(scores)}
    else:
        names["class_scores"] = scores
    reads = [rule.reads for rule in context.policy.rules]
    marks = {n for each in reads for n in (each.marks or "", *each.model_columns, *each.model_text)}
    marks = set(map(aligned.resolve, marks))
    names |= {f"mark {name}": name for name in sorted(marks - set(names.values()))}
    return {role: name for role, name in names.items() if name and aligned.table.has(name)}


def _rounded(table: Table, series: pl.Series) -> pl.Series:
    """Round to single precision, so that the same numbers saved in another format stay the same."""
    cells = _cells(table, series)
    return cells.cast(pl.Float32) if cells.dtype.is_float() else cells


def _cells(table: Table, series: pl.Series) -> pl.Series:
    """Convert numbers to floats and all else to text, whichever types the file's
    format gave them.
    """
    if series.dtype.is_nested():
        return pl.Series([json.dumps(cell, default=str) for cell in series.to_list()])
    if series.dtype.is_numeric():
        return series.cast(pl.Float64)
    text = as_text(table, series)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        numbers = text.str.to_lowercase().replace({"true": "1", "false": "0"})
        numbers = numbers.cast(pl.Float64, strict=False)
    return numbers if numbers.null_count() == text.null_count() else text.fill_null("")


def _of_rows(columns: Sequence[pl.Series], table: Table) -> str:
    frame = pl.DataFrame({str(at): each for at, each in enumerate(columns)})
    return _of_columns(frame.sort(frame.columns).get_columns() if columns else (), table)


def _of_columns(columns: Sequence[pl.Series], table: Table) -> str:
    return _of_runs([partial(iter, [column]) for column in columns], table)


def _of_runs(columns: Sequence[Callable[[], Iterator[pl.Series]]], table: Table) -> str:
    """Digest columns, each given as a function that yields its consecutive runs of rows."""
    digest = hashlib.sha256(f"{table.height} rows".encode())
    for read in columns:
        is_text = False
        for run in read():
            if is_text := not run.dtype.is_float():
                digest.update(run.str.len_bytes().to_numpy().astype("<u8").tobytes())
            else:
                values = run.cast(pl.Float64).to_numpy() + 0.0  # -0.0 becomes 0.0
                digest.update(np.where(np.isnan(values), np.inf, values).astype("<f8").tobytes())
        for run in read() if is_text else ():
            digest.update(run.str.join("").item().encode())
    return digest.hexdigest()


def judged_splits(policy: Policy) -> set[str]:
    """Return the splits on which any rule judges a candidate's outputs."""
    return {split for rule in policy.rules for split in rule.reads.judged}
