"""Chooses the columns that a model is given, and their types. The label is never among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from gatekeeper.api import BatchForm, FeatureType
from gatekeeper.common.errors import GatekeeperError, quote, quote_list, suggest_name
from gatekeeper.common.formatting import count_noun
from gatekeeper.models.artifact import Artifact, refuse
from gatekeeper.policy.roles import find_unassigned
from gatekeeper.policy.schema import Settings
from gatekeeper.tables.table import Table
from gatekeeper.tables.types import parse_exactly

UNNAMED = "features_needed"
_NAME_THEM = "Name its inputs, in order, under 'features' in the manifest's 'model'."


@dataclass(frozen=True)
class Signature:
    """What a loaded model says that it takes."""

    form: BatchForm
    features: list[str] | None
    width: int | None
    types: Mapping[str, FeatureType] | FeatureType


def cached_features(
    table: Table, artifact: Artifact, signature: Signature, settings: Settings, guess: bool
) -> pl.DataFrame:
    """Return what `select_features` does, made once for all models that take the same inputs."""
    key = ("features", artifact.model.manifest.columns, artifact.keys, signature, guess)
    return table.derived(
        repr(key), lambda: select_features(table, artifact, signature, settings, guess)
    )


def select_features(
    table: Table, artifact: Artifact, signature: Signature, settings: Settings, guess: bool = False
) -> pl.DataFrame:
    """Return the model's input columns from `table`, each in the type that the model expects."""
    signature = _respell(signature, table)
    names, model = _names(table, artifact, signature, settings, guess), artifact.model
    for name in artifact.keys.types.keys() - set(names):
        cause = f"'types' names {quote(name)}, which is not a feature. {suggest_name(name, names)}"
        refuse(model, cause, "types")
    told = signature.types
    types = {
        **(dict.fromkeys(names, told) if isinstance(told, str) else told),
        **artifact.keys.types,
    }
    columns = zip(names, table.columns(names), strict=True)
    frame = pl.DataFrame({name: _typed(table, each, types.get(name)) for name, each in columns})
    width = sum(_width(dtype) for dtype in frame.dtypes)
    if signature.width is not None and width != signature.width:
        takes = count_noun(signature.width, "value")
        cause = f"the model takes {takes} for each row, but would get {width}"
        cause = f"{cause} from {table.name}: {quote_list(names)}. {_NAME_THEM}"
        # Otherwise the table may hold raw columns, from which the model's inputs are derived.
        if artifact.keys.features or (width > signature.width and not settings.columns.features):
            raise GatekeeperError(model.document.fault(("model", "features"), cause, UNNAMED))
        refuse(model, cause, "features")
    return frame


def portable(rows: pl.DataFrame, form: BatchForm) -> Any:
    """Convert rows to what the model's process can unpickle without importing polars needlessly."""
    if form == "polars":
        return rows
    if form != "numpy":
        return {series.name: _column(series.alias("")) for series in rows}
    if all(dtype.is_numeric() or dtype == pl.Boolean for dtype in rows.dtypes):
        return rows.to_numpy(order="c")
    blocks = [series.to_numpy() for series in rows]
    if len(blocks) == 1 and blocks[0].ndim > 1:
        return blocks[0]
    mixed = any(block.dtype.kind not in "biuf" for block in blocks)
    flat = [block.reshape(len(block), -1) for block in blocks]
    return np.hstack([block.astype(object) for block in flat] if mixed else flat)


def _respell(signature: Signature, table: Table) -> Signature:
    """Return the signature with the table's spelling of names whose spaces the model replaced.

    LightGBM saves the column 'zip code' as 'zip_code'.
    """
    spaced = {name.replace(" ", "_"): name for name in table.headers if " " in name}
    own = {n: spaced[n] for n in signature.features or () if n in spaced and not table.has(n)}
    if not own:
        return signature
    types = signature.types
    return replace(
        signature,
        features=[own.get(name, name) for name in signature.features or ()],
        types=types if isinstance(types, str) else {own.get(n, n): t for n, t in types.items()},
    )


def _names(
    table: Table, artifact: Artifact, signature: Signature, settings: Settings, guess: bool
) -> Sequence[str]:
    model, own = artifact.model, signature.features
    names: Sequence[str] | None = artifact.keys.features
    if own and (names is None or set(names) == set(own)):
        names = own
    names = names or settings.columns.features
    if not names:
        unassigned = find_unassigned(table, settings, model.manifest.columns)
        names = [name for name in unassigned if not _holds_label(table, name, settings)]
        by_position = signature.form == "numpy" or signature.width is not None
        if len(names) > 1 and by_position and not guess:
            # In another order than it was trained on, a model predicts wrongly and raises nothing.
            cause = (
                "the model does not name its inputs, so it is not known which of "
                f"{quote_list(names)} in {table.name} it takes, or in what order. {_NAME_THEM}"
            )
            raise GatekeeperError(model.document.fault(("model",), cause, UNNAMED))
    if not names:
        table.refuse(f"it has no feature columns to run the {model.role}'s model on. {_NAME_THEM}")
    for name in names:
        table.require(name, f"an input of the {model.role}'s model")
        if _holds_label(table, name, settings):
            cause = (
                f"{quote(name)} holds the label, so it cannot be an input of the model. Remove it "
                "from 'features'."
            )
            refuse(model, cause, "features")
    if len(set(names)) < len(names):
        refuse(model, f"'features' lists the same column twice: {quote_list(names)}.", "features")
    return names


def _holds_label(table: Table, name: str, settings: Settings) -> bool:
    """Say whether a column is the label, a record that contains it, or a part of it."""

    def path(name: str) -> list[str]:
        parts = name.split(".")
        for cut in range(len(parts), 0, -1):
            if header := table.header_of(".".join(parts[:cut])):
                return [header, *parts[cut:]]
        return [name]

    return all(map(str.__eq__, path(name), path(settings.columns.label_name)))


def _typed(table: Table, series: pl.Series, wanted: FeatureType | None) -> pl.Series:
    dtype = series.dtype
    if isinstance(dtype, pl.List) and dtype.inner.is_numeric():
        lengths = series.list.len()
        if not series.has_nulls() and lengths.n_unique() == 1:
            return series.list.to_array(lengths[0])
    if dtype.is_nested():
        return series
    if wanted == "text" and dtype.is_float():
        # pandas saves whole numbers as floats if any is missing, and the category 3 is not '3.0'.
        return series.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if wanted == "text" or (wanted is None and isinstance(dtype, pl.Categorical | pl.Enum)):
        return series.cast(pl.String)
    if dtype.is_decimal() or dtype == pl.Null or (dtype == pl.Boolean and series.has_nulls()):
        return series.cast(pl.Float64)
    if dtype == pl.String and (wanted or table.separator):
        return parse_exactly(table, series, must=wanted == "number")
    return series


def _column(series: pl.Series) -> Any:
    if series.dtype != pl.String:
        return series.to_numpy()
    # Each distinct text crosses once, which spares making a Python string for every row.
    texts = series.drop_nulls().unique()
    codes = series.cast(pl.Enum(texts)).to_physical().cast(pl.Int32).fill_null(-1)
    return texts.to_list(), codes.to_numpy()


def _width(dtype: Any) -> int:
    return dtype.size * _width(dtype.inner) if isinstance(dtype, pl.Array) else 1
