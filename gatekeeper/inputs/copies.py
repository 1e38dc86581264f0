"""Finds rows that are copies of each other under different ids, but for at most one column.

Equal rows also arise by chance, when a table has few columns or a model has few distinct scores.
Such rows agree in their inputs, but often differ in their outcome. Copies never do. So rows count
as copies only if equal inputs nearly always have equal outcomes, where chance would mix them.
"""

import math
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from gatekeeper.api import Ints
from gatekeeper.common import merging
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.inputs.aligned import Aligned
from gatekeeper.inputs.split import Split
from gatekeeper.policy.allow import UNNAMED_DEPENDENCE
from gatekeeper.tables.pieces import Piece, count_all_rows

_FEWEST_MIXED = 4
"""Chance must be expected to mix the outcomes of this many sets of equal rows."""
_RARELY_MIXED = 0.02
_RARELY_COPIED = 0.25
"""Mistakes were not copied if they have under this share of one copy, and of the average row's."""
_FEWEST_NEAR_COPIES = 0.1
"""Copies that differ in a column count only if the average row has this many."""
_UNEVEN_GAPS = 5
_LONG_TEXT = 20
_AN_ID = re.compile(r"(^|[_ .])(id|uuid|index|idx|row)$", re.IGNORECASE)


def find_copies(split: Split) -> Ints | None:
    """Return a number for each row that its copies share, or None if the rows are not copies."""
    with suppress(GatekeeperError, pl.exceptions.PolarsError):  # rules report what they read
        if len(rows := _sample_rows(split)) < split.height and _match_rows(split, rows) is None:
            return None
        return _match_rows(split, None)
    return None


def expect_no_copies(split: Split) -> None:
    """Refuse a partition whose rows show copies, since allowing for them takes the whole table.

    Rows are dealt at random, so a sample of a partition is one of the whole table too.
    """
    if split.task.unit != "row" or UNNAMED_DEPENDENCE in (split.truth.settings.allow or ()):
        return
    found = None
    with suppress(GatekeeperError, pl.exceptions.PolarsError):
        found = _match_rows(split, _sample_rows(split))
    if found is not None:
        merging.refuse(
            "Some rows are copies of others under new ids. Remove them, or add `allow: "
            f"[{UNNAMED_DEPENDENCE}]` if they really are independent samples. Allowing for them"
        )


def list_described(names: list[str]) -> list[str]:
    """Return those of the columns with no role that describe an example, and do not number it."""
    return [name for name in names if not _AN_ID.search(name)]


def _sample_rows(split: Split) -> pl.Series:
    """Choose enough rows to hold hundreds of pairs, if the rows were so much as doubled."""
    size = max(20_000, int(30 * math.sqrt(count_all_rows(split.truth.table))))
    if size >= split.height:
        return pl.int_range(split.height, eager=True)
    return pl.Series(np.sort(np.random.default_rng(0).choice(split.height, size, replace=False)))


def _match_rows(split: Split, rows: pl.Series | None) -> Ints | None:
    """Number the distinct rows among `rows` (None for all), if the equal ones are copies."""
    inputs, exact, outputs = None, True, 0
    columns: list[pl.Series] = []
    for series, is_output in _list_inputs(split, rows):
        hashes = series.hash().to_numpy()
        joined = hashes if inputs is None else inputs * np.uint64(1_000_003) + hashes
        ranked = np.sort(joined)
        if np.count_nonzero(ranked[1:] == ranked[:-1]) >= _FEWEST_MIXED:
            inputs, columns, outputs = joined, [*columns, series], outputs + is_output
        elif exact and not is_output:
            exact = False  # one column may be incidental, as the time of logging is
        else:
            return None  # most tables end here, on their first column
    if inputs is None or not (outcomes := list(_list_outcomes(split, rows))):
        return None
    outcome = _hash_rows(outcomes)
    frame = pl.DataFrame({"inputs": inputs, "outcome": outcome})
    sets = frame.group_by("inputs").agg(pl.len(), pl.col("outcome").n_unique())
    sizes, mixed = sets["len"].to_numpy(), int((sets["outcome"] > 1).sum())
    shares = outcome.unique_counts().to_numpy() / len(outcome)
    repeated = sizes[sizes > 1]
    expected = (1 - (shares @ shares) * shares.max() ** (repeated - 2.0)).sum()
    if expected < _FEWEST_MIXED or mixed > _RARELY_MIXED * expected:
        return None
    if repeated.max() > 10 * np.median(repeated):
        return None  # a value that many rows reach, such as a perfect mark
    # A sample meets only its own share of each row's copies.
    each_has = sizes @ (sizes - 1.0) / len(inputs) ** 2 * count_all_rows(split.truth.table)
    if not exact and each_has < _FEWEST_NEAR_COPIES:
        return None
    # Inputs with few values may simply determine the outcome, as a grade does a mark.
    evenly = sizes.min() == sizes.max() and len(sizes) > 2 * len(shares)
    in_sample = rows is not None and len(sizes) > 2 * len(shares)
    if not ((exact and (evenly or in_sample)) or any(map(_is_distinctive, columns))):
        return None
    if 0 < outputs < len(columns) and _is_accuracy(columns[:outputs], columns[outputs:], outcome):
        return None
    return np.unique(inputs * np.uint64(1_000_003) + outcome.to_numpy(), return_inverse=True)[1]


def _is_accuracy(outputs: list[pl.Series], others: list[pl.Series], outcome: pl.Series) -> bool:
    """Say whether equal rows share their outcome only because the models are nearly always right.

    The other columns then leave the outcome open, and the rows with mistakes are not repeated.
    """
    frame = pl.DataFrame({"said": _hash_rows(outputs), "rest": _hash_rows(others), "true": outcome})
    frame = frame.with_columns(
        alike=pl.len().over("said", "true"),
        copies=pl.len().over("said", "rest", "true") - 1,
        mixed=pl.col("true").n_unique().over("rest") > 1,
    )
    copies, unusual = pl.col("copies"), pl.col("alike") < pl.col("alike").max().over("true")
    alone = copies.filter(unusual).mean() < _RARELY_COPIED * copies.mean().clip(0, 1)
    left_open = pl.col("mixed").mean() > _RARELY_MIXED
    return bool(frame.select(alone & left_open).item())


def _hash_rows(columns: list[pl.Series]) -> pl.Series:
    return pl.DataFrame({str(at): each for at, each in enumerate(columns)}).hash_rows()


def _list_inputs(split: Split, rows: pl.Series | None) -> Iterator[tuple[pl.Series, bool]]:
    """Yield the columns that identify an example, and whether each is a model's output."""
    truth = split.truth
    outputs = [each for model in truth.models for each in _list_outputs(model, rows)]
    if not split.task.marks:
        yield from ((each, True) for each in outputs)
    elif len(truth.models) == len(outputs) == 2:
        ours, theirs = (each.head(1000).cast(pl.String) for each in outputs)
        if (ours != theirs).sum() > len(ours) / 2:  # or the baseline's mark would be the outcome
            yield outputs[1], True
    if isinstance(truth.table, Piece):
        yield from ((_take(each, rows), False) for each in truth.table.summaries)
        return
    for name in list_described(truth.unassigned_columns()):
        yield _take(truth.table.stored(name), rows), False


def _list_outcomes(split: Split, rows: pl.Series | None) -> Iterator[pl.Series]:
    truth, label = split.truth, split.truth.settings.columns.label_name
    if split.task.marks:
        for model in truth.models:
            yield from _list_outputs(model, rows)
    elif truth.table.has(label):
        yield _take(truth.table.stored(label), rows)


def _list_outputs(model: Aligned, rows: pl.Series | None) -> Iterator[pl.Series]:
    scores = model.class_score_columns
    names = [model.column_of("score"), model.column_of("prediction")]
    names += list(scores.values())[:2] if isinstance(scores, dict) else [scores]
    if model.order is not None:
        rows = pl.Series(model.order if rows is None else model.order[rows.to_numpy()])
    for name in names:
        if name and model.table.has(name):
            yield _take(model.table.stored(name), rows)


def _take(series: pl.Series, rows: pl.Series | None) -> pl.Series:
    return series if rows is None else series.gather(rows)


def _is_distinctive(series: pl.Series) -> bool:
    """Say whether a column's values could tell examples apart: long text, or numbers off a grid."""
    if series.dtype.is_nested():
        return True
    numbers = series.cast(pl.Float64, strict=False) if series.dtype == pl.String else series
    if series.dtype == pl.String and numbers.null_count() > len(series) / 2:
        return bool(np.mean(series.str.len_chars().fill_null(0).to_numpy()) >= _LONG_TEXT)
    if not numbers.dtype.is_numeric():
        return False
    # Single precision merges values that differ only by rounding.
    gaps = np.diff(np.unique(numbers.cast(pl.Float32).drop_nulls().drop_nans().to_numpy()))
    return len(gaps) > 2 and bool(np.median(gaps) > _UNEVEN_GAPS * gaps.min())
