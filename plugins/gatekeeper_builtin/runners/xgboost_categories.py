"""The categories that an XGBoost model was trained on.

XGBoost's trees split on the codes of pandas categories. Given the values themselves, or codes that
were made from one batch, it predicts wrongly and raises nothing.
"""

import sys
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any

from gatekeeper.api import Unfit

OWN_LOADER = 'load it with {"python": "FILE.py:load"} and set the training categories there'


class UnknownCategories(Unfit):
    """The codes that the model was trained on cannot be reproduced."""

    code = "unknown_categories"


def read_categories(model: Any, names: Sequence[str] | None) -> dict[str, list[Any]]:
    """Return the categories of each input that an XGBoost model inside `model` takes as such.

    `names` are the columns of the data frame that `model` is given, or None if it gets an array.
    Raises `Unfit` where the training codes cannot be reproduced with certainty.
    """
    found: dict[str, list[Any]] = {}
    for booster in _find_boosters(model):
        # One that was trained on an array has no names. It was given codes, as it is here.
        kinds = zip(booster.feature_names or (), booster.feature_types or (), strict=False)
        wanted = [name for name, kind in kinds if kind == "c"]
        stored = _read_stored(booster) if wanted else {}
        for name in wanted:
            said = f"XGBoost takes '{name}' as a category"
            if name not in stored:
                raise UnknownCategories(
                    f"{said}, but the model does not hold the categories. Train and run it with "
                    f"XGBoost 3.1 or later on pandas categories, or {OWN_LOADER}."
                )
            if name not in (names or ()):
                raise UnknownCategories(
                    f"{said}, which is not a column of a data frame that the model is given. Give "
                    f"it that column, with 'input' as pandas, or {OWN_LOADER}."
                )
            # The folds of a calibrated model may each have seen other categories.
            found[name] = list(dict.fromkeys([*found.get(name, ()), *stored[name]]))
    return found


def encode(batch: Any, categories: dict[str, list[Any]]) -> Any:
    """Return the data frame with these columns as their training categories."""
    import pandas as pd

    for name, known in categories.items():
        values = batch[name]
        unseen = values[values.notna() & ~values.isin(known)]
        if len(unseen):
            raise UnknownCategories(
                f"column '{name}' has a category that XGBoost was not trained on, which it cannot "
                f"predict. Train on every category, or {OWN_LOADER}."
            )
        batch[name] = pd.Categorical(values, categories=known)
    return batch


def _read_stored(booster: Any) -> dict[str, list[Any]]:
    """Return the categories that a booster holds. Only XGBoost 3.1 and later saves any."""
    if not hasattr(booster, "get_categories") or booster.get_categories().empty():
        return {}
    columns = booster.get_categories(export_to_arrow=True).to_arrow()
    return {name: values.to_pylist() for name, values in columns if values is not None}


def _find_boosters(model: Any) -> Iterator[Any]:
    """Yield every booster that `model` holds, through any wrapper, pipeline or ensemble."""
    if (xgboost := sys.modules.get("xgboost")) is None:
        return
    waiting, seen = [model], set()
    while waiting:
        each = waiting.pop()
        if id(each) in seen or isinstance(each, type | ModuleType):
            continue
        seen.add(id(each))
        if isinstance(each, xgboost.Booster):
            yield each
        elif isinstance(each, dict):
            waiting += each.values()
        elif isinstance(each, list | tuple):
            waiting += each
        else:
            waiting += getattr(each, "__dict__", {}).values()
