"""Turns a model's replies into a table of predictions, with a role for each column."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import polars as pl

from gatekeeper.common.errors import Fault, GatekeeperError, quote_list
from gatekeeper.inputs.aligned import Aligned
from gatekeeper.models.manifest import Model
from gatekeeper.models.process.outputs import BARE, CLASS_SCORES
from gatekeeper.policy.schema import OutputColumns, Settings
from gatekeeper.tables.categories import class_key
from gatekeeper.tables.table import Table


def tabulate_replies(
    replies: list[dict[str, Any]], model: Model, truth: Table, settings: Settings
) -> Aligned:
    name = f"the output of the {model.role}'s model on {truth.name}"

    def refuse(cause: str) -> NoReturn:
        raise GatekeeperError(Fault(cause, name))

    if len({repr(_layout(reply)) for reply in replies}) > 1:
        refuse("its columns, their widths or its classes change from one batch to the next.")
    columns = {key: _joined([r["columns"][key] for r in replies]) for key in replies[0]["columns"]}
    roles = []
    if BARE in columns:
        bare = columns.pop(BARE)
        roles = _roles(bare, settings)
        if not roles:
            refuse(
                f"it has {bare.dtype.size} numbers for each row, and a {settings.task} task takes "  # type: ignore[attr-defined]
                "one. Return one, or a dict of named columns."
            )
        columns |= dict.fromkeys(roles, bare)
    own = model.manifest.columns
    if {"label", "score"} <= columns.keys() and "prediction" not in columns and not own.score:
        refuse(
            "beside a 'label', 'score' is usually the confidence in that label, and not the score "
            "of one class. Return 'prediction', or the score of each class."
        )
    classes = _classes(replies[0]["classes"], columns, model)
    if roles == ["score"] and replies[0]["classes"] and classes and len(classes) == 2:
        # A model that knows its two classes, and gives one number, scores the second.
        first_is_positive = class_key(classes[0]) == class_key(settings.positive or "1")
        columns["score"] = 1 - columns["score"] if first_is_positive else columns["score"]
    scores: str | dict[str, str] | None = CLASS_SCORES if CLASS_SCORES in columns else None
    if scores and classes:
        matrix = columns.pop(CLASS_SCORES).to_numpy()
        if matrix.shape[1:] != (len(classes),):
            refuse(
                f"its scores have shape {matrix.shape}, but its classes are {quote_list(classes)}."
            )
        scores = {each: f"score of class {at}" for at, each in enumerate(classes)}
        columns |= {column: pl.Series(matrix[:, at]) for at, column in enumerate(scores.values())}
        for each, column in scores.items():  # drift looks for a binary model's score by this name
            if settings.traits.binary and class_key(each) == class_key(settings.positive or "1"):
                columns.setdefault("score", columns[column])
    table = Table.of(name, pl.DataFrame(columns))
    return Aligned(model, table, truth, None, settings, _named(table, scores, own, settings))


def _layout(reply: dict[str, Any]) -> object:
    widths = {name: getattr(values, "shape", ())[1:] for name, values in reply["columns"].items()}
    return sorted(widths.items()), reply["classes"]


def _joined(parts: list[Any]) -> pl.Series:
    if all(isinstance(part, np.ndarray) for part in parts):
        return pl.Series(np.concatenate(parts))
    return pl.concat([pl.Series(part).cast(pl.String) for part in parts], rechunk=True)


def _roles(values: pl.Series, settings: Settings) -> list[str]:
    """Decide whether an unnamed output is the prediction, the score or the class scores."""
    task, unknown = settings.traits, settings.task is None
    if values.dtype.is_nested():
        return [CLASS_SCORES] if task.has_classes or unknown else []
    if task.marks or task.label_type == "grade" or (unknown and values.dtype.is_float()):
        return ["prediction", "score"]
    if not task.binary or not values.dtype.is_numeric():
        return ["prediction"]
    if values.n_unique() > 2 or (values.dtype.is_float() and (values != values.round()).any()):
        return ["score"]
    # Whole numbers of two kinds are classes, but 0.0 and 1.0 are also a sure model's scores.
    positive = class_key(settings.positive or "1")
    if values.dtype.is_integer() or not values.is_in([0.0, 1.0]).all() or positive == "0":
        return ["prediction"]
    return ["score"]


def _classes(
    own: list[str] | None, columns: dict[str, pl.Series], model: Model
) -> Sequence[str] | None:
    """Return the model's classes. If it knows them only as 0, 1 and 2, the manifest names them."""
    listed = model.manifest.classes
    if not listed:
        return own
    positions = [str(at) for at in range(len(listed))]
    numbered = own is None or [class_key(each) for each in own] == positions
    if not numbered or (own and {class_key(each) for each in listed} == set(positions)):
        return own
    prediction = columns.get("prediction")
    are_names = own is not None or not any(class_key(n).lstrip("-").isdigit() for n in listed)
    if prediction is not None and prediction.dtype.is_numeric() and are_names:
        text = prediction.cast(pl.String).str.strip_suffix(".0")
        columns["prediction"] = text.replace(positions, listed)
    return listed


def _named(
    table: Table, scores: str | dict[str, str] | None, own: OutputColumns, settings: Settings
) -> OutputColumns:
    """Return the column for each role.

    A name under `columns` counts only if the model returns it.
    """

    def used(role: str) -> Any:
        for name in (getattr(own, role), getattr(settings.columns, role)):
            if name and all(map(table.has, name.values() if isinstance(name, dict) else [name])):
                return name
        return None

    return OutputColumns.model_construct(
        prediction=used("prediction"),
        score=used("score"),
        class_scores=used(CLASS_SCORES) or (None if used("score") else scores),
    )
