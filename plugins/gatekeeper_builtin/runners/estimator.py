"""Estimators and pipelines in the style of scikit-learn, which XGBoost and LightGBM share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from gatekeeper.api import BatchForm, Loaded, Unfit
from gatekeeper_builtin.runners.fitted import (
    booster_categories,
    feature_names,
    feature_types,
    reads_documents,
    steps,
)
from gatekeeper_builtin.runners.xgboost_categories import encode, read_categories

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
    """A fitted scikit-learn, XGBoost or LightGBM estimator, saved by joblib, pickle or skops."""
    model = _read(path)
    if not hasattr(model, "predict"):
        raise Unfit(
            f"it holds a {type(model).__name__}, which has no `predict`. Save the estimator alone, "
            'or load it yourself with {"python": "FILE.py:load"}.'
        )
    return described(model, input, threads)


def described(model: Any, input: BatchForm | None, threads: int | None) -> Loaded:
    if threads and hasattr(model, "get_params"):
        jobs = [k for k, v in model.get_params().items() if k.split("__")[-1] == "n_jobs" and v]
        model.set_params(**dict.fromkeys(jobs, threads))
    names, classes = feature_names(model), getattr(model, "classes_", None)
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
    categories = booster_categories(model, names) if form == "pandas" else {}
    coded = read_categories(model, names if form == "pandas" else None)

    def prepare(batch: Any) -> Any:
        return encode(batch.astype(dict.fromkeys(categories, "category")), coded)

    return Loaded(
        model.predict,
        input=form,
        features=names,
        width=None if names else getattr(model, "n_features_in_", None),
        types=feature_types(model, names or [], categories | coded),
        classes=classes,
        prepare=prepare if categories or coded else None,
        outputs=outputs,
    )


def _read(path: Path) -> Any:
    if path.suffix.lower() == ".skops":
        from skops import io

        # The gate runs a model's code in any format, so refusing some types would protect nothing.
        return io.load(path, trusted=io.get_untrusted_types(file=path))
    import joblib

    return joblib.load(path)  # reads plain pickles too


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
