"""What a fitted estimator reveals about the columns that it was trained on."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gatekeeper.api import FeatureType
from gatekeeper_builtin.runners.categories import walk

_NOT_PLAINLY_TEXT = re.compile(r"\s*([-+]?\d*\.?\d+(e[-+]?\d+)?|true|false)\s*", re.IGNORECASE)


def steps(model: Any) -> list[Any]:
    """The estimators that a row passes through, with searches and nested pipelines opened."""
    if hasattr(model, "best_estimator_"):
        return steps(model.best_estimator_)
    if isinstance(getattr(model, "steps", None), list):
        return [each for _, step in model.steps for each in steps(step)]
    return [] if model is None or isinstance(model, str) else [model]


def feature_names(model: Any) -> list[str] | None:
    """Return the columns that a model was trained on, or None if it was trained on an array."""
    names = getattr(model, "feature_names_in_", None)
    if names is None:  # as CatBoost and XGBoost's own Booster have them
        names = getattr(model, "feature_names_", None) or getattr(model, "feature_names", None)
    if names is None and hasattr(model, "feature_name"):  # LightGBM's own Booster
        names = model.feature_name()
    if names is None:
        inner = _first_inside(model)
        return None if inner is None else feature_names(inner)
    # LightGBM and CatBoost make these up when they are trained on an array.
    made_up = all(name == f"Column_{at}" for at, name in enumerate(names)) or (
        hasattr(model, "feature_names_") and list(names) == [str(at) for at in range(len(names))]
    )
    return None if made_up else [str(name) for name in names]


def count_inputs(model: Any) -> int | None:
    """Return how many values a model takes for each row, if it says."""
    count = getattr(model, "num_features", None) or getattr(model, "num_feature", None)
    if callable(count):
        return int(count())
    # A CatBoost model that has been loaded says 0, but has a name for each input.
    known = getattr(model, "n_features_in_", 0) or len(getattr(model, "feature_names_", None) or ())
    inner = None if known else _first_inside(model)
    return (known or None) if inner is None else count_inputs(inner)


def _first_inside(model: Any) -> Any:
    """Return the first estimator that a wrapper hands its input to, or None for any other model."""
    first = next(iter(steps(model)), model)
    if first is not model:
        return first
    if hasattr(model, "calibrated_classifiers_"):
        return model.calibrated_classifiers_[0].estimator
    if hasattr(model, "named_estimators_"):  # voting and stacking
        return model.estimators_[0]
    return None if hasattr(model, "estimators_") else getattr(model, "estimator_", None)


def reads_documents(model: Any) -> bool:
    """Whether it starts with a text vectorizer, which takes a list and not a table."""
    first = next(iter(steps(model)), None)
    if union := getattr(first, "transformer_list", None):
        return any(reads_documents(part) for _, part in union)
    return hasattr(first, "build_analyzer")


def feature_types(
    model: Any, names: Sequence[str], categories: Mapping[str, Sequence[Any] | None]
) -> dict[str, FeatureType]:
    """Return the type of each input that the model is known to take as text or as a number.

    An encoder that learnt '10115' would quietly take 10115 for an unknown category. `categories`
    are those of the model's boosters, with None where they are known only to be text.
    """
    types: dict[str, FeatureType] = {}
    for name, kind in _types(model, names):
        types.setdefault(name, kind)
    learnt = list(categories.items())
    for each in walk(model):
        if hasattr(each, "categories_") and hasattr(each, "feature_names_in_"):
            learnt += zip(each.feature_names_in_, each.categories_, strict=False)
    # A ColumnTransformer puts a prefix on a column's name, and LightGBM replaces its spaces.
    inputs = {name.replace(" ", "_"): name for name in names} | {name: name for name in names}
    for name, known in learnt:
        source = inputs.get(name) or inputs.get(name.rpartition("__")[2])
        if source and (known is None or any(map(_could_be_misread, known))):
            types.setdefault(source, "text")
    return types


def _could_be_misread(category: Any) -> bool:
    """Say whether a category is text that a CSV file's reader would take for something else."""
    return isinstance(category, str) and bool(_NOT_PLAINLY_TEXT.fullmatch(category))


def _types(model: Any, names: Sequence[str]) -> Iterator[tuple[str, FeatureType]]:
    if reads_documents(model):
        yield from ((name, "text") for name in names)
        return
    for step in steps(model):
        if hasattr(step, "transformers_"):
            for _, part, columns in step.transformers_:
                yield from _types(part, _selected(columns, names))
        elif len(getattr(step, "categories_", ())) == len(names) > 0:
            yield from zip(names, map(_type_of, step.categories_), strict=True)
        elif hasattr(step, "scale_") or hasattr(step, "coef_") or hasattr(step, "tree_"):
            yield from ((name, "number") for name in names)
        elif hasattr(step, "statistics_") and len(step.statistics_) == len(names):
            continue  # an imputer leaves its columns as they are
        elif hasattr(step, "estimator_"):  # a wrapper, such as for a threshold, or a forest
            yield from _types(step.estimator_, names)
        return


def _selected(columns: Any, names: Sequence[str]) -> list[str]:
    if callable(columns) or not len(names):
        return []
    if isinstance(columns, slice):
        by_name = isinstance(columns.start, str) or isinstance(columns.stop, str)
        return [] if by_name else list(names[columns])
    chosen = np.atleast_1d(columns)
    if chosen.dtype.kind in "biu":
        chosen = np.array(names)[chosen]
    return [str(name) for name in chosen]


def _type_of(categories: Iterable[Any]) -> FeatureType:
    return "text" if any(isinstance(each, str) for each in categories) else "number"
