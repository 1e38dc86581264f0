"""MLflow models of any flavour, through their `python_function` interface."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gatekeeper.api import BatchForm, FeatureType, Loaded, Unfit
from gatekeeper_builtin.runners.categories import OWN_LOADER, UnknownCategories, restore_categories
from gatekeeper_builtin.runners.estimator import described, noting_versions
from gatekeeper_builtin.runners.fitted import count_inputs, feature_names, feature_types

MARKER = "MLmodel"
_ROLES = ("prediction", "score", "class_scores")


def pyfunc(path: Path | None, input: BatchForm | None, threads: int | None) -> Loaded:
    """The folder of an MLflow model, called as MLflow would serve it."""
    if path is None or not (path / MARKER).is_file():
        raise Unfit(f"an MLflow model is a folder with a file called {MARKER}, and this is not.")
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    from mlflow import tracing
    from mlflow.pyfunc import load_model

    # Tracing makes a store in the working folder, which may be the very folder that is signed.
    tracing.disable()
    with noting_versions() as notes:
        model = load_model(str(path))
    raw, schema = _unwrap(model), model.metadata.get_input_schema()
    is_estimator = hasattr(raw, "get_params") and hasattr(raw, "predict")
    if is_estimator:
        loaded = described(raw, input, threads)
    else:
        names = feature_names(raw)
        # A booster that was trained on an array takes a data frame's columns by position.
        width = None if names else count_inputs(raw)
        categories = restore_categories(raw, threads)
        if categories and hasattr(raw, "inplace_predict"):
            raise UnknownCategories(
                "XGBoost takes some of its inputs as categories, which MLflow would not pass on as "
                f"such to a bare booster. Log an XGBoost estimator, or {OWN_LOADER}."
            )
        types = feature_types(raw, names or [], categories)
        form = input or "pandas"
        loaded = Loaded(model.predict, input=form, features=names, width=width, types=types)
    if schema:
        signed = _for_tensors(schema) if schema.is_tensor_spec() else _for_columns(schema)
        loaded = replace(loaded, **signed)
    outputs = _outputs(model, loaded.outputs)
    return replace(loaded, predict=model.predict, outputs=outputs, notes=notes)


def _unwrap(model: Any) -> Any:
    """Return the library's own model, if there is one: it knows its features and classes."""
    try:
        return model.get_raw_model()
    except (NotImplementedError, AttributeError):
        return None


def _outputs(model: Any, with_scores: Callable[[Any], Any] | None) -> Callable[[Any], Any]:
    def outputs(batch: Any) -> Any:
        returned = model.predict(batch)
        columns = getattr(returned, "columns", None)
        if columns is not None and not set(columns) & set(_ROLES):
            numbered = list(columns) == list(range(len(columns)))
            returned = returned.to_numpy() if numbered or len(columns) == 1 else returned
        # A classifier is served as its labels alone, but most metrics need its scores too.
        if with_scores and isinstance(returned, np.ndarray) and returned.ndim == 1:
            return with_scores(batch) | {"prediction": returned}
        return returned

    return outputs


def _for_columns(schema: Any) -> dict[str, Any]:
    specs = schema.inputs
    dtypes = [spec.type.to_numpy() if hasattr(spec.type, "to_numpy") else None for spec in specs]
    named = schema.has_input_names()
    names = [spec.name for spec in specs] if named else None

    def prepare(batch: Any) -> Any:
        wanted = dict(zip(names or batch.columns, dtypes, strict=True))
        cast = {
            name: dtype
            for name in batch.columns
            if (dtype := wanted.get(name)) is not None and _fits(batch[name].to_numpy(), dtype)
        }
        batch = batch.astype(cast) if cast else batch
        for name in batch.columns:
            if wanted.get(name) is not None and wanted[name].kind == "M":
                batch[name] = batch[name].astype(wanted[name])
        return batch if named else batch.set_axis(range(batch.shape[1]), axis=1)

    kinds: dict[str, FeatureType] = {"U": "text", "i": "number", "f": "number"}
    types = {
        str(name): kinds[dtype.kind]
        for name, dtype in zip(names or (), dtypes, strict=False)
        if dtype is not None and dtype.kind in kinds
    }
    width = None if named else len(specs)
    return dict(input="pandas", features=names, width=width, types=types, prepare=prepare)  # noqa: C408


def _for_tensors(schema: Any) -> dict[str, Any]:
    def shaped(values: Any, spec: Any) -> Any:
        values = values.astype(spec.type) if _fits(values, spec.type) else values
        return values if -1 in spec.shape[1:] else values.reshape(len(values), *spec.shape[1:])

    specs = schema.inputs
    if len(specs) > 1:
        return {
            "input": "columns",
            "features": [spec.name for spec in specs],
            "width": None,
            "prepare": lambda batch: {s.name: shaped(batch[s.name], s) for s in specs},
        }
    (spec,) = specs
    return {
        "input": "numpy",
        "width": None if -1 in spec.shape[1:] else int(np.prod(spec.shape[1:])),
        "prepare": lambda batch: shaped(batch, spec),
    }


def _fits(values: Any, dtype: Any) -> bool:
    """MLflow refuses 64-bit whole numbers for a double, but a CSV file cannot tell them apart."""
    if values.dtype == dtype or values.dtype.kind not in "biuf" or dtype.kind not in "biuf":
        return False
    with np.errstate(invalid="ignore"):
        return dtype.kind == "f" or bool((values.astype(dtype) == values).all())
