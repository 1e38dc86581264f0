"""Names a test set, and a candidate's answers on it, by content.

Ledgers keep these digests, so they must not change between releases: no library's own hash or
file format goes into them.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import partial

import polars as pl

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.engine.context import Context
from gatekeeper.governance.row_digests import (
    ListColumns,
    digest_in_order,
    digest_rows,
    digest_runs,
    find_text,
    fit_in_memory,
    normalize_cells,
    round_cells,
    sorting_on_disk,
)
from gatekeeper.inputs.aligned import Aligned
from gatekeeper.inputs.truth import Truth
from gatekeeper.ledger.records import hash_json
from gatekeeper.models.manifest import Model
from gatekeeper.policy.load import Policy
from gatekeeper.tables.categories import as_text
from gatekeeper.tables.evaluation import EvaluationTable
from gatekeeper.tables.pairing import read_ids
from gatekeeper.tables.pieces import list_row_numbers

SEARCHABLE_ROWS = 100
"""A server names a test set with fewer rows than this without its labels."""
_SORTED_TOGETHER = 8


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
    return digest_rows([normalize_cells(table, each) for each in columns], table)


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
        if not fit_in_memory([table], [*ids, *names]):
            return _digest_columns_on_disk(truth, ids, names)
        keys = pl.DataFrame(
            {str(at): normalize_cells(table, each) for at, each in enumerate(table.columns(ids))}
        )
        order = keys.select(pl.arg_sort_by(keys.columns)).to_series() if ids and names else None
        digests = {}
        for name in names:
            # No model can have read a column that is ambiguous, or neither numbers nor text.
            with suppress(GatekeeperError, pl.exceptions.PolarsError):
                cells = round_cells(table, table.column(name))
                digests[name] = digest_in_order([cells if order is None else cells[order]], table)
        return digests

    return table.derived(("column digests", *wanted), digest)


def _digest_columns_on_disk(truth: Truth, ids: list[str], names: list[str]) -> dict[str, str]:
    def list_columns(chosen: list[str], piece: Truth, own: Aligned | None) -> list[pl.Series]:
        table = piece.table
        keys = [normalize_cells(table, each) for each in table.columns(ids)]
        cells = [round_cells(table, each) for each in table.columns(chosen)]
        return [*(keys or [pl.Series(list_row_numbers(table))]), *cells]

    digests, readable = {}, list(find_text(truth.table, names))
    for start in range(0, len(readable), _SORTED_TOGETHER):
        chosen = readable[start : start + _SORTED_TOGETHER]
        with sorting_on_disk(
            truth, None, [*ids, *chosen], partial(list_columns, chosen)
        ) as columns:
            for name, column in zip(chosen, columns[-len(chosen) :], strict=True):
                digests[name] = digest_runs([column], truth.table)
    return digests


def fingerprint_answers(context: Context, model: Model, split: str) -> str:
    held = sorted(judged_splits(context.policy) & context.policy.settings.datasets.keys())
    if context.served and split in held:
        # Every split at once, or new answers on dev would get new figures for nothing.
        return hash_json({name: _exactly(context, model, name) for name in held})
    truth, aligned = _open(context, model, split)

    def list_columns(truth: Truth, own: Aligned | None) -> list[pl.Series]:
        assert own is not None
        outputs = [round_cells(own.table, each) for each in _outputs(own, context)]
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
        cells = [normalize_cells(table, each) for each in stored]
        if settings.traits.label_type == "other" and not settings.traits.marks:
            # As text, 1.0 is not 1, and spaces count.
            cells += [each.fill_null("") for each in stored if each.dtype == pl.String]
        if isinstance(
            table, EvaluationTable
        ):  # a question's mean does not show all of its attempts
            marks = (table.attempts.get(table.header_of(name) or name) for name in roles.values())
            cells += [normalize_cells(table, each.list_by_question()) for each in marks if each]
        if aligned.order is not None:
            cells = [each.gather(aligned.order) for each in cells]
        ids = [name for name in columns.id_names if truth.table.has(name)]
        rows = [normalize_cells(truth.table, each) for each in truth.table.columns(ids)]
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
    truth: Truth, own: Aligned | None, names: Iterable[str], list_columns: ListColumns
) -> str:
    """Digest the sorted rows of some columns, on disk if they would not fit in memory.

    `list_columns` makes them from what identifies the test set, and the columns `names` of either
    table.
    """
    roles, unpaired = truth.settings.columns, own is not None and own.truth is not truth.table
    names = [*roles.id_names, roles.label_name, *names]
    tables = [truth.table, *([own.table] if own else [])]
    names += _find_features(truth)
    if not unpaired and fit_in_memory(tables, names):
        return digest_rows(list_columns(truth, own), truth.table)
    features = _order_features(truth)

    def list_own(piece: Truth, aligned: Aligned | None) -> list[pl.Series]:
        piece.table.derived("features", lambda: features)
        return list_columns(piece, aligned)

    with sorting_on_disk(truth, own, names, list_own) as columns:
        return digest_runs(columns, truth.table)


def _list_identity(truth: Truth, own: Aligned | None) -> list[pl.Series]:
    return _identifying(truth)


def _exactly(context: Context, model: Model, split: str) -> object:
    """Digest exactly all of a model's outputs that can change a figure, but no labels."""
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
        cells = as_text(table, series).fill_null("") if named else normalize_cells(table, series)
        digests[role] = [digest_in_order([cells], table), series.dtype == pl.Float32]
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
        features = [round_cells(table, each) for each in table.columns(_order_features(truth))]
        exact = [normalize_cells(table, each) for each in table.columns(ids)]
        return [*exact, *(round_cells(table, each) for each in table.columns(labels)), *features]

    return table.derived("identifying", made)


def _find_features(truth: Truth) -> list[str]:
    """Return the columns that identify a test set in place of its ids or labels."""
    table, roles = truth.table, truth.settings.columns
    is_named = any(map(table.has, roles.id_names)) and table.has(roles.label_name)
    return truth.unassigned_columns() if truth.owned and not is_named else []


def _order_features(truth: Truth) -> list[str]:
    """Return those columns in the order of their digests, so that their names do not count."""
    table = truth.table

    def digest(name: str) -> str:
        def list_columns(piece: Truth, own: Aligned | None) -> list[pl.Series]:
            return [round_cells(piece.table, piece.table.column(name))]

        if fit_in_memory([table], [name]):
            return digest_rows(list_columns(truth, None), table)
        with sorting_on_disk(truth, None, [name], list_columns) as columns:
            return digest_runs(columns, table)

    return table.derived("features", lambda: sorted(_find_features(truth), key=digest))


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


def judged_splits(policy: Policy) -> set[str]:
    """Return the splits on which any rule judges a candidate's outputs."""
    return {split for rule in policy.rules for split in rule.reads.judged}
