"""Estimators and pipelines in the style of scikit-learn, which the boosters share."""

import json
import pickletools
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gatekeeper.api import BatchForm, Loaded, Unfit
from gatekeeper_builtin.runners.categories import restore_categories
from gatekeeper_builtin.runners.fitted import (
    count_inputs,
    feature_names,
    feature_types,
    reads_documents,
    steps,
)

# Their `predict` is the class with the highest probability, so one pass gives both. That is not
# so for all classifiers: SVC and those with a tuned threshold decide otherwise.
_MOST_PROBABLE = frozenset(
    {
        "BaggingClassifier",
        "CalibratedClassifierCV",
        "DecisionTreeClassifier",
        "ExtraTreesClassifier",
        "GaussianNB",
        "GradientBoostingClassifier",
        "HistGradientBoostingClassifier",
        "KNeighborsClassifier",
        "LGBMClassifier",
        "LogisticRegression",
        "MLPClassifier",
        "MultinomialNB",
        "RandomForestClassifier",
        "XGBClassifier",
        "XGBRFClassifier",
    }
)
# Likewise for the widest margin. Among more than two classes, SVC counts votes instead.
_WIDEST_MARGIN = frozenset({"LinearSVC", "Perceptron", "SGDClassifier"})
_WIDEST_OF_TWO = frozenset({"NuSVC", "SVC"})


def estimator(path: Path, input: BatchForm | None, threads: int | None) -> Loaded:
    """A scikit-learn, XGBoost, LightGBM or CatBoost model, saved by joblib, pickle or skops."""
    with noting_versions() as notes:
        model = _read(path)
    if not hasattr(model, "predict"):
        raise Unfit(
            f"it holds a {type(model).__name__}, which has no `predict`. Save the estimator alone, "
            'or load it yourself with {"python": "FILE.py:load"}.'
        )
    return replace(described(model, input, threads), notes=notes)


def described(model: Any, input: BatchForm | None, threads: int | None) -> Loaded:
    if threads and hasattr(model, "get_params"):
        jobs = [k for k, v in model.get_params().items() if k.split("__")[-1] == "n_jobs" and v]
        if jobs:  # a fitted CatBoost model refuses even an empty change
            model.set_params(**dict.fromkeys(jobs, threads))
    categories = restore_categories(model, threads)
    names, classes = feature_names(model), getattr(model, "classes_", None)
    if classes is not None and not len(classes):  # CatBoost's regressors have an empty list
        classes = None
    outputs = None if classes is None else _with_scores(model, np.asarray(classes))
    if reads_documents(model):
        return Loaded(
            model.predict,
            input="numpy",
            width=1,
            types="text",
            classes=classes,
            prepare=lambda batch: [text or "" for text in batch[:, 0]],
            outputs=outputs,
        )
    form = input or ("pandas" if names else "numpy")
    return Loaded(
        _call_xgboost(model, threads) if hasattr(model, "inplace_predict") else model.predict,
        input=form,
        features=names,
        width=None if names else count_inputs(model),
        types=feature_types(model, names or [], categories),
        classes=(0, 1) if classes is None and _scores_class_one(model) else classes,
        outputs=outputs,
    )


def _scores_class_one(model: Any) -> bool:
    """Say whether this is a bare booster whose one output is the probability of class 1."""
    if hasattr(model, "inplace_predict"):
        objective = json.loads(model.save_config())["learner"]["objective"]["name"]
    elif hasattr(model, "pandas_categorical"):
        objective = model.dump_model(num_iteration=1).get("objective", "")
    else:
        return False
    return objective.partition(" ")[0] in ("binary:logistic", "binary", "cross_entropy")


@contextmanager
def noting_versions() -> Iterator[list[str]]:
    """Yield a list that gets a note if what is unpickled came from another scikit-learn."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            yield notes
        finally:
            said: list[Any] = [each.message for each in caught]
            notes += dict.fromkeys(
                f"It was saved by scikit-learn {each.original_sklearn_version} and is run by "
                f"{each.current_sklearn_version}, so its predictions here may differ from those "
                "in production."
                for each in said
                if hasattr(each, "original_sklearn_version")
            )
            for note in notes:  # so that an error, now or later, shows it as the last output
                print(note, file=sys.stderr)


def _read(path: Path) -> Any:
    if path.suffix.lower() == ".skops":
        from skops import io

        # The gate runs a model's code in any format, so refusing some types would protect nothing.
        return io.load(path, trusted=io.get_untrusted_types(file=path))
    import joblib

    with path.open("rb") as file:
        # Text that starts with one of these would be read as a pickle of a library that is missing.
        if file.peek(1)[:1] in (b"c", b"i"):
            list(pickletools.genops(file))
    return joblib.load(path)  # reads plain pickles too


def _call_xgboost(booster: Any, threads: int | None) -> Callable[[Any], Any]:
    """Return a function of a batch for XGBoost's own Booster, whose `predict` takes a DMatrix."""
    import xgboost

    booster.set_param({"nthread": threads or 0})
    if '"gblinear"' in booster.save_config():
        return lambda batch: booster.predict(xgboost.DMatrix(batch))
    return lambda batch: booster.inplace_predict(batch)


def _with_scores(model: Any, classes: Any) -> Callable[[Any], Any] | None:
    last = steps(model)[-1]
    kind = type(last).__name__
    widest = kind in _WIDEST_MARGIN or (kind in _WIDEST_OF_TWO and len(classes) == 2)

    def with_probabilities(batch: Any) -> dict[str, Any]:
        scores = model.predict_proba(batch)
        if kind in _MOST_PROBABLE and scores.shape[1] == len(classes):
            return {"prediction": classes[scores.argmax(axis=1)], "class_scores": scores}
        return {"prediction": model.predict(batch), "class_scores": scores}

    def with_margins(batch: Any) -> dict[str, Any]:
        scores = model.decision_function(batch)
        both = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        # On the boundary itself, libsvm and the linear models choose opposite classes.
        decided = widest and (np.abs(scores) > 0).all()
        prediction = classes[both.argmax(axis=1)] if decided else model.predict(batch)
        return {"prediction": prediction, "class_scores": both}

    if hasattr(model, "predict_proba"):
        return with_probabilities
    by_pair = getattr(last, "decision_function_shape", None) == "ovo" and len(classes) > 2
    if hasattr(model, "decision_function") and not by_pair:
        return with_margins
    return lambda batch: {"prediction": model.predict(batch)}
