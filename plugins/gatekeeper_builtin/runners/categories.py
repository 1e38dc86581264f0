"""Gives each booster inside a model its category columns in the form that it was trained on.

XGBoost and LightGBM split on the codes of pandas categories. Given the values themselves, or codes
that were made from one batch, they can predict wrongly and raise nothing. The columns are converted
as they reach the booster, so it does not matter which pipeline, search or ensemble holds it.
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial, wraps
from types import ModuleType
from typing import Any

import numpy as np

from gatekeeper.api import Unfit
from gatekeeper_builtin.runners.xgboost_categories import make_code_finder, read_stored

OWN_LOADER = 'load it with {"python": "FILE.py:load"} and set the training categories there'


class UnknownCategories(Unfit):
    """The codes that the model was trained on cannot be reproduced."""

    code = "unknown_categories"


def walk(model: Any) -> Iterator[Any]:
    """Yield `model` and every object that it holds, through any wrapper, pipeline or ensemble."""
    waiting, seen = [model], set()
    while waiting:
        each = waiting.pop()
        if id(each) in seen or isinstance(each, type | ModuleType | str | int | float):
            continue
        seen.add(id(each))
        if isinstance(each, dict):
            waiting += each.values()
        elif isinstance(each, list | tuple):
            waiting += reversed(each)
        else:
            waiting += getattr(each, "__dict__", {}).values()
            yield each


def restore_categories(model: Any, threads: int | None = None) -> dict[str, list[Any] | None]:
    """Make every booster inside `model` convert its own category columns.

    Returns the categories by column name, with None for CatBoost's, which it keeps only as hashes.
    Raises `UnknownCategories` where the training codes cannot be reproduced with certainty.
    """
    found: dict[str, list[Any] | None] = {}
    for each in list(walk(model)):
        if _is_instance(each, "xgboost", "Booster"):
            found |= _restore_xgboost(each)
        elif _is_instance(each, "lightgbm", "Booster"):
            found |= _restore_lightgbm(each)
        elif _is_instance(each, "catboost", "CatBoost") and each.is_fitted():
            found |= _restore_catboost(each, threads)
    return found


def _is_instance(each: Any, module: str, name: str) -> bool:
    return isinstance(each, getattr(sys.modules.get(module), name, ()))


def _convert_input(owner: Any, method: str, convert: Callable[[Any], Any], **fixed: Any) -> None:
    """Pass the first argument of one object's method through `convert`, and add `fixed` options."""
    original = getattr(owner, method)

    @wraps(original)  # scikit-learn tells probabilities from margins by the name
    def converting(data: Any, *arguments: Any, **options: Any) -> Any:
        return original(convert(data), *arguments, **fixed | options)

    setattr(owner, method, converting)


def _encode(data: Any, encoders: Mapping[int, Callable[[Any], Any]], library: str) -> Any:
    """Return a copy of a data frame, with the column at each position put through its encoder."""
    import pandas as pd

    if not isinstance(data, pd.DataFrame):
        raise UnknownCategories(
            f"{library} takes some of its inputs as categories, but is not given a data frame. "
            f"Set 'input' to pandas, or {OWN_LOADER}."
        )
    data = data.copy(deep=False)
    for at, encode in encoders.items():
        data.isetitem(at, encode(data.iloc[:, at].astype(object)))
    return data


def _as_lightgbm_category(known: list[Any], values: Any) -> Any:
    """Return the values as categories. LightGBM itself reads an unseen one as missing."""
    import pandas as pd

    return pd.Categorical.from_codes(pd.Index(known, dtype=object).get_indexer(values), known)


def _as_xgboost_codes(find_code: Callable[[Any], int | None], values: Any) -> Any:
    """Return the training code of each value, which XGBoost takes as it is, or NaN if missing."""
    at, distinct = values.factorize()
    codes = [find_code(each) for each in distinct]
    if None in codes:
        raise UnknownCategories(
            f"column '{values.name}' has a category that XGBoost was not trained on or did not "
            f"save whole, which it cannot predict. Train on every category, or {OWN_LOADER}."
        )
    return np.array([*codes, np.nan], np.float32)[at]


def _restore_xgboost(booster: Any) -> dict[str, list[Any]]:
    # One that was trained on an array has no names. It was given codes, as it is here.
    names = booster.feature_names or []
    kinds = zip(names, booster.feature_types or (), strict=False)
    wanted = [name for name, kind in kinds if kind == "c"]
    if not wanted:
        return {}
    stored = read_stored(booster)
    for name in (name for name in wanted if name not in stored):
        raise UnknownCategories(
            f"XGBoost takes '{name}' as a category, but the model does not hold the categories. "
            f"Train and run it with XGBoost 3.1 or later on pandas categories, or {OWN_LOADER}."
        )
    encoders = {
        names.index(name): partial(_as_xgboost_codes, make_code_finder(stored[name]))
        for name in wanted
    }

    def expect_categories(matrix: Any) -> Any:
        if any((matrix.feature_types or [""] * len(names))[at] != "c" for at in encoders):
            raise UnknownCategories(
                "XGBoost is given a DMatrix without its categories. Build it with "
                f"`enable_categorical=True` from categorical columns, or {OWN_LOADER}."
            )
        return matrix

    def as_codes(data: Any) -> Any:
        """Return an array, since XGBoost would recode a data frame by the text that it saved."""
        coded = _encode(data, encoders, "XGBoost")
        if [str(name) for name in coded.columns] != names:
            raise Unfit(
                f"XGBoost takes the columns {names}, but is given others. Check 'features' in the "
                "manifest's 'model'."
            )
        return coded.to_numpy(np.float32, na_value=np.nan)

    _convert_input(booster, "inplace_predict", as_codes)
    _convert_input(booster, "predict", expect_categories)
    return {
        name: [c.decode(errors="replace") if isinstance(c, bytes) else c for c in stored[name]]
        for name in wanted
    }


def _restore_lightgbm(booster: Any) -> dict[str, list[Any]]:
    lists, names = booster.pandas_categorical, booster.feature_name()
    if not lists:
        return {}
    categories = dict(zip(_place_lightgbm_categories(booster, lists), lists, strict=True))
    encoders = {at: partial(_as_lightgbm_category, known) for at, known in categories.items()}
    _convert_input(booster, "predict", lambda data: _encode(data, encoders, "LightGBM"))
    return {names[at]: known for at, known in categories.items()}


def _place_lightgbm_categories(booster: Any, lists: Sequence[list[Any]]) -> list[int]:
    """Return the column of each list of categories, which LightGBM saves in order but unnamed.

    Usually they are the columns that it splits as categories. They are not if some were ordered, or
    if whole numbers were declared categorical, and then the range of each column's codes decides.
    """
    params, names = booster.params, booster.feature_name()
    declared = params.get("categorical_column") or params.get("categorical_feature") or []
    if isinstance(declared, str):  # as among the parameters: "0,2" or "name:city,store"
        declared = declared.removeprefix("name:").split(",")
    declared = sorted(names.index(at) if at in names else int(at) for at in declared)
    infos = booster.dump_model(num_iteration=1)["feature_infos"]

    def fits(at: int, count: int, exactly: bool) -> bool:
        if (info := infos.get(names[at])) is None:  # a column with too few values to split on
            return at in declared
        low, high = info["min_value"], info["max_value"]
        codes = low >= -1 and low == int(low) and high == int(high)
        return bool(codes and (high == count - 1 if exactly else high < count))

    def assign(columns: Sequence[int], counts: Sequence[int], exactly: bool) -> list[int]:
        rest = iter(columns)
        return [next((at for at in rest if fits(at, n, exactly)), -1) for n in counts]

    counts, every = [len(known) for known in lists], range(len(names))
    for columns, exactly in ((declared, False), (declared, True), (every, True), (every, False)):
        # If the earliest and the latest assignment are the same, there is no other.
        earliest = assign(columns, counts, exactly)
        if -1 not in earliest and earliest == assign(columns[::-1], counts[::-1], exactly)[::-1]:
            return earliest
    raise UnknownCategories(
        "LightGBM did not record which of its columns were pandas categories. Train with "
        f"`categorical_feature` set to just those, or {OWN_LOADER}."
    )


def _restore_catboost(model: Any, threads: int | None) -> dict[str, None]:
    columns = [*model.get_cat_feature_indices(), *model.get_text_feature_indices()]

    def spell(value: Any) -> str:
        """CatBoost hashes 3 as '3', and refuses 3.0."""
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)

    def as_text(data: Any) -> Any:
        if not columns or not hasattr(data, "shape"):
            return data
        import pandas as pd

        data = pd.DataFrame(data).copy(deep=False)
        for at in columns:
            # A missing value has the code -1, and becomes the empty text that CSV writes it as.
            codes, values = pd.factorize(data.iloc[:, at])
            data.isetitem(at, pd.Index([*map(spell, values), ""], dtype=object)[codes])
        return data

    for method in ("predict", "predict_proba"):
        if hasattr(model, method):
            # CatBoost takes every core, whatever the environment says.
            _convert_input(model, method, as_text, thread_count=threads or -1)
    return dict.fromkeys(model.feature_names_[at] for at in columns)
