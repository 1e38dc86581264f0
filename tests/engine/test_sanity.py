"""Evidence that is nearly always a mistake is an error, until the policy allows it."""

import json

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

import gatekeeper
from gatekeeper.api import SanityCheck
from gatekeeper.report import github, html, junit, markdown, notebook, text
from gatekeeper.testing import ConformanceError, check_plugin
from tests.helpers import frame

ROWS = 600
AUC = {"task": "binary", "optimize": {"metric": "roc_auc"}}
FLOOR = {"task": "binary", "satisfice": [{"metric": "accuracy", "min": 0.1}]}
MANY = {"task": "multiclass", "optimize": {"metric": "accuracy"}}
SCORED = MANY | {"columns": {"class_scores": "scores"}}
SLICED = {"task": "binary", "satisfice": [{"metric": "accuracy", "min": 0.1, "per": "region"}]}


def binary(rows=ROWS, share=0.5, **changed):
    rng = np.random.default_rng(0)
    label = (rng.random(rows) < share).astype(int)
    score = expit(3 * label - 1.5 + rng.normal(size=rows))
    columns = {"id": range(rows), "label": label, "score": score}
    return frame(**columns | {name: make(label, score) for name, make in changed.items()})


def multiclass(classes=12):
    rng = np.random.default_rng(0)
    label = rng.integers(classes, size=ROWS)
    return label, softmax(3 * np.eye(classes)[label] + rng.normal(size=(ROWS, classes)), axis=1)


def code_of(candidate, policy, baseline=None):
    """The code of the first error, or None if the gate could judge."""
    try:
        gatekeeper.check(candidate, policy, baseline)
    except gatekeeper.GatekeeperError as error:
        return error.faults[0].code
    return None


def expect_allowable(code, candidate, policy, baseline=None):
    assert code_of(candidate, policy, baseline) == code
    assert gatekeeper.check(candidate, policy | {"allow": [code]}, baseline).allowed == [code]


@pytest.mark.parametrize("share", [0.05, 0.5, 0.95])
@pytest.mark.parametrize("wrong", [lambda s: np.maximum(s, 1 - s), lambda s: 1 - s])
@pytest.mark.parametrize("settings", [{}, {"threshold": 0.3}])
def test_a_score_of_another_class_is_refused(share, wrong, settings):
    bad = binary(share=share, prediction=lambda _, s: s >= 0.5, score=lambda _, s: wrong(s))
    for models in ((bad, binary(share=share)), (binary(share=share), bad)):
        assert code_of(models[0], AUC | settings, models[1]) == "scores_contradict_predictions"


@pytest.mark.parametrize("order", [sorted(range(12), key=str), [1, 0, *range(2, 12)]])
def test_class_scores_in_another_order_are_refused(order):
    label, scores = multiclass()
    table = frame(label=label, prediction=scores.argmax(1), scores=scores[:, order])
    expect_allowable("scores_contradict_predictions", table, SCORED, "trivial")


@pytest.mark.parametrize("seed", range(5))
def test_tuned_thresholds_and_costs_are_honest(seed):
    rng, (label, scores) = np.random.default_rng(seed), multiclass()
    costly = (scores * rng.lognormal(0, 2, 12)).argmax(1)
    table = frame(label=label, prediction=costly, scores=scores)
    assert code_of(table, SCORED, table) is None
    table = binary(prediction=lambda _, s: s >= rng.random())
    assert code_of(table, AUC, table) is None


@pytest.mark.parametrize("rows", [200, 50_000])
def test_a_flipped_baseline_is_refused_but_a_flipped_candidate_fails(rows):
    good, flipped = binary(rows).sort("label"), binary(rows, score=lambda _, s: 1 - s)
    expect_allowable("baseline_below_chance", good, AUC, flipped)
    assert not gatekeeper.check(flipped, AUC, good)
    predicted = binary(rows, prediction=lambda _, s: s < 0.5).drop("score")
    assert code_of(good, MANY | {"task": "binary"}, predicted) == "baseline_below_chance"


@pytest.mark.parametrize("numbers", [range(1, 13), sorted(range(12), key=str)])
def test_a_renumbered_baseline_is_refused(numbers):
    label, scores = multiclass()
    good = frame(label=label, prediction=scores.argmax(1))
    bad = frame(label=label, prediction=np.array(numbers)[scores.argmax(1)])
    expect_allowable("baseline_below_chance", good, MANY, bad)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.7])
def test_a_confidence_is_refused_with_no_predictions_to_contradict(share):
    def calibrate(score):
        return expit(3 * np.log(score / (1 - score)) + np.log(share / (1 - share)))

    confident = binary(share=share, score=lambda _, s: np.maximum(calibrate(s), 1 - calibrate(s)))
    expect_allowable("score_of_predicted_class", confident, FLOOR)
    assert code_of(binary(share=share), AUC, confident) is not None
    for honest in (lambda _, s: 0.5 + s / 2, lambda _, s: expit(s), lambda _, s: 0 * s + 0.8):
        assert code_of(binary(share=share, score=honest), FLOOR) is None


def test_placeholder_labels_are_refused():
    expect_allowable("placeholder_labels", binary(label=lambda y, _: 0 * y - 1), FLOOR)
    label, scores = multiclass()
    for mark in (-1, -100):
        table = frame(label=np.where(label == 0, mark, label), prediction=scores.argmax(1))
        expect_allowable("placeholder_labels", table, MANY, "trivial")
    assert code_of(binary(label=lambda y, _: 2 * y - 1), FLOOR) is None
    assert code_of(frame(label=label % 3 - 1, prediction=label % 2), MANY, "trivial") is None


@pytest.mark.parametrize(("mark", "classes"), [(255, 2), (255, 12), (-1, 2)])
def test_rows_marked_to_be_ignored_are_refused(mark, classes):
    label, scores = multiclass(classes)
    table = frame(label=np.where(np.arange(ROWS) % 5, label, mark), prediction=scores.argmax(1))
    expect_allowable("placeholder_labels", table, MANY, "trivial")


@pytest.mark.parametrize("names", [[-1, 0, 1], [255, 128, 0], list(range(255, -1, -1))])
def test_a_real_class_that_is_taken_for_its_neighbour_is_honest(names):
    label = np.arange(ROWS) % len(names)
    table = frame(label=np.take(names, label), prediction=np.take(names, label.clip(1)))
    assert code_of(table, MANY, "trivial") is None


def test_one_hot_labels_are_not_class_scores():
    label, scores = multiclass(4)
    expect_allowable(
        "output_is_label", frame(label=label, scores=np.eye(4)[label]), SCORED, "trivial"
    )
    for honest in (np.eye(4)[scores.argmax(1)], 0.9 * np.eye(4)[label] + 0.025):
        assert code_of(frame(label=label, scores=honest), SCORED, "trivial") is None


def test_the_label_is_not_an_output():
    for role in ("score", "prediction"):
        manifest = {"name": "m", "predictions": binary(20), "columns": {role: "label"}}
        expect_allowable("output_is_label", manifest, FLOOR)
    expect_allowable("output_is_label", binary(score=lambda y, _: y * 1.0), FLOOR)
    assert code_of(binary(prediction=lambda y, _: y).drop("score"), FLOOR) is None
    own = binary(label=lambda _, s: (s > 0.5).astype(int))
    manifest = {"name": "m", "predictions": own, "columns": {"prediction": "label"}}
    assert code_of(manifest, FLOOR | {"datasets": {"test": binary().drop("score")}}) is None


@pytest.mark.parametrize(
    ("names", "code"),
    [
        (["[0, 1]", "[1, 0]", "[1, 1]"], "lists_as_classes"),
        (["['a']", "['a', 'b']", "[]"], "lists_as_classes"),
        (["a", "b", "c", "a|b", "b|c"], "lists_as_classes"),
        (["[0, 9]", "[10, 19]", "(19, 30]"], None),
        (["Paris, France", "Paris, Texas", "[UNK]"], None),
        (["[SPAM]", "[NOT SPAM]", "[NOT SURE]"], None),
        (["[0 1 1]", "[1 0 0]", "[1 1 0]"], "lists_as_classes"),
        (["['a' 'b']", "['a']", "['b']"], "lists_as_classes"),
        (["[cat, dog]", "[cat]", "[dog]"], "lists_as_classes"),
    ],
)
def test_lists_are_not_classes(names, code):
    assert code_of(frame(label=names * 9, prediction=names * 9), MANY, "trivial") == code


def test_the_candidate_does_not_choose_its_slices():
    hidden = binary(region=lambda y, _: ["all"] * len(y))
    policy = SLICED | {"datasets": {"test": binary().drop("score")}}
    expect_allowable("candidate_columns", hidden, policy)
    true = binary(region=lambda y, _: ["north", "south"] * (len(y) // 2))
    assert code_of(hidden, policy, true) == "candidate_columns"
    assert code_of(hidden, policy | {"allow": ["candidate_columns"]}, true) == "candidate_rows"
    assert code_of(true, policy | {"allow": ["candidate_columns"]}, true.reverse()) is None
    assert code_of(hidden, SLICED, true) == "candidate_rows"


def test_missing_rows_are_one_error_however_many_rules_meet_them():
    with pytest.raises(gatekeeper.GatekeeperError) as raised:
        gatekeeper.check(binary().head(400), AUC | FLOOR, binary())
    [fault] = raised.value.faults
    assert fault.code != "candidate_rows"  # allowing that would not help the comparison


def test_a_missing_baseline_is_one_error():
    with pytest.raises(gatekeeper.GatekeeperError) as raised:
        gatekeeper.check(binary(), AUC | {"satisfice": [{"metric": "f1", "max_regression": 0}]})
    assert [fault.code for fault in raised.value.faults] == ["no_baseline"]


def test_an_unrelated_column_is_not_offered_for_a_missing_one():
    rows = frame(label=[1.5, 2.5], region=["a", "b"])
    with pytest.raises(gatekeeper.GatekeeperError) as raised:
        gatekeeper.check(rows, {"task": "regression", "satisfice": [{"metric": "mae", "max": 1}]})
    assert "Did you mean" not in str(raised.value)


def test_the_candidate_does_not_choose_its_rows_or_labels():
    expect_allowable("candidate_rows", binary().head(400), FLOOR, binary())
    expect_allowable("candidate_rows", binary(label=lambda _, s: s > 0.5), FLOOR, binary())
    assert code_of(binary(), FLOOR, binary().drop("score")) is None


@pytest.mark.parametrize("empty", [None, "", "NaN"])
def test_an_empty_slice_column_is_refused(empty):
    assert code_of(binary(region=lambda y, _: [empty] * len(y)), SLICED) == "empty_slice_column"


def test_a_probability_may_be_rounded_past_its_range():
    table = binary(score=lambda _, s: np.r_[1.00001, -1e-7, s[2:]], label=lambda y, _: [1, 0] * 300)
    policy = {"task": "binary", "satisfice": [{"metric": "log_loss", "max": 9}]}
    expected = log_loss(table["label"], table["score"].clip(0, 1))
    assert gatekeeper.check(table, policy).rules[0].value == pytest.approx(expected)
    assert code_of(binary(score=lambda _, s: np.r_[1.01, s[1:]]), policy) == "invalid_values"


def test_select_and_generalization_are_checked_too():
    bad = binary(prediction=lambda _, s: s < 0.5)
    manifest = {"name": "m", "predictions": {"dev": bad, "test": binary()}}
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        gatekeeper.select([manifest], AUC, "trivial")
    assert caught.value.faults[0].code == "scores_contradict_predictions"
    chain = {"metric": "roc_auc", "splits": ["dev", "test"], "max_drop": 0.1}
    policy = {"task": "binary", "generalization": chain}
    assert code_of(manifest, policy) == "scores_contradict_predictions"


def test_only_a_policy_allows_and_only_known_codes(tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text("task: binary\noptimize: {metric: f1}\nallow:\n- candidate_rows\n- nope\n")
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        gatekeeper.check(binary(), policy, "trivial")
    assert [fault.line for fault in caught.value.faults] == [5]
    assert code_of({"name": "m", "predictions": binary(), "allow": ["candidate_rows"]}, FLOOR)


def test_every_format_shows_what_is_allowed():
    verdict = gatekeeper.check(binary(), FLOOR | {"allow": ["baseline_below_chance"]})
    for report in (text, markdown, junit, github, html, notebook):
        assert "baseline_below_chance" in report.render(verdict)
    assert json.loads(verdict.model_dump_json())["allowed"] == ["baseline_below_chance"]


def test_a_plugin_adds_a_check(tmp_path):
    plugin = tmp_path / "mine.py"
    plugin.write_text(
        "from gatekeeper.api import SanityCheck, hookimpl\n"
        "@hookimpl\n"
        "def gatekeeper_sanity_checks():\n"
        "    return [SanityCheck('few', lambda y_true: 'few rows.' if len(y_true) < 50 else None)]"
    )
    check_plugin(plugin)
    expect_allowable("few", binary(20), FLOOR | {"plugins": [str(plugin)]})
    for function in (lambda y_true: "always.", lambda y_true: False):
        with pytest.raises(ConformanceError):
            check_plugin(SanityCheck("wrong", function))


RMSE = {"task": "regression", "optimize": {"metric": "rmse"}}
NDCG = {"task": "ranking", "columns": {"group": "query"}, "optimize": {"metric": "ndcg"}}


def prices(change=lambda each: each, mark=lambda each: each):
    rng = np.random.default_rng(0)
    label = rng.lognormal(5, 0.5, ROWS)
    predicted = change(label * rng.lognormal(0, 0.1, ROWS))
    return frame(id=range(ROWS), label=mark(label), prediction=predicted)


def queries(skill, seed=0):
    label = np.random.default_rng(0).integers(3, size=ROWS)
    score = skill * label + np.random.default_rng(seed + 1).normal(size=ROWS)
    return frame(id=range(ROWS), query=np.arange(ROWS) // 10, label=label, score=score)


@pytest.mark.parametrize("change", [np.negative, np.log, lambda each: each * 100])
def test_a_regression_baseline_with_another_sign_or_scale_is_refused(change):
    expect_allowable("baseline_below_chance", prices(), RMSE, prices(change))


@pytest.mark.parametrize("change", [lambda p: p * 2, lambda p: 0 * p, lambda p: 1000 - p])
def test_a_biased_constant_or_backward_forecast_is_an_honest_baseline(change):
    assert code_of(prices(), RMSE, prices(change)) is None


def test_a_baseline_that_ranks_backwards_is_refused_but_not_one_that_guesses():
    expect_allowable("baseline_below_chance", queries(0), NDCG, queries(-1))
    assert {code_of(queries(1), NDCG, queries(0, seed)) for seed in range(20)} == {None}


def test_markers_and_constant_labels_are_placeholders():
    marked = prices(mark=lambda label: np.where(label < 100, -999, label))
    expect_allowable("placeholder_labels", marked, RMSE, "trivial")
    relevant = frame(query=np.arange(ROWS) // 10, label=[1] * ROWS, score=np.arange(ROWS) / 7)
    assert code_of(relevant, NDCG, "trivial") == "placeholder_labels"
    zeros = binary(label=lambda label, _: 0 * label)
    compared = {"task": "binary", "optimize": {"metric": "accuracy"}}
    assert code_of(zeros, compared, zeros) == "placeholder_labels"
    assert code_of(zeros, FLOOR) is None


def test_a_copy_of_the_label_is_found_as_written_and_in_single_precision():
    signs = binary(label=lambda label, _: 2 * label - 1, score=lambda label, _: 2.0 * label - 1)
    assert code_of(signs, AUC, "trivial") == "output_is_label"
    label = np.random.default_rng(0).normal(size=ROWS)
    rounded = frame(label=label, prediction=label.astype(np.float32))
    assert code_of(rounded, RMSE, "trivial") == "output_is_label"


def test_unrelated_series_that_drift_apart_are_an_honest_baseline():
    for seed in range(20):
        label, *walks = np.random.default_rng(seed).normal(size=(3, ROWS)).cumsum(axis=1)
        new, old = (frame(id=range(ROWS), label=label, prediction=walk) for walk in walks)
        assert code_of(new, RMSE, old) is None
