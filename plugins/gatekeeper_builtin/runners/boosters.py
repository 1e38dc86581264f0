"""XGBoost, LightGBM and CatBoost models, from the files that their `save_model` writes."""

import json
import re
from pathlib import Path

from gatekeeper.api import BatchForm, Loaded, Unfit
from gatekeeper_builtin.runners.estimator import described


def xgboost(path: Path, input: BatchForm | None, threads: int | None) -> Loaded:
    """An XGBoost model in its own JSON or UBJSON format."""
    import xgboost as library

    # From bytes, XGBoost tells the format by the content. From a path, it goes by the suffix.
    content = bytearray(_read_head(path, -1))
    model = library.Booster(model_file=content)
    kind = json.loads(model.attr("scikit_learn") or "{}").get("_estimator_type")
    # An estimator stops at its best iteration and knows its classes, which a Booster does not.
    if estimator := {"classifier": library.XGBClassifier, "regressor": library.XGBRegressor}.get(
        kind
    ):
        model = estimator()
        model.load_model(content)
    return described(model, input, threads)


def lightgbm(path: Path, input: BatchForm | None, threads: int | None) -> Loaded:
    """A LightGBM model in its own text format."""
    import lightgbm as library

    text = path.read_text(encoding="utf-8")
    # LightGBM loads some truncated files without their categories, and crashes on others.
    if ("end of trees" if "\nversion=v2" in text[:32] else "end of parameters") not in text:
        raise ValueError("the file ends before the model does")
    return described(library.Booster(model_str=text), input, threads)


def catboost(path: Path, input: BatchForm | None, threads: int | None) -> Loaded:
    """A CatBoost model in its own binary or JSON format."""
    import catboost as library

    form = "json" if _read_head(path, 1) == b"{" else "cbm"
    model = library.CatBoost().load_model(str(path), form)
    loss = model.get_all_params().get("loss_function", "").partition(":")[0]
    # The plain class gives raw margins, where these give probabilities and undo a log link.
    if len(model.classes_) or loss in ("Logloss", "CrossEntropy"):
        model = library.CatBoostClassifier().load_model(str(path), form)
    elif loss in ("Poisson", "Tweedie"):
        model = library.CatBoostRegressor().load_model(str(path), form)
    return described(model, input, threads)


_SIGNATURES = (
    (rb'\s*\{\s*"learner"|\{L\x00{7}.learner|binf', xgboost),
    (rb"tree\r?\n", lightgbm),
    (rb'CBM1|\s*\{\s*"(ctr_data|features_info)"', catboost),
)


def booster(path: Path, input: BatchForm | None, threads: int | None) -> Loaded:
    """A file of XGBoost, LightGBM or CatBoost, whichever its first bytes show it to be."""
    head = _read_head(path, 64)
    for signature, load in _SIGNATURES:
        if re.match(signature, head, re.DOTALL):
            return load(path, input, threads)
    raise Unfit(
        "it is not a model of XGBoost, LightGBM or CatBoost. Name its 'runner', or load it "
        'yourself with {"python": "FILE.py:load"}.'
    )


def _read_head(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        if head := file.read(size):
            return head
    raise ValueError("the file is empty")
