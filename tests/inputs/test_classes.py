import pytest

from tests.helpers import frame, judged, refusal

ACCURACY = {"metric": "accuracy", "min": 0}
LOG_LOSS = {"metric": "log_loss", "max": 9}


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize(
    "prediction", [[1.0, 0.0], [True, False], ["1.0", "0"], ["TRUE", " false"]]
)
def test_one_class_in_many_spellings(task, prediction):
    assert judged(frame(label=[1, 0], prediction=prediction), ACCURACY, task).value == 1


@pytest.mark.parametrize("names", [("cat", "7", "007"), ("F", "NA", "None")])
def test_names_stay_names(write, names):
    table = write("p.csv", "label,prediction\n" + "".join(f"{n},{names[0]}\n" for n in names))
    found = judged(table, {"metric": "recall", "min": 0, "per": "class"}, "multiclass")
    assert {each.name: each.value for each in found.details} == dict(
        zip(names, (1, 0, 0), strict=True)
    )


def test_case_never_makes_a_class_silently():
    assert (
        judged(
            frame(label=["Yes", "no"], prediction=["yes ", "NO"]), ACCURACY, positive="YES"
        ).value
        == 1
    )
    letters = frame(label=["a", "A", "b"], prediction=["a", "a", "b"])
    assert "differ only by case" in refusal(letters, ACCURACY, "multiclass")
    assert judged(letters, ACCURACY, "multiclass", classes=["a", "A", "b"]).value == 2 / 3


def test_the_positive_class():
    mail = frame(label=["spam", "ham"], prediction=["spam", "spam"])
    assert "'ham', 'spam'" in refusal(mail, ACCURACY)
    assert "Did you mean 'spam'?" in refusal(mail, ACCURACY, positive="spm")
    assert (
        judged(frame(label=[-1, 1], prediction=[1, 1]), {"metric": "precision", "min": 0}).value
        == 0.5
    )


@pytest.mark.parametrize(
    ("task", "label", "prediction", "said"),
    [
        ("binary", list("acc"), list("abc"), "two classes"),
        ("binary", [0, 1, 1], [0.2, 0.7, 0.9], "If these are scores"),
        ("multiclass", ["cat", "dog"], [0, 1], "Write the classes the same way"),
        ("multiclass", [1, 2, 3], ["1", "nan", "3"], "missing or not finite"),
        ("multiclass", [1, 2, 3], [1.0, float("nan"), 3.0], "missing"),
        ("multiclass", range(10_001), range(10_001), "the limit is 10,000"),
    ],
)
def test_classes_that_do_not_fit(task, label, prediction, said):
    policy = {"positive": label[-1]} if task == "binary" else {}
    assert said in refusal(frame(label=label, prediction=prediction), ACCURACY, task, **policy)


@pytest.mark.parametrize(
    "policy", [{"task": "multiclass"}, {"positive": "spam"}, {"positive": "ham"}]
)
def test_class_scores_follow_their_names(policy):
    table = frame(
        label=["spam", "ham"], spam=[0.9, 0.1], ham=[0.1, 0.9], both=[[0.9, 0.1], [0.1, 0.9]]
    )
    mapped = judged(
        table, LOG_LOSS, columns={"class_scores": {"spam": "spam", "ham": "ham"}}, **policy
    )
    manifest = {"name": "m", "predictions": table, "columns": {"class_scores": "both"}}
    listed = judged(manifest | {"classes": ["spam", "ham"]}, LOG_LOSS, **policy)
    assert mapped.value == listed.value == pytest.approx(0.105, abs=1e-3)
    assert "'classes'" in refusal(manifest, LOG_LOSS, **policy)


def test_class_scores_must_be_probabilities_of_every_class():
    table = frame(label=["a", "b", "c"], a=[1, 0, 0], b=[1, 1, 0], c=[0, 0, 1])
    assert "add up to 1" in refusal(
        table, LOG_LOSS, "multiclass", columns={"class_scores": list("abc")}
    )
    assert "no score for 'c'" in refusal(
        table, ACCURACY, "multiclass", columns={"class_scores": list("ab")}
    )


def test_which_of_prediction_and_score_decides():
    table = frame(label=[1, 0], prediction=[1, 0], score=[0.3, 0.1])
    assert judged(table, ACCURACY).value == 1
    assert judged(table, ACCURACY, threshold=0.5).value == 0.5
    assert (
        judged({"name": "m", "predictions": table, "threshold": 0.3}, ACCURACY, threshold=0.5).value
        == 1
    )
    assert judged(table.drop("prediction"), ACCURACY).value == 0.5


def test_scores_outside_zero_and_one():
    table = frame(label=[0, 1], score=[0.9, 1.5])
    assert judged(table, {"metric": "roc_auc", "min": 0}).value == 1
    assert "row 2 ('1.5')" in refusal(table, LOG_LOSS)
    assert "Set 'threshold'" in refusal(table, ACCURACY)
    assert judged(table, ACCURACY, threshold=1).value == 1
