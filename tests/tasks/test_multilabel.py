import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import gatekeeper
from tests.helpers import frame
from tests.tasks.builders import close, fault, results, values

RNG = np.random.default_rng(0)
TRUE = (RNG.random((120, 4)) < [0.5, 0.3, 0.2, 0.1]) * 1
SCORE = np.clip(0.3 + 0.4 * TRUE + 0.2 * RNG.normal(size=TRUE.shape), 0, 1).round(2)
SAID, WEIGHT = (SCORE >= 0.5) * 1, RNG.integers(1, 4, 120)
TABLE = frame(id=range(120), label=TRUE, prediction=SAID, score=SCORE, w=WEIGHT)
NAMES = np.array(["art", "big cats", "c", "d"])


@pytest.mark.parametrize("weighted", [False, True])
def test_values_are_scikit_learns(weighted):
    more = {"sample_weight": WEIGHT if weighted else None}
    cases = [
        ("hamming_loss", metrics.hamming_loss(TRUE, SAID, **more)),
        ("exact_match", metrics.accuracy_score(TRUE, SAID, **more)),
        ("accuracy", metrics.accuracy_score(TRUE, SAID, **more)),
        ("zero_one_loss", metrics.zero_one_loss(TRUE, SAID, **more)),
    ]
    for average in ("macro", "micro", "weighted", "samples"):
        for name, own in (("precision", {}), ("recall", {}), ("f1", {}), ("fbeta", {"beta": 2})):
            options, score = own | {"average": average}, getattr(metrics, f"{name}_score")
            cases.append(((name, options), score(TRUE, SAID, zero_division=0, **options, **more)))
    for average in ("macro", "micro"):
        for name in ("roc_auc", "average_precision"):
            score = getattr(metrics, f"{name}_score")(TRUE, SCORE, average=average, **more)
            cases.append(((name, {"average": average}), score))
    negatives = metrics.recall_score(1 - TRUE, 1 - SAID, average="macro", **more)
    cases += [("specificity", negatives), ("false_positive_rate", 1 - negatives)]
    asked, expected = zip(*cases, strict=True)
    roles = {"weight": "w"} if weighted else {}
    assert values(TABLE, "multilabel", *asked, columns=roles) == close(expected)


@pytest.mark.parametrize(
    "spell",
    [
        lambda row: json.dumps(row.tolist()),
        lambda row: str(row * 1.0),
        lambda row: str((row > 0).tolist()),
        lambda row: str(np.flatnonzero(row).tolist()),
        lambda row: str(NAMES[row > 0]),
        lambda row: str(set(NAMES[row > 0].tolist())),
        lambda row: "|".join(NAMES[row > 0]),
    ],
)
def test_every_spelling_of_a_list_gives_one_result(write, spell):
    table = frame(id=range(120), label=list(map(spell, TRUE)), prediction=list(map(spell, SAID)))
    found = values(write("a.csv", table), "multilabel", "f1", "hamming_loss")
    assert found == close(values(TABLE, "multilabel", "f1", "hamming_loss"))


def test_each_class_is_judged_as_a_binary_task_would_be():
    for name in ("recall", "roc_auc"):
        [each] = results(TABLE, "multilabel", name, classes=NAMES.tolist(), rule={"per": "class"})
        [alone] = results(frame(label=TRUE[:, 1], score=SCORE[:, 1]), "binary", name)
        assert (each.details[1].name, each.details[1].value) == ("big cats", close(alone.value))
        assert each.details[1].interval == close(alone.interval)


def test_scores_alone_give_the_predictions():
    found = values(TABLE.drop("prediction"), "multilabel", "f1")
    assert found == values(TABLE, "multilabel", "f1")


def test_a_model_cannot_dilute_its_loss_with_classes_of_its_own():
    table = frame(label=[["a"], ["b"]], prediction=[["a", "x", "y"], []])
    assert fault(table, "multilabel", "hamming_loss").code == "invalid_values"
    assert values(table, "multilabel", "hamming_loss", classes=list("abxy")) == [3 / 8]


@pytest.mark.parametrize("column", ["label", "prediction"])
@pytest.mark.parametrize("cell", [[0, 1], None])
def test_a_short_or_missing_list_is_refused(column, cell):
    cells = pl.Series(column, [cell, *TABLE[column].to_list()[1:]])
    assert fault(TABLE.with_columns(cells), "multilabel", "f1").code == "invalid_values"


@pytest.mark.parametrize("cell", [["a", None], [1.0, float("nan")]])
def test_a_missing_item_is_refused(cell):
    table = frame(label=[cell[:1], cell], prediction=[cell[:1], []])
    assert fault(table, "multilabel", "hamming_loss").code == "invalid_values"


def test_blank_items_are_no_class_and_spellings_of_one_class_are_merged():
    table = frame(label=[["a", " "], ["2"], [""]], prediction=[[" a"], ["2.0", "a"], []])
    assert values(table, "multilabel", "hamming_loss") == close([1 / 6])


def test_classes_of_one_row_prove_no_more_than_a_sign_test_does():
    label, ours = np.eye(30, dtype=int), np.arange(30) < 18  # 18 wins and 12 losses
    candidate, baseline = (
        frame(id=range(30), label=label, prediction=label * found) for found in (ours, ~ours)
    )
    policy = {"task": "multilabel", "satisfice": [{"metric": "recall", "min_improvement": 0}]}
    assert gatekeeper.check(candidate, policy, baseline).rules[0].status == "inconclusive"
