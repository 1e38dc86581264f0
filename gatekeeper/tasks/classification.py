"""The tasks `binary` and `multiclass`."""

from dataclasses import replace
from typing import Any

import numpy as np

from gatekeeper.api import Ints, Task
from gatekeeper.common import limits, merging
from gatekeeper.common.errors import quote
from gatekeeper.inputs.classes import Classes, Mention, binary_classes, many_classes
from gatekeeper.inputs.split import Split
from gatekeeper.inputs.view import View
from gatekeeper.tables.categories import class_key, read_classes
from gatekeeper.tasks.decoding import ClassDecoder, name_labelled_classes

_MOST_CLASSES = 50


def read_binary_labels(table: Split) -> Ints:
    """Each row is of one of two classes, and one of them is the positive class."""
    labels = table.truth.label_classes
    return table.classes.coded(labels)


def read_class_labels(table: Split) -> Ints:
    """Each row is of one of several classes."""
    return read_binary_labels(table).astype(np.intp)


def number_classes(split: Split) -> Classes:
    """Number the classes that the labels, or any model's outputs, mention."""
    truth, settings = split.truth, split.truth.settings
    where = f"column {quote(settings.columns.label_name)}"
    mentions = [Mention(name_labelled_classes(split), where, truth.table)]
    told: set[str] = set()
    for decoder in (outputs.helper(ClassDecoder) for outputs in split.outputs):
        table = decoder.aligned.table
        if name := decoder.aligned.prediction_column:
            mentions.append(
                Mention(read_classes(table, name).names, f"column {quote(name)}", table)
            )
        if scored := decoder.scored_classes:
            mentions.append(Mention(scored, "'class_scores'", table))
            told |= {class_key(name) for name in scored}
    mentions = [
        replace(each, names=merging.list_all(each.names, limits.CLASSES + 1)) for each in mentions
    ]
    if split.task.binary:
        return binary_classes(mentions, settings.positive)
    return many_classes(mentions, settings.classes, told)


def propose_constants(view: View, outputs: list[str], loss: object) -> list[dict[str, Any]]:
    """Propose each common class as the prediction, with the scores that suit the usual losses."""
    classes = len(view["classes"])
    prior = merging.total(np.bincount(view["y_true"], view["weight"], classes).astype(float))
    prior /= prior.sum()
    commonest = np.argsort(-prior, kind="stable")[:_MOST_CLASSES]
    predictions = commonest if "y_pred" in outputs else commonest[:1]
    scores: list[tuple[Any, Any]] = [(prior, prior)]
    if view.binary:
        p = float(prior[1])
        # Each of these is the best constant for some loss: log, logistic, squared hinge, hinge.
        margins = [p, np.log(p / (1 - p)) if 0 < p < 1 else 0.0, 2 * p - 1, 1.0, -1.0]
        scores = [(margin, p) for margin in margins] if "y_score" in outputs else [(p, p)]
        scores += [(0.0, 0.0), (1.0, 1.0)] if "y_prob" in outputs else []
    return [
        {"y_pred": prediction, "y_score": score, "y_prob": probability}
        for prediction in predictions
        for score, probability in scores
    ]


MULTICLASS = Task(
    "multiclass",
    read_class_labels,
    outputs={
        "y_pred": lambda outputs: outputs.helper(ClassDecoder).y_pred,
        "y_score": lambda outputs: outputs.helper(ClassDecoder).y_score,
        "y_prob": lambda outputs: outputs.helper(ClassDecoder).y_prob,
    },
    label_type="class",
    classes=number_classes,
    constants=propose_constants,
)
BINARY = replace(MULTICLASS, name="binary", function=read_binary_labels, binary=True)
